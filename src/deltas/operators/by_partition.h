#pragma once

#include "deltas/tree/operator.h"

namespace floeline::deltas {

/// An operator that has no better rule than to run again on the partitions that a change touches. Unless it is stored,
/// it has one input and always gives the same rows for the same input, so that the old ones can be worked out again.
class ByPartition : public Operator {
 public:
  [[nodiscard]] std::string rows(Evaluator& evaluator, const Keys& keys) const override;
  [[nodiscard]] std::string delta(Evaluator& evaluator) const override;
  [[nodiscard]] std::vector<Read> reads(const HasChanged& has_changed) const override;
  [[nodiscard]] Columns stored_key() const override { return key_; }
  [[nodiscard]] bool reruns_partitions() const override { return true; }
  [[nodiscard]] Description describe() const override;

 protected:
  ByPartition(std::string name, Columns columns, Columns key)
      : Operator({}, std::move(columns)), name_(std::move(name)), key_(std::move(key)) {}

  /// `key` has its counterparts of the operator's own, or none.
  void add_input(OperatorPtr input, Columns key);
  [[nodiscard]] const Columns& key() const { return key_; }

 private:
  [[nodiscard]] bool is_confined(const HasChanged& has_changed) const;
  [[nodiscard]] std::vector<Match> matches_of(std::size_t input) const;
  KeptRows touched_keys(Evaluator& evaluator) const;

  std::string name_;
  Columns key_;
  std::vector<Columns> input_keys_;
};

}  // namespace floeline::deltas
