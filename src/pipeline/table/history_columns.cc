#include "pipeline/table/history_columns.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/json/json.h"
#include "base/text.h"
#include "config/columns.h"
#include "sources/target_info.h"

namespace floeline::pipeline {
namespace {

constexpr int kHistoryRecordVersion = 1;
constexpr std::array kValidityColumns = {sources::kValidFromColumn, sources::kValidToColumn};

}  // namespace

void add_validity(iceberg::Schema& incoming, const config::Target& config) {
  const iceberg::Field* sequence = incoming.find_ignoring_case(config.sequence_by.value_or(""));
  const iceberg::Type type = sequence == nullptr ? iceberg::Type{.id = iceberg::TypeId::TimestampTz} : sequence->type;
  for (const char* name : kValidityColumns) {
    if (incoming.find_ignoring_case(name) != nullptr) {
      throw Error(ErrorKind::Config, "The rows for {} have a column {}, which write: history makes itself",
                  config.table.to_string(), name)
          .with_hint("Rename it with AS, or leave it out with EXCLUDE.");
    }
    incoming.fields.push_back({.name = name, .type = type});
  }
}

void check_validity(const iceberg::Schema& schema, std::optional<int> sequence, const std::string& table) {
  const iceberg::Type wanted =
      sequence ? schema.fields[*sequence].type : iceberg::Type{.id = iceberg::TypeId::TimestampTz};
  if (wanted.is_floating()) {
    throw Error(ErrorKind::Config, "The sequence column {} has type {}, which cannot tell the versions in {} apart",
                printable(schema.fields[*sequence].name), iceberg::to_string(wanted), table)
        .with_hint("Use a time, a whole number or a decimal.");
  }
  for (const char* name : kValidityColumns) {
    if (const iceberg::Field* field = schema.find_ignoring_case(name); field == nullptr || field->type != wanted) {
      throw Error(ErrorKind::Config, "The history in {} needs a column {} of type {}, as {}", table, name,
                  iceberg::to_string(wanted), sequence ? "its sequence column has" : "it has no sequence column")
          .with_hint("Keep sequence_by as it was, or start a new table.");
    }
  }
}

std::string history_record(const iceberg::Schema& schema, const config::Target& config) {
  std::vector<iceberg::FieldId> tracked;
  for (const std::string& name : config.track) {
    tracked.push_back(schema.fields[config::column_index(schema, name, "tracked", config.table.to_string())].id);
  }
  return dump_json({{"version", kHistoryRecordVersion}, {"track", tracked}});
}

void inherit_history(const iceberg::TableMetadata& metadata, config::Target& config) {
  const std::string text = metadata.property(kHistoryProperty, "");
  if (text.empty() || config.write.value_or("history") != "history") {
    return;
  }
  const Json json = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!json.is_object() || json.value("version", Json()) != kHistoryRecordVersion || !json.contains("track")) {
    throw Error(ErrorKind::Corrupt, "The property {} of {} is damaged, or from a later release", kHistoryProperty,
                config.table.to_string())
        .with_hint("Use the release that wrote it, or remove the property and name write and track again.");
  }
  config.write = "history";
  for (const Json& id : config.track.empty() ? json.at("track") : Json::array()) {
    if (const iceberg::Field* field = metadata.schema().find(id.get<iceberg::FieldId>())) {
      config.track.push_back(field->name);
    }
  }
}

}  // namespace floeline::pipeline
