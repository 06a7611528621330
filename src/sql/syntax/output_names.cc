#include "sql/syntax/output_names.h"

#include <map>

#include <nlohmann/json.hpp>

#include "base/text.h"

namespace floeline::sql {
namespace {

/// The last part of a column reference, or empty for any other node.
std::string column_named_by(const Json& node) {
  const bool is_column = node.contains("class") && node["class"] == "COLUMN_REF";
  return is_column ? node["column_names"].back().get<std::string>() : "";
}

const Json& list_in(const Json& node, const char* key) {
  static const Json none = Json::array();
  return node.contains(key) ? node[key] : none;
}

}  // namespace

OutputNames::OutputNames(const Query& query) { visit(query.tree()); }

bool OutputNames::mentions(std::string_view name) const { return mentioned_.contains(to_lower(name)); }
bool OutputNames::selects(std::string_view name) const { return selected_.contains(to_lower(name)); }
bool OutputNames::computes(std::string_view name) const { return computed_.contains(to_lower(name)); }

void OutputNames::refuse_case_clashes(const iceberg::Schema& schema) const {
  std::map<std::string, const std::string*> first_spelling;
  for (const iceberg::Field& field : schema.fields) {
    const auto [first, is_first] = first_spelling.try_emplace(to_lower(field.name), &field.name);
    if (!is_first && spellings_.contains(field.name)) {
      throw Error(ErrorKind::Config, "SQL ignores case, so it cannot tell the column {} from {}", printable(field.name),
                  printable(*first->second))
          .with_hint("Use the name with a suffix that SELECT * shows for it, such as {}_1.", printable(field.name));
    }
  }
}

void OutputNames::visit(const Json& node) {
  if (!node.is_structured()) {
    return;
  }
  mentioned_.insert(to_lower(*spellings_.insert(column_named_by(node)).first));
  // In `a.b`, the first part may be a struct column.
  for (const Json& part : list_in(node, "column_names")) {
    mentioned_.insert(to_lower(part.get<std::string>()));
  }
  for (const Json& entry : list_in(node, "select_list")) {
    const std::string column = to_lower(column_named_by(entry));
    const std::string alias = to_lower(entry.value("alias", ""));
    selected_.insert(alias.empty() ? column : alias);
    if (alias != column) {
      computed_.insert(alias);
    }
  }
  for (const Json& replaced : list_in(node, "replace_list")) {
    mentioned_.insert(*computed_.insert(to_lower(replaced.value("key", ""))).first);
  }
  for (const char* list : {"using_columns", "exclude_list"}) {
    for (const Json& name : list_in(node, list)) {
      mentioned_.insert(name.is_string() ? to_lower(name.get<std::string>()) : "");
    }
  }
  for (const Json& child : node) {
    visit(child);
  }
}

}  // namespace floeline::sql
