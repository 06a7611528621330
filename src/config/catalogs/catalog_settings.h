#pragma once

// Catalogs' properties, gathered from files and the environment. They are judged only when a catalog is used.

#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace floeline::config {

struct Setting {
  std::string raw;
  /// "file:line", or a variable's name.
  std::string place;
  /// Where a relative path starts.
  std::string folder;
  /// From floeline.yaml, where variables expand and unknown keys are errors. The others are shared with PyIceberg.
  bool is_ours = false;

  /// With its variables expanded. Throws Config if that is empty.
  [[nodiscard]] std::string value() const;
  [[nodiscard]] std::string value_or_empty() const;
};

using CatalogProperties = std::map<std::string, Setting>;

/// Null if it is not set.
const Setting* find_setting(const CatalogProperties& properties, const std::string& key);

/// In its shortest spelling.
std::string absolute_path(const std::string& folder, std::string_view path);

struct CatalogSettings {
  /// By name in lower case, since PyIceberg ignores case.
  std::map<std::string, CatalogProperties> catalogs;
  std::optional<Setting> default_catalog;
  /// That of floeline.yaml, or else the nearest with a warehouse, or else the working folder.
  std::string folder;
  /// " --config FILE", if the file was named.
  std::string config_flag;

  /// Throws Config for an unknown name. `default` is always known.
  [[nodiscard]] const CatalogProperties& of(const std::string& name) const;
};

/// `config_file` if there is one, or else the nearest floeline.yaml at or above the working folder.
std::optional<std::string> find_config_file(const std::optional<std::string>& config_file);

/// Each property from the first that has it: floeline.yaml, `PYICEBERG_` variables, `.pyiceberg.yaml`.
CatalogSettings gather_catalog_settings(const std::optional<std::string>& config_file);

}  // namespace floeline::config
