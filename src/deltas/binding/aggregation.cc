#include "deltas/binding/aggregation.h"

#include <algorithm>
#include <map>

#include <nlohmann/json.hpp>

#include "deltas/binding/picks.h"
#include "deltas/operators/aggregate.h"
#include "deltas/operators/partitioned.h"
#include "deltas/operators/select.h"
#include "sql/syntax/syntax.h"

namespace floeline::deltas {
namespace {

using Kind = Part::Kind;

enum class Function : std::uint8_t { Count, Sum, Average, Min, Max, Variance };

struct Known {
  Function function = Function::Count;
  /// What its argument stands for, as a format with one place.
  std::string_view argument = "{}";
  bool is_of_sample = false;
  bool takes_root = false;
  bool is_pick = false;
};

/// The aggregates that can be made of parts. All of them ignore NULLs, and the order of their rows.
const Known* find_known(const Json& call) {
  using enum Function;
  constexpr std::string_view kAsNumber = "CAST(CAST({} AS BOOLEAN) AS INTEGER)";
  static const std::map<std::string_view, Known> known = {
      {"count_star", {Count}},
      {"count", {Count}},
      {"sum", {Sum}},
      {"count_if", {Sum, kAsNumber}},
      {"countif", {Sum, kAsNumber}},
      {"avg", {Average}},
      {"mean", {Average}},
      {"min", {Min}},
      {"max", {Max}},
      {"bool_and", {Min, "CAST({} AS BOOLEAN)"}},
      {"bool_or", {Max, "CAST({} AS BOOLEAN)"}},
      {"var_pop", {.function = Variance}},
      {"var_samp", {.function = Variance, .is_of_sample = true}},
      {"variance", {.function = Variance, .is_of_sample = true}},
      {"stddev_pop", {.function = Variance, .takes_root = true}},
      {"stddev_samp", {.function = Variance, .is_of_sample = true, .takes_root = true}},
      {"stddev", {.function = Variance, .is_of_sample = true, .takes_root = true}},
  };
  const auto found = known.find(sql::text_of(call, "function_name"));
  return found == known.end() || sql::member(call, "children").size() > 1 || sql::has(call, "export_state")
             ? nullptr
             : &found->second;
}

struct Call {
  Known known;
  /// NULL in the rows that its FILTER leaves out. None for a plain `count(*)`.
  std::optional<Column> argument;
  bool is_distinct = false;

  [[nodiscard]] bool has_parts() const {
    switch (known.function) {
      case Function::Sum:
      case Function::Average:
      case Function::Variance:
        return argument->is_integer() || argument->is_floating() || argument->type.starts_with("DECIMAL");
      default:
        return !argument || (!argument->type.empty() && argument->type != kNullType);
    }
  }
};

/// The call and its argument, if it may be made of parts.
std::optional<std::pair<Call, Expression>> take_apart(Builder& builder, const Json& tree) {
  if (const Pick* pick = find_pick(tree)) {
    const Known known{.function = pick->takes_last ? Function::Max : Function::Min, .is_pick = true};
    return value_with_sort_key(builder, tree).transform([&](Expression value) {
      return std::pair(Call{known}, std::move(value));
    });
  }
  const Known* known = find_known(tree);
  if (known == nullptr) {
    return std::nullopt;
  }
  Expression argument =
      sql::has(tree, "children") ? builder.print(tree["children"].get<std::vector<Json>>())[0] : Expression{.sql = "1"};
  if (known->argument != "{}") {
    argument = {fmt::format(fmt::runtime(known->argument), argument), argument.columns};
  }
  const bool is_extreme = known->function == Function::Min || known->function == Function::Max;
  return std::pair(Call{.known = *known, .is_distinct = sql::has(tree, "distinct") && !is_extreme}, argument);
}

/// Gives `rows` the calls' arguments. Nothing unless every call can be made of parts.
std::optional<std::vector<Call>> decompose(Builder& builder, OperatorPtr& rows, const std::vector<Json>& trees) {
  std::vector<Call> calls;
  std::vector<Expression> arguments;
  for (const Json& tree : trees) {
    const auto found = take_apart(builder, tree);
    if (!found) {
      return std::nullopt;
    }
    const auto& [call, argument] = *found;
    calls.push_back(call);
    arguments.push_back(
        sql::has(tree, "filter")
            ? compose("CASE WHEN {} THEN {} END", builder.print(std::vector<Json>(1, tree["filter"]))[0], argument)
            : argument);
  }
  const Columns columns = builder.compute(rows, arguments);
  for (std::size_t i = 0; i < calls.size(); ++i) {
    const bool counts_rows =
        calls[i].known.function == Function::Count && arguments[i].sql == "1" && !calls[i].is_distinct;
    calls[i].argument = counts_rows ? std::nullopt : std::optional(columns[i]);
  }
  return std::ranges::all_of(calls, &Call::has_parts) ? std::optional(calls) : std::nullopt;
}

/// The parts of one aggregate operator, each made once however many calls need it.
class Parts {
 public:
  explicit Parts(Builder& builder) : builder_(builder) { count(std::nullopt); }

