#include "deltas/storage/source_reader.h"

#include <algorithm>

#include "exec/reshape.h"

namespace floeline::deltas {

const sources::SourceSize& SourceReader::size() {
  return size_ ? *size_ : size_.emplace(input.size(filter_, all_columns()));
}

std::int64_t SourceReader::bytes_of(std::span<const int> columns) {
  std::int64_t bytes = 0;
  for (const int column : columns) {
    bytes += size().column_bytes[std::distance(columns_.begin(), columns_.find(column))];
  }
  return bytes;
}

std::pair<std::int64_t, std::int64_t> SourceReader::bytes_of_changes() {
  const double bytes_per_row =
      static_cast<double>(bytes_of(all_columns())) / static_cast<double>(std::max<std::int64_t>(size().rows, 1));
  const auto bytes = [&](std::int64_t rows) {
    return static_cast<std::int64_t>(bytes_per_row * static_cast<double>(rows));
  };
  return {bytes(size().least_changed_rows), bytes(size().most_changed_rows)};
}

exec::RowSourcePtr SourceReader::pick(const exec::RowSourcePtr& rows, const std::vector<int>& held,
                                      const std::vector<int>& columns) {
  std::vector<int> places;
  for (const int column : columns) {
    places.push_back(static_cast<int>(std::ranges::find(held, column) - held.begin()));
  }
  return exec::select_columns(rows, std::move(places));
}

exec::RowSourcePtr SourceReader::look_up(engine::Engine& engine, const std::vector<int>& columns,
                                         const iceberg::Expression& filter, const Keys& keys,
                                         std::vector<int> key_columns) {
  if (!is_read_once()) {
    const engine::ScanTerms lookup = lookup_of(engine, keys, input.schema(), std::move(key_columns));
    return exec::select_columns(input.whole(iceberg::Expression::all_of({filter, lookup.filter}), lookup.match),
                                columns);
  }
  for (const auto& [held, rows] : whole_) {
    if (std::ranges::includes(held, columns)) {
      return pick(rows, held, columns);
    }
  }
  return whole_[columns] =
             engine.keep("Reading rows", exec::select_columns(input.whole(filter_, std::nullopt), columns));
}

SourceReader::Changes SourceReader::changes(engine::Engine& engine, const std::vector<int>& columns) {
  const std::vector<int> held = all_columns();
  if (!changes_) {
    const data::RowDiff& diff = input.changes(held, {});
    changes_ = {.removed = engine.keep("Reading changed rows", exec::select_columns(diff.removed, held)),
                .added = engine.keep("Reading changed rows", exec::select_columns(diff.added, held))};
  }
  return {.removed = pick(changes_->removed, held, columns), .added = pick(changes_->added, held, columns)};
}

}  // namespace floeline::deltas
