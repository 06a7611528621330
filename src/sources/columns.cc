#include "sources/columns.h"

#include <nlohmann/json.hpp>

#include "formats/json/name_index.h"
#include "iceberg/metadata/schema_json.h"
#include "iceberg/types/schema_evolution.h"

namespace floeline::sources {
namespace {

void clear_field_ids(std::vector<iceberg::Field>& fields) {
  for (iceberg::Field& field : fields) {
    field.id = 0;
    clear_field_ids(field.type.fields);
  }
}

}  // namespace

Json columns_to_json(std::vector<iceberg::Field> columns) {
  for (iceberg::Field& column : columns) {
    column = {.name = column.name, .type = column.type};
  }
  iceberg::FieldId last_id = 0;
  iceberg::assign_fresh_ids(columns, last_id);
  return iceberg::json_of(iceberg::Schema{.fields = std::move(columns)});
}

std::vector<iceberg::Field> columns_from_json(const Json& json) {
  std::vector<iceberg::Field> columns = iceberg::schema_from_json(json).fields;
  clear_field_ids(columns);
  return columns;
}

iceberg::Type with_text_for_unknown(iceberg::Type type) {
  for (iceberg::Field& field : type.fields) {
    field.type = with_text_for_unknown(std::move(field.type));
  }
  type.id = type.id == iceberg::TypeId::Unknown ? iceberg::TypeId::String : type.id;
  return type;
}

bool has_retyped_column(std::span<const iceberg::Field> earlier, std::span<const iceberg::Field> later) {
  return std::ranges::any_of(later, [&](const iceberg::Field& field) {
    const iceberg::Field* before = formats::find_field(earlier, field.name);
    return before != nullptr && iceberg::to_string(before->type) != iceberg::to_string(field.type);
  });
}

}  // namespace floeline::sources
