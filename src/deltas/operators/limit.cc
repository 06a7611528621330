#include "deltas/operators/limit.h"

#include "deltas/operators/select.h"
#include "deltas/tree/evaluator.h"

namespace floeline::deltas {
namespace {

class Limit final : public Operator {
 public:
  Limit(OperatorPtr input, Ranking ranking, std::int64_t count, const Columns& others)
      : Operator({std::move(input)}, {}), ranking_(std::move(ranking)), count_(count) {
    is_stored = true;
    require_within(keep_with({others.begin(), others.end()}), inputs[0]->columns);
  }

  std::string select(const std::vector<std::string>& input_rows) const override {
    return fmt::format("SELECT {} FROM ({})", select_list(columns), numbered(input_rows[0], order(), 1, count_));
  }

  /// No row that was left out comes before the last stored one of its partition. So the stored rows and the delta give
  /// the new first rows, unless a marker just after that last row is among them.
  std::string delta(Evaluator& evaluator) const override {
    const std::string before = stored_and_touched(evaluator);
    if (before.empty()) {
      return "";
    }
    const Columns weighted = with_weight(columns);
    const std::string known =
        net_rows(union_all({weighing(kNew, before, columns), evaluator.delta(*inputs[0])}, weighted), columns);
    const std::string last = numbered(before, order(), count_, count_);
    const std::string candidates = union_all({weighing(kNew, known, columns), weighing(kOld, last, columns)}, weighted);
    const KeptRows first =
        evaluator.keep(numbered(candidates, fmt::format("{}, {} DESC", order(), weight()), 1, count_), weighted);
    const KeptRows markers =
        evaluator.keep(fmt::format("FROM ({}) WHERE {} = {}", first.sql, weight(), kOld), with_weight(partition()));
    if (markers.empty()) {
      return union_all({weighing(kOld, before, columns), first.sql}, weighted);
    }
    const std::vector<Match> same = same_values(partition());
    const std::string again = select({matching(evaluator.rows(*inputs[0], markers.keys(same)), markers.sql, same)});
    return union_all({weighing(kOld, before, columns), matching(first.sql, markers.sql, same, "ANTI"),
                      weighing(kNew, again, columns)},
                     weighted);
  }

  bool absorb(const Expression& condition) override { return push_condition_on(partition(), inputs[0], condition); }
  ColumnSet prune(const ColumnSet& wanted) override { return keep_with(wanted); }

  std::vector<Read> reads(const HasChanged& has_changed) const override {
    return may_an_input_lose_rows(has_changed) ? std::vector<Read>{{this}, {inputs[0].get()}}
                                               : std::vector<Read>{{this}};
  }

  Columns stored_key() const override { return partition(); }

  Description describe() const override {
    return {"limit", partition().empty()
                         ? "the stored first rows and the delta; all of its input again if too few are left"
                         : "each partition's stored first rows and the delta; the partition again if too few are left"};
  }

 private:
  [[nodiscard]] const Columns& partition() const { return ranking_.partition; }
  [[nodiscard]] std::string order() const { return total_order({ranking_.order}, columns).sql; }

  ColumnSet keep_with(ColumnSet others) {
    others.insert_range(partition());
    others.insert_range(ranking_.order.columns);
    columns.assign_range(others);
    return others;
  }

  /// The rows from one place in their partition to another, counting from 1.
  [[nodiscard]] std::string numbered(const std::string& rows, const std::string& keys, std::int64_t first,
                                     std::int64_t last) const {
    if (partition().empty()) {
      return fmt::format("FROM ({}) ORDER BY {} LIMIT {} OFFSET {}", rows, keys, last - first + 1, first - 1);
    }
    return fmt::format("FROM ({}) QUALIFY {} BETWEEN {} AND {}", rows, ranking_.row_number_by(keys), first, last);
  }

  /// The stored rows of the partitions that have changed. Empty if none has.
  std::string stored_and_touched(Evaluator& evaluator) const {
    if (partition().empty()) {
      return evaluator.stored_rows(*this, {});
    }
    const KeptRows& changes = evaluator.net_delta(*inputs[0]);
    if (changes.empty()) {
      return "";
    }
    const std::vector<Match> same = same_values(partition());
    return evaluator.keep(matching(evaluator.stored_rows(*this, changes.keys(same)), changes.sql, same), columns).sql;
  }

  Ranking ranking_;
  std::int64_t count_;
};

}  // namespace

std::string Ranking::row_number_by(const std::string& keys) const {
  return fmt::format("row_number() OVER ({}{})", partition.empty() ? "" : "PARTITION BY " + list_of(partition).sql,
                     keys.empty() ? "" : " ORDER BY " + keys);
}

OperatorPtr make_limit(OperatorPtr input, Ranking ranking, std::int64_t count, const Columns& others) {
  return std::make_shared<Limit>(std::move(input), std::move(ranking), count, others);
}

}  // namespace floeline::deltas
