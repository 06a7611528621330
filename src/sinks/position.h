#pragma once

// How far a sink has followed its table. The destination keeps it; docs/stored-state.md gives the form.

#include "base/json/json.h"
#include "iceberg/metadata/metadata.h"

namespace floeline::sinks {

/// A range of changes whose delivery has begun. It is recorded before any of them is sent, and finished before another
/// range starts. Otherwise a row that changed and changed back could keep its value from in between.
struct Move {
  /// The snapshot at which the range ends. Empty means the table before its first snapshot.
  std::optional<iceberg::SnapshotId> to;
  /// The changes whose `order` is below this have been delivered.
  std::uint64_t cursor = 0;
  /// The range is the whole table, and replaces whatever the destination holds.
  bool is_resync = false;

  bool operator==(const Move&) const = default;
};

struct Position {
  std::string table_uuid;
  /// Distinguishes a table that was dropped and created again from another table or a copy elsewhere.
  std::string table_location;
  /// The settings that decide what a row looks like in the destination.
  std::string layout;
  std::optional<iceberg::SnapshotId> at;
  std::optional<Move> move;
  /// Not stored. If the destination no longer holds what was sent, this says what happened to it.
  std::string loss;

  bool operator==(const Position&) const = default;
};

/// The stored form: a JSON object, to which a sink may add keys of its own.
Json position_to_json(const Position& position);
/// Throws Unsupported for a later version, and Corrupt for anything else that is not a valid position.
Position position_from_json(const Json& json);

}  // namespace floeline::sinks
