#include "deltas/operators/select.h"

#include <algorithm>

#include "base/text.h"
#include "deltas/operators/join_order.h"
#include "deltas/tree/evaluator.h"

namespace floeline::deltas {
namespace {

/// The delta of a join has a term for each input that changed: its delta, joined to the unchanged rows of the inputs
/// before it and to all the rows of those after it. Removed rows meet only old rows and added rows only new ones, so
/// no expression sees two rows that never existed together.
class Select final : public Operator {
 public:
  Select(std::vector<OperatorPtr> joined, std::vector<Expression> conditions, std::vector<Output> outputs)
      : Operator(std::move(joined), columns_of(outputs)),
        conditions_(std::move(conditions)),
        outputs_(std::move(outputs)) {
    require_within(needed_with(conditions_), columns_side_by_side(inputs));
  }

  std::string select(const std::vector<std::string>& input_rows) const override {
    return fmt::format("SELECT {} FROM ({}) WHERE {}", select_list(outputs_), join(input_rows, "), ("),
                       all_of(conditions_));
  }

  std::string rows(Evaluator& evaluator, const Keys& keys) const override {
    const Keys passed = keys.for_columns([&](const Column& column) { return output_of(column).value.column; });
    if (inputs.size() == 1 || passed.empty()) {
      return Operator::rows(evaluator, passed);
    }
    const JoinOrder order(evaluator, inputs, conditions_);
    const std::size_t first = order.best_for(passed.columns);
    const Keys of_first = passed.within(inputs[first]->columns);
    const KeptRows start = evaluator.keep(evaluator.having_keys(evaluator.rows(*inputs[first], of_first), of_first),
                                          inputs[first]->columns);
    const std::string joined = join_to_others(evaluator, order, first, start, nullptr);
    return joined.empty() ? no_rows() : fmt::format("SELECT {} FROM ({})", select_list(outputs_), joined);
  }

  std::string delta(Evaluator& evaluator) const override {
    std::vector<Output> weighted = outputs_;
    weighted.append_range(passing_on({weight()}));
    if (inputs.size() == 1) {
      return fmt::format("SELECT {} FROM ({}) WHERE {}", select_list(weighted), evaluator.delta(*inputs[0]),
                         all_of(conditions_));
    }
    const JoinOrder order(evaluator, inputs, conditions_);
    std::vector<std::string> terms;
    std::set<std::size_t> earlier;
    for (const std::size_t input : order.largest_first()) {
      if (const KeptRows& delta = evaluator.net_delta(*inputs[input]); !delta.empty()) {
        const std::string term = join_to_others(evaluator, order, input, delta, &earlier);
        terms.push_back(term.empty() ? "" : fmt::format("SELECT {} FROM ({})", select_list(weighted), term));
        earlier.insert(input);
      }
    }
    return union_all(terms, with_weight(columns));
  }

  void push_conditions() override {
    std::erase_if(conditions_, [&](const Expression& condition) {
      const auto input = std::ranges::find_if(
          inputs, [&](const OperatorPtr& one) { return is_within(condition.columns, one->columns); });
      if (input == inputs.end()) {
        return false;
      }
      if (inputs.size() == 1) {
        return (*input)->reader_count <= 1 && (*input)->absorb(condition);
      }
      push_condition(*input, condition);
      return true;
    });
  }

  bool absorb(const Expression& condition) override {
    const bool is_passed_on = std::ranges::all_of(
        condition.columns, [&](const Column& column) { return output_of(column).value.sql == column.name(); });
    if (is_passed_on) {
      conditions_.push_back(condition);
    }
    return is_passed_on;
  }

  ColumnSet prune(const ColumnSet& wanted) override {
    std::erase_if(outputs_,
                  [&](const Output& output) { return !wanted.contains(output.column) && !output.value.unnests; });
    columns = columns_of(outputs_);
    return needed_with(conditions_);
  }

  std::vector<Read> reads(const HasChanged& has_changed) const override {
    std::vector<Read> reads;
    for (const OperatorPtr& changed : inputs) {
      for (const OperatorPtr& other : inputs) {
        if (other != changed && has_changed(*changed)) {
          reads.push_back({other.get()});
        }
      }
    }
    return reads;
  }

  bool may_lose_rows(const HasChanged& has_changed) const override { return may_an_input_lose_rows(has_changed); }

  Spread spread_of(const Columns& key) const override {
    Columns passed;
    for (const Column& column : key) {
      if (const std::optional<Column>& from = output_of(column).value.column) {
        passed.push_back(*from);
      }
    }
    if (inputs.size() > 1 || passed.empty()) {
      return Spread::Unknown;
    }
    return inputs[0]->is_stored ? Spread::Close : inputs[0]->spread_of(passed);
  }

  bool has_conditions() const override { return !conditions_.empty(); }

  Description describe() const override {
    if (inputs.size() > 1) {
      return {"join", "each input's delta, joined to the other inputs' rows with its keys"};
    }
    return {conditions_.empty() ? "" : "select", "the same filter, on the delta"};
  }

