#include "deltas/operators/row_number.h"

#include <nlohmann/json.hpp>

#include "deltas/operators/by_partition.h"
#include "deltas/operators/select.h"
#include "deltas/tree/evaluator.h"
#include "sql/syntax/syntax.h"

namespace floeline::deltas {
namespace {

/// The greatest value of a condition's only column that can pass it, or 0 if that is not plain.
std::int64_t upper_bound_of(const Json& condition) {
  struct Form {
    std::string_view type;
    const char* column;
    const char* bound;
    int excess = 0;
  };
  constexpr Form kForms[] = {
      {"COMPARE_EQUAL", "left", "right"},
      {"COMPARE_EQUAL", "right", "left"},
      {"COMPARE_LESSTHANOREQUALTO", "left", "right"},
      {"COMPARE_GREATERTHANOREQUALTO", "right", "left"},
      {"COMPARE_LESSTHAN", "left", "right", 1},
      {"COMPARE_GREATERTHAN", "right", "left", 1},
      {"COMPARE_BETWEEN", "input", "upper"},
  };
  for (const auto& [type, column, bound, excess] : kForms) {
    const Json& constant = sql::member(sql::member(condition, bound), "value");
    if (sql::type_of(condition) == type && sql::class_of(sql::member(condition, column)) == "COLUMN_REF" &&
        sql::text_of(sql::member(constant, "type"), "id") == "INTEGER") {
      return std::max<std::int64_t>(constant.value("value", 0), excess) - excess;
    }
  }
  return 0;
}

class RowNumber final : public ByPartition {
 public:
  RowNumber(const OperatorPtr& input, Ranking ranking, Column number)
      : ByPartition("window", concatenate(input->columns, {number}), ranking.partition),
        ranking_(std::move(ranking)),
        number_(std::move(number)) {
    add_input(input, key());
    is_stored = key().empty() && ranking_.order.sql.empty();
  }

  std::string select(const std::vector<std::string>& input_rows) const override {
    return fmt::format("SELECT {} FROM ({})", select_list(outputs()), input_rows[0]);
  }

  std::string delta(Evaluator& evaluator) const override {
    if (count_ != 1) {
      return ByPartition::delta(evaluator);
    }
    return fmt::format("SELECT {}, {} FROM ({})", select_list(outputs()), weight(), evaluator.delta(*inputs[0]));
  }

  bool absorb(const Expression& condition) override {
    if (count_ == 0 && !is_stored && condition.tree && condition.columns == ColumnSet{number_}) {
      count_ = upper_bound_of(*condition.tree);
      inputs[0] = count_ == 0 ? inputs[0] : make_limit(inputs[0], ranking_, count_, inputs[0]->columns);
    }
    return push_condition_on(key(), inputs[0], condition);
  }

  ColumnSet prune(const ColumnSet& wanted) override {
    ColumnSet kept = wanted;
    kept.insert_range(concatenate(key(), {number_}));
    keep_only(kept);
    kept.insert_range(ranking_.order.columns);
    return kept;
  }

  std::vector<Read> reads(const HasChanged& has_changed) const override {
    return count_ == 1 ? std::vector<Read>{} : ByPartition::reads(has_changed);
  }

  Columns tie_breakers() const override { return is_stored ? Columns() : inputs[0]->columns; }
  Description describe() const override { return count_ == 1 ? Description{} : ByPartition::describe(); }

 private:
  [[nodiscard]] std::vector<Output> outputs() const {
    std::vector<Output> outputs = passing_on(columns);
    outputs.back().value.sql =
        count_ == 1 ? "1::BIGINT" : ranking_.row_number_by(strict_order(ranking_.order, tie_breakers()));
    return outputs;
  }

  Ranking ranking_;
  Column number_;
  /// How many rows of each partition its input has at the most, or 0 if it has them all.
  std::int64_t count_ = 0;
};

}  // namespace

OperatorPtr make_row_number(const OperatorPtr& input, Ranking ranking, Column number) {
  return std::make_shared<RowNumber>(input, std::move(ranking), std::move(number));
}

}  // namespace floeline::deltas
