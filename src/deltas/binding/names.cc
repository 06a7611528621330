#include "deltas/binding/names.h"

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "deltas/binding/builder.h"
#include "sql/syntax/syntax.h"

namespace floeline::deltas {

void Names::add(const std::string& table, const BoundQuery& query, const Json& aliases) {
  for (std::size_t i = 0; i < query.columns.size(); ++i) {
    entries.push_back({table, i < aliases.size() ? aliases[i].get<std::string>() : query.names[i], query.columns[i]});
  }
}

const Names::Entry* Names::find(std::string_view table, std::string_view name) const {
  const Entry* found = nullptr;
  for (const Entry& entry : entries) {
    if (equals_ignoring_case(entry.name, name) && (table.empty() ? !entry.needs_table : entry.table == table)) {
      if (std::exchange(found, &entry) != nullptr) {
        refuse(fmt::format("two columns are named {}", printable(name)));
      }
    }
  }
  return found;
}

std::optional<Json> Names::resolve(const Json& reference) const {
  const std::vector<std::string> path = sql::column_path(reference);
  const Entry* of_table = path.size() > 1 ? find(path[0], path[1]) : nullptr;
  const Entry* entry = of_table != nullptr ? of_table : find("", path[0]);
  if (entry == nullptr) {
    return std::nullopt;
  }
  // What follows names members of a struct.
  Json resolved = Builder::reference_to(entry->column);
  for (std::size_t i = of_table != nullptr ? 2 : 1; i < path.size(); ++i) {
    resolved["column_names"].push_back(reference["column_names"][i]);
  }
  return resolved;
}

}  // namespace floeline::deltas
