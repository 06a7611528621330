#include "commit/table_properties.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/json/json.h"

namespace floeline::commit {
namespace {

constexpr const char* kPropertiesKey = "floeline.properties";

/// `side` is "from" or "to".
iceberg::Properties recorded_properties(const iceberg::Snapshot& snapshot, const char* side) {
  iceberg::Properties properties;
  if (const auto entry = snapshot.summary.find(kPropertiesKey); entry != snapshot.summary.end()) {
    try {
      const Json json = Json::parse(entry->second);
      for (const auto& [name, change] : json.items()) {
        properties[name] = change.at(side).get<std::string>();
      }
    } catch (const Json::exception&) {
      throw Error(ErrorKind::Corrupt, "{} is damaged in the summary of snapshot {}", kPropertiesKey, snapshot.id);
    }
  }
  return properties;
}

}  // namespace

iceberg::Properties properties_entry(const iceberg::TableMetadata& metadata, const iceberg::Properties& properties) {
  Json json;
  for (const auto& [name, value] : properties) {
    json[name] = {{"from", metadata.property(name, "")}, {"to", value}};
  }
  return properties.empty() ? iceberg::Properties{} : iceberg::Properties{{kPropertiesKey, dump_json(json)}};
}

iceberg::Properties properties_set_by(const iceberg::Snapshot& snapshot) { return recorded_properties(snapshot, "to"); }

std::optional<std::string> property_replaced_since(const iceberg::TableMetadata& metadata,
                                                   std::optional<iceberg::SnapshotId> since, const std::string& name) {
  std::optional<std::string> earliest;
  for (const iceberg::Snapshot* snapshot : metadata.ancestry(metadata.head())) {
    if (snapshot->id == since) {
      break;
    }
    if (const iceberg::Properties before = recorded_properties(*snapshot, "from"); before.contains(name)) {
      earliest = before.at(name);
    }
  }
  return earliest;
}

}  // namespace floeline::commit
