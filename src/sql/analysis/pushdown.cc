#include "sql/analysis/pushdown.h"

#include <set>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "sql/syntax/constants.h"
#include "sql/syntax/functions.h"

namespace floeline::sql {
namespace {

using iceberg::Expression;
using iceberg::Field;
using Op = Expression::Op;

struct Comparison {
  std::string_view type;
  Op op;
  Op mirrored;
};

constexpr Comparison kComparisons[] = {
    {"COMPARE_EQUAL", Op::Eq, Op::Eq},       {"COMPARE_NOTEQUAL", Op::NotEq, Op::NotEq},
    {"COMPARE_LESSTHAN", Op::Lt, Op::Gt},    {"COMPARE_LESSTHANOREQUALTO", Op::LtEq, Op::GtEq},
    {"COMPARE_GREATERTHAN", Op::Gt, Op::Lt}, {"COMPARE_GREATERTHANOREQUALTO", Op::GtEq, Op::LtEq},
};

/// Null too if any two of the names differ only in case, since DuckDB then renames them.
const Field* find_field(const std::vector<Field>& fields, std::string_view name) {
  const Field* found = nullptr;
  std::set<std::string> seen;
  for (const Field& field : fields) {
    if (!seen.insert(to_lower(field.name)).second) {
      return nullptr;
    }
    found = equals_ignoring_case(field.name, name) ? &field : found;
  }
  return found;
}

/// Turns the conditions around one use of a table into a filter on it. Whatever it does not understand is True.
class Translator {
 public:
  Translator(const Json& table, const Json& from, const iceberg::Schema& schema, const std::set<std::string>& aliases)
      : table_(table), schema_(schema), aliases_(aliases) {
    walk(from, [&](const Json& join) {
      note_shared_columns(join);
      return type_of(join) == "JOIN";
    });
  }

  [[nodiscard]] Expression translate(const Json& condition) const {
    const std::string_view type = type_of(condition);
    const Json& children = member(condition, "children");
    if (class_of(condition) == "CONJUNCTION") {
      std::vector<Expression> parts;
      for (const Json& child : children) {
        parts.push_back(translate(child));
      }
      return type == "CONJUNCTION_AND" ? Expression::all_of(std::move(parts)) : Expression::any_of(std::move(parts));
    }
    if (type == "OPERATOR_IS_NULL" || type == "OPERATOR_IS_NOT_NULL") {
      const Field* field = resolve(children[0]);
      return field == nullptr ? Expression{}
                              : Expression{type == "OPERATOR_IS_NULL" ? Op::IsNull : Op::NotNull, field->id};
    }
    if (type == "COMPARE_IN" || type == "COMPARE_NOT_IN") {
      return translate_list(children, type == "COMPARE_IN");
    }
    if (type == "COMPARE_BETWEEN") {
      const Field* field = resolve(condition["input"]);
      const Expression lower = compare(field, Op::GtEq, condition["lower"]);
      const Expression upper = compare(field, Op::LtEq, condition["upper"]);
      // DuckDB casts the column and both bounds to one type, so both bounds must be exact for either to be used.
      return lower.op == Op::True || upper.op == Op::True ? Expression{} : Expression::all_of({lower, upper});
    }
    for (const Comparison& comparison : kComparisons) {
      if (type == comparison.type) {
        return Expression::all_of({compare(resolve(condition["left"]), comparison.op, condition["right"]),
                                   compare(resolve(condition["right"]), comparison.mirrored, condition["left"])});
      }
    }
    return {};
  }

 private:
  /// A bare name that a join merges is this table's column only if the table leads that join.
  void note_shared_columns(const Json& join) {
    const std::string_view kind = text_of(join, "join_type");
    if (kind != "RIGHT" && kind != "FULL" &&
        contains_directly(member(join, "left"), [&](const Json& node) { return &node == &table_; })) {
      return;
    }
    all_names_shared_ = all_names_shared_ || text_of(join, "ref_type") == "NATURAL";
    for (const Json& name : member(join, "using_columns")) {
      shared_names_.insert(to_lower(name.get_ref<const std::string&>()));
    }
  }

  static Expression compare(const Field* field, Op op, const Json& constant) {
    const auto value = field == nullptr ? std::nullopt : exact_constant(constant, field->type);
    return value ? Expression{op, field->id, *value} : Expression{};
  }

