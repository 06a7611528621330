#pragma once

#include <set>

#include "engine/bad_rows.h"
#include "sources/files/file_columns.h"
#include "sources/files/file_ledger.h"
#include "pipeline/journal.h"
#include "pipeline/plan/removal_plan.h"
#include "pipeline/run_scope.h"
#include "pipeline/plan/time_dependence.h"
#include "sql/analysis/scope.h"
#include "sql/syntax/output_names.h"

namespace floeline::pipeline {

class WaitingRows;

/// How a target's query reads a table source.
struct TableUse {
  TableReader* reader = nullptr;
  /// As `name`, and as `changes.name`.
  bool reads_rows = false;
  bool reads_changes = false;
  /// Whether the target keeps an offset for it. Otherwise it is a lookup, whose changes revisit nothing.
  bool is_followed = false;
  commit::TableOffset since;
  /// For an incremental run: the scope columns that the target can use.
  sql::Scope scope;

  [[nodiscard]] sql::RelationName relation() const { return {.name = reader->name()}; }
  [[nodiscard]] sql::RelationName changes_relation() const { return {.qualifier = "changes", .name = reader->name()}; }
  [[nodiscard]] bool has_changes() const { return is_followed && reader->may_have_changed(since); }
  /// Also true after a compaction, which changes no row.
  [[nodiscard]] bool has_moved() const { return is_followed && since != reader->offset(); }
};

struct FileUse {
  const config::Source* source = nullptr;
  /// What the query reads: the new files, or for a `sync` target all of them.
  std::vector<std::string> paths;
  /// With those files in it.
  FileLedger ledger;
  bool has_changes = false;
  exec::RowSourcePtr rows;
  /// The same rows, by their files' headers.
  std::vector<FilePart> parts;
};

struct TopicUse {
  const config::Source* source = nullptr;
  TopicFeed* feed = nullptr;
  commit::TopicOffset since;
  commit::TopicOffset until;
  /// Null in a preview, which only counts the offsets that are `pending`.
  exec::RowSourcePtr rows;
  std::int64_t pending = 0;
  std::int64_t deletes = 0;
  /// Those in which Debezium has left out a value.
  std::set<std::string> unavailable_columns;
  /// Those in which it has sent a NULL that may stand for one.
  std::set<std::string> doubtful_columns;
  /// Some of the rows have been given values from the target's.
  bool reads_stored_rows = false;
  /// The source table was truncated. There are no rows then.
  bool empties_table = false;

  [[nodiscard]] bool has_moved() const { return since.next != until.next || pending > 0 || empties_table; }
  [[nodiscard]] bool has_rows() const { return rows && rows->estimated_rows() > 0; }
};

enum class Strategy : std::uint8_t {
  /// Nothing is new.
  Skip,
  /// The query runs on new files or records, or on `changes.*`, or on the inserted rows of a table.
  Batch,
  /// The query runs on the part of each source that shares a scope value with its changes.
  Scoped,
  /// The query runs on everything, and the difference is published.
  Recompute,
};

/// What a run will do for one target. Making it reads metadata, and what is new in files and topics; it writes
/// nothing.
struct TargetPlan {
  /// A topic's batch starts where the hindmost target stands, so a run makes every plan as far as its starting point
  /// before it completes any.
  enum class Depth : std::uint8_t { StartingPoint, Whole };

  TargetPlan(RunScope& scope, const config::Target& config, Depth depth = Depth::Whole);
  void complete(RunScope& scope);
  /// The part of complete() that goes by the sources.
  void plan_query(RunScope& scope);

  /// Binds each source that the query reads, whole. The filters are those of `query`, which may wrap the target's own.
  void bind_sources(RunScope& scope, const sql::Query& query) const;
  /// For a processor: shapes the target after the columns that a call has given.
  void take_columns(const exec::SchemaPtr& columns);
  /// Whether the query, or else the processor, may give the name to something other than a source's column.
  [[nodiscard]] bool computes(const sql::OutputNames& names, std::string_view column) const {
    return config.processor || names.computes(column);
  }

  /// Null unless `previous` has an offset of that kind for the source.
  template <typename Kind>
  [[nodiscard]] const Kind* previous_offset(const std::string& source) const {
    return commit::find_offset<Kind>(previous ? &*previous : nullptr, source);
  }

  /// Null if the target has none.
  [[nodiscard]] std::unique_ptr<TargetAudits> audits(RunScope& scope) const;
  /// Whether it reads any table as `changes.name`.
  [[nodiscard]] bool reads_changes() const;
  [[nodiscard]] bool reads_batches() const;
  [[nodiscard]] std::int64_t source_rows() const;
  /// Its topics have given no row, and nothing else is new. The query is then not run, since it might not even bind.
  [[nodiscard]] bool only_moves_offsets() const;
  /// Its rows need not pass through SQL.
  [[nodiscard]] bool copies_topic() const { return !topics.empty() && config.is_copy(); }

  /// With the write rules that it leaves to the table.
  config::Target config;
  TargetTable target;
  sql::Query query;
  /// The query as it was written, fit for use as a subquery.
  std::string text;
  /// The result's columns, and the places of those that go to the target. Null until a new table's processor is called.
  exec::SchemaPtr result_schema;
  std::vector<int> result_columns;
  config::WriteMode mode = config::WriteMode::Sync;
  std::vector<TableUse> tables;
  std::vector<FileUse> files;
  std::vector<TopicUse> topics;
  engine::BadRows quarantine;
  std::string logic;
  TimeDependence time;
  RemovalPlan removals;

  /// The state that the run continues from: as published, or as adopted. None if it starts afresh.
  std::optional<commit::PipelineState> previous;
  bool is_adopted = false;
  std::vector<std::string> displaced;

  Strategy strategy = Strategy::Skip;
  /// For Recompute: why, and what would make it incremental.
  std::string reason;
  std::string remedy;
  /// --where has kept a recompute to a part of the target, so the next run must do the rest.
  bool leaves_stale = false;
  /// Where a run keeps what it has finished. Null in a preview.
  std::unique_ptr<Journal> journal;
  /// Null unless a `references` audit can withhold rows, or has.
  std::shared_ptr<WaitingRows> waiting;
};

}  // namespace floeline::pipeline
