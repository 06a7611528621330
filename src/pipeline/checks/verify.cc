#include "pipeline/checks/verify.h"

#include <algorithm>

#include <arrow/record_batch.h>

#include "data/columns/row_text.h"
#include "engine/local_engine.h"
#include "exec/batch_ops.h"
#include "exec/exchange/key_set.h"
#include "exec/reshape.h"
#include "pipeline/audits/target_audits.h"
#include "pipeline/audits/waiting_table.h"
#include "pipeline/checks/rounding_tolerance.h"
#include "pipeline/plan/delta_plan.h"
#include "pipeline/plan/planner.h"
#include "pipeline/strategies/processing.h"
#include "sql/analysis/rounding.h"

namespace floeline::pipeline {
namespace {

std::optional<std::string> why_not_recomputable(const TargetPlan& plan) {
  if (plan.mode->traits.keeps_versions) {
    return "it holds earlier versions of its rows, which the sources no longer show";
  }
  if (plan.reads_batches()) {
    return "it was built from batches of changes, files or records, which the sources no longer show";
  }
  if (plan.config().patches) {
    return "its rows were patched from earlier ones, which the sources no longer show";
  }
  for (const sources::VersionedInput* input : plan.versioned_inputs()) {
    if (input->source().traits.gives_batches && input->why_recompute()) {
      return fmt::format("the rows of {} that its query needs are kept only from the next run on", input->name());
    }
  }
  if (plan.time.call && !plan.previous->time_ms) {
    return "its rows depend on the time, and the run that published them did not record its own";
  }
  return plan.result_schema ? plan.query().volatility() : "it has no files";
}

/// The rows whose `key` columns are, or are not, in the set.
exec::RowSourcePtr rows_by_key(const exec::RowSourcePtr& rows, const std::vector<int>& key,
                               std::shared_ptr<const exec::KeySet> keys, bool are_in) {
  return exec::map_rows(rows, rows->schema(), [key, keys = std::move(keys), are_in](const exec::Batch& batch) {
    const std::vector<std::int32_t> found = keys->select(exec::EncodedRows(exec::columns_of(batch, key)));
    std::vector<std::int32_t> kept;
    for (std::int32_t row = 0; row < batch->num_rows(); ++row) {
      if (std::ranges::binary_search(found, row) == are_in) {
        kept.push_back(row);
      }
    }
    return exec::keep(batch, kept);
  });
}

/// The identifiers, or else the contents, of the rows that fail an audit that quarantines.
std::shared_ptr<const exec::KeySet> quarantined_keys(RunContext& run_context, const TargetPlan& plan,
                                                     const TargetAudits& audits, const exec::RowSourcePtr& rows,
                                                     const std::vector<int>& key) {
  engine::BadRows ignored(run_context.environment.context);
  const auto failing = std::make_shared<exec::KeySet>();
  failing->add(exec::EncodedRows(
      {exec::int64_array(engine::quarantine_rows(run_context.session(), audits.row_audits(), rows, ignored).failing)}));
  const int ordinal = rows->schema()->num_fields() - 1;
  std::vector keys = {exec::select_columns(rows_by_key(rows, {ordinal}, failing, true), key)};
  // What they refer to may have arrived since the run that is verified.
  if (const auto& waiting = plan.previous->waiting; waiting && !waiting->list.empty()) {
    const WaitingList list = read_waiting_list(run_context.environment, plan.target, waiting->list);
    keys.push_back(exec::select_columns(source_of(list.in(plan.target.schema())), key));
  }
  return engine::key_set_of(*exec::concatenate(keys.front()->schema(), keys));
}

/// The rows that the target should hold, going by one result of its query.
class Recomputed {
 public:
  Recomputed(Transformer& transformer, const std::string& select)
      : changes_(transformer.new_changes(transformer.plan().merge_rules(), transformer.source_rows())) {
    // No filter is pushed into the scans, so that a fault in finding filters cannot hide itself.
    transformer.bind(sql::Query());
    bind_processor_result(transformer);
    transformer.add_result(select, *changes_);
    changes_->finish();
    // Merging into nothing leaves the rows that win on their sequence value.
    changes_->merge(transformer.plan().target.table(), nullptr, {});
  }

  [[nodiscard]] exec::RowSourcePtr rows() const { return changes_->rows_to_write(); }

