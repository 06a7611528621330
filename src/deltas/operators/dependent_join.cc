#include "deltas/operators/dependent_join.h"

#include <algorithm>

#include "deltas/operators/select.h"
#include "deltas/tree/evaluator.h"

namespace floeline::deltas {
namespace {

/// A left row's result depends on that row and on the right rows with its key. So the delta is the difference between
/// the two versions of the results of these left rows: those that changed, and those with a key that changed on the
/// right.
class DependentJoin final : public Operator {
 public:
  DependentJoin(JoinKind kind, std::optional<Output> subquery, std::vector<OperatorPtr> sides,
                std::vector<Expression> conditions)
      : Operator(std::move(sides), {}),
        kind_(kind),
        subquery_(std::move(subquery)),
        conditions_(std::move(conditions)) {
    const Columns both = columns_side_by_side(inputs);
    columns = kind == JoinKind::Left && !subquery_ ? both : left().columns;
    if (subquery_) {
      columns.push_back(subquery_->column);
    }
    require_within(needed(), concatenate(both, columns));
    for (const Expression& condition : conditions_) {
      if (const std::optional<Match>& match = condition.match) {
        const Match left_first = std::ranges::contains(left().columns, match->left) ? *match : match->mirrored();
        if (is_within({left_first.left}, left().columns) && is_within({left_first.right}, right().columns)) {
          left_matches_.push_back(left_first);
          right_matches_.push_back(left_first.mirrored());
        }
      }
    }
  }

  std::string select(const std::vector<std::string>& input_rows) const override {
    if (subquery_) {
      return fmt::format("SELECT {} FROM (SELECT *, {} FROM ({}) WHERE {}) AS {} FROM ({}))", select_list(columns),
                         subquery_->value.sql, input_rows[1], all_of(conditions_), subquery_->column, input_rows[0]);
    }
    return fmt::format("SELECT {} FROM ({}) {} ({}) ON {}", select_list(columns), input_rows[0], name(), input_rows[1],
                       all_of(conditions_));
  }

  std::string rows(Evaluator& evaluator, const Keys& keys) const override {
    const Keys of_left = keys.within(left().columns);
    if (of_left.empty()) {
      return Operator::rows(evaluator, {});
    }
    const KeptRows lefts =
        evaluator.keep(evaluator.having_keys(evaluator.rows(left(), of_left), of_left), left().columns);
    return select({lefts.sql, evaluator.rows(right(), lefts.keys(right_matches_))});
  }

  std::string delta(Evaluator& evaluator) const override {
    const KeptRows lefts = affected_rows(evaluator);
    if (lefts.empty()) {
      return "";
    }
    const Keys keys = lefts.keys(right_matches_);
    const bool has_versions = evaluator.has_delta(right());
    const std::string rights =
        has_versions ? evaluator
                           .keep(evaluator.having_keys(evaluator.both_versions(right(), keys), keys),
                                 with_weight(right().columns))
                           .sql
                     : evaluator.keep(evaluator.having_keys(evaluator.rows(right(), keys), keys), right().columns).sql;
    const auto version = [&](int value) {
      return weighing(value,
                      select({version_of(value, lefts.sql, left().columns),
                              has_versions ? version_of(value, rights, right().columns) : rights}),
                      columns);
    };
    return union_all({version(kOld), version(kNew)}, with_weight(columns));
  }

  bool absorb(const Expression& condition) override {
    const bool is_on_left = is_within(condition.columns, left().columns);
    if (is_on_left) {
      push_condition(inputs[0], condition);
    }
    return is_on_left;
  }

  ColumnSet prune(const ColumnSet& wanted) override {
    keep_only(wanted);
    return needed();
  }

  std::vector<Read> reads(const HasChanged& has_changed) const override {
    return has_changed(right()) ? std::vector<Read>{{&left()}, {&right()}} : std::vector<Read>{{&right()}};
  }

  Spread spread_of(const Columns& key) const override {
    return is_within({key.begin(), key.end()}, left().columns) ? left().spread_of(key) : Spread::Unknown;
  }

  bool has_conditions() const override { return kind_ != JoinKind::Left; }

  Description describe() const override {
    return {subquery_ ? "subquery" : std::string(name()),
            left_matches_.empty() ? "the left delta; every left row, before and after, if the right side changes"
                                  : "the left rows that changed or whose key changed on the right, before and after"};
  }

 private:
  [[nodiscard]] const Operator& left() const { return *inputs[0]; }
  [[nodiscard]] const Operator& right() const { return *inputs[1]; }

  [[nodiscard]] std::string_view name() const {
    constexpr std::array kNames = {"left join", "semi join", "anti join"};
    return kNames.at(std::to_underlying(kind_));
  }

  [[nodiscard]] ColumnSet needed() const {
    ColumnSet needed = subquery_ ? subquery_->value.columns : ColumnSet();
    needed.insert_range(columns);
    for (const Expression& condition : conditions_) {
      needed.insert_range(condition.columns);
    }
    return needed;
  }

  /// The left rows whose results may differ, in both versions.
  KeptRows affected_rows(Evaluator& evaluator) const {
    const KeptRows& right_delta = evaluator.net_delta(right());
    const KeptRows& left_delta = evaluator.net_delta(left());
    if (right_delta.empty()) {
      return left_delta;
    }
    const std::string unchanged =
        matching(evaluator.unchanged_rows(left(), right_delta.keys(left_matches_)), right_delta.sql, left_matches_);
    const Columns weighted = with_weight(left().columns);
    return evaluator.keep(union_all({in_both_versions(unchanged), left_delta.sql}, weighted), weighted);
  }

  JoinKind kind_;
  std::optional<Output> subquery_;
  std::vector<Expression> conditions_;
  /// The same matches, with the left input's column first and with the right one's.
  std::vector<Match> left_matches_;
  std::vector<Match> right_matches_;
};

}  // namespace

OperatorPtr make_dependent_join(JoinKind kind, OperatorPtr left, OperatorPtr right,
                                std::vector<Expression> conditions) {
  return std::make_shared<DependentJoin>(kind, std::nullopt, std::vector{std::move(left), std::move(right)},
                                         std::move(conditions));
}

OperatorPtr make_subquery(Output start, OperatorPtr left, OperatorPtr right, std::vector<Expression> conditions) {
  return std::make_shared<DependentJoin>(JoinKind::Left, std::move(start),
                                         std::vector{std::move(left), std::move(right)}, std::move(conditions));
}

}  // namespace floeline::deltas
