#include "cluster/stages/scans.h"

#include "cluster/stages/planned_rows.h"
#include "cluster/tasks/wire.h"
#include "data/columns/arrow_types.h"
#include "data/scan/table_scan.h"
#include "iceberg/planning/plan_json.h"

namespace floeline::cluster {
namespace {

/// `terms` gains each bundle's files.
template <typename File>
exec::RowSourcePtr in_bundles(const Cluster& cluster, const iceberg::Table& table, const iceberg::Schema& schema,
                              std::vector<File> files, std::span<const std::int64_t> weights, Json terms,
                              std::vector<data::FoundRows> found = {}) {
  std::vector<std::size_t> starts = bundle_starts(weights, cluster.least_rows_per_task());
  const std::size_t split_count = starts.size() - 1;
  terms["schema"] = schema;
  return planned_rows(
      data::to_arrow(schema.fields), std::ranges::fold_left(weights, std::int64_t{0}, std::plus()), split_count,
      [table, files = std::move(files), starts = std::move(starts), terms = std::move(terms), found = std::move(found)](
          std::size_t first, std::size_t count) {
        Json spec = terms;
        spec["table"] = table_to_json(table);
        spec["files"] =
            iceberg::json_of(std::span(files).subspan(starts[first], starts[first + count] - starts[first]));
        spec["found"] = json_of_found(found, starts[first], starts[first + count]);
        return spec;
      });
}

std::int64_t records_in(const std::optional<iceberg::DeleteFiles>& deletes, std::int64_t most) {
  std::int64_t records = 0;
  for (const auto& file : deletes.value_or(iceberg::DeleteFiles{})) {
    records = std::min(most, records + std::min(most, file->record_count));
  }
  return records;
}

}  // namespace

std::vector<std::int64_t> weights_of(std::span<const iceberg::LiveFile> files, std::span<const data::FoundRows> found) {
  std::vector<std::int64_t> weights;
  for (const iceberg::LiveFile& live : files) {
    const auto positions = found.empty() ? nullptr : found[weights.size()].positions;
    weights.push_back(
        std::min(live.file.record_count, positions ? positions->size() * data::kRowsPerDataPage : INT64_MAX));
  }
  return weights;
}

Json json_of_found(std::span<const data::FoundRows> found, std::size_t begin, std::size_t end) {
  Json json = Json::array();
  for (const data::FoundRows& rows : found.empty() ? found : found.subspan(begin, end - begin)) {
    json.push_back(rows.positions ? Json(rows.positions->serialize()) : Json());
  }
  return json;
}

std::vector<data::FoundRows> found_from_json(const Json& json) {
  std::vector<data::FoundRows> found;
  for (const Json& positions : json) {
    if (found.emplace_back(); !positions.is_null()) {
      found.back().positions =
          std::make_shared<iceberg::PositionSet>(iceberg::PositionSet::parse(positions.get_ref<const std::string&>()));
    }
  }
  return found;
}

exec::RowSourcePtr plan_scan(Cluster& cluster, const iceberg::Table& table, const iceberg::Snapshot* snapshot,
                             const iceberg::Schema& schema, const iceberg::Expression& filter,
                             std::function<FilterMatch()> match) {
  iceberg::check_readable(*table.metadata);
  if (snapshot == nullptr) {
    return exec::rows_of(data::to_arrow(schema.fields), {});
  }
  const auto plan = [&cluster, table, snapshot = *snapshot, schema, filter, match = std::move(match)] {
    std::vector<iceberg::LiveFile> files = iceberg::plan_scan(cluster.context(), table, &snapshot, schema, filter);
    std::vector<data::FoundRows> found =
        data::narrow_by_indexes(cluster.context(), table, schema, {}, filter, files, &cluster.index_notes());
    Json terms = {{"op", "scan"}, {"filter", filter}};
    if (match && !files.empty()) {
      const FilterMatch keys = match();
      terms["match"] = {{"filter", keys.filter}, {"columns", keys.columns}};
    }
    const std::vector<std::int64_t> weights = weights_of(files, found);
    return in_bundles(cluster, table, schema, std::move(files), weights, std::move(terms), std::move(found));
  };
  return exec::lazy_rows(data::to_arrow(schema.fields), data::recorded_row_count(*snapshot), plan);
}

data::ChangedRows plan_changed_rows(Cluster& cluster, const iceberg::Table& table,
                                    std::span<const iceberg::ChangedFile> changed, const iceberg::Schema& schema) {
  const auto side = [&](bool is_added) {
    std::vector<iceberg::ChangedFile> files;
    std::vector<std::int64_t> weights;
    for (const iceberg::ChangedFile& file : changed) {
      const auto& here = is_added ? file.deletes_after : file.deletes_before;
      const auto& there = is_added ? file.deletes_before : file.deletes_after;
      // A file that is at both ends gives only rows that the other end deletes, though all of it may be read for them.
      if (here && (!there || !there->empty())) {
        files.push_back(file);
        weights.push_back(there ? std::max(records_in(there, file.file.record_count), file.file.record_count / 4)
                                : file.file.record_count);
      }
    }
    return in_bundles(cluster, table, schema, std::move(files), weights, {{"op", "changed"}, {"is-added", is_added}});
  };
  return {.removed = side(false), .added = side(true)};
}

}  // namespace floeline::cluster
