#pragma once

#include <memory>

#include "data/changes/row_diff.h"
#include "data/columns/value_ranges.h"
#include "data/index/index_notes.h"
#include "engine/changes.h"
#include "engine/checkpoint.h"
#include "exec/processor.h"
#include "formats/records/record_layout.h"
#include "kafka/client.h"

namespace floeline::engine {

/// The target that the next stages work for.
struct Client {
  /// The table under which a cluster may keep rows between stages. Called only if it must.
  std::function<iceberg::Table()> home;
  /// May be null.
  Checkpoint* checkpoint = nullptr;
};

/// Rows of a table that have the same values in `columns` as one of `keys`, whose only columns those are.
struct KeyMatch {
  exec::RowSourcePtr keys;
  std::vector<int> columns;
};

/// The records of a topic from `from` up to `to`. The topic's name is in formats::RecordOptions.
struct TopicRange {
  kafka::Connection connection;
  /// The schema registry's URL, or empty. It may hold a secret.
  std::string registry;
  bool quarantines_bad_rows = false;
  kafka::Offsets from;
  kafka::Offsets to;
  /// The records, unless tasks fetch them; see Engine::records_per_batch(). Rows decoded ahead are moved out of them.
  std::vector<formats::RecordChunk>* fetched = nullptr;
  /// Where those begin, which is before `from` if another target is further behind.
  kafka::Offsets fetched_from;
};

/// Where a run's stages take place: in this process, or as tasks on a cluster. A run only plans with the rows that it
/// is given, and reads a few for messages. They must not outlive the engine.
class Engine {
 public:
  virtual ~Engine() = default;

  /// Holds until the next call.
  virtual void work_for(const Client& /*client*/) {}
  /// Once the run is published, removes what its tasks left between stages.
  virtual void clear() {}
  /// After a failed attempt: removes what its tasks left, unless the error is transient or an interruption. True if
  /// rows between two stages were lost, in which case the caller says so and starts the run afresh.
  virtual bool abandon(const Error& /*error*/) { return false; }

  [[nodiscard]] virtual std::size_t parallelism() const = 0;
  /// Whether every task is checkpointed. A recompute then need not be cut into steps, and processors' calls are reused.
  [[nodiscard]] virtual bool checkpoints_tasks() const = 0;
  /// The engine for the few rows that the driver must read itself.
  virtual Engine& local() = 0;
  /// What its scans and merges have found amiss with tables' indexes.
  virtual data::IndexNotes& index_notes() = 0;
  /// Rows made in this process, in a form that every stage can read.
  virtual exec::RowSourcePtr share(const exec::RowSourcePtr& rows) = 0;

  /// Set only if tasks fetch a topic's records themselves. The caller then just chooses a range of about this many.
  [[nodiscard]] virtual std::optional<std::int64_t> records_per_batch() const = 0;
  /// Infers the columns from every record.
  virtual std::shared_ptr<const formats::RecordLayout> survey_records(const TopicRange& range,
                                                                      formats::RecordOptions options) = 0;
  /// Bad records are in the result, or else, if they are to be quarantined, may be left for collect_bad_rows().
  virtual formats::DecodedBatch decode_records(const TopicRange& range, const formats::RecordLayout& layout,
                                               const formats::RecordEdits& edits) = 0;

  /// As data::scan_table(). With `match` it may leave out the other rows too.
  virtual exec::RowSourcePtr scan(const iceberg::Table& table, const iceberg::Snapshot* snapshot,
                                  const iceberg::Schema& schema, const iceberg::Expression& filter,
                                  const std::optional<KeyMatch>& match) = 0;
  /// As data::net_changes() and data::diff_rows().
  virtual data::RowDiff net_changes(const iceberg::Table& table, const iceberg::Snapshot* from,
                                    const iceberg::Snapshot* to, const iceberg::Schema& schema,
                                    std::span<const int> identifier, std::span<const int> key) = 0;
  virtual data::RowDiff diff(const exec::RowSourcePtr& before, const exec::RowSourcePtr& after,
                             std::span<const int> identifier) = 0;
  data::RowDiff diff(const exec::RowSourcePtr& before, const exec::RowSourcePtr& after) {
    return diff(before, after, {});
  }

  /// Reads the rows once, and gives a copy whose estimate is exact.
  virtual exec::RowSourcePtr keep(std::string_view stage, const exec::RowSourcePtr& rows) = 0;
  /// Adds the rows that tasks elsewhere have set aside since the last call.
  virtual void collect_bad_rows(BadRows& /*bad_rows*/) {}
  /// One for each column, whose types these are.
  virtual std::vector<data::ValueRanges> ranges(const exec::RowSourcePtr& rows,
                                                std::span<const iceberg::TypeId> types) = 0;
  /// The stored rows whose `columns` hold one of `keys`. Nothing if those do not fit in memory.
  virtual std::optional<data::Region> region(const exec::RowSourcePtr& keys, std::vector<int> columns,
                                             const data::MergeRules& rules) = 0;

  /// The result over the session's relations, to be read once, before its next use. Rows that come from `ordered_by`
  /// keep their order.
  virtual exec::RowSourcePtr query(sql::Session& session, const std::string& select,
                                   const std::optional<sql::RelationName>& ordered_by) = 0;
  /// The results, kept, over each of any number of parts of the one relation that it reads.
  virtual exec::RowSourcePtr query_parts(sql::Session& session, const std::string& select) = 0;
  virtual Tally tally(sql::Session& session, const std::string& select) = 0;
  /// As sql::Session::define().
  virtual void define(sql::Session& session, const sql::RelationName& name, const std::string& select) = 0;

  /// The result, kept, in the types of data/columns/arrow_types.h.
  virtual exec::RowSourcePtr process(const exec::Processor& processor, std::vector<exec::RowSourcePtr> inputs) = 0;

  /// `checkpoint` may be null.
  virtual std::unique_ptr<Changes> new_changes(const iceberg::Table& table, const iceberg::Schema& schema,
                                               data::MergeRules rules, std::int64_t expected_rows,
                                               Checkpoint* checkpoint) = 0;
  /// What Changes::save() kept, not yet finished. Null if it is gone, or the table's partitioning has changed.
  virtual std::unique_ptr<Changes> restore_changes(const iceberg::Table& table, const iceberg::Schema& schema,
                                                   const std::string& location) = 0;
};

}  // namespace floeline::engine
