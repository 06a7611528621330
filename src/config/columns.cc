#include "config/columns.h"

#include <algorithm>
#include <ranges>

#include "base/error.h"
#include "base/text.h"

namespace floeline::config {

int column_index(const iceberg::Schema& schema, const std::string& name, std::string_view role,
                 std::string_view owner) {
  const iceberg::Field* field = schema.find_ignoring_case(name);
  if (field == nullptr) {
    throw Error(ErrorKind::Config, "The {} column '{}' is not in {}", role, printable(name), owner)
        .with_hint("{}", suggest(name, schema.names()));
  }
  return static_cast<int>(field - schema.fields.data());
}

std::vector<std::string> declared_identifier(const iceberg::Schema& schema) {
  std::vector<std::string> names;
  for (const iceberg::Field& field : schema.fields) {
    if (std::ranges::contains(schema.identifier_ids, field.id)) {
      names.push_back(field.name);
    }
  }
  return names.size() == schema.identifier_ids.size() ? names : std::vector<std::string>{};
}

std::vector<int> identifier_columns(const iceberg::Schema& schema, std::span<const std::string> names,
                                    std::string_view owner) {
  const std::vector<std::string> declared = declared_identifier(schema);
  std::vector<int> columns;
  for (const std::string& name : names.empty() ? declared : names) {
    if (const int column = column_index(schema, name, "identifier", owner); !std::ranges::contains(columns, column)) {
      columns.push_back(column);
    }
  }
  return columns;
}

std::vector<int> all_columns(const iceberg::Schema& schema) {
  return {std::from_range, std::views::iota(0, static_cast<int>(schema.fields.size()))};
}

std::vector<iceberg::FieldId> field_ids(const iceberg::Schema& schema, std::span<const int> columns) {
  std::vector<iceberg::FieldId> ids;
  for (const int column : columns) {
    ids.push_back(schema.fields[column].id);
  }
  std::ranges::sort(ids);
  return ids;
}

}  // namespace floeline::config
