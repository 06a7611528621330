#pragma once

#include <map>

#include "base/context.h"
#include "config/pipeline.h"

namespace floeline::config {

/// The catalogs that a command can reach, opened on first use.
class Catalogs {
 public:
  using Opener = std::function<std::shared_ptr<catalog::Catalog>(const std::string& name)>;

  using StorageOpener = std::function<std::shared_ptr<io::Storage>()>;

  Catalogs(std::string default_name, Opener opener, StorageOpener storage_opener = {});

  /// The default for an empty name. One name always gives one object. Throws Config for an unknown name.
  catalog::Catalog& get(const std::string& name);
  catalog::Catalog& of(const TableRef& table) { return get(table.catalog); }

  /// The same catalogs over connections of their own, for another thread.
  [[nodiscard]] Catalogs reopened() const { return {default_name_, opener_, storage_opener_}; }

  /// For files that no catalog names. It has the default catalog's `s3.*` properties.
  [[nodiscard]] std::shared_ptr<io::Storage> open_storage() const;

 private:
  std::string default_name_;
  Opener opener_;
  StorageOpener storage_opener_;
  std::map<std::string, std::shared_ptr<catalog::Catalog>> opened_;
};

/// From `config_file`, or else the nearest `floeline.yaml` at or above the working folder; beneath it from
/// `PYICEBERG_CATALOG__*` variables and `.pyiceberg.yaml`. With none, `default` is SQLite under `./warehouse`.
/// `default_name` is --catalog, or empty.
Catalogs configured_catalogs(const Context& context, const std::optional<std::string>& config_file,
                             const std::string& default_name);

}  // namespace floeline::config
