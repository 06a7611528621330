#pragma once

#include "commit/state.h"
#include "data/merge/merge_rules.h"
#include "engine/engine.h"
#include "sources/takes.h"
#include "sources/target_info.h"

namespace floeline::sources {

class Source;
class VersionedInput;

/// How a query names a source: as `name`, as `changes.name`, or both.
struct Use {
  bool reads_rows = false;
  bool reads_changes = false;
};

/// Why a target must be recomputed, and what would make it incremental.
struct Obstacle {
  std::string reason;
  std::string remedy;
};

/// The rows that have arrived in a source since the last run.
struct Batch {
  /// Consecutive rows that lack the same columns, such as the files that share a header.
  struct Part {
    exec::RowSourcePtr rows;
    std::vector<std::string> lacked;
    /// Otherwise a column that is left out is NULL, as in JSON.
    bool has_header = false;
    exec::RowSourcePtr with_takes;
  };

  /// Null if nothing has been opened, and for a source that has versions.
  exec::RowSourcePtr rows;
  std::vector<Part> parts;
  /// If the input has takes: the rows, and last formats::kTakeColumn.
  exec::RowSourcePtr with_takes;
};

/// What opening a batch showed of its columns.
struct BatchColumns {
  /// Those that are strings only because every value is NULL.
  std::vector<std::string> untyped;
  /// There are too few types to create a table from.
  bool lacks_types = false;
  /// The source's own columns, with `unknown` wherever no value has shown a type.
  std::vector<iceberg::Field> shown;
  std::vector<iceberg::Field> declared;
  /// Whether a column has another type than in the batch before.
  bool has_retyped = false;
  /// Unused columns that could not be read.
  std::vector<std::string> left_out;
  /// The batch takes the place of every row that the target has.
  bool is_everything = false;
};

/// What is known of a batch in which each record replaces or deletes a row.
struct Records {
  std::int64_t deletes = 0;
  bool may_delete = false;
  bool has_before_images = false;
};

/// Values that a source left out of its rows because they were unchanged. The stored ones take their place.
struct MissingValues {
  bool has_placeholders = false;
  /// As in data::PatchInputs.
  std::vector<int> doubtful_columns;
  /// Is given the rows that are left out because the table has no value to keep.
  std::function<void(const exec::Batch&)> on_incomplete;
};

/// What `floeline plan` says of one source.
struct Explanation {
  std::string name;
  /// As Source::address().
  std::string origin;
  /// "changes", "whole", "files", "records" or "nothing".
  std::string read = "nothing";
  std::optional<iceberg::SnapshotId> from_snapshot;
  std::optional<iceberg::SnapshotId> to_snapshot;
  /// At most this much, before any of it is skipped by the changed keys.
  std::int64_t files = 0;
  std::int64_t bytes = 0;
  /// For a stream, how many are waiting.
  std::optional<std::int64_t> records;
  /// The result columns that confine a change of this source. If none does, why, and what would help.
  std::vector<std::string> scope;
  std::string obstacle;
  std::string remedy;
};

/// What it takes to read a source that has versions, going by its metadata.
struct SourceSize {
  std::int64_t rows = 0;
  /// For each of the columns asked for.
  std::vector<std::int64_t> column_bytes;
  /// How many rows are decoded in reading its changes, at the least and at the most.
  std::int64_t least_changed_rows = 0;
  std::int64_t most_changed_rows = 0;
  /// Its changes are known to remove no row.
  bool only_gains_rows = false;
};

/// How much of its inputs a plan reads.
enum class Extent : std::uint8_t {
  Nothing,
  /// Only offsets or audits have changed.
  NoRows,
  /// What is new, and whatever that is joined to.
  Changes,
  Everything,
};

/// One target's reading of one source in one run. The planner calls start_from(), find_new() and open_batch(), in that
/// order, and the plan then holds it as const. Only the pure members must be written for a new kind of source.
class Input {
 public:
  /// `source` must outlive this.
  Input(const Source& source, TargetInfoPtr target) : source_(source), target_(std::move(target)) {}
  virtual ~Input() = default;

  [[nodiscard]] const Source& source() const { return source_; }
  [[nodiscard]] const std::string& name() const;
  [[nodiscard]] sql::RelationName relation() const { return {.name = name()}; }
  [[nodiscard]] bool is_stream() const;
  /// Null unless the source has versions, which can be read whole and compared.
  [[nodiscard]] virtual const VersionedInput* versioned() const { return nullptr; }
  /// Null unless its batches are made of files. Known after find_new().
  [[nodiscard]] virtual Takes* takes() const { return nullptr; }
  /// Whether --full gives its rows again.
  [[nodiscard]] virtual bool can_give_again() const { return false; }
  /// After find_new() in a replay: whether it reads again the records that were quarantined from `origin`.
  [[nodiscard]] virtual bool can_replay(const std::string& /*origin*/) const { return false; }
  /// The origins of all whose records this batch reads again, so that those in quarantine are out of date.
  [[nodiscard]] virtual std::vector<std::string> origins_read_again() const { return {}; }

