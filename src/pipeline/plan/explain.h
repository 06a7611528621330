#pragma once

#include "deltas/explain.h"
#include "pipeline/plan/planned_tables.h"
#include "pipeline/run.h"
#include "sources/input.h"

namespace floeline::pipeline {

struct TargetExplanation {
  std::string table;
  /// None while it is waiting.
  std::optional<std::string> mode;
  bool creates_table = false;
  /// "up_to_date", "incremental", "recompute", or "waiting" for a source that another pipeline has yet to create.
  std::string strategy;
  std::string reason;
  std::string remedy;
  std::vector<std::string> schema_changes;
  std::vector<std::string> layout_changes;
  std::vector<sources::Explanation> sources;
  /// If its query is kept from deltas. Otherwise why it is not, if that lies in the query.
  std::vector<deltas::OperatorExplanation> operators;
  std::string why_no_deltas;
  /// With operators: how much of its sources' files a recompute reads.
  std::int64_t recompute_bytes = 0;
};

/// What run() would read, and why. It writes nothing. `siblings` are the pipelines that would run with this one, and
/// `planned` has the schemas that the earlier of them would give. It gains this one's.
std::vector<TargetExplanation> explain(const Environment& environment, const config::Pipeline& pipeline,
                                       const RunOptions& options, std::span<const config::Pipeline> siblings,
                                       PlannedTables& planned);

/// For a run of `writer` that is about to publish these tables. If it drops or retypes a column, the environment's
/// later pipelines are planned against the new schemas. Throws Config, naming a reader that would no longer bind.
void check_readers_bind(const Environment& environment, const config::Pipeline& writer,
                        std::span<const TargetTable* const> tables, const RunOptions& options);

}  // namespace floeline::pipeline
