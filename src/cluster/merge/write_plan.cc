#include "cluster/merge/write_plan.h"

#include <ranges>

#include "cluster/tasks/wire.h"
#include "data/columns/arrow_types.h"
#include "data/merge/merge_write.h"
#include "exec/reshape.h"
#include "iceberg/planning/plan_json.h"

namespace floeline::cluster {
namespace {

/// In the order in which they lie, so that neighbours are read together.
std::vector<Extent> in_order(std::vector<Extent> extents) {
  std::ranges::sort(extents, {}, [](const Extent& extent) { return std::tie(extent.location, extent.offset); });
  return extents;
}

std::vector<std::vector<Extent>> group_partitions(const ShuffleFiles& written, std::int64_t share, std::int64_t most) {
  std::map<std::uint64_t, std::vector<std::pair<const ShuffleFile*, const Segment*>>> partitions;
  for (const ShuffleFile& file : written.list()) {
    for (const Segment& segment : file.segments) {
      partitions[segment.bucket].emplace_back(&file, &segment);
    }
  }
  std::vector<std::vector<Extent>> groups;
  std::int64_t rows = share;
  for (const auto& segments : std::views::values(partitions)) {
    for (std::int64_t of_partition = 0; const auto& [file, segment] : segments) {
      // Each piece of a partition is another file, so only a large one is cut.
      if (rows >= share && (of_partition == 0 || of_partition >= most)) {
        groups.emplace_back();
        rows = of_partition = 0;
      }
      groups.back().push_back({file->location, segment->offset, segment->length, segment->rows});
      rows += segment->rows;
      of_partition += segment->rows;
    }
  }
  return groups;
}

}  // namespace

std::vector<Json> plan_row_writing(Cluster& cluster, const iceberg::Table& table, const iceberg::Schema& schema,
                                   int spec_id, const ShuffleFiles& written, bool keeps_row_ids) {
  const iceberg::Schema stored = keeps_row_ids ? data::with_lineage(schema) : schema;
  const auto columns = static_cast<int>(schema.fields.size());
  std::vector<int> places = exec::leading_columns(columns);
  if (keeps_row_ids) {
    places.insert(places.end(), {columns + 1, exec::kNullColumn});
  }
  const Json terms = {{"table", table_to_json(table)}, {"schema", stored}, {"spec-id", spec_id}};
  const std::int64_t share =
      (written.row_count() / static_cast<std::int64_t>(cluster.task_count(written.row_count()))) + 1;
  std::vector<Json> tasks;
  for (std::vector<Extent>& extents : group_partitions(written, share, cluster.settings().rows_per_task / 4)) {
    tasks.emplace_back(terms)["rows"] =
        exec::rearrange(written.rows_in(in_order(std::move(extents))), data::to_arrow(stored.fields), places)
            ->task_spec();
  }
  return tasks;
}

std::vector<Json> plan_row_removal(Cluster& cluster, const iceberg::Table& table, const iceberg::Schema& schema,
                                   std::span<const iceberg::LiveFile> files, const ShuffleFiles& deletions) {
  // A position costs far less to write than a row, but every file is a round trip.
  constexpr std::int64_t kPositionsPerRow = 4;
  constexpr std::int64_t kFilesPerTask = 256;
  std::map<std::uint64_t, std::int64_t> positions;
  for (const ShuffleFile& shuffled : deletions.list()) {
    std::ranges::for_each(shuffled.segments,
                          [&](const Segment& segment) { positions[segment.bucket] += segment.rows; });
  }
  const bool rewrites = !data::merges_on_read(*table.metadata);
  std::vector<std::uint64_t> numbers;
  std::vector<std::int64_t> weights;
  for (const auto& [number, count] : positions) {
    numbers.push_back(number);
    weights.push_back((rewrites ? files[number].file.record_count : count / kPositionsPerRow) + 1 +
                      (cluster.settings().rows_per_task / kFilesPerTask));
  }

  const Json terms = {{"table", table_to_json(table)}, {"schema", schema}};
  std::vector<Json> tasks;
  for (const auto [first, end] : std::views::pairwise(cluster.divide(weights))) {
    const std::vector<std::uint64_t> own(numbers.data() + first, numbers.data() + end);
    std::vector<iceberg::LiveFile> own_files;
    std::ranges::transform(own, std::back_inserter(own_files), [&](std::uint64_t number) { return files[number]; });
    tasks.emplace_back(terms).update({{"file-numbers", own},
                                      {"files", iceberg::json_of(own_files)},
                                      {"deletions", deletions.buckets(own.front(), own.back() + 1)->task_spec()}});
  }
  return tasks;
}

}  // namespace floeline::cluster