  // Whether a target can go on from its published offset. `stored` is null if it has none for this source.

  /// Why rows would be lost or doubled by going on from there. It is not asked of a table that a target can be
  /// recomputed from.
  [[nodiscard]] virtual std::optional<std::string> why_cannot_continue(const commit::Offset* /*stored*/) const {
    return std::nullopt;
  }
  /// Whether an offset that is stored under another name may be this source's. The run then stops for --adopt, since a
  /// renamed source would be read again from its start.
  [[nodiscard]] virtual bool could_own(const commit::Offset& /*other*/) const { return true; }
  /// Lines that offer this source's own forms of --adopt, each after a line end.
  [[nodiscard]] virtual std::string adoption_choices() const { return ""; }
  /// The offset that `--adopt NAME=place` stands for, if any.
  [[nodiscard]] virtual std::optional<commit::Offset> adopt(std::string_view /*place*/,
                                                            const commit::Offset* /*stored*/) const {
    return std::nullopt;
  }
  [[nodiscard]] virtual bool can_start_from(const commit::Offset* /*adopted*/) const { return true; }

  // Finding what is new. Nothing is written.

  /// `previous` is null if the target starts afresh. Every target of a run starts before any finds what is new.
  virtual void start_from(const commit::PipelineState* previous) = 0;
  virtual void find_new() {}
  /// Settles batch() and its columns. It is skipped if the target waits for input.
  virtual BatchColumns open_batch() = 0;

  /// Whether the target's offset would move.
  [[nodiscard]] virtual bool has_moved() const = 0;
  [[nodiscard]] virtual bool has_new_rows() const { return has_moved(); }
  /// Whether the source was truncated, so that the target is to be emptied.
  [[nodiscard]] virtual bool empties_target() const { return false; }
  /// The source's settings that decide the target's rows, as text.
  [[nodiscard]] virtual std::optional<std::string> logic() const { return std::nullopt; }
  /// Tells this batch from any other that starts at the same offset, so that a rerun reuses only its own work.
  [[nodiscard]] virtual std::string fingerprint() const { return ""; }
  /// Fills in what would be read.
  virtual void explain(Extent extent, Explanation& explanation) const;

  // Its rows.

  [[nodiscard]] const Batch& batch() const { return batch_; }
  /// The batch as a run goes over it, perhaps several times. Unless `by_part`, its parts are not needed.
  [[nodiscard]] virtual Batch read(bool /*by_part*/) const { return batch_; }
  /// Gives the session the relations that the query reads. A source may skip what the query's filters rule out.
  virtual void bind(sql::Session& session, const sql::Query& /*query*/, const Batch& batch) const {
    session.bind(relation(), batch.rows);
  }
  /// The columns that are known without opening a batch.
  [[nodiscard]] virtual std::vector<iceberg::Field> known_columns() const { return {}; }
  /// The columns that keep their own types if the query passes them on.
  [[nodiscard]] virtual std::vector<iceberg::Field> typed_columns() const;
  /// The columns that the source adds to its rows, such as `_file`, each with whether it is to reach the target.
  [[nodiscard]] virtual std::map<std::string, bool> added_columns() const { return {}; }

  // What its rows mean to a target that applies changes.

  /// Nothing unless a record that the query drops must remove its row from the target.
  [[nodiscard]] virtual std::optional<Records> records() const { return std::nullopt; }
  /// Throws Config if a query with this result would misread the rows.
  virtual void check_result(const arrow::Schema& /*result*/) const {}
  /// Throws Input if it takes the user's word for the run to delete that many of the target's rows.
  virtual void check_deletes(std::int64_t /*deleted*/) const {}
  virtual void adjust(data::MergeRules& /*rules*/) const {}
  /// `schema` and `identifier` are the target's.
  virtual void add_missing_values(const iceberg::Schema& /*schema*/, const std::vector<int>& /*identifier*/,
                                  MissingValues& /*missing*/) const {}
  /// The rows that were deleted between an earlier offset and this run's start: null if none were, and nothing if
  /// there is no telling. The driver can read them.
  [[nodiscard]] virtual std::optional<exec::RowSourcePtr> deleted_since(const commit::Offset* /*earlier*/) const {
    return std::nullopt;
  }

