#include "deltas/binding/from_clause.h"

#include <algorithm>

#include "base/text.h"
#include "deltas/binding/joins.h"
#include "deltas/operators/partitioned.h"
#include "sql/syntax/functions.h"
#include "sql/syntax/syntax.h"

namespace floeline::deltas {
namespace {

using sql::member;
using sql::text_of;
using sql::type_of;

class FromBinder {
 public:
  FromBinder(Binder& binder, Resolver& resolver) : binder_(binder), builder_(binder.builder), resolver_(resolver) {}

  From bind(const Json& table, const Names* outer) {
    const std::string_view type = type_of(table);
    if (type == "JOIN") {
      return bind_join(table, outer);
    }
    if (type == "EMPTY") {
      const Column nothing = builder_.new_column("BOOLEAN", /*is_exact=*/true);
      return {.items = {make_verbatim({.select = "SELECT TRUE", .columns = {nothing}})}, .names = {.outer = outer}};
    }
    if (type == "SUBQUERY") {
      return item(table, binder_.bind_correlated(table["subquery"]["node"], outer, Purpose::Rows), outer);
    }
    try {
      if (type == "BASE_TABLE" && !sql::has(table, "at_clause")) {
        return item(table, {.query = binder_.bind_table(table)}, outer);
      }
    } catch (const Error& error) {
      if (!is_refusal(error)) {
        throw;
      }
    }
    return item(table, {.query = binder_.as_written(sql::select_node(sql::star_of(""), table))}, outer);
  }

 private:
  static From item(const Json& table, Correlated bound, const Names* outer) {
    From from{.items = {bound.query.rows},
              .conditions = std::move(bound.conditions),
              .names = {.outer = outer},
              .is_ordered = bound.query.is_ordered};
    from.names.add(sql::alias_of(table), bound.query, member(table, "column_name_alias"));
    return from;
  }

  OperatorPtr joined(From& from) { return From(from).join(builder_, resolver_); }

  static bool unnests_column(const Json& table) {
    const Json& function = member(table, "function");
    return type_of(table) == "TABLE_FUNCTION" && text_of(function, "function_name") == "unnest" &&
           function["children"].size() == 1 && text_of(table, "with_ordinality") != "WITH_ORDINALITY" &&
           !sql::is_constant(function["children"][0]);
  }

  From unnest(From from, const Json& table) {
    OperatorPtr rows = joined(from);
    const Json call = resolver_.resolve(table["function"], from.names);
    from.names.add(sql::alias_of(table),
                   {.columns = builder_.compute(rows, std::vector<Json>(1, call)), .names = {"unnest"}},
                   member(table, "column_name_alias"));
    return {.items = {rows}, .names = from.names, .is_ordered = true};
  }

  From bind_join(const Json& join, const Names* outer) {
    const std::string_view method = text_of(join, "ref_type");
    const std::string_view kind = text_of(join, "join_type");
    if ((method != "REGULAR" && method != "CROSS" && method != "NATURAL") || sql::has(join, "alias")) {
      refuse(fmt::format("it has a join of the kind {}", method));
    }
    From left = bind(join["left"], outer);
    if (method == "CROSS" && unnests_column(join["right"])) {
      return unnest(std::move(left), join["right"]);
    }
    From right = bind(join["right"], &left.names);

    From from{.names = left.names, .is_ordered = left.is_ordered || right.is_ordered};
    from.names.entries.append_range(right.names.entries);
    std::vector<Json> conditions = split_condition(resolver_.resolve(member(join, "condition"), from.names));
    const std::vector<Shared> shared = shared_columns(join, left.names, right.names);
    for (const auto& [of_left, of_right] : shared) {
      conditions.push_back(
          comparison("COMPARE_EQUAL", Builder::reference_to(of_left.column), Builder::reference_to(of_right.column)));
    }
    if (kind == "INNER") {
      from.items = left.items;
      from.items.append_range(right.items);
      from.conditions = left.conditions;
      from.conditions.append_range(right.conditions);
      from.conditions.append_range(conditions);
    } else {
      from.items = {join_dependent(kind, left, right, std::move(conditions))};
    }
    if (kind == "SEMI" || kind == "ANTI") {
      from.names = left.names;
    } else {
      merge_names(kind, shared, from);
    }
    return from;
  }