 private:
  [[nodiscard]] const Output& output_of(const Column& column) const {
    return *std::ranges::find(outputs_, column, &Output::column);
  }

  [[nodiscard]] ColumnSet needed_with(const std::vector<Expression>& conditions) const {
    ColumnSet needed;
    for (const Expression& condition : conditions) {
      needed.insert_range(condition.columns);
    }
    for (const Output& output : outputs_) {
      needed.insert_range(output.value.columns);
    }
    return needed;
  }

  [[nodiscard]] std::string no_rows() const {
    std::vector<Output> nulls;
    for (const Column& column : columns) {
      nulls.push_back({column, null_like(column)});
    }
    return fmt::format("SELECT {} WHERE FALSE", select_list(nulls));
  }

  /// Joins some rows of one input to the others, one at a time, so that each is read by the keys of what has been
  /// joined so far. For a delta, `earlier` has the inputs whose own terms are done. Empty if no row is left.
  std::string join_to_others(Evaluator& evaluator, const JoinOrder& order, std::size_t first, KeptRows joined,
                             const std::set<std::size_t>* earlier) const {
    std::vector<Expression> untested = conditions_;
    for (const std::size_t next : order.from(first, earlier == nullptr ? std::set<std::size_t>() : *earlier)) {
      if (joined.empty()) {
        break;
      }
      const Operator& input = *inputs[next];
      Columns at_hand = concatenate(joined.columns, input.columns);
      std::vector<Expression> tests;
      std::vector<Match> matches;
      std::erase_if(untested, [&](const Expression& condition) {
        if (!is_within(condition.columns, at_hand)) {
          return false;
        }
        tests.push_back(condition);
        if (const std::optional<Match>& match = condition.match) {
          matches.push_back(std::ranges::contains(input.columns, match->left) ? *match : match->mirrored());
        }
        return true;
      });

      const Keys keys = joined.keys(matches);
      std::string rows;
      if (earlier == nullptr) {
        rows = evaluator.rows(input, keys);
      } else if (earlier->contains(next) || evaluator.net_delta(input).empty()) {
        rows = evaluator.unchanged_rows(input, keys);
      } else {
        rows =
            fmt::format("SELECT * RENAME ({} AS _version) FROM ({})", weight(), evaluator.both_versions(input, keys));
        tests.push_back(compose("{} = _version", weight()));
      }
      const ColumnSet needed = needed_with(untested);
      std::erase_if(at_hand, [&](const Column& column) { return column != weight() && !needed.contains(column); });
      joined = evaluator.keep(fmt::format("FROM ({}), ({}) WHERE {}", joined.sql, rows, all_of(tests)), at_hand);
    }
    return joined.empty() ? "" : joined.sql;
  }

  std::vector<Expression> conditions_;
  std::vector<Output> outputs_;
};

class UnionAll final : public Operator {
 public:
  using Operator::Operator;

  std::string select(const std::vector<std::string>& input_rows) const override {
    return union_all(input_rows, columns);
  }

  std::string delta(Evaluator& evaluator) const override {
    std::vector<std::string> parts;
    for (const OperatorPtr& input : inputs) {
      parts.push_back(evaluator.delta(*input));
    }
    return union_all(parts, with_weight(columns));
  }

  bool absorb(const Expression& condition) override {
    for (OperatorPtr& input : inputs) {
      push_condition(input, condition);
    }
    return true;
  }

  ColumnSet prune(const ColumnSet& wanted) override {
    keep_only(wanted);
    return wanted;
  }

  bool may_lose_rows(const HasChanged& has_changed) const override { return may_an_input_lose_rows(has_changed); }

  Description describe() const override { return {"union all", "the inputs' deltas together"}; }
};

}  // namespace

OperatorPtr make_select(std::vector<OperatorPtr> inputs, std::vector<Expression> conditions,
                        std::vector<Output> outputs) {
  return std::make_shared<Select>(std::move(inputs), std::move(conditions), std::move(outputs));
}

OperatorPtr make_join(std::vector<OperatorPtr> inputs, std::vector<Expression> conditions) {
  if (inputs.size() == 1 && conditions.empty()) {
    return inputs.front();
  }
  std::vector<Output> outputs = passing_on(columns_side_by_side(inputs));
  return make_select(std::move(inputs), std::move(conditions), std::move(outputs));
}

void push_condition(OperatorPtr& input, const Expression& condition) {
  if (input->reader_count > 1 || !input->absorb(condition)) {
    input = make_join({input}, {condition});
  }
}

bool push_condition_on(const Columns& key, OperatorPtr& input, const Expression& condition) {
  const bool is_on_key = !condition.columns.empty() && is_within(condition.columns, key) &&
                         std::ranges::all_of(condition.columns, &Column::is_exact);
  if (is_on_key) {
    push_condition(input, condition);
  }
  return is_on_key;
}

OperatorPtr make_union_all(std::vector<OperatorPtr> inputs, Columns columns) {
  return std::make_shared<UnionAll>(std::move(inputs), std::move(columns));
}

}  // namespace floeline::deltas