  [[nodiscard]] Expression translate_list(const Json& operands, bool is_in) const {
    const Field* field = resolve(operands[0]);
    std::vector<Expression> parts;
    for (std::size_t i = 1; i < operands.size(); ++i) {
      parts.push_back(compare(field, is_in ? Op::Eq : Op::NotEq, operands[i]));
      if (parts.back().op == Op::True) {
        return {};
      }
    }
    return is_in ? Expression::any_of(std::move(parts)) : Expression::all_of(std::move(parts));
  }

  /// The primitive column or struct member of this table that an expression surely names.
  [[nodiscard]] const Field* resolve(const Json& expression) const {
    std::vector<std::string> path = column_path(expression);
    if (path.empty() || reads_time(expression)) {
      return nullptr;
    }
    if (path.size() > 1 && path[0] == alias_of(table_)) {
      path.erase(path.begin());
    } else if (all_names_shared_ || shared_names_.contains(path[0])) {
      return nullptr;
    }
    if (path.size() > 1 && aliases_.contains(path[0])) {
      return nullptr;
    }
    const Field* field = find_field(schema_.fields, path[0]);
    for (std::size_t i = 1; i < path.size() && field != nullptr; ++i) {
      field = field->type.id == iceberg::TypeId::Struct ? find_field(field->type.fields, path[i]) : nullptr;
    }
    return field == nullptr || field->type.is_nested() || field->type.id == iceberg::TypeId::Variant ? nullptr : field;
  }

  const Json& table_;
  const iceberg::Schema& schema_;
  const std::set<std::string>& aliases_;
  std::set<std::string> shared_names_;
  bool all_names_shared_ = false;
};

/// For each table in a FROM, the conditions that its rows must pass to matter. `above` hold for this part of it.
void collect_conditions(const Json& from, const std::vector<const Json*>& above,
                        const std::function<void(const Json&, const std::vector<const Json*>&)>& visit) {
  const std::string_view method = text_of(from, "ref_type");
  if (has(from, "sample") || has(from, "column_name_alias")) {
    return;
  }
  if (method != "REGULAR" && method != "CROSS" && method != "NATURAL") {
    return visit(from, above);
  }
  const std::string_view kind = text_of(from, "join_type");
  const auto descend = [&](const char* side, bool keeps_above, bool must_match) {
    std::vector<const Json*> conditions = keeps_above ? above : std::vector<const Json*>();
    if (must_match) {
      conditions.push_back(&member(from, "condition"));
    }
    collect_conditions(from[side], conditions, visit);
  };
  const bool inner = kind == "INNER";
  const bool led_by_left = kind == "LEFT" || kind == "SEMI" || kind == "ANTI";
  descend("left", inner || led_by_left, inner || kind == "SEMI" || kind == "RIGHT");
  descend("right", inner || kind == "RIGHT", inner || led_by_left);
}

/// Every word that can start a qualified column name.
std::set<std::string> table_aliases(const Json& statement) {
  std::set<std::string> aliases = {"main", "memory"};
  walk(statement, [&](const Json& node) {
    if (node.contains("sample")) {
      aliases.insert({alias_of(node), to_lower(text_of(node, "schema_name")), to_lower(text_of(node, "catalog_name"))});
    }
    return true;
  });
  return aliases;
}

}  // namespace

Expression filter_of(const Json& condition, const iceberg::Schema& schema) {
  const Json no_table = Json::object();
  return Translator(no_table, no_table, schema, {}).translate(condition);
}

Expression pushed_filter(const Json& statement, const Uses& uses, const iceberg::Schema& schema) {
  if (contains(statement, hides_tables)) {
    return {};
  }
  const std::set<std::string> aliases = table_aliases(statement);
  std::vector<Expression> filters;
  std::size_t use_count = 0;
  walk(statement, [&](const Json& node) {
    use_count += uses.is_use(node) ? 1 : 0;
    if (type_of(node) != "SELECT_NODE" || has(node, "sample")) {
      return true;
    }
    const Json& from = node["from_table"];
    collect_conditions(from, {&member(node, "where_clause")}, [&](const Json& table, const auto& conditions) {
      if (uses.is_use(table)) {
        const Translator translator(table, from, schema, aliases);
        std::vector<Expression> parts;
        for (const Json* condition : conditions) {
          parts.push_back(translator.translate(*condition));
        }
        filters.push_back(Expression::all_of(std::move(parts)));
      }
    });
    return true;
  });
  return use_count == 0 || filters.size() != use_count ? Expression{} : Expression::any_of(std::move(filters));
}

}  // namespace floeline::sql
