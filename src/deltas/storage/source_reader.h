#pragma once

#include "deltas/tree/keys.h"
#include "sources/input.h"

namespace floeline::deltas {

/// A table of at most this many rows is a few pages, which keys could hardly skip. It is read whole, and once.
constexpr std::int64_t kRowsReadWhole = std::int64_t{1} << 17;

/// One source, for all the scans of it in a tree. Columns are places in its schema.
class SourceReader {
 public:
  struct Changes {
    exec::RowSourcePtr removed;
    exec::RowSourcePtr added;
  };

  /// `filter` holds wherever the query reads it.
  SourceReader(const sources::VersionedInput& input, iceberg::Expression filter)
      : input(input), filter_(std::move(filter)) {}

  /// Every scan calls it, before any calls what follows.
  void will_read(std::span<const int> columns) { columns_.insert_range(columns); }

  [[nodiscard]] const sources::SourceSize& size();
  [[nodiscard]] std::int64_t bytes_of(std::span<const int> columns);
  /// What reading its changes takes, at the least and at the most.
  [[nodiscard]] std::pair<std::int64_t, std::int64_t> bytes_of_changes();
  [[nodiscard]] bool is_read_once() { return !input.has_changes() && size().rows <= kRowsReadWhole; }

  /// At least its rows that pass `filter` and have one of the keys, whose columns are `key_columns`.
  exec::RowSourcePtr look_up(engine::Engine& engine, const std::vector<int>& columns, const iceberg::Expression& filter,
                             const Keys& keys, std::vector<int> key_columns);
  Changes changes(engine::Engine& engine, const std::vector<int>& columns);

  const sources::VersionedInput& input;

 private:
  /// Some of the columns of `rows`, which has those of `held`.
  static exec::RowSourcePtr pick(const exec::RowSourcePtr& rows, const std::vector<int>& held,
                                 const std::vector<int>& columns);
  [[nodiscard]] std::vector<int> all_columns() const { return {columns_.begin(), columns_.end()}; }

  iceberg::Expression filter_;
  std::set<int> columns_;
  std::optional<sources::SourceSize> size_;
  std::optional<Changes> changes_;
  /// By the columns that they have.
  std::map<std::vector<int>, exec::RowSourcePtr> whole_;
};

}  // namespace floeline::deltas
