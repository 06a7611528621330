#include "deltas/operators/limit.h"

#include "deltas/tree/evaluator.h"

namespace floeline::deltas {
namespace {

class Limit final : public Operator {
 public:
  Limit(OperatorPtr input, Expression order, std::int64_t count)
      : Operator({std::move(input)}, {order.columns.begin(), order.columns.end()}),
        order_(std::move(order)),
        count_(count) {
    is_stored = true;
    require_within(order_.columns, inputs[0]->columns);
  }

  std::string select(const std::vector<std::string>& input_rows) const override {
    return fmt::format("SELECT {} FROM ({}) ORDER BY {} LIMIT {}", select_list(columns), input_rows[0], order_.sql,
                       count_);
  }

  /// No row that was left out comes before the last stored one. So the stored rows and the delta give the new first
  /// rows, unless a marker just after that last row is among them.
  std::string delta(Evaluator& evaluator) const override {
    const Columns weighted = with_weight(columns);
    const std::string before = evaluator.stored_rows(*this, {});
    const std::string known =
        net_rows(union_all({weighing(kNew, before, columns), evaluator.delta(*inputs[0])}, weighted), columns);
    const std::string last = fmt::format("FROM ({}) ORDER BY {} LIMIT 1 OFFSET {}", before, order_.sql, count_ - 1);
    const std::string candidates = union_all({weighing(kNew, known, columns), weighing(kOld, last, columns)}, weighted);
    const KeptRows first = evaluator.keep(
        fmt::format("FROM ({}) ORDER BY {}, {} DESC LIMIT {}", candidates, order_.sql, weight(), count_), weighted);
    const bool is_enough = evaluator.keep(version_of(kOld, first.sql, {}), {}).empty();
    return union_all({weighing(kOld, before, columns),
                      is_enough ? first.sql : weighing(kNew, select({evaluator.rows(*inputs[0])}), columns)},
                     weighted);
  }

  ColumnSet prune(const ColumnSet& /*wanted*/) override { return order_.columns; }

  std::vector<Read> reads(const HasChanged& /*has_changed*/) const override { return {{this}, {inputs[0].get()}}; }

  Description describe() const override {
    return {"limit", "the stored first rows and the delta; all of its input again if too few are left"};
  }

 private:
  Expression order_;
  std::int64_t count_;
};

}  // namespace

OperatorPtr make_limit(OperatorPtr input, Expression order, std::int64_t count) {
  return std::make_shared<Limit>(std::move(input), std::move(order), count);
}

}  // namespace floeline::deltas
