#include "pipeline/plan/removal_plan.h"

#include <algorithm>

#include <arrow/type.h>

#include "base/text.h"
#include "pipeline/plan/target_plan.h"
#include "sql/analysis/record_flow.h"

namespace floeline::pipeline {
namespace {

using data::kChangeTypeColumn;

/// Which of the target's key columns follow from one row of a relation.
struct TracedKey {
  ChangeKey key;
  /// The relation's columns that are in the identifier as they are, in lower case.
  std::set<std::string> identifier_columns;
  /// The first that does not follow from it.
  std::optional<std::string> untraced;
};

TracedKey trace_key(RunContext& run_context, const TargetPlan& plan, const sql::RelationName& relation) {
  const TargetTable& target = plan.target;
  const std::vector<int> columns = key_columns_of(plan);
  const sql::Scope traced =
      plan.config().is_copy() ? sql::Scope{} : sql::trace_columns(run_context.session(), plan.query(), relation);
  TracedKey result{.key = {.relation = relation}};
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const std::string& name = target.schema().fields[columns[i]].name;
    const bool is_identifier = i < target.identifier().size();
    const auto found = std::ranges::find_if(traced.columns, [&](const sql::ScopeColumn& column) {
      return equals_ignoring_case(plan.result_schema->field(column.result_column)->name(), name);
    });
    std::optional<std::string> expression;
    if (found != traced.columns.end()) {
      expression = found->expression;
      if (is_identifier && found->source_column && found->granule_seconds == 0) {
        result.identifier_columns.insert(to_lower(*found->source_column));
      }
    } else if (plan.config().is_copy() ||
               (!is_identifier && !plan.names().computes(name) &&
                run_context.session().source(relation)->schema()->GetFieldIndex(name) >= 0)) {
      // A sequence column may be floating-point, which is never traced.
      expression = sql::quote_identifier(name);
    } else {
      expression = sql::constant_column(run_context.session(), plan.query(), name);
    }
    result.key.expressions.push_back(expression.value_or(""));
    if (!expression && !result.untraced) {
      result.untraced = name;
    }
  }
  return result;
}

/// A filter on the identifier alone passes every version of a row, or none.
bool may_drop_some_versions(const TargetPlan& plan, const sql::RowFlow& flow, const TracedKey& traced) {
  const sql::OutputNames& names = plan.names();
  return flow.may_find_no_match || std::ranges::any_of(flow.filtered_columns, [&](const std::string& column) {
           const bool is_key =
               traced.identifier_columns.contains(column) && !flow.is_expanded && !names.computes(column);
           return !is_key && column != kChangeTypeColumn;
         });
}

Error untraceable(const TargetPlan& plan, const TracedKey& traced, std::string_view remedy) {
  return Error(ErrorKind::Config,
               "A change in {} may have to remove a row of {}, and there is no telling which, since {} does not "
               "follow from the changed row alone",
               printable(traced.key.relation.to_string()), plan.target.name(), printable(*traced.untraced))
      .with_hint("{}", remedy);
}

void plan_for_changes(RunContext& run_context, const TargetPlan& plan, const sources::VersionedInput& input,
                      RemovalPlan& removals) {
  const bool has_lookups =
      !plan.batch_inputs().empty() ||
      std::ranges::any_of(plan.versioned_inputs(), [](const auto* other) { return other->use.reads_rows; });
  TracedKey traced = trace_key(run_context, plan, input.changes_relation());
  const std::vector<std::string> source_identifier = input.identifier();
  const bool is_unique = !source_identifier.empty() && std::ranges::all_of(source_identifier, [&](const auto& name) {
    return traced.identifier_columns.contains(to_lower(name));
  });
  const sql::RowFlow flow = sql::flow_of(plan.query(), input.changes_relation());
  const bool keeps_identifier = is_unique && source_identifier.size() == plan.target.identifier().size();
  if (keeps_identifier && !flow.is_expanded && !may_drop_some_versions(plan, flow, traced)) {
    return;
  }
  // Otherwise the source is a log of events, whose own columns may say what is deleted, and when.
  const bool mirrors_rows = !source_identifier.empty() && !plan.names().computes(kChangeTypeColumn);
  removals.may_share_keys |= !is_unique && (mirrors_rows || has_lookups);
  removals.clears_before_replacing |= !is_unique && mirrors_rows && plan.target.sequence() && !plan.config().patches;
  if (!has_lookups) {
    removals.replays_old_rows = true;
  } else if (traced.untraced) {
    throw untraceable(
        plan, traced,
        fmt::format("Read {} by its plain name into a sync target, which is incremental too.", input.name()));
  } else {
    removals.keys.push_back(std::move(traced.key));
  }
}

/// For a batch that is a list of changes. Each record is the whole of its row, as it is from then on.
void plan_for_records(RunContext& run_context, const TargetPlan& plan, const sources::Input& input,
                      const sources::Records& records, RemovalPlan& removals) {
  constexpr std::string_view kRemedy =
      "Upsert the records as they are into one table, and filter or join that in a sync target. Or, if each record is "
      "an event of its own, use write: append.";
  const sql::RelationName relation = input.relation();
  const sql::RowFlow flow = sql::flow_of(plan.query(), relation);
  TracedKey traced = trace_key(run_context, plan, relation);
  const bool may_drop = may_drop_some_versions(plan, flow, traced);
  if (may_drop && plan.config().patches) {
    throw Error(ErrorKind::Config, "The query filters or joins {}, whose patches may lack the columns that it tests",
                printable(input.name()))
        .with_hint("{}", kRemedy);
  }
  if (!traced.untraced) {
    if (!plan.config().patches && (may_drop || flow.is_expanded || records.has_before_images)) {
      removals.keys.push_back(std::move(traced.key));
    }
  } else if (may_drop || (flow.is_expanded && records.may_delete)) {
    throw untraceable(plan, traced, kRemedy);
  }
}

void refuse_matching_batches(const TargetPlan& plan) {
  std::vector<sql::RelationName> batches;
  for (const sources::Input* input : plan.batch_inputs()) {
    if (input->is_stream()) {
      batches.push_back(input->relation());
    }
  }
  const std::size_t streams = batches.size();
  for (const sources::VersionedInput* input : plan.versioned_inputs()) {
    if (input->use.reads_changes) {
      batches.push_back(input->changes_relation());
    }
  }
  for (std::size_t i = 0; i < batches.size(); ++i) {
    // The two images of an update always come together, so changes.* may be joined to itself. Topics that are joined to
    // each other are kept, and are no batches.
    for (std::size_t j = std::max(i + 1, streams); j < batches.size(); ++j) {
      if (sql::matches_rows(plan.query(), batches[i], batches[j])) {
        throw Error(ErrorKind::Config,
                    "The query matches {} with {}, and would miss the rows that come in different runs",
                    printable(batches[i].to_string()), printable(batches[j].to_string()))
            .with_hint("Keep each in a table of its own, and join those in a sync target.");
      }
    }
  }
}

}  // namespace

std::vector<int> key_columns_of(const TargetPlan& plan) {
  std::vector<int> columns = plan.target.identifier();
  if (plan.target.sequence()) {
    columns.push_back(*plan.target.sequence());
  }
  return columns;
}

RemovalPlan plan_removals(RunContext& run_context, const TargetPlan& plan) {
  if (!plan.reads_batches()) {
    return {};
  }
  refuse_matching_batches(plan);
  RemovalPlan removals;
  if (!plan.mode->traits.applies_changes) {
    return removals;
  }
  for (const InputPtr& input : plan.inputs) {
    if (input->versioned() != nullptr && input->versioned()->use.reads_changes) {
      plan_for_changes(run_context, plan, *input->versioned(), removals);
    } else if (const std::optional<sources::Records> records = input->records()) {
      plan_for_records(run_context, plan, *input, *records, removals);
    }
  }
  return removals;
}

}  // namespace floeline::pipeline
