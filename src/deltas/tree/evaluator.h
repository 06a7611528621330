#pragma once

#include <map>

#include "deltas/tree/operator.h"

namespace floeline::deltas {

class StateTable;

/// What there is to read for all of an operator's rows: its largest table's rows, and the bytes of them all.
struct Size {
  std::int64_t rows = 0;
  std::int64_t bytes = 0;
};

/// `state` is as below.
Size size_of(const Operator& op, StateTable* state);

/// Runs the operators' SQL for one run, and holds what they have given. Operators are taken inputs first.
///
/// Only the sources' new versions are read. An operator's old rows are its new ones less its delta.
class Evaluator {
 public:
  /// `state` is null if no operator is stored.
  Evaluator(engine::Engine& engine, sql::Session& session, StateTable* state)
      : engine_(engine), session_(session), state_(state) {}

  [[nodiscard]] engine::Engine& engine() const { return engine_; }
  [[nodiscard]] Size size_of(const Operator& op) const { return deltas::size_of(op, state_); }
  /// Whether it works out deltas, and not everything afresh.
  [[nodiscard]] bool is_incremental() const { return is_incremental_; }

  /// Works out a stored operator's rows from its inputs', in place of its state.
  void rebuild(const Operator& op);
  /// Works out an operator's delta.
  void advance(const Operator& op);
  /// Adds a stored operator's delta to its state, merging layers that take up to `most_bytes` to read.
  void store_delta(const Operator& op, std::int64_t most_bytes);
  /// The same, leaving one layer, in which no row that has gone is still stored.
  void merge_layers(const Operator& op);

  // For operators' rules. Each gives a SELECT.

  /// The operator's rows that have one of the keys, and perhaps others of its rows.
  std::string rows(const Operator& op, const Keys& keys = {});
  /// The same, less those that it has just gained.
  std::string unchanged_rows(const Operator& op, const Keys& keys);
  /// The same for both versions, with weights.
  std::string both_versions(const Operator& op, const Keys& keys);
  /// As rows(), for a stored operator as the last run left it.
  std::string stored_rows(const Operator& op, const Keys& keys);

  [[nodiscard]] bool has_delta(const Operator& op) const { return deltas_.contains(&op); }
  /// Empty if it has none.
  [[nodiscard]] std::string delta(const Operator& op) const { return has_delta(op) ? deltas_.at(&op).sql : ""; }
  const KeptRows& net_delta(const Operator& op);

  KeptRows keep(const std::string& select, const Columns& columns, const Columns& order = {});
  /// `rows` have one column for each.
  std::string select_from(const exec::RowSourcePtr& rows, const Columns& columns);
  /// Just those of the rows that have one of the keys.
  std::string having_keys(const std::string& rows, const Keys& keys);

 private:
  std::string bind(const exec::RowSourcePtr& rows, const Columns& columns);
  std::string state_with(const std::string& delta, const Operator& op, const Keys& keys);
  std::string layers_from(std::size_t first, const Operator& op, const Keys& keys);

  engine::Engine& engine_;
  sql::Session& session_;
  StateTable* state_;
  bool is_incremental_ = false;
  int bound_count_ = 0;
  /// A delta has `rows` once it is net.
  std::map<const Operator*, KeptRows> deltas_;
  std::map<const Operator*, std::string> whole_rows_;
};

}  // namespace floeline::deltas