 private:
  std::unique_ptr<engine::Changes> changes_;
};

/// A row whose value a variant changes may be absent, but only if another stands in its place.
bool may_explain_count(engine::Engine& engine, const exec::RowSourcePtr& expected,
                       std::span<const exec::RowSourcePtr> variants, const data::ChangeCounts& differences) {
  const std::int64_t rows = engine.keep("Reading rows", expected)->estimated_rows();
  std::int64_t may_lack = 0;
  for (const exec::RowSourcePtr& variant : variants) {
    may_lack += std::max<std::int64_t>(0, rows - variant->estimated_rows());
  }
  return differences.inserted - differences.deleted <= may_lack;
}

/// `select` is the text of `query`, as the user wrote it if they did.
void compare(Transformer& transformer, const sql::Query& query, const std::string& select, Verification& verification) {
  using engine::kSampleRows;
  RunContext& run_context = transformer.run_context();
  engine::Engine& engine = run_context.engine();
  const TargetPlan& plan = transformer.plan();
  const TargetTable& target = plan.target;
  const Recomputed recomputed(transformer, select);

  // A quarantined row is rightly absent, or there in an older version.
  std::vector<int> columns = compared_columns(plan);
  for (const std::vector<int>& lacked : target.lacked_by_part()) {
    std::erase_if(columns, [&](int column) { return std::ranges::contains(lacked, column); });
  }
  const std::vector<int> key = target.identifier().empty() ? columns : target.identifier();
  const auto audits = transformer.audits();
  const auto withheld =
      plan.config().quarantines() ? quarantined_keys(run_context, plan, *audits, recomputed.rows(), key) : nullptr;
  const auto comparable = [&](const exec::RowSourcePtr& rows) {
    // A diff takes its sides' estimates for counts, which those of a filter are not.
    return withheld
               ? engine.keep("Reading rows", exec::select_columns(rows_by_key(rows, key, withheld, false), columns))
               : exec::select_columns(rows, columns);
  };
  const UnexplainedRows whole{
      .stored = comparable(engine.scan(target.table(), target.head(), target.schema(), {}, std::nullopt)),
      .expected = comparable(recomputed.rows())};

  std::vector<int> identifier;
  for (const int column : target.identifier()) {
    if (const auto found = std::ranges::find(columns, column);
        found != columns.end() && plan.mode->traits.replaces_rows) {
      identifier.push_back(static_cast<int>(found - columns.begin()));
    }
  }
  data::RowDiff diff = engine.diff(whole.stored, whole.expected, identifier);
  if (diff.counts.total() > 0 && !plan.latest_wins) {
    std::vector<exec::RowSourcePtr> variants;
    for (const std::string& variant :
         sql::with_rounding_errors(run_context.session(), query, transformer.source_rows())) {
      variants.push_back(engine.keep("Querying", comparable(Recomputed(transformer, variant).rows())));
    }
    if (!variants.empty() && may_explain_count(engine, whole.expected, variants, diff.counts)) {
      const UnexplainedRows rest = beyond_rounding(engine, run_context.session(), whole, variants);
      diff = engine.diff(rest.stored, rest.expected, identifier);
    }
  }
  // Only a sync target gives up the rows that leave its query.
  const bool is_exact = plan.mode->traits.owns_table;
  verification.differences = diff.counts;
  verification.differences.deleted = is_exact ? diff.counts.deleted : 0;
  if (verification.differences.total() > 0) {
    verification.sample = data::format_table(*exec::concatenate({exec::head(*diff.removed, is_exact ? kSampleRows : 0),
                                                                 exec::head(*diff.added, kSampleRows)}),
                                             "  ");
  }
}

/// Where SQL allows several answers, as with ties under LIMIT, the target may hold another than the query has just
/// given.
void compare_allowing_ties(Transformer& transformer, Verification& verification) {
  const TargetPlan& plan = transformer.plan();
  Verification first = verification;
  compare(transformer, plan.query(), plan.latest_wins ? plan.select() : plan.config().sql.value_or(plan.query().text()),
          first);
  if (first.differences.total() > 0) {
    const OrObstacle<DeltaPlanPtr> deltas = plan_deltas(transformer.run_context(), plan);
    if (const auto select = deltas ? (*deltas)->tree->without_ties(transformer.session()) : std::nullopt) {
      return compare(transformer, sql::Query(transformer.session(), *select), *select, verification);
    }
  }
  verification = std::move(first);
}

Verification verify_target(const Environment& environment, const config::Pipeline& pipeline,
                           const config::Target& config) {
  const TargetTable target(environment, config);
  const commit::PipelineState* published = target.state().find(pipeline.name);
  if (published == nullptr) {
    throw Error(ErrorKind::NotFound, "The pipeline {} has not published {}", pipeline.name, target.name())
        .with_hint("Run it first.");
  }
  RunContext run_context(environment, pipeline, RunOptions{.at_ms = published->time_ms});
  run_context.reading().as_of = published->offsets;
  Transformer transformer(run_context, make_plan(run_context, config));
  const TargetPlan& plan = transformer.plan();
  if (plan.target.state().find(pipeline.name)->run_id != published->run_id) {
    throw Error(ErrorKind::Transient, "{} was published just as it was being verified", target.name())
        .with_hint("Run it again.");
  }
  Verification verification{.table = target.name(), .skipped = why_not_recomputable(plan)};
  try {
    if (!verification.skipped) {
      compare_allowing_ties(transformer, verification);
    }
  } catch (const OtherColumns&) {
    verification.skipped = "its processor now gives other columns";
  }
  return verification;
}

}  // namespace

std::vector<Verification> verify(const Environment& environment, const config::Pipeline& pipeline) {
  std::vector<Verification> verifications;
  for (const config::Target& config : pipeline.targets) {
    verifications.push_back(verify_target(environment, pipeline, config));
  }
  return verifications;
}

}  // namespace floeline::pipeline