  // Publishing. `target` is the table as the run found or prepared it.

  /// Where the target stands once it has taken these rows. Nothing if it keeps no offset for the source.
  [[nodiscard]] virtual std::optional<commit::Offset> store_offset(const iceberg::Table& target) const = 0;
  /// Once the run is known to have work. `target` has no metadata if it is still to be prepared.
  virtual void before_reading(const iceberg::Table& /*target*/) const {}
  /// After the audits, and perhaps more than once. False if the run must be planned again.
  [[nodiscard]] virtual bool before_publishing(const iceberg::Table& /*target*/) const { return true; }
  /// Unless the target's rows wait on a branch. A run that finds nothing to publish calls it too.
  virtual void after_publishing(const iceberg::Table& /*target*/) const {}

 protected:
  const Source& source_;
  TargetInfoPtr target_;
  /// read() may put the same rows, read, in its place.
  mutable Batch batch_;
};

/// An input that can be read whole as it is now and as the target last saw it, and as the net changes between those.
class VersionedInput : public Input {
 public:
  VersionedInput(const Source& source, TargetInfoPtr target, Use use)
      : Input(source, std::move(target)), use(use), is_followed(use.reads_changes || !target_->reads_batches) {}

  [[nodiscard]] const VersionedInput* versioned() const final { return this; }
  BatchColumns open_batch() override { return {}; }
  [[nodiscard]] sql::RelationName changes_relation() const { return {.qualifier = "changes", .name = name()}; }

  [[nodiscard]] virtual const iceberg::Schema& schema() const = 0;
  [[nodiscard]] virtual std::vector<std::string> identifier() const = 0;
  /// Columns in which the rows are known to be unique in both versions, or none.
  [[nodiscard]] virtual std::vector<iceberg::FieldId> unique_by() const = 0;
  /// Whether its files tend to hold a narrow range of the field.
  [[nodiscard]] virtual bool is_clustered_by(iceberg::FieldId /*field*/) const { return false; }

  /// Unlike has_moved(), it is false after a compaction, which changes no row.
  [[nodiscard]] virtual bool has_changes() const = 0;
  [[nodiscard]] virtual bool has_same_schema() const = 0;
  /// Whether it has lost rows to `floeline erase`, and in no other way.
  [[nodiscard]] virtual bool has_only_erased() const { return false; }
  /// Whether a column has changed its type since the offset, so that old values may not fit.
  [[nodiscard]] virtual bool is_retyped_since(const commit::Offset* stored) const = 0;
  /// Whether the version that the run reads is older than the target's offset, as it can be in a resumed run.
  [[nodiscard]] virtual bool goes_back() const = 0;
  /// For a target that equals its query: why it cannot follow this source by its changes alone.
  [[nodiscard]] virtual std::optional<Obstacle> why_recompute() const = 0;
  /// Set if the source is to be read only whole.
  [[nodiscard]] virtual std::optional<Obstacle> why_not_by_changes() const = 0;

  /// Of the rows that `filter` does not rule out. By default it knows only how many there are.
  [[nodiscard]] virtual SourceSize size(const iceberg::Expression& filter, std::span<const int> columns) const;

  /// With a filter or a match, it may leave out the other rows.
  [[nodiscard]] virtual exec::RowSourcePtr whole(const iceberg::Expression& filter,
                                                 const std::optional<engine::KeyMatch>& match) const = 0;
  [[nodiscard]] exec::RowSourcePtr whole() const { return whole({}, std::nullopt); }
  /// If its rows arrived in an order: the names of the columns that give it, the most significant first.
  [[nodiscard]] virtual std::vector<std::string> arrival_columns() const { return {}; }
  /// As whole(), with those columns last.
  [[nodiscard]] virtual exec::RowSourcePtr with_arrivals(const iceberg::Expression& filter,
                                                         const std::optional<engine::KeyMatch>& match) const {
    return whole(filter, match);
  }
  /// As the target last saw it.
  [[nodiscard]] virtual exec::RowSourcePtr whole_before() const = 0;
  /// The changes to these columns alone, which ascend. The others are NULL. `key` is as in data::net_changes().
  [[nodiscard]] virtual const data::RowDiff& changes(const std::vector<int>& columns,
                                                     const std::vector<int>& key) const = 0;
  [[nodiscard]] const data::RowDiff& changes() const;

  const Use use;
  /// Whether the target keeps an offset for it. Otherwise it is a lookup, whose changes revisit no row.
  const bool is_followed;
};

/// Rows of a diff without their `_change_type`.
exec::RowSourcePtr without_change_type(const exec::RowSourcePtr& changes);

}  // namespace floeline::sources
