#pragma once

#include <map>
#include <mutex>

#include "base/context.h"
#include "config/pipeline.h"

namespace floeline::config {

struct CatalogSettings;

/// The catalogs that a command can reach, opened on first use. Thread-safe.
class Catalogs {
 public:
  using Opener = std::function<std::shared_ptr<catalog::Catalog>(const std::string& name)>;

  using StorageOpener = std::function<std::shared_ptr<io::Storage>()>;

  Catalogs(std::string default_name, Opener opener, StorageOpener storage_opener = {});

  /// The default for an empty name. One name always gives one object. Throws Config for an unknown name.
  catalog::Catalog& get(const std::string& name);
  catalog::Catalog& of(const TableRef& table) { return get(table.catalog); }

  /// The same for every spelling of one table's name. It opens nothing.
  [[nodiscard]] std::string key_of(const TableRef& table) const;
  [[nodiscard]] bool is_configured(const std::string& name) const;
  /// The name that --env gave, or empty. Only that environment's tables can then be written.
  [[nodiscard]] const std::string& env() const { return env_; }
  /// The same catalogs over connections of their own, whose requests count in `context`.
  [[nodiscard]] Catalogs reopened(const Context& context) const;
  /// For files that no catalog names. It has the default catalog's `s3.*` properties.
  [[nodiscard]] std::shared_ptr<io::Storage> open_storage() const;

 private:
  friend Catalogs configured_catalogs(const Context& context, const std::optional<std::string>& config_file,
                                      const std::string& default_name, const std::string& env);

  static Catalogs open(const Context& context, std::shared_ptr<const CatalogSettings> settings,
                       const std::string& default_name, std::string env);

  std::string default_name_;
  std::string env_;
  /// Null if the opener is the caller's own.
  std::shared_ptr<const CatalogSettings> settings_;
  std::shared_ptr<std::mutex> mutex_ = std::make_shared<std::mutex>();
  Opener opener_;
  StorageOpener storage_opener_;
  std::map<std::string, std::shared_ptr<catalog::Catalog>> opened_;
};

/// From `config_file`, or else the nearest `floeline.yaml` at or above the working folder; beneath it from
/// `PYICEBERG_CATALOG__*` variables and `.pyiceberg.yaml`. With none, `default` is SQLite under `./warehouse`.
/// `default_name` is --catalog, or empty.
Catalogs configured_catalogs(const Context& context, const std::optional<std::string>& config_file,
                             const std::string& default_name, const std::string& env = "");

}  // namespace floeline::config
