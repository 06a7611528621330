#include "sql/syntax/syntax.h"

#include <algorithm>

#include <arrow/array/array_binary.h>
#include <arrow/record_batch.h>
#include <nlohmann/json.hpp>

#include "base/text.h"

namespace floeline::sql {
namespace {

std::string serialize(const Json& node) {
  return dump_json({{"error", false}, {"statements", Json::array({{{"node", node}}})}});
}

bool is_constant_of(std::string_view type, const Json& node) {
  return class_of(node) == "CONSTANT" && text_of(member(member(node, "value"), "type"), "id") == type;
}

bool is_whole_decimal(const Json& node) {
  const Json& value = member(node, "value");
  return class_of(node) == "CONSTANT" && member(member(member(value, "type"), "type_info"), "scale") == 0 &&
         member(value, "value").is_number_integer();
}

void cast_from_text(Json& constant, const std::string& text) {
  constant = {{"class", "CAST"},
              {"type", "OPERATOR_CAST"},
              {"try_cast", false},
              {"alias", text_of(constant, "alias")},
              {"cast_type", constant["value"]["type"]},
              {"child", text_constant(text)}};
}

/// DuckDB limits the depth. It writes a number such as 1e999 as Infinity, which is not JSON.
Json parse_tree(std::string text) {
  constexpr std::string_view kKey = R"("value":)";
  for (const std::string_view word : {"Infinity", "-Infinity"}) {
    const std::string bare = fmt::format("{}{}", kKey, word);
    for (std::size_t at = text.find(bare); at != std::string::npos; at = text.find(bare, at)) {
      text.replace(at + kKey.size(), word.size(), fmt::format(R"("{}")", word));
    }
  }
  Json tree = Json::parse(text);
  rewrite(tree, [](Json& node) {
    if (is_constant_of("DOUBLE", node) && node["value"]["value"].is_string()) {
      cast_from_text(node, node["value"]["value"].get<std::string>());
    }
  });
  return tree;
}

/// The tree without its layout, and without the members that DuckDB would fill in by itself.
Json without_defaults(Json tree) {
  rewrite(tree, [](Json& node) {
    node.erase("query_location");
    for (auto child = node.begin(); child != node.end();) {
      const bool is_empty = child->is_string() ? child->get_ref<const std::string&>().empty() : child->empty();
      child = is_empty || *child == false ? node.erase(child) : std::next(child);
    }
  });
  return tree;
}

}  // namespace

Json parse_select(Session& session, const std::string& text) {
  if (text.contains('\0')) {
    throw Error(ErrorKind::Config, "The query holds a NUL character");
  }
  Json parsed = parse_tree(session.call("json_serialize_sql", text));
  if (text_of(parsed, "error_type") == "parser") {
    // Binding the text throws the same error, with the line and a caret.
    session.describe(text);
    throw Error(ErrorKind::Config, "{}", printable(text_of(parsed, "error_message"), 500));
  }
  if (member(parsed, "statements").size() != 1) {
    const Error error(ErrorKind::Config, "The query must be exactly one SELECT");
    throw to_lower(text).contains("pivot") ? error.with_hint("A PIVOT must list its values with IN (...).") : error;
  }
  return std::move(parsed["statements"][0]);
}

std::string select_from_tree(const Json& node) {
  // A table function cannot repeat a column's name, and a subquery gives such names a suffix.
  const Json outer = select_node(star_of(""), {{"type", "SUBQUERY"}, {"subquery", {{"node", node}}}});
  return fmt::format("SELECT * FROM json_execute_serialized_sql({})", quote_literal(serialize(outer)));
}

std::optional<std::vector<std::string>> selects_to_sql(Session& session, std::vector<Json> selects) try {
  std::vector<std::string> rows;
  for (Json& select : selects) {
    // DuckDB prints 1e3 as the decimal 1000.0, 2. as the integer 2, and TRUE as a cast.
    rewrite(select, [](Json& node) {
      if (is_constant_of("DOUBLE", node) || is_whole_decimal(node)) {
        cast_from_text(node, node["value"]["value"].dump());
      } else if (is_constant_of("BOOLEAN", node) && node["value"]["value"].is_boolean()) {
        cast_from_text(node, node["value"]["value"] == true ? "t" : "f");
      }
    });
    rows.push_back(quote_literal(serialize(select)));
  }
  std::vector<std::string> texts;
  exec::BatchStream printed = session.query(fmt::format(
      "SELECT text, json_serialize_sql(text) FROM (SELECT json_deserialize_sql(unnest([{}])) AS text)", join(rows)));
  while (const exec::Batch batch = printed()) {
    for (std::int64_t row = 0; row < batch->num_rows(); ++row) {
      const auto cell = [&](int column) {
        return static_cast<const arrow::StringArray&>(*batch->column(column)).GetString(row);
      };
      const Json parsed = parse_tree(cell(1));
      if (member(parsed, "statements").size() != 1 ||
          without_defaults(parsed["statements"][0]["node"]) != without_defaults(selects.at(texts.size()))) {
        return std::nullopt;
      }
      texts.push_back(cell(0));
    }
  }
  return texts;
} catch (const Error& error) {
  if (error.kind() != ErrorKind::Config) {
    throw;
  }
  return std::nullopt;
}

std::optional<std::vector<std::string>> expressions_to_sql(Session& session, std::span<const Json> expressions) {
  std::vector<Json> selects;
  for (const Json& expression : expressions) {
    selects.push_back(select_node(expression, {{"type", "EMPTY"}}));
  }
  std::optional<std::vector<std::string>> texts = selects_to_sql(session, std::move(selects));
  for (std::string& text : texts ? *texts : std::span<std::string>()) {
    text.erase(0, std::string_view("SELECT ").size());
  }
  return texts;
}

std::optional<std::string> expression_to_sql(Session& session, const Json& expression) {
  return expressions_to_sql(session, {&expression, 1}).transform([](const auto& texts) { return texts.front(); });
}

Json without_layout(Json tree) {
  rewrite(tree, [](Json& node) {
    node.erase("query_location");
    if (text_of(node, "alias").empty()) {
      node.erase("alias");
    }
  });
  return tree;
}

Json select_node(Json item, Json from) {
  return {{"type", "SELECT_NODE"},
          {"cte_map", {{"map", Json::array()}}},
          {"select_list", Json::array({std::move(item)})},
          {"from_table", std::move(from)},
          {"aggregate_handling", "STANDARD_HANDLING"}};
}

Json star_of(std::string_view table) {
  return {{"class", "STAR"}, {"type", "STAR"}, {"relation_name", table}, {"exclude_list", Json::array()}};
}

Json text_constant(std::string_view text) {
  const Json value = {{"type", {{"id", "VARCHAR"}, {"type_info", nullptr}}}, {"is_null", false}, {"value", text}};
  return {{"class", "CONSTANT"}, {"type", "VALUE_CONSTANT"}, {"value", value}};
}

Json integer_constant(int value) {
  const Json typed = {{"type", {{"id", "INTEGER"}, {"type_info", nullptr}}}, {"is_null", false}, {"value", value}};
  return {{"class", "CONSTANT"}, {"type", "VALUE_CONSTANT"}, {"value", typed}};
}

const Json& member(const Json& node, std::string_view key) {
  static const Json none;
  const auto found = node.find(key);
  return found == node.end() ? none : *found;
}

std::string_view text_of(const Json& node, std::string_view key) {
  const Json& value = member(node, key);
  return value.is_string() ? std::string_view(value.get_ref<const std::string&>()) : "";
}

bool has(const Json& node, std::string_view key) {
  const Json& value = member(node, key);
  return value.is_boolean() ? value.get<bool>() : !value.empty();
}

std::size_t location_of(const Json& node) { return node.value("query_location", std::string::npos); }

void walk(const Json& node, const std::function<bool(const Json&)>& visit) {
  if (node.is_array() || (node.is_object() && visit(node))) {
    for (const Json& child : node) {
      walk(child, visit);
    }
  }
}

bool contains(const Json& node, const std::function<bool(const Json&)>& wanted) {
  bool found = false;
  walk(node, [&](const Json& part) {
    found = found || wanted(part);
    return !found;
  });
  return found;
}

bool contains_directly(const Json& node, const std::function<bool(const Json&)>& wanted) {
  bool found = false;
  walk(node, [&](const Json& part) {
    found = found || wanted(part);
    return !found && !has(part, "node");
  });
  return found;
}

void rewrite(Json& node, const std::function<void(Json&)>& change) {
  if (node.is_structured()) {
    for (Json& child : node) {
      rewrite(child, change);
    }
  }
  if (node.is_object()) {
    change(node);
  }
}

std::vector<const Json*> conjuncts(const Json& condition) {
  std::vector<const Json*> parts;
  if (type_of(condition) == "CONJUNCTION_AND") {
    for (const Json& child : member(condition, "children")) {
      parts.append_range(conjuncts(child));
    }
  } else if (!condition.is_null()) {
    parts.push_back(&condition);
  }
  return parts;
}

std::vector<std::string> column_path(const Json& expression) {
  std::vector<std::string> path;
  if (class_of(expression) == "COLUMN_REF") {
    for (const Json& part : member(expression, "column_names")) {
      path.push_back(to_lower(part.get_ref<const std::string&>()));
    }
  }
  return path;
}

void expand_method_call(Json& node) {
  const std::string schema = to_lower(text_of(node, "schema"));
  if (class_of(node) != "FUNCTION" || schema.empty() || schema == "main" || schema == "pg_catalog" ||
      schema == "system") {
    return;
  }
  Json names = Json::array();
  for (const char* key : {"catalog", "schema"}) {
    if (!text_of(node, key).empty()) {
      names.push_back(std::exchange(node[key], ""));
    }
  }
  Json receiver = {{"class", "COLUMN_REF"}, {"type", "COLUMN_REF"}, {"alias", ""}, {"column_names", names}};
  node["children"].insert(node["children"].begin(), std::move(receiver));
}

RelationName relation_name(const Json& table) {
  const std::string catalog(text_of(table, "catalog_name"));
  const std::string schema(text_of(table, "schema_name"));
  return {catalog.empty() ? schema : catalog + "." + schema, std::string(text_of(table, "table_name"))};
}

std::string alias_of(const Json& table) {
  if (const std::string_view alias = text_of(table, "alias"); !alias.empty()) {
    return to_lower(alias);
  }
  return to_lower(has(table, "function") ? text_of(member(table, "function"), "function_name")
                                         : text_of(table, "table_name"));
}

TableNames::TableNames(const Json& statement) {
  Visible visible;
  resolve(statement, visible, nullptr);
}

const Json* TableNames::cte_of(const Json& table) const {
  const auto found = ctes_.find(&table);
  return found == ctes_.end() ? nullptr : found->second;
}

void TableNames::resolve(const Json& node, Visible& visible, const Json* enclosing_cte) {
  if (type_of(node) == "BASE_TABLE") {
    const RelationName name = relation_name(node);
    const auto cte = std::find_if(visible.rbegin(), visible.rend(), [&](const auto& entry) {
      return entry.first == to_lower(name.name) &&
             (name.qualifier.empty() || equals_ignoring_case(name.qualifier, "recurring"));
    });
    if (cte == visible.rend()) {
      tables_.push_back(&node);
    } else {
      ctes_[&node] = cte->second;
    }
    return;
  }
  const std::size_t outer_count = visible.size();
  for (const Json& entry : member(member(node, "cte_map"), "map")) {
    const Json& definition = member(entry, "value");
    resolve(definition, visible, &definition);
    visible.emplace_back(to_lower(text_of(entry, "key")), &definition);
  }
  for (auto child = node.begin(); child != node.end(); ++child) {
    const std::string_view key = node.is_object() ? std::string_view(child.key()) : "";
    // Keys are sorted, so the anchor, "left", has been resolved already, without the CTE's own name.
    if (key == "right" && type_of(node) == "RECURSIVE_CTE_NODE") {
      visible.emplace_back(to_lower(text_of(node, "cte_name")), enclosing_cte);
    }
    if (child->is_structured() && key != "cte_map") {
      resolve(*child, visible, enclosing_cte);
    }
  }
  visible.resize(outer_count);
}

bool Uses::is_use(const Json& table) const {
  return type_of(table) == "BASE_TABLE" && names_.cte_of(table) == nullptr && relation_name(table).matches(relation_);
}

int Uses::count_in(const Json& node) {
  if (!node.is_structured()) {
    return 0;
  }
  // The entry is made first, which ends the loop through a recursive CTE.
  const auto [entry, is_new] = counts_.try_emplace(&node, 0);
  if (!is_new) {
    return entry->second;
  }
  int count = is_use(node) ? 1 : 0;
  if (const Json* cte = names_.cte_of(node)) {
    count = count_in(*cte);
  }
  const Json* definitions = &member(node, "cte_map");
  for (const Json& child : node) {
    count += &child == definitions ? 0 : count_in(child);
  }
  return entry->second = std::min(count, 2);
}

}  // namespace floeline::sql
