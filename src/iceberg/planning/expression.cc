#include "iceberg/planning/expression.h"

#include <algorithm>
#include <cmath>

#include "iceberg/types/calendar.h"

namespace floeline::iceberg {
namespace {

using Op = Expression::Op;

Expression combine(Op op, Op neutral, Op decisive, std::vector<Expression> children) {
  if (std::ranges::contains(children, decisive, &Expression::op)) {
    return {.op = decisive};
  }
  std::erase_if(children, [&](const Expression& child) { return child.op == neutral; });
  if (children.size() == 1) {
    return std::move(children.front());
  }
  return {.op = children.empty() ? neutral : op, .children = std::move(children)};
}

// An unknown bound, or a NaN left by an old writer, compares as unordered, which rules nothing out.
std::partial_ordering compare_bound(const Value& bound, const Value& value) {
  if (bound.index() != value.index()) {
    return std::partial_ordering::unordered;
  }
  if (const auto* real = std::get_if<double>(&bound)) {
    return *real <=> std::get<double>(value);
  }
  return compare(bound, value);
}

bool bounds_rule_out(Op op, const Value& value, const ColumnRange& range) {
  switch (op) {
    case Op::Lt:
      return compare_bound(range.lower, value) >= 0;
    case Op::LtEq:
      return compare_bound(range.lower, value) > 0;
    case Op::Gt:
      return compare_bound(range.upper, value) <= 0;
    case Op::GtEq:
      return compare_bound(range.upper, value) < 0;
    case Op::Eq:
      return compare_bound(range.lower, value) > 0 || compare_bound(range.upper, value) < 0;
    default:
      return compare_bound(range.lower, value) == 0 && compare_bound(range.upper, value) == 0;
  }
}

bool comparison_might_match(Op op, const Value& value, const ColumnRange& range) {
  const bool holds_nan = range.may_hold_nan && std::holds_alternative<double>(value);
  if (is_nan(value)) {
    return (holds_nan && (op == Op::Eq || op == Op::LtEq || op == Op::GtEq)) ||
           (range.may_hold_others && (op == Op::Lt || op == Op::LtEq || op == Op::NotEq));
  }
  if (holds_nan && (op == Op::Gt || op == Op::GtEq || op == Op::NotEq)) {
    return true;
  }
  // Bounds in the wrong order rule nothing out. Java writes such bounds, as it compares UUIDs as signed numbers.
  return range.may_hold_others && (!bounds_rule_out(op, value, range) || compare_bound(range.lower, range.upper) > 0 ||
                                   is_nan(range.lower) || is_nan(range.upper));
}

bool list_might_match(const std::vector<Value>& values, const ColumnRange& range) {
  if (!range.may_hold_others || compare_bound(range.lower, range.upper) > 0) {
    return range.may_hold_others;
  }
  const auto first =
      std::ranges::partition_point(values, [&](const Value& value) { return compare_bound(range.lower, value) > 0; });
  return first != values.end() && !bounds_rule_out(Op::Eq, *first, range);
}

// Projects one comparison of a source column onto one partition field.
class Projection {
 public:
  Projection(const PartitionField& field, const Type& source) : field_(field), source_(source) {}

  [[nodiscard]] Expression of(Op op, Value value) const {
    const Transform::Kind kind = field_.transform.kind;
    if (kind == Transform::Kind::Identity || op == Op::IsNull || op == Op::NotNull) {
      return test(op, std::move(value));
    }
    if (op == Op::NotEq || (kind == Transform::Kind::Bucket && op != Op::Eq)) {
      return {};
    }
    auto* integer = std::get_if<std::int64_t>(&value);
    if (op == Op::Lt || op == Op::Gt) {
      if (integer != nullptr && *integer != INT64_MIN && *integer != INT64_MAX) {
        *integer += op == Op::Lt ? -1 : 1;
      }
      op = op == Op::Lt ? Op::LtEq : Op::GtEq;
    }
    if (integer == nullptr || kind == Transform::Kind::Bucket) {
      return test(op, field_.transform.apply(source_, value));
    }
    return kind == Transform::Kind::Truncate ? of_truncated(op, *integer) : of_time(op, *integer);
  }

 private:
  [[nodiscard]] Expression test(Op op, Value value) const { return {op, field_.field_id, std::move(value)}; }
  [[nodiscard]] std::int64_t apply(std::int64_t value) const {
    return field_.transform.apply_to_integer(source_.id, value);
  }

