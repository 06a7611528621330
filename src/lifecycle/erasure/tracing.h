#pragma once

#include <map>

#include "lifecycle/erasure/row_search.h"
#include "pipeline/plan/target_plan.h"
#include "pipeline/run_context.h"

// How the values that are erased are known: in the table that was named, and from each table to the next.

namespace floeline::lifecycle {

/// The columns that identify one of the table's rows in all its versions. Empty if it has none.
std::vector<std::string> key_of(const iceberg::TableMetadata& metadata);

/// The distinct values of the columns in `rows`, less those in `except`, which may be null. Nothing if none are left.
std::optional<Match> match_of(const Context& context, sql::Session& session, std::vector<std::string> columns,
                              std::span<const exec::RowSourcePtr> rows, const exec::RowSourcePtr& except = nullptr);

/// The values that the predicate's columns have in the rows that passed it, and the constants that pass it. Throws
/// Config unless it is a condition on the table's columns.
std::optional<Match> match_of_predicate(const Context& context, sql::Session& session, const iceberg::Schema& schema,
                                        const std::string& predicate, const exec::RowSourcePtr& passing);

/// The match as two: for the values that none of the `surviving` rows has, and for the others.
std::vector<Match> split_by_survivors(const Context& context, sql::Session& session, const Match& match,
                                      const exec::RowSourcePtr& surviving);

/// The columns of one input that reach a target as they are.
struct PassedColumns {
  /// The target's name for each, by the input's name in lower case.
  std::map<std::string, std::string> names;
  /// It is proved that a row of the target depends only on the input's rows that have its values there.
  bool are_scope = false;

  /// The matches whose columns are all among them, under their new names.
  [[nodiscard]] std::vector<Match> carry(std::span<const Match> matches) const;
  [[nodiscard]] PassedColumns reversed() const;
};

/// For a target that is given no key: the values that the erased rows of its source have in all the columns that it is
/// given, less those that some other row has, or had. It `covers` if none were left out. It has no values if none are
/// left, and there is none if no row was erased outright.
std::optional<Match> match_of_whole_rows(const Context& context, sql::Session& session, const iceberg::Table& source,
                                         const RowSearch& erased, const PassedColumns& passed);

PassedColumns passed_columns(pipeline::RunContext& run_context, const pipeline::TargetPlan& plan,
                             const sources::VersionedInput& input);

}  // namespace floeline::lifecycle
