#include "deltas/operators/aggregate.h"

#include <algorithm>

#include "base/text.h"
#include "deltas/operators/select.h"
#include "deltas/tree/evaluator.h"

namespace floeline::deltas {
namespace {

bool is_extreme(const Part& part) { return part.kind == Part::Kind::Min || part.kind == Part::Kind::Max; }

std::string_view extreme_function(const Part& part) { return part.kind == Part::Kind::Min ? "min" : "max"; }

/// From a group's stored value and those of its added rows, which weigh 1, and that of its removed rows.
Expression merged_value(const Part& part) {
  const Column& value = part.output.column;
  if (is_extreme(part)) {
    return compose("{}({}) FILTER ({} > 0)", extreme_function(part), value, weight());
  }
  return part.kind == Part::Kind::ExactSum
             ? compose("floeline_add_sums({}, {})", value, weight())
             : compose("CAST(sum(CASE WHEN {1} > 0 THEN {0} ELSE -{0} END) AS {2})", value, weight(), value.type);
}

/// Whether a row with the stored extreme was removed, and no row that is as extreme was added.
std::string loses_extreme(const Part& part) {
  const auto extreme_of = [&](std::string_view rows) {
    return fmt::format("{}({}) FILTER ({})", extreme_function(part), part.output.column, rows);
  };
  const std::string stored = extreme_of("_is_stored");
  return fmt::format(
      "coalesce({} = {} AND coalesce({} {} {}, TRUE), FALSE)", extreme_of(fmt::format("{} < 0", weight())), stored,
      extreme_of(fmt::format("{} > 0 AND NOT _is_stored", weight())), part.kind == Part::Kind::Min ? ">" : "<", stored);
}

class Aggregate final : public Operator {
 public:
  Aggregate(OperatorPtr input, Grouping grouping, std::vector<Part> parts)
      : Operator({std::move(input)}, {}), grouping_(std::move(grouping)), parts_(std::move(parts)) {
    is_stored = true;
    columns = columns_of(outputs());
    require_within(needed(), inputs[0]->columns);
  }

  std::string select(const std::vector<std::string>& input_rows) const override {
    return fmt::format("SELECT {} FROM ({}) {}", select_list(outputs()), input_rows[0], grouping_.clause().sql);
  }

  std::string delta(Evaluator& evaluator) const override {
    const KeptRows changes = evaluator.keep(fmt::format("SELECT {}, {} FROM ({}) {}", select_list(outputs()), weight(),
                                                        evaluator.delta(*inputs[0]), grouping_.clause({weight()}).sql),
                                            with_weight(columns));
    if (changes.empty()) {
      return "";
    }
    const std::string stored = evaluator.stored_rows(*this, changes.keys(same_values(grouping_.keys)));
    const KeptRows before = evaluator.keep(matching(stored, changes.sql, same_values(group_columns())), columns);
    return union_all({weighing(kOld, before.sql, columns), weighing(kNew, after(evaluator, before, changes), columns)},
                     with_weight(columns));
  }

  bool absorb(const Expression& condition) override {
    return push_condition_on(grouping_.shared_keys(), inputs[0], condition);
  }

  ColumnSet prune(const ColumnSet& wanted) override {
    const Column count = row_count();
    std::erase_if(
        parts_, [&](const Part& part) { return part.output.column != count && !wanted.contains(part.output.column); });
    columns = columns_of(outputs());
    return needed();
  }

  std::vector<Read> reads(const HasChanged& has_changed) const override {
    const bool may_lose_extreme = std::ranges::any_of(parts_, is_extreme) && may_an_input_lose_rows(has_changed);
    return may_lose_extreme ? std::vector<Read>{{this}, {inputs[0].get()}} : std::vector<Read>{{this}};
  }

  Columns stored_key() const override { return grouping_.keys; }
  Spread spread_of(const Columns& /*key*/) const override { return Spread::Close; }

  Description describe() const override {
    if (parts_.size() == 1) {
      return {"aggregate", "a stored count for each group"};
    }
    return {"aggregate",
            std::ranges::any_of(parts_, is_extreme)
                ? "added to each group's stored parts; the group again if it loses its least or greatest value"
                : "added to each group's stored parts"};
  }

 private:
  [[nodiscard]] const Column& row_count() const { return parts_.front().output.column; }
  [[nodiscard]] Columns group_columns() const { return columns_of(grouping_.outputs()); }

  [[nodiscard]] std::vector<Output> outputs() const {
    std::vector<Output> outputs = grouping_.outputs();
    std::ranges::transform(parts_, std::back_inserter(outputs), &Part::output);
    return outputs;
  }

  [[nodiscard]] ColumnSet needed() const {
    ColumnSet needed;
    for (const Output& output : outputs()) {
      needed.insert_range(output.value.columns);
    }
    return needed;
  }

  /// The group of all rows is there even when it has none.
  [[nodiscard]] std::string group_remains() const {
    if (!std::ranges::contains(grouping_.sets, ColumnSet())) {
      return fmt::format("{} > 0", row_count());
    }
    return grouping_.set_id ? fmt::format("({} > 0 OR {} = {})", row_count(), *grouping_.set_id, grouping_.id_of({}))
                            : "TRUE";
  }

  /// The groups that the changes touch, as they are now.
  std::string after(Evaluator& evaluator, const KeptRows& before, const KeptRows& changes) const {
    const Column is_lost{.id = INT32_MAX, .type = "BOOLEAN", .is_exact = true};
    std::vector<Output> outputs = passing_on(group_columns());
    std::vector<std::string> losses = {"FALSE"};
    for (const Part& part : parts_) {
      outputs.push_back({part.output.column, merged_value(part)});
      if (is_extreme(part)) {
        losses.push_back(loses_extreme(part));
      }
    }
    outputs.push_back({is_lost, {.sql = join(losses, " OR ")}});
    std::string merged = fmt::format(
        "FROM (SELECT {0} FROM (SELECT {1}, TRUE AS _is_stored FROM ({2}) UNION ALL SELECT {1}, FALSE FROM ({3})) {4}) "
        "WHERE {5}",
        select_list(outputs), select_list(with_weight(columns)), weighing(kNew, before.sql, columns), changes.sql,
        Grouping::by(group_columns()).clause().sql, group_remains());
    if (losses.size() == 1) {
      return merged;
    }
    const std::string kept = evaluator.keep(merged, columns_of(outputs)).sql;
    const KeptRows lost = evaluator.keep(fmt::format("FROM ({}) WHERE {}", kept, is_lost), group_columns());
    return union_all({fmt::format("FROM ({}) WHERE NOT {}", kept, is_lost), lost.empty() ? "" : again(evaluator, lost)},
                     columns);
  }

  std::string again(Evaluator& evaluator, const KeptRows& groups) const {
    const std::vector<Match> shared = same_values(grouping_.shared_keys());
    const std::string members = matching(evaluator.rows(*inputs[0], groups.keys(shared)), groups.sql, shared);
    return matching(select({members}), groups.sql, same_values(group_columns()));
  }

  Grouping grouping_;
  std::vector<Part> parts_;
};

}  // namespace

OperatorPtr make_aggregate(OperatorPtr input, Grouping grouping, std::vector<Part> parts) {
  return std::make_shared<Aggregate>(std::move(input), std::move(grouping), std::move(parts));
}

}  // namespace floeline::deltas
