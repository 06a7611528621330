#pragma once

#include <expected>

#include "deltas/costs.h"
#include "deltas/storage/state_table.h"
#include "deltas/tree/evaluator.h"

namespace floeline::deltas {

/// SELECTs of the rows that a query's result has lost and gained, in its own columns. They are net, and read no table.
struct ResultDelta {
  std::string removed;
  std::string added;
  std::int64_t removed_count = 0;
  std::int64_t added_count = 0;
};

/// Works out the result's delta, and gives `state` its next layers. If that would read too much, it says so instead.
/// `state` is null if the tree has none.
std::expected<ResultDelta, std::string> refresh(const QueryTree& tree, StateTable* state, sources::ReadContext& reading,
                                                sql::Session& session);

/// Works out the state afresh, and gives a SELECT of the whole result.
std::string rebuild(const QueryTree& tree, StateTable& state, engine::Engine& engine, sql::Session& session);

}  // namespace floeline::deltas
