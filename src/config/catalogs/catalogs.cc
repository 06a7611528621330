#include "config/catalogs/catalogs.h"

#include "base/text.h"
#include "catalog/env_catalog.h"
#include "config/catalogs/catalog_options.h"
#include "io/local_storage.h"

namespace floeline::config {
namespace {

std::shared_ptr<catalog::Catalog> open_catalog(const Context& context, const CatalogSettings& settings,
                                               const std::string& name) {
  const CatalogProperties& properties = settings.of(name);
  const CatalogKind kind = catalog_kind(properties);
  // Other clients may know the key. But a misspelt endpoint would send requests to the cloud, so it is pointed out.
  for (const auto& [key, setting] : properties) {
    const bool is_for_storage =
        key.starts_with("s3.") || key.starts_with("gcs.") || key.starts_with("adls.") || key.starts_with("client.");
    const bool is_for_signer =
        kind == CatalogKind::Rest && (key.starts_with("s3.signer") || key == "s3.remote-signing-enabled");
    if (setting.is_ours && is_for_storage && !remote::is_storage_property(key) && !is_for_signer) {
      context.events.warn("{}: Floeline does not use the property '{}'", setting.place, printable(key));
    }
  }
  if (kind == CatalogKind::Rest) {
    return catalog::open_rest_catalog(context, rest_options(settings, name));
  }
  auto storage = remote::open_storage(context, storage_options(properties));
  return kind == CatalogKind::Postgres
             ? catalog::open_postgres_catalog(context, postgres_options(settings, name), std::move(storage))
             : catalog::open_sqlite_catalog(context, sqlite_options(settings, name), std::move(storage));
}

}  // namespace

Catalogs::Catalogs(std::string default_name, Opener opener, StorageOpener storage_opener)
    : default_name_(std::move(default_name)), opener_(std::move(opener)), storage_opener_(std::move(storage_opener)) {}

std::shared_ptr<io::Storage> Catalogs::open_storage() const {
  return storage_opener_ ? storage_opener_() : std::make_shared<io::LocalStorage>();
}

catalog::Catalog& Catalogs::get(const std::string& name) {
  const std::string& chosen = name.empty() ? default_name_ : name;
  const std::scoped_lock lock(*mutex_);
  auto found = opened_.find(chosen);
  if (found == opened_.end()) {
    found = opened_.emplace(chosen, opener_(chosen)).first;
  }
  return *found->second;
}

std::string Catalogs::key_of(const TableRef& table) const {
  return fmt::format("{}:{}", table.catalog.empty() ? default_name_ : table.catalog, table.name.to_string());
}

bool Catalogs::is_configured(const std::string& name) const {
  return name == default_name_ || (settings_ && settings_->catalogs.contains(to_lower(name)));
}

Catalogs Catalogs::reopened(const Context& context) const {
  return settings_ ? open(context, settings_, default_name_, env_) : Catalogs(default_name_, opener_, storage_opener_);
}

Catalogs Catalogs::open(const Context& context, std::shared_ptr<const CatalogSettings> settings,
                        const std::string& default_name, std::string env) {
  Catalogs catalogs(
      default_name,
      [&context, settings, env](const std::string& name) {
        std::shared_ptr<catalog::Catalog> catalog = open_catalog(context, *settings, name);
        return env.empty() ? catalog : catalog::confined_to_env(std::move(catalog), env);
      },
      [&context, settings, default_name] {
        return remote::open_storage(context, storage_options(settings->of(default_name)));
      });
  catalogs.settings_ = std::move(settings);
  catalogs.env_ = std::move(env);
  return catalogs;
}

Catalogs configured_catalogs(const Context& context, const std::optional<std::string>& config_file,
                             const std::string& default_name, const std::string& env) {
  const auto settings = std::make_shared<const CatalogSettings>(gather_catalog_settings(config_file));
  std::string chosen = default_name;
  if (chosen.empty()) {
    chosen = settings->default_catalog ? settings->default_catalog->value() : "default";
  }
  return Catalogs::open(context, settings, chosen, env);
}

}  // namespace floeline::config
