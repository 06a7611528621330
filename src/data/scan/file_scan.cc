#include "data/scan/file_scan.h"

#include <algorithm>

#include "data/columns/arrow_types.h"
#include "data/scan/passing_rows.h"
#include "exec/batch_ops.h"
#include "io/lookahead.h"

namespace floeline::data {

FileScan::FileScan(const Context& context, const iceberg::Table& table, const iceberg::Schema& schema,
                   std::optional<RowTest> test)
    : context_(context),
      storage_(table.storage),
      fields_(schema.fields),
      arrow_schema_(to_arrow(fields_)),
      reader_(context, table, schema),
      test_(std::move(test)) {}

void FileScan::add_splits(const iceberg::DataFile& file, std::int64_t estimated_rows) {
  constexpr std::int64_t kMostParts = 1024;
  constexpr std::size_t kFewSplits = 32;
  constexpr std::int64_t kFiner = 16;
  const std::size_t index = next_file();
  // The first files are cut finer, so that a small table too has work for every thread.
  const bool is_early = splits_.size() < kFewSplits && !file.split_offsets.empty();
  const std::int64_t split_bytes = std::max<std::int64_t>(context_.tuning.split_bytes / (is_early ? kFiner : 1), 1);
  std::int64_t parts = std::clamp<std::int64_t>((file.size_bytes / split_bytes) + 1, 1, kMostParts);
  if (!file.split_offsets.empty()) {
    parts = std::min(parts, std::ssize(file.split_offsets));
  }
  for (int part = 0; part < parts; ++part) {
    splits_.push_back({.file = index, .part = part, .part_count = static_cast<int>(parts)});
  }
  estimated_rows_ += estimated_rows;
}

void FileScan::add_whole_split(std::int64_t estimated_rows) {
  splits_.push_back({.file = next_file()});
  estimated_rows_ += estimated_rows;
}

std::vector<iceberg::Field> FileScan::fields_at(std::span<const int> columns) const {
  std::vector<iceberg::Field> fields;
  for (const int column : columns) {
    fields.push_back(fields_[column]);
  }
  return fields;
}

exec::BatchStream FileScan::open(std::size_t split, std::span<const int> columns) const {
  if (!test_) {
    return read(split, fields_at(columns), /*in_small_batches=*/false);
  }
  return read_passing_rows(context_, *this, split, *test_, columns);
}

void FileScan::open_later_files(std::size_t split, std::span<const iceberg::Field> columns) const {
  const std::size_t threads = context_.pool.threads();
  io::look_ahead(*storage_, threads, split, splits_.size(), [&](std::size_t next) {
    return splits_[next].part == 0 ? deletes_location(splits_[next].file) : nullptr;
  });
  io::look_ahead(*storage_, threads, split, splits_.size(), [&](std::size_t next) {
    return must_open(splits_[next].file, columns) ? &data_file(splits_[next].file).path : nullptr;
  });
}

exec::BatchStream FileScan::read_file(std::size_t file, std::vector<iceberg::Field> columns, RowSelection rows) const {
  return reader_.read(data_file(file), std::move(columns), std::move(rows));
}

exec::BatchStream FileScan::read(std::size_t split, std::vector<iceberg::Field> columns, bool in_small_batches) const {
  open_later_files(split, columns);
  const auto [file, part, part_count] = splits_[split];
  RowSelection rows = selection(file);
  rows.part = part;
  rows.part_count = part_count;
  rows.in_small_batches = in_small_batches;
  return read_file(file, std::move(columns), std::move(rows));
}

exec::BatchStream FileScan::reread(std::size_t split, std::vector<iceberg::Field> columns,
                                   iceberg::PositionSet positions, bool in_small_batches) const {
  if (positions.empty()) {
    return exec::stream_of(nullptr);
  }
  const auto [file, part, part_count] = splits_[split];
  return read_file(file, std::move(columns),
                   {.part = part,
                    .part_count = part_count,
                    .only = std::make_shared<iceberg::PositionSet>(std::move(positions)),
                    .in_small_batches = in_small_batches});
}

}  // namespace floeline::data
