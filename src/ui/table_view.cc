#include "ui/table_view.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <nlohmann/json.hpp>

#include "app/queries/history_command.h"
#include "app/queries/read_commands.h"
#include "base/text.h"
#include "config/catalogs/catalogs.h"
#include "maintenance/doctor/doctor.h"
#include "pipeline/publish/side_table.h"
#include "remote/url.h"

namespace floeline::ui {
namespace {

/// A table with more partitions shows only its worst.
constexpr std::size_t kPartitionsShown = 2000;
constexpr int kRowsShown = 50;
constexpr int kLongestValue = 500;

Json partition_json(const maintenance::PartitionHealth& health) {
  // The name is escaped as in a file's path, so it is decoded for display.
  std::string name = health.name;
  std::ranges::replace(name, '+', ' ');
  return {{"name", remote::percent_decode(name)},
          {"data_files", health.data_files},
          {"small_files", health.small_files},
          {"delete_files", health.delete_files},
          {"bytes", health.data_bytes},
          {"rows", health.rows},
          {"deletes", health.deletes},
          {"files_saved", health.files_saved}};
}

/// The query's first rows, each as an object of texts.
Json texts_of(const pipeline::Environment& environment, const std::string& select, app::QueryScope scope) {
  const std::string texts =
      fmt::format("SELECT left(COLUMNS(*)::VARCHAR, {}) FROM ({} LIMIT {})", kLongestValue, select, kRowsShown);
  exec::RowStream rows = app::query(environment, {.query = texts, .scope = std::move(scope)});
  Json list = Json::array();
  while (const exec::Batch batch = rows.batches()) {
    for (std::int64_t row = 0; row < batch->num_rows(); ++row) {
      Json& object = list.emplace_back();
      for (int column = 0; column < batch->num_columns(); ++column) {
        const auto& values = static_cast<const arrow::StringArray&>(*batch->column(column));
        object[batch->column_name(column)] = values.IsNull(row) ? Json() : Json(values.GetString(row));
      }
    }
  }
  return list;
}

}  // namespace

Json health_of(const pipeline::Environment& environment, const config::TableRef& name) {
  catalog::Catalog& catalog = environment.catalogs.of(name);
  const iceberg::Table loaded = catalog.load(name.name);
  const maintenance::Diagnosis diagnosis =
      maintenance::diagnose(environment.context, loaded, catalog.abilities(name.name), kPartitionsShown);
  Json json = {{"table", name.to_string()},
               {"format_version", diagnosis.format_version},
               {"snapshots", diagnosis.snapshots},
               {"partition_count", diagnosis.partitions},
               {"totals", partition_json(diagnosis.totals)},
               {"partitions", Json::array()},
               {"indexes", Json::array()},
               {"findings", Json::array()}};
  for (const maintenance::IndexHealth& index : diagnosis.indexes) {
    json["indexes"].push_back({{"columns", index.columns},
                               {"segments", index.segments},
                               {"bytes", index.bytes},
                               {"covered_rows", index.covered_rows},
                               {"uncovered_rows", index.uncovered_rows}});
  }
  for (const maintenance::PartitionHealth& partition : diagnosis.ranked_partitions) {
    json["partitions"].push_back(partition_json(partition));
  }
  for (const maintenance::Finding& finding : diagnosis.findings) {
    const std::string command = fmt::format("floeline maintain {}{} {}", shell_word(name.to_string()),
                                            environment.catalog_flags, finding.flags);
    json["findings"].push_back(
        {{"problem", finding.problem}, {"advice", finding.advice}, {"command", finding.flags.empty() ? "" : command}});
  }
  return json;
}

Json history_of(const pipeline::Environment& environment, const config::TableRef& name) {
  exec::RowStream rows = app::history(environment, {.table = name.to_string()});
  std::vector<exec::Batch> batches;
  while (exec::Batch batch = rows.batches()) {
    batches.push_back(std::move(batch));
  }
  return texts_of(environment, "SELECT * REPLACE (epoch_ms(time) AS time) FROM snapshots ORDER BY time DESC",
                  {.rows = {{"snapshots", exec::rows_of(rows.schema, std::move(batches))}}});
}

Json quarantine_of(const pipeline::Environment& environment, const config::TableRef& name) {
  config::TableRef side = name;
  side.name.table += pipeline::kQuarantineSuffix;
  if (!environment.catalogs.of(side).find(side.name)) {
    return {{"count", "0"}, {"rows", Json::array()}};
  }
  const app::QueryScope scope{.with = {"aside=" + side.to_string() + "@main"}};
  const std::string latest =
      "SELECT * REPLACE (epoch_ms(quarantined_at) AS quarantined_at, coalesce(try(decode(raw)), raw::VARCHAR) AS raw) "
      "FROM aside ORDER BY quarantined_at DESC";
  return {{"table", side.to_string()},
          {"count", texts_of(environment, "SELECT count(*) AS n FROM aside", scope).at(0).at("n")},
          {"rows", texts_of(environment, latest, scope)}};
}

}  // namespace floeline::ui
