#pragma once

#include <memory>

#include "data/changes/row_diff.h"
#include "data/columns/value_ranges.h"
#include "engine/changes.h"
#include "engine/work_log.h"
#include "exec/processor.h"

namespace floeline::engine {

/// Whose work the stages are.
struct Client {
  /// The table under which a cluster may keep rows between stages. Called only if it must.
  std::function<iceberg::Table()> home;
  /// May be null.
  WorkLog* log = nullptr;
};

/// Rows of a table that have the same values in `columns` as one of `keys`, whose only columns those are.
struct KeyMatch {
  exec::RowSourcePtr keys;
  std::vector<int> columns;
};

/// Where a run's stages take place: in this process, or as tasks on a cluster. A run only plans with the rows that it
/// is given, and reads a few for messages. They must not outlive the engine.
class Engine {
 public:
  virtual ~Engine() = default;

  /// Holds until the next call.
  virtual void work_for(const Client& /*client*/) {}
  /// Once the run is published.
  virtual void clear() {}
  [[nodiscard]] virtual std::size_t parallelism() const = 0;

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
  /// Adds those that tasks elsewhere have set aside since the last call.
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

  /// `log` may be null.
  virtual std::unique_ptr<Changes> new_changes(const iceberg::Table& table, const iceberg::Schema& schema,
                                               data::MergeRules rules, std::int64_t expected_rows, WorkLog* log) = 0;
};

}  // namespace floeline::engine