  Column count(const std::optional<Column>& argument) {
    return add(Kind::Sum, argument ? compose("count({})", *argument) : Expression{.sql = "count(*)"}, "BIGINT");
  }

  Column sum(const Column& argument) {
    if (argument.is_floating()) {
      return exact("sum", argument);
    }
    const std::string type =
        argument.is_integer() ? "HUGEINT" : "DECIMAL(38" + argument.type.substr(argument.type.find(','));
    return add(Kind::Sum, compose("CAST(coalesce(sum({}), 0) AS {})", argument, type), type);
  }

  /// Its "sum" or "squares", as doubles.
  Column exact(std::string_view what, const Column& argument) {
    return add(Kind::ExactSum, compose("floeline_exact_{}({}::DOUBLE)", what, argument), "BLOB");
  }

  Column sum_of_squares(const Column& argument) {
    return add(Kind::Sum, compose("coalesce(sum({0}::HUGEINT * {0}), 0)", argument), "HUGEINT");
  }

  Column extreme(Kind kind, const Column& argument) {
    return add(kind, compose("{}({})", kind == Kind::Min ? "min" : "max", argument), argument.type, argument.is_exact);
  }

  /// From a part of finer groups, in the rows of those for which `condition` holds.
  Column total_of(const Part& finer, const Expression& condition) {
    const Column& value = finer.output.column;
    Expression total = compose("CAST(coalesce(sum({}) FILTER {}, 0) AS {})", value, condition, value.type);
    if (finer.kind == Kind::ExactSum) {
      total = compose("floeline_add_sums(CASE WHEN {} THEN {} END, 1)", condition, value);
    } else if (finer.kind != Kind::Sum) {
      total = compose("{}({})", finer.kind == Kind::Min ? "min" : "max", value);
    }
    return add(finer.kind, total, value.type, value.is_exact);
  }

  [[nodiscard]] const Part& part_in(const Column& column) const {
    return *std::ranges::find(parts_, column, [](const Part& part) { return part.output.column; });
  }
  [[nodiscard]] const std::vector<Part>& all() const { return parts_; }

 private:
  Column add(Kind kind, const Expression& call, const std::string& type, bool is_exact = true) {
    const auto found = std::ranges::find(parts_, call.sql, [](const Part& part) { return part.output.value.sql; });
    return (found != parts_.end() ? *found
                                  : parts_.emplace_back(kind, Output{builder_.new_column(type, is_exact), call}))
        .output.column;
  }

