#pragma once

// What pipelines have published to a table. It is written in the summary of the snapshot that holds their rows, so a
// crash cannot separate the two, and a rollback takes both back. docs/stored-state.md gives the form.

#include <map>

#include "base/json/json.h"
#include "iceberg/metadata/metadata.h"

namespace floeline::commit {

/// The key in a snapshot's summary, and the table property that mirrors it.
constexpr const char* kStateKey = "floeline.state";

/// A key in the summary of a snapshot that `floeline erase` made. The table property of that name has the id of the
/// latest erasure, which may have deleted the files of any commit that was under way.
constexpr const char* kErasureKey = "floeline.erasure";

/// How far a pipeline has read one source. Only that kind of source knows what the JSON means.
struct Offset {
  std::string json;

  bool operator==(const Offset&) const = default;
};

/// By the source's name.
using Offsets = std::map<std::string, Offset>;

/// As one JSON object, which is how the state stores them.
Json offsets_to_json(const Offsets& offsets);
Offsets offsets_from_json(const Json& json);

/// The rows that `references` audits have withheld.
struct Waiting {
  /// The id of their list in the table beside the target, or empty if there are none.
  std::string list;
  /// By the name that the audits give it, each table as the rows were last tried against it.
  Offsets referenced;

  bool operator==(const Waiting&) const = default;
};

struct PipelineState {
  std::string run_id;
  /// A fingerprint of everything that decides the rows, apart from the sources.
  std::string logic;
  Offsets offsets;
  /// A fingerprint of the list of audits, so that a new one is run even when no row changes.
  std::string audits;
  /// Fingerprints of the row-by-row audits that every row passed.
  std::vector<std::string> audits_passed;
  /// Whether it is a `sync` pipeline, which shares the table with no other.
  bool owns_table = false;
  /// The rows may no longer be what the offsets say: someone else changed them, or only a part was recomputed.
  bool is_stale = false;
  /// It comes from the mirror, and expired snapshots hide whether main still descends from it.
  bool is_doubtful = false;
  /// It was adopted at offsets that the user gave, and the rows have not been compared whole with the query since.
  bool is_unchecked = false;
  /// The run that a rollback returned to. While it is set, the pipeline is paused.
  std::string rolled_back_to;
  /// What `now()` was in the run's SQL.
  std::optional<std::int64_t> time_ms;
  /// None if the target has no such audit, or was published by a release that kept no list.
  std::optional<Waiting> waiting;
  /// JSON that names the stored rows from which the query's deltas go on. Empty if there are none.
  std::string delta_state;
};

/// Null if there is no state, or it has no offset for the source.
inline const Offset* find_offset(const PipelineState* state, const std::string& source) {
  return state != nullptr && state->offsets.contains(source) ? &state->offsets.at(source) : nullptr;
}

struct TableState {
  std::map<std::string, PipelineState> pipelines;
  /// Columns in which the rows are known to be unique. Iceberg does not enforce that; our own writes do.
  std::vector<iceberg::FieldId> unique_by;

  [[nodiscard]] const PipelineState* find(const std::string& pipeline) const;
  /// Records that the rows were changed by someone who is not in `pipelines` yet, or is about to replace its entry.
  void mark_rows_changed();
  [[nodiscard]] bool is_doubtful() const;
};

/// The state as of `snapshot`: the newest among its ancestors, or else the mirror's, with what other engines did since
/// taken into account. Throws Unsupported for a later version of the format.
TableState read_state(const iceberg::TableMetadata& metadata, const iceberg::Snapshot* snapshot);

/// The run whose state is the pipeline's as of `snapshot`, or empty. A doubtful state gives another text, since
/// the mirror names the same run after a rollback as before.
std::string run_id_at(const iceberg::TableMetadata& metadata, const iceberg::Snapshot* snapshot,
                      const std::string& pipeline);

/// The summary's value, and the mirror's, which also names the snapshot.
std::string serialize_state(const TableState& state, std::optional<iceberg::SnapshotId> mirrored = std::nullopt);

/// The table properties that serialize_state() refers to, as far as the table lacks them. They hold what is large and
/// seldom changes, so that it is not repeated in every snapshot.
iceberg::Properties shared_parts_of(const TableState& state, const iceberg::TableMetadata& metadata);

/// The newest of `snapshot` and its ancestors whose summary has a state, or null.
const iceberg::Snapshot* holder_of_state(const iceberg::TableMetadata& metadata, const iceberg::Snapshot* snapshot);

inline std::optional<iceberg::SnapshotId> id_of(const iceberg::Snapshot* snapshot) {
  return snapshot == nullptr ? std::nullopt : std::optional(snapshot->id);
}

/// False for null, and for a snapshot whose summary says that it is empty.
bool may_hold_rows(const iceberg::Snapshot* snapshot);

/// Whether the snapshots after `from`, up to `to`, are all known and changed no row.
bool rows_are_same(const iceberg::TableMetadata& metadata, std::optional<iceberg::SnapshotId> from,
                   const iceberg::Snapshot* to);

}  // namespace floeline::commit
