#pragma once

#include "commit/state.h"

namespace floeline::sources {

/// The snapshot of a table up to which it has been read.
struct TableOffset {
  static constexpr const char* kKey = "table-uuid";

  std::string table_uuid;
  /// None if the table had no snapshot yet.
  std::optional<iceberg::SnapshotId> snapshot_id;
  std::int64_t sequence_number = 0;
  int schema_id = 0;

  /// Nothing for null, and for the offset of another kind of source.
  static std::optional<TableOffset> parse(const commit::Offset* offset);
  [[nodiscard]] commit::Offset stored() const;

  bool operator==(const TableOffset&) const = default;
};

}  // namespace floeline::sources