  Builder& builder_;
  std::vector<Part> parts_;
};

/// Gives the column in which a part ends up.
using Stored = std::function<Column(const Column&)>;

/// The variance times the count squared. Both ways round only the result, and the first is the quicker.
Expression scaled_variance(const Column& argument, const Column& count, Parts& parts, const Stored& stored) {
  if (argument.is_integer() && !argument.type.ends_with("BIGINT") && !argument.type.ends_with("HUGEINT")) {
    const Column sum = stored(parts.sum(argument));
    return compose("({0} * {1} - {2} * {2})::DOUBLE", count, stored(parts.sum_of_squares(argument)), sum);
  }
  const Column sum = stored(parts.exact("sum", argument));
  return compose("floeline_scaled_variance({}, {}, {})", sum, stored(parts.exact("squares", argument)), count);
}

Expression value_of(const Call& call, Parts& parts, const Stored& stored) {
  const Function function = call.known.function;
  if (function == Function::Min || function == Function::Max) {
    const Column extreme = stored(parts.extreme(function == Function::Min ? Kind::Min : Kind::Max, *call.argument));
    return call.known.is_pick ? compose("struct_extract({}, 'value')", extreme) : expression_of(extreme);
  }
  const Column count = stored(parts.count(call.argument));
  if (function == Function::Count) {
    return expression_of(count);
  }
  if (function == Function::Variance) {
    return compose("CASE WHEN {0} > {1} THEN {2}({3} / ({0}::HUGEINT * ({0} - {1}))::DOUBLE) END", count,
                   call.known.is_of_sample ? 1 : 0, call.known.takes_root ? "sqrt" : "",
                   scaled_variance(*call.argument, count, parts, stored));
  }
  const Column sum = stored(parts.sum(*call.argument));
  if (call.argument->is_floating()) {
    return compose("CASE WHEN {1} > 0 THEN floeline_round_sum({0}) / {2} END", sum, count,
                   function == Function::Sum ? "1" : count.name());
  }
  return function == Function::Sum ? compose("CASE WHEN {1} > 0 THEN {0} END", sum, count)
                                   : compose("floeline_average({}, {})", sum, count);
}

/// Each set of `grouping` once for each of `copies`, with that one added.
Grouping finer_grouping(Builder& builder, const Grouping& grouping, const Columns& copies) {
  Grouping finer{.keys = concatenate(grouping.keys, copies)};
  for (const Column& copy : copies) {
    for (const ColumnSet& set : grouping.sets) {
      finer.sets.emplace_back(set).insert(copy);
    }
  }
  if (finer.sets.size() > 1) {
    finer.set_id = builder.new_column("BIGINT", /*is_exact=*/true);
  }
  return finer;
}

/// The finer groups already tell the sets apart, so they need only a plain GROUP BY. A row of NULLs stands in for the
/// group of all rows, which is there even when there are none.
Grouping regroup(OperatorPtr& rows, const Grouping& grouping, const Grouping& finer) {
  if (!grouping.set_id) {
    return grouping;
  }
  Builder::add_outputs(
      rows, {{*grouping.set_id, compose("{} >> {}", *finer.set_id, finer.keys.size() - grouping.keys.size())}});
  if (std::ranges::contains(grouping.sets, ColumnSet())) {
    std::vector<Output> outputs;
    for (const Column& column : rows->columns) {
      outputs.push_back(
          {column, column == grouping.set_id ? compose("{}::BIGINT", grouping.id_of({})) : null_like(column)});
    }
    const OperatorPtr nulls = make_verbatim({.select = "SELECT " + select_list(outputs), .columns = rows->columns});
    rows = make_union_all({rows, nulls}, rows->columns);
  }
  return Grouping::by(concatenate(grouping.keys, {*grouping.set_id}));
}

/// For calls with DISTINCT, rows are first grouped by each such argument too, and the calls then see each value once.
/// The others add up the parts of those finer groups.
std::vector<Expression> aggregate_parts(Builder& builder, OperatorPtr& rows, const Grouping& grouping,
                                        std::vector<Call> calls) {
  std::vector<Output> copies;
  for (Call& call : calls) {
    if (call.is_distinct) {
      auto copy = std::ranges::find(copies, call.argument, [](const Output& one) { return one.value.column; });
      if (copy == copies.end()) {
        copy = copies.insert(copy, {builder.new_column_like(*call.argument), expression_of(*call.argument)});
      }
      call.argument = copy->column;
    }
  }
  const Grouping finer = finer_grouping(builder, grouping, columns_of(copies));
  // Every row is counted once for each copy.
  const Expression is_of_first_copy =
      copies.size() > 1 ? compose("(({} >> {}) & 1) = 0", *finer.set_id, copies.size() - 1) : Expression{.sql = "TRUE"};

  Parts parts(builder);
  Parts finer_parts(builder);
  std::vector<Expression> values;
  for (const Call& call : calls) {
    const auto total = [&](const Column& part) { return parts.total_of(finer_parts.part_in(part), is_of_first_copy); };
    values.push_back(copies.empty() || call.is_distinct ? value_of(call, parts, std::identity())
                                                        : value_of(call, finer_parts, total));
  }
  if (copies.empty()) {
    rows = make_aggregate(rows, grouping, parts.all());
    return values;
  }
  Builder::add_outputs(rows, copies);
  rows = make_aggregate(rows, finer, finer_parts.all());
  const Grouping coarser = regroup(rows, grouping, finer);
  rows = make_aggregate(rows, coarser, parts.all());
  return values;
}

}  // namespace

Aggregated aggregate(Builder& builder, OperatorPtr rows, const Grouping& grouping, const std::vector<Json>& calls) {
  std::vector<Output> outputs = builder.typed(builder.print(calls));
  Aggregated aggregated{.values = columns_of(outputs)};
  if (OperatorPtr with_arguments = rows; auto decomposed = decompose(builder, with_arguments, calls)) {
    const std::vector<Expression> values = aggregate_parts(builder, with_arguments, grouping, std::move(*decomposed));
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      outputs[i].value = compose("CAST({} AS {})", values[i], outputs[i].column.type);
    }
    Builder::add_outputs(with_arguments, outputs);
    aggregated.rows = std::move(with_arguments);
    aggregated.is_of_parts = true;
    return aggregated;
  }
  outputs.insert_range(outputs.begin(), grouping.outputs());
  aggregated.rows = make_partitioned(std::move(rows), {.name = "aggregate",
                                                       .outputs = std::move(outputs),
                                                       .clauses = grouping.clause(),
                                                       .key = grouping.shared_keys()});
  return aggregated;
}

bool is_repeatable(Builder& builder, const Json& call) {
  const Known* known = find_known(call);
  return known != nullptr && known->function != Function::Variance &&
         std::ranges::all_of(
             builder.typed(builder.print(call.value("children", std::vector<Json>()))),
             [&](const Output& argument) { return known->function == Function::Count || argument.column.is_exact; });
}

Aggregated count_by(Builder& builder, OperatorPtr rows, const Columns& columns, const Columns& counted) {
  Parts parts(builder);
  Columns counts = {parts.count(std::nullopt)};
  for (const Column& column : counted) {
    counts.push_back(parts.count(column));
  }
  return {.rows = make_aggregate(std::move(rows), Grouping::by(concatenate({}, columns)), parts.all()),
          .values = counts};
}

OperatorPtr distinct(Builder& builder, OperatorPtr rows, const Columns& columns) {
  const Aggregated counted = count_by(builder, std::move(rows), columns, {});
  return make_select({counted.rows}, {compose("{} > 0", counted.values[0])}, passing_on(concatenate({}, columns)));
}

}  // namespace floeline::deltas
