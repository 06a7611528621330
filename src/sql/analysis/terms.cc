#include "sql/analysis/terms.h"

#include <algorithm>

#include "base/text.h"
#include "sql/syntax/functions.h"
#include "sql/syntax/syntax.h"

namespace floeline::sql {
namespace {

constexpr std::string_view kAllowedClasses[] = {"BETWEEN",     "CASE",     "CAST",     "COLUMN_REF", "COMPARISON",
                                                "CONJUNCTION", "CONSTANT", "FUNCTION", "OPERATOR"};
/// These look at how their arguments are spelt, or cannot stand within TRY.
constexpr std::string_view kOpaqueFunctions[] = {"alias",       "error",         "struct_insert",
                                                 "struct_pack", "struct_update", "union_value"};

bool is_allowed(const Json& node) {
  return std::ranges::contains(kAllowedClasses, class_of(node)) && type_of(node) != "GROUPING_FUNCTION" &&
         !std::ranges::contains(kOpaqueFunctions, to_lower(text_of(node, "function_name"))) && !is_aggregate(node) &&
         !is_unnest(node) && !is_volatile(node) && !reads_time(node);
}

bool has_table(const Frame& frame, const std::string& name) {
  return std::ranges::contains(frame.columns, name, &Column::table);
}

/// What a name means within one frame.
struct Meaning {
  /// Whether the search ends at this frame. It ends without a column if the name is ambiguous.
  bool is_local = false;
  const Column* column = nullptr;
  /// The rest of the name's parts are members of structs.
  std::size_t parts_used = 0;
};

Meaning in_table(const Frame& frame, const std::vector<std::string>& path, std::size_t table_part) {
  const auto is_meant = [&](const Column& column) {
    return column.table == path[table_part] && equals_ignoring_case(column.name, path[table_part + 1]) &&
           (table_part == 0 || (table_part == 1 && column.qualifier == path[0]));
  };
  const bool unique = std::ranges::count_if(frame.columns, is_meant) == 1;
  return {true, unique ? &*std::ranges::find_if(frame.columns, is_meant) : nullptr, table_part + 2};
}

Meaning look_up(const Frame& frame, const std::vector<std::string>& path) {
  for (std::size_t part = path.size() - 1; part-- > 0;) {
    if (has_table(frame, path[part])) {
      return in_table(frame, path, part);
    }
  }
  const bool is_column = std::ranges::any_of(
      frame.merged, [&](const Column& column) { return equals_ignoring_case(column.name, path[0]); });
  return {is_column || has_table(frame, path[0]), find_column(frame.merged, path[0]), 1};
}

std::vector<const Item*> items_named(const Frame& frame, const std::string& name) {
  std::vector<const Item*> named;
  for (const Item& item : frame.items) {
    if (equals_ignoring_case(item.name, name)) {
      named.push_back(&item);
    }
  }
  return named;
}

bool is_just(const Item& item, const Column& column, const Frame& frame) {
  if (item.expression == nullptr) {
    return item.column.id == column.id;
  }
  const std::vector<std::string> path = column_path(*item.expression);
  const Meaning meaning = path.empty() ? Meaning{} : look_up(frame, path);
  return meaning.column != nullptr && meaning.column->id == column.id && meaning.parts_used == path.size();
}

Term with_members(const Column& column, const Json& names, std::size_t first_member) {
  Term term = term_of(column);
  for (std::size_t i = first_member; i < names.size(); ++i) {
    const Json name = text_constant(names[i].get<std::string>());
    term = {{{"class", "OPERATOR"}, {"type", "STRUCT_EXTRACT"}, {"children", Json::array({term.tree, name})}}};
  }
  return term;
}

class Resolver {
 public:
  Resolver(const Frame& frame, Precedence precedence, bool follows_aliases)
      : frame_(frame), precedence_(precedence), follows_aliases_(follows_aliases) {}

  [[nodiscard]] std::optional<Term> resolve(const Item& item) const {
    return item.expression == nullptr ? term_of(item.column) : resolve(*item.expression);
  }

  [[nodiscard]] std::optional<Term> resolve(const Json& expression) const {
    std::optional<Term> term = resolve_part(expression);
    if (!term || !reads_columns(term->tree)) {
      return std::nullopt;
    }
    if (term->written == nullptr) {
      term->written = &expression;
      term->frame = &frame_;
    }
    return term;
  }

 private:
  [[nodiscard]] std::optional<Term> resolve_part(const Json& expression) const {
    if (!is_allowed(expression)) {
      return std::nullopt;
    }
    if (class_of(expression) == "COLUMN_REF") {
      return resolve_name(expression);
    }
    Json tree = expression;
    tree.erase("alias");
    tree.erase("query_location");
    bool resolved = true;
    for_each_operand(tree, [&](Json& operand) {
      std::optional<Term> term = resolved && text_of(operand, "alias").empty() ? resolve_part(operand) : std::nullopt;
      resolved = term.has_value();
      operand = term ? std::move(term->tree) : Json();
    });
    return resolved ? std::optional(Term{std::move(tree)}) : std::nullopt;
  }

  [[nodiscard]] std::optional<Term> resolve_name(const Json& reference) const {
    const std::vector<std::string> path = column_path(reference);
    for (const Frame* frame = &frame_; frame != nullptr; frame = frame->outer) {
      const Meaning meaning = look_up(*frame, path);
      const std::vector<const Item*> items = items_named(*frame, path[0]);
      if (meaning.column != nullptr) {
        const bool certain =
            meaning.parts_used > 1 || (frame == &frame_ && precedence_ == Precedence::Column) ||
            std::ranges::all_of(items, [&](const Item* item) { return is_just(*item, *meaning.column, *frame); });
        return certain ? std::optional(with_members(*meaning.column, reference["column_names"], meaning.parts_used))
                       : std::nullopt;
      }
      if (meaning.is_local || !items.empty() || path[0] == "alias") {
        const bool is_alias = !meaning.is_local && items.size() == 1 && path.size() == 1;
        // Within another query, DuckDB may prefer that query's column of the same name.
        const bool certain = is_alias && follows_aliases_ && frame == &frame_ && !is_outer_name(path);
        return certain ? Resolver(frame_, Precedence::Column, false).resolve(*items[0]) : std::nullopt;
      }
    }
    return std::nullopt;
  }

  [[nodiscard]] bool is_outer_name(const std::vector<std::string>& path) const {
    for (const Frame* frame = frame_.outer; frame != nullptr; frame = frame->outer) {
      if (look_up(*frame, path).is_local) {
        return true;
      }
    }
    return false;
  }

  const Frame& frame_;
  Precedence precedence_;
  bool follows_aliases_;
};

}  // namespace

Term term_of(const Column& column) { return {{{"class", "COLUMN_REF"}, {"id", column.id}}, column.exact_type}; }

std::optional<Term> term_of(const Json& expression, const Frame& frame, Precedence precedence) {
  return Resolver(frame, precedence, true).resolve(expression);
}

std::optional<Term> term_of(const Item& item, const Frame& frame) {
  return Resolver(frame, Precedence::Column, false).resolve(item);
}

bool reads_columns(const Json& tree, int first, int end) {
  return contains(tree, [&](const Json& node) {
    return class_of(node) == "COLUMN_REF" && node["id"].get<int>() >= first && node["id"].get<int>() < end;
  });
}

void for_each_operand(Json& expression, const std::function<void(Json&)>& visit) {
  for (Json& child : expression) {
    if (!class_of(child).empty()) {
      visit(child);
    } else if (child.is_structured()) {
      for_each_operand(child, visit);
    }
  }
}

}  // namespace floeline::sql
