#include "config/spark_settings.h"

#include <algorithm>
#include <filesystem>

#include "base/text.h"
#include "config/catalogs/catalog_options.h"
#include "config/values.h"
#include "io/local_storage.h"
#include "remote/locations.h"

namespace floeline::config {
namespace {

bool is_spark_property(const Node& entry) { return entry.key.starts_with("spark."); }

std::string scratch_of(const Node& node, const std::string& folder) {
  std::string location = text_of(node);
  const std::string scheme = uri_scheme(location);
  if (scheme == "file" || !location.contains(":/")) {
    return absolute_path(folder, io::local_path(location));
  }
  if (!remote::is_plain_object_location(location)) {
    throw error_at(node, "'scratch' cannot be '{}'", shown(node))
        .with_hint("Give {}, or a folder that every executor has mounted.", remote::kObjectLocationForms);
  }
  location.erase(location.find_last_not_of('/') + 1);
  return location;
}

std::int64_t task_memory_of(const Node& node) {
  const std::optional<std::int64_t> bytes = parse_size_bytes(text_of(node));
  if (!bytes || *bytes < std::int64_t{16} << 20 || *bytes > INT64_MAX / 2) {
    throw error_at(node, "'task_memory' cannot be '{}'", shown(node))
        .with_hint("Give a size of at least 16MB, such as 2GB.");
  }
  return *bytes;
}

}  // namespace

Spark read_spark(const Node& node, const std::string& folder, Spark beneath) {
  Spark spark = std::move(beneath);
  if (node.kind == Node::Kind::Null) {
    return spark;
  }
  Node own = node;
  std::erase_if(own.items, is_spark_property);
  check_keys(own, "the settings for Spark", {"conf", "scratch", "task_memory", "rows_per_task"});
  for (const Node& entry : node.items) {
    if (is_spark_property(entry)) {
      spark.conf[entry.key] = value_of(entry);
    }
  }
  if (const Node* conf = node.find("conf")) {
    for (const Node& entry : entries_of(*conf)) {
      if (is_spark_property(entry) && node.find(entry.key) != nullptr) {
        throw error_at(entry, "'{}' is given twice", printable(entry.key)).with_hint("Keep one of them.");
      }
      spark.conf[entry.key] = value_of(entry);
    }
  }
  if (const Node* scratch = node.find("scratch")) {
    spark.scratch = scratch_of(*scratch, folder);
  }
  if (const Node* memory = node.find("task_memory")) {
    spark.task_memory_bytes = task_memory_of(*memory);
  }
  if (const Node* rows = node.find("rows_per_task")) {
    spark.rows_per_task = count_of(*rows);
    if (spark.rows_per_task == 0) {
      throw error_at(*rows, "'rows_per_task' must be at least 1");
    }
  }
  return spark;
}

Spark configured_spark(const std::optional<std::string>& config_file) {
  const std::optional<std::string> file = find_config_file(config_file);
  const Node root = file ? load_yaml(*file) : Node{};
  const Node* spark = root.find("spark");
  return spark == nullptr ? Spark{} : read_spark(*spark, std::filesystem::absolute(*file).parent_path());
}

Spark spark_of(const Pipeline& pipeline, const Spark& project) {
  return pipeline.spark_keys ? read_spark(*pipeline.spark_keys, pipeline.folder, project) : project;
}

}  // namespace floeline::config
