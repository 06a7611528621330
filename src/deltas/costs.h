#pragma once

#include "deltas/query_tree.h"

namespace floeline::deltas {

class StateTable;

/// What a tree's deltas take to read, against a recompute. All of it is in bytes, and comes from manifests.
///
/// What keys will skip is not known before they are. So a run that might read too much starts all the same, and gives
/// up while it and a recompute together still cost less than half as much again as a recompute alone.
class Costs {
 public:
  /// `state` is null if the tree has none.
  Costs(const QueryTree& tree, StateTable* state) : tree_(tree), state_(state) {}

  [[nodiscard]] std::int64_t of_recompute() const;
  /// Of one operator's rule, at the most.
  [[nodiscard]] std::int64_t of_rule(const Operator& op, const HasChanged& has_changed) const;

  /// Why a recompute is the better way to take in the sources' changes, if that is plain beforehand.
  [[nodiscard]] std::optional<std::string> why_recompute() const;

  /// How much a run may have read by the end of an operator, given what it has read before it and which of the earlier
  /// operators have a delta.
  [[nodiscard]] std::int64_t allowance(const Operator& next, std::int64_t spent, const HasChanged& has_delta) const;
  /// How much more it may read once every delta is known.
  [[nodiscard]] std::int64_t left_after(std::int64_t spent) const;

 private:
  const QueryTree& tree_;
  StateTable* state_;
};

/// The same allowance for a source's changes alone, where what follows them reads no more than a recompute does.
std::int64_t allowance_for_changes(std::int64_t of_recompute);
std::string why_given_up(std::int64_t of_recompute);

/// Whether an operator may have a delta, if those sources have changes.
HasChanged reached_by(const QueryTree& tree, const std::function<bool(const sources::VersionedInput&)>& has_changes);

/// The operator that would then have every scan read whole, if there is one. It is no better than a recompute.
const Operator* find_whole_rerun(const QueryTree& tree, const HasChanged& has_changed);

}  // namespace floeline::deltas
