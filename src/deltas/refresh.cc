#include "deltas/refresh.h"

#include <algorithm>

#include "deltas/read_limit.h"

namespace floeline::deltas {
namespace {

/// False if it has read too much.
bool advance_all(const QueryTree& tree, const Costs& costs, Evaluator& evaluator, ReadLimit& limit) try {
  const HasChanged has_delta = [&](const Operator& op) { return evaluator.has_delta(op); };
  for (const Operator* op : tree.operators()) {
    if (op->source() != nullptr
            ? op->source()->input.has_changes()
            : std::ranges::any_of(op->inputs, [&](const OperatorPtr& input) { return has_delta(*input); })) {
      limit.set(costs.allowance(*op, limit.spent(), has_delta));
      evaluator.advance(*op);
      // A cluster's tasks are not stopped by the limit.
      if (limit.is_passed() && op != tree.operators().back()) {
        return false;
      }
    }
  }
  limit.set(INT64_MAX);
  return true;
} catch (const Error& error) {
  if (!limit.has_caused(error)) {
    throw;
  }
  return false;
}

}  // namespace

std::expected<ResultDelta, std::string> refresh(const QueryTree& tree, StateTable* state, sources::ReadContext& reading,
                                                sql::Session& session) {
  const Costs costs(tree, state);
  Evaluator evaluator(reading.engine, session, state);
  ReadLimit limit(reading.context.events);
  if (!advance_all(tree, costs, evaluator, limit)) {
    return std::unexpected(why_given_up(costs.of_recompute()));
  }
  for (const Operator* op : tree.operators()) {
    if (op->is_stored && reading.is_erasure) {
      evaluator.merge_layers(*op);
    } else if (op->is_stored) {
      evaluator.store_delta(*op, costs.left_after(limit.spent()));
    }
  }
  const Columns& columns = tree.root().columns;
  const KeptRows& delta = evaluator.net_delta(tree.root());
  if (delta.empty()) {
    return ResultDelta{};
  }
  const KeptRows removed = evaluator.keep(version_of(kOld, delta.sql, columns), columns);
  return ResultDelta{.removed = tree.result_of(removed.sql),
                     .added = tree.result_of(version_of(kNew, delta.sql, columns)),
                     .removed_count = removed.count(),
                     .added_count = delta.count() - removed.count()};
}

std::string rebuild(const QueryTree& tree, StateTable& state, engine::Engine& engine, sql::Session& session) {
  Evaluator evaluator(engine, session, &state);
  for (const Operator* op : tree.operators()) {
    if (op->is_stored) {
      evaluator.rebuild(*op);
    }
  }
  return tree.result_of(evaluator.rows(tree.root()));
}

}  // namespace floeline::deltas
