#include "data/scan/found_rows.h"

#include <algorithm>

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>

#include "data/columns/arrow_types.h"
#include "data/scan/stored_file.h"
#include "exec/batch_ops.h"

namespace floeline::data {
namespace {

/// The selected positions, as batches of one column.
exec::BatchStream positions_alone(const Tuning& tuning, const RowSelection& rows) {
  iceberg::PositionSet selected = *rows.only;
  if (rows.except) {
    selected -= *rows.except;
  }
  return [positions = exec::int64_array(selected.between(0, INT64_MAX)), &tuning]() mutable -> exec::Batch {
    const exec::Array next = positions->Slice(0, tuning.batch_rows);
    positions = positions->Slice(next->length());
    return next->length() == 0 ? nullptr
                               : arrow::RecordBatch::Make(arrow::schema({{"", next->type()}}), next->length(), {next});
  };
}

/// The place in `all` of each of `some`. Both ascend.
std::vector<std::int32_t> places_among(std::span<const std::int64_t> all, std::span<const std::int64_t> some) {
  std::vector<std::int32_t> places;
  auto next = std::ranges::lower_bound(all, some.front());
  for (const std::int64_t position : some) {
    next = std::find(next, all.end(), position);
    ensure(next != all.end(), "only rows that were found are selected");
    places.push_back(static_cast<std::int32_t>(next - all.begin()));
  }
  return places;
}

}  // namespace

std::vector<iceberg::Field> unknown_columns(const FoundRows& found, std::span<const iceberg::Field> columns) {
  std::vector<iceberg::Field> unknown;
  std::ranges::copy_if(columns, std::back_inserter(unknown), [&](const iceberg::Field& column) {
    return column.id != iceberg::kPositionId && !found.keys.contains(column.id);
  });
  return unknown;
}

exec::BatchStream read_found_rows(const Tuning& tuning, const FileReader& reader, const iceberg::DataFile& file,
                                  const FoundRows& found, std::vector<iceberg::Field> columns, RowSelection rows) {
  std::vector<iceberg::Field> read = unknown_columns(found, columns);
  read.push_back(iceberg::metadata_column(iceberg::kPositionId));
  exec::BatchStream stream =
      read.size() == 1 ? positions_alone(tuning, rows) : reader.read(file, std::move(read), std::move(rows));
  const exec::SchemaPtr schema = to_arrow(columns);
  return [&found, all = found.positions->between(0, INT64_MAX), stream = std::move(stream), schema,
          columns = std::move(columns)]() mutable -> exec::Batch {
    const exec::Batch batch = stream();
    if (!batch) {
      return nullptr;
    }
    const exec::Array positions = batch->columns().back();
    const std::vector<std::int32_t> places = places_among(all, exec::int64_values(positions));
    std::vector<exec::Array> arrays;
    for (int next_read = 0; const iceberg::Field& column : columns) {
      const auto known = found.keys.find(column.id);
      arrays.push_back(known != found.keys.end()           ? exec::take(known->second, places)
                       : column.id == iceberg::kPositionId ? positions
                                                           : batch->column(next_read++));
    }
    return arrow::RecordBatch::Make(schema, batch->num_rows(), std::move(arrays));
  };
}

}  // namespace floeline::data