  // Truncating the lowest integers overflows to a partition near the highest, so the filter must admit that partition
  // too. A long column may once have been an int, so both overflows count.
  [[nodiscard]] Expression of_truncated(Op op, std::int64_t value) const {
    const Transform& transform = field_.transform;
    const std::int64_t partition = transform.apply_to_integer(TypeId::Long, value);
    // With a width above 2^30, Java's arithmetic overflows for ordinary ints too, so nothing is pruned.
    if (transform.parameter > 1 << 30 || partition > value) {
      return {};
    }
    std::vector<Expression> choices = {test(op, partition)};
    const std::int64_t wrapped_int = transform.apply_to_integer(TypeId::Int, INT32_MIN);
    if (wrapped_int > 0 && (op == Op::LtEq || (op == Op::Eq && partition < INT32_MIN))) {
      choices.push_back(test(Op::Eq, wrapped_int));
    }
    if (op == Op::LtEq && source_.id == TypeId::Long && apply(INT64_MIN) > 0) {
      choices.push_back(test(Op::Eq, apply(INT64_MIN)));
    }
    return Expression::any_of(std::move(choices));
  }

  [[nodiscard]] Expression of_time(Op op, std::int64_t value) const {
    // The hour of an extreme timestamp, such as DuckDB's infinity, overflows an int.
    const bool can_wrap = field_.transform.kind == Transform::Kind::Hour && !counts_nanoseconds(source_.id);
    const std::int64_t second = source_.id == TypeId::Date ? 0 : ticks_per_second(source_.id);
    const std::int64_t furthest = source_.id == TypeId::Date ? INT32_MAX : INT32_MAX * kSecondsPerHour * 1'000'000;
    if (value > furthest || value < -furthest) {
      return {};
    }
    // Before 1970, old Java writers put values one partition too high, and any writer may put the first second of a
    // period one partition too low.
    const bool is_exact = value >= 0 || (source_.id == TypeId::Date && field_.transform.kind == Transform::Kind::Day);
    const Expression from = test(Op::GtEq, apply(is_exact ? value : value - second));
    const Expression to = test(Op::LtEq, apply(value) + (is_exact ? 0 : 1));
    if (op == Op::Eq) {
      return is_exact ? test(Op::Eq, from.value) : Expression::all_of({from, to});
    }
    if (op == Op::GtEq) {
      return can_wrap ? Expression::any_of({from, test(Op::LtEq, apply(INT64_MAX))}) : from;
    }
    return can_wrap ? Expression::any_of({to, test(Op::GtEq, apply(INT64_MIN))}) : to;
  }

  const PartitionField& field_;
  const Type& source_;
};

// Evaluates a filter on column ranges. It caches the last range, since adjacent tests mostly use the same column.
class Matcher {
 public:
  explicit Matcher(const std::function<ColumnRange(FieldId)>& range_of) : range_of_(range_of) {}

  bool might_match(const Expression& filter) {
    const auto child_might_match = [this](const Expression& child) { return might_match(child); };
    switch (filter.op) {
      case Op::True:
        return true;
      case Op::False:
        return false;
      case Op::And:
        return std::ranges::all_of(filter.children, child_might_match);
      case Op::Or:
        return std::ranges::any_of(filter.children, child_might_match);
      case Op::IsNull:
        return range(filter.field_id).may_hold_null;
      case Op::NotNull:
        return range(filter.field_id).may_hold_others || range(filter.field_id).may_hold_nan;
      case Op::In:
        return list_might_match(*filter.values, range(filter.field_id));
      default:
        return comparison_might_match(filter.op, filter.value, range(filter.field_id));
    }
  }

 private:
  const ColumnRange& range(FieldId id) {
    if (field_id_ != id) {
      range_ = range_of_(id);
      field_id_ = id;
    }
    return range_;
  }

  const std::function<ColumnRange(FieldId)>& range_of_;
  std::optional<FieldId> field_id_;
  ColumnRange range_;
};

}  // namespace

Expression Expression::all_of(std::vector<Expression> children) {
  return combine(Op::And, Op::True, Op::False, std::move(children));
}

Expression Expression::any_of(std::vector<Expression> children) {
  return combine(Op::Or, Op::False, Op::True, std::move(children));
}

bool might_match(const Expression& filter, const std::function<ColumnRange(FieldId)>& range_of) {
  return Matcher(range_of).might_match(filter);
}

Expression project_to_partitions(const Expression& filter, const PartitionSpec& spec, const Schema& schema) {
  if (filter.op == Op::True || filter.op == Op::False) {
    return filter;
  }
  // A list that long reaches nearly every partition in its range, and its range comes with it.
  if (filter.op == Op::In) {
    return {};
  }
  std::vector<Expression> parts;
  if (filter.op == Op::And || filter.op == Op::Or) {
    for (const Expression& child : filter.children) {
      parts.push_back(project_to_partitions(child, spec, schema));
    }
    return filter.op == Op::And ? Expression::all_of(std::move(parts)) : Expression::any_of(std::move(parts));
  }
  for (const PartitionField& field : spec.fields) {
    const Field* source = field.source_id == filter.field_id ? schema.find(field.source_id) : nullptr;
    if (source != nullptr && field.transform.kind != Transform::Kind::Void && field.transform.accepts(source->type)) {
      parts.push_back(Projection(field, source->type).of(filter.op, filter.value));
    }
  }
  return Expression::all_of(std::move(parts));
}

}  // namespace floeline::iceberg
