#include "config/catalogs/catalog_settings.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include <unistd.h>

#include "base/text.h"
#include "config/values.h"

namespace floeline::config {
namespace {

namespace fs = std::filesystem;

bool is_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

/// `origin` has the folder and the ownership of the file that the node is from.
Setting setting_of(const Node& node, Setting origin) {
  origin.raw = node.raw;
  origin.place = node.place();
  return origin;
}

/// PyIceberg nests some properties, such as `auth`. They get dotted names.
void add_properties(const Node& map, const std::string& prefix, const Setting& origin, CatalogProperties& properties) {
  for (const Node& entry : entries_of(map)) {
    const std::string key = prefix + to_lower(entry.key);
    if (entry.kind == Node::Kind::Map) {
      add_properties(entry, key + ".", origin, properties);
    } else if (entry.kind == Node::Kind::List && origin.is_ours) {
      throw error_at(entry, "'{}' must be a single value", printable(key));
    } else if (entry.kind != Node::Kind::Null) {
      properties[key] = setting_of(entry, origin);
    }
  }
}

CatalogSettings settings_in(const Node& root, const Setting& origin) {
  CatalogSettings settings;
  if (const Node* name = root.find("default-catalog")) {
    settings.default_catalog = setting_of(*name, origin);
  }
  if (const Node* catalogs = root.find("catalog")) {
    for (const Node& entry : entries_of(*catalogs)) {
      const auto [added, is_new] = settings.catalogs.try_emplace(to_lower(entry.key));
      if (!is_new) {
        throw error_at(entry, "The catalog '{}' differs from another only in case", printable(entry.key));
      }
      add_properties(entry, "", origin, added->second);
    }
  }
  return settings;
}

/// Relative paths start at the working folder, as they do for PyIceberg, so that both open one database.
CatalogSettings pyiceberg_file_settings(const fs::path& working_folder) {
  for (const char* folder :
       std::initializer_list<const char*>{std::getenv("PYICEBERG_HOME"), std::getenv("HOME"), "."}) {
    if (folder == nullptr || !is_file(fs::path(folder) / ".pyiceberg.yaml")) {
      continue;
    }
    if (const Node root = load_yaml(fs::path(folder) / ".pyiceberg.yaml"); root.kind != Node::Kind::Null) {
      return settings_in(root, {.folder = working_folder});
    }
  }
  return {};
}

CatalogSettings environment_settings(const fs::path& working_folder) {
  constexpr std::string_view kPrefix = "pyiceberg-catalog--";
  CatalogSettings settings;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::string variable(text.substr(0, text.find('=')));
    if (text.size() <= variable.size() + 1) {
      continue;
    }
    const Setting setting{
        .raw = std::string(text.substr(variable.size() + 1)), .place = variable, .folder = working_folder};
    std::string key = to_lower(variable);
    std::ranges::replace(key, '_', '-');
    const std::size_t name_end = key.find("--", kPrefix.size());
    if (key == "pyiceberg-default-catalog") {
      settings.default_catalog = setting;
    } else if (key.starts_with(kPrefix) && name_end != std::string::npos) {
      std::string property = key.substr(name_end + 2);
      for (std::size_t at = property.find("--"); at != std::string::npos; at = property.find("--", at)) {
        property.replace(at, 2, ".");
      }
      settings.catalogs[key.substr(kPrefix.size(), name_end - kPrefix.size())][property] = setting;
    }
  }
  return settings;
}

std::optional<std::string> nearest_config_file(fs::path folder) {
  for (; !is_file(folder / "floeline.yaml"); folder = folder.parent_path()) {
    if (folder == folder.parent_path()) {
      return std::nullopt;
    }
  }
  return folder / "floeline.yaml";
}

/// The search ends at the top of a repository, and before a folder such as /tmp, whose warehouse could be anyone's.
fs::path nearest_project(const fs::path& working_folder) {
  std::error_code ignored;
  for (fs::path folder = working_folder; !is_file(folder / "warehouse/catalog.db"); folder = folder.parent_path()) {
    const fs::perms above = fs::status(folder.parent_path(), ignored).permissions();
    if (folder == folder.parent_path() || fs::exists(folder / ".git", ignored) ||
        (above & fs::perms::sticky_bit) != fs::perms::none) {
      break;
    }
    if (is_file(folder.parent_path() / "warehouse/catalog.db")) {
      return folder.parent_path();
    }
  }
  return working_folder;
}

void overlay(CatalogSettings& settings, const CatalogSettings& upper) {
  if (upper.default_catalog) {
    settings.default_catalog = upper.default_catalog;
  }
  for (const auto& [name, upper_properties] : upper.catalogs) {
    CatalogProperties& properties = settings.catalogs[name];
    if (upper_properties.contains("uri")) {
      // That type described the URI that is being replaced.
      properties.erase("type");
    }
    for (const auto& [key, setting] : upper_properties) {
      properties[key] = setting;
    }
  }
}

}  // namespace

std::string Setting::value() const {
  std::string text = value_or_empty();
  if (trim(text).empty()) {
    throw Error(ErrorKind::Config, "Expected a single value that is not empty").at(place);
  }
  return text;
}

std::string Setting::value_or_empty() const {
  try {
    return is_ours ? expand_variables(raw) : raw;
  } catch (const Error& error) {
    throw error.at(place);
  }
}

const Setting* find_setting(const CatalogProperties& properties, const std::string& key) {
  const auto found = properties.find(key);
  return found == properties.end() ? nullptr : &found->second;
}

std::string absolute_path(const std::string& folder, std::string_view path) {
  std::string normal = (fs::path(folder) / path).lexically_normal();
  if (normal.size() > 1 && normal.ends_with('/')) {
    normal.pop_back();
  }
  return normal;
}

const CatalogProperties& CatalogSettings::of(const std::string& name) const {
  static const CatalogProperties kNone;
  if (const auto found = catalogs.find(to_lower(name)); found != catalogs.end()) {
    return found->second;
  }
  if (name == "default") {
    return kNone;
  }
  std::vector<std::string> names = {"default"};
  for (const auto& [known, properties] : catalogs) {
    if (known != "default") {
      names.push_back(known);
    }
  }
  throw Error(ErrorKind::Config, "There is no catalog named '{}'", printable(name))
      .with_hint("{} Catalogs are listed under 'catalog:' in floeline.yaml.", suggest(name, names));
}

std::optional<std::string> find_config_file(const std::optional<std::string>& config_file) {
  return config_file ? config_file : nearest_config_file(fs::current_path());
}

CatalogSettings gather_catalog_settings(const std::optional<std::string>& config_file) {
  try {
    const fs::path working_folder = fs::current_path();
    CatalogSettings settings = pyiceberg_file_settings(working_folder);
    overlay(settings, environment_settings(working_folder));
    settings.folder = nearest_project(working_folder);
    settings.config_flag = config_file ? " --config " + shell_word(*config_file) : "";
    if (const auto file = find_config_file(config_file)) {
      const Node root = load_yaml(*file);
      if (root.kind != Node::Kind::Null) {
        check_keys(root, "the catalog configuration", {"catalog", "default-catalog", "spark"});
      }
      settings.folder = fs::canonical(fs::absolute(*file).parent_path());
      overlay(settings, settings_in(root, {.folder = settings.folder, .is_ours = true}));
    }
    return settings;
  } catch (const fs::filesystem_error& error) {
    throw Error(ErrorKind::Config, "Cannot look for floeline.yaml: {}", error.code().message())
        .with_hint("Check that the working folder still exists.");
  }
}

}  // namespace floeline::config