  OperatorPtr join_dependent(std::string_view kind, From& left, From& right, std::vector<Json> conditions) {
    // Those of a lateral subquery belong to the join.
    const Columns of_right = right.columns();
    std::erase_if(right.conditions, [&](const Json& condition) {
      const bool is_lateral = !is_within(resolver_.columns_read_by(condition), of_right);
      if (is_lateral) {
        conditions.push_back(condition);
      }
      return is_lateral;
    });
    const OperatorPtr left_rows = joined(left);
    const OperatorPtr right_rows = joined(right);
    if (kind == "FULL") {
      return full_join(builder_, left_rows, right_rows, conditions);
    }
    if (kind == "RIGHT") {
      return dependent_join(builder_, JoinKind::Left, right_rows, left_rows, std::move(conditions));
    }
    static const std::map<std::string_view, JoinKind> kinds = {
        {"LEFT", JoinKind::Left}, {"SEMI", JoinKind::Semi}, {"ANTI", JoinKind::Anti}};
    if (!kinds.contains(kind)) {
      refuse(fmt::format("it has a join of the kind {}", kind));
    }
    return dependent_join(builder_, kinds.at(kind), left_rows, right_rows, std::move(conditions));
  }

  using Shared = std::pair<Names::Entry, Names::Entry>;

  /// Those of USING, or of a natural join.
  static std::vector<Shared> shared_columns(const Json& join, const Names& left, const Names& right) {
    std::vector<std::string> names = join.value("using_columns", std::vector<std::string>());
    for (const Names::Entry& entry : left.entries) {
      if (text_of(join, "ref_type") == "NATURAL" && !entry.needs_table) {
        if (entry.name.empty()) {
          refuse("a natural join has a column with no name");
        }
        if (right.find("", entry.name) != nullptr) {
          names.push_back(entry.name);
        }
      }
    }
    std::vector<Shared> shared;
    for (const std::string& name : names) {
      const std::array found = {left.find("", name), right.find("", name)};
      if (std::ranges::contains(found, nullptr)) {
        refuse(fmt::format("it is not plain which column {} is", printable(name)));
      }
      shared.emplace_back(*found[0], *found[1]);
    }
    return shared;
  }

  /// The bare name of a shared column stands for one value, in the place of the left one.
  void merge_names(std::string_view kind, const std::vector<Shared>& shared, From& from) {
    std::vector<Names::Entry>& entries = from.names.entries;
    for (const auto& [left, right] : shared) {
      Column merged = kind == "RIGHT" ? right.column : left.column;
      if (kind == "FULL") {
        merged = builder_.compute_one(from.items[0], compose("coalesce({}, {})", left.column, right.column));
      }
      const auto hide = [&](const Names::Entry& hidden) {
        const auto found = std::ranges::find_if(entries, [&](const Names::Entry& entry) {
          return !entry.needs_table && entry.column == hidden.column && entry.name == hidden.name;
        });
        found->needs_table = true;
        return found;
      };
      hide(right);
      entries.insert(hide(left), {.name = left.name, .column = merged});
    }
  }

  Binder& binder_;
  Builder& builder_;
  Resolver& resolver_;
};

}  // namespace

OperatorPtr From::join(Builder& builder, Resolver& resolver) && {
  std::vector<Json> plain;
  std::vector<Json> after_join;
  for (Json& condition : conditions) {
    if (!has_subquery(condition)) {
      plain.push_back(std::move(condition));
      continue;
    }
    // A test of one table is made before the join, as any filter is, unless it must compare pairs of rows.
    const ColumnSet read = resolver.columns_read_by(condition);
    const auto item =
        std::ranges::find_if(items, [&](const OperatorPtr& one) { return is_within(read, one->columns); });
    if (item == items.end() || read.empty() || resolver.has_residual(condition)) {
      after_join.push_back(std::move(condition));
    } else {
      resolver.filter(*item, std::move(condition));
    }
  }
  OperatorPtr rows = inner_join(builder, std::move(items), std::move(plain));
  for (Json& condition : after_join) {
    resolver.filter(rows, std::move(condition));
  }
  return rows;
}

From bind_from(Binder& binder, Resolver& resolver, const Json& table, const Names* outer) {
  return FromBinder(binder, resolver).bind(table, outer);
}

}  // namespace floeline::deltas
