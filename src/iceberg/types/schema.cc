#include "iceberg/types/schema.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "iceberg/types/field_names.h"

namespace floeline::iceberg {
namespace {

// Leaves the path in `reversed`, innermost field first.
bool find_path(const std::vector<Field>& fields, FieldId id, std::vector<const Field*>& reversed) {
  for (const Field& field : fields) {
    if (field.id == id || find_path(field.type.fields, id, reversed)) {
      reversed.push_back(&field);
      return true;
    }
  }
  return false;
}

const Field* find_nested(const std::vector<Field>& fields, FieldId id) {
  for (const Field& field : fields) {
    if (const Field* found = field.id == id ? &field : find_nested(field.type.fields, id)) {
      return found;
    }
  }
  return nullptr;
}

FieldId highest_id(const std::vector<Field>& fields) {
  FieldId highest = 0;
  for (const Field& field : fields) {
    highest = std::max({highest, field.id, highest_id(field.type.fields)});
  }
  return highest;
}

void collect_names(const std::vector<Field>& fields, const std::string& prefix, std::vector<NamedField>& out) {
  for (const Field& field : fields) {
    out.push_back({prefix + field.name, &field});
    if (field.type.is_nested()) {
      collect_names(field.type.fields, prefix + field.name + ".", out);
    }
  }
}

}  // namespace

bool Type::operator==(const Type&) const = default;

const Field* Schema::find(std::string_view name) const {
  const auto found = std::ranges::find(fields, name, &Field::name);
  return found == fields.end() ? nullptr : &*found;
}

const Field* Schema::find_ignoring_case(std::string_view name) const {
  if (const Field* exact = find(name)) {
    return exact;
  }
  const Field* found = nullptr;
  for (const Field& field : fields) {
    if (equals_ignoring_case(field.name, name)) {
      if (found != nullptr) {
        return nullptr;
      }
      found = &field;
    }
  }
  return found;
}

const Field* Schema::find(FieldId id) const { return find_nested(fields, id); }

std::vector<const Field*> Schema::path_to(FieldId id) const {
  std::vector<const Field*> path;
  find_path(fields, id, path);
  std::ranges::reverse(path);
  return path;
}

std::vector<std::string> Schema::names() const {
  std::vector<std::string> names;
  for (const Field& field : fields) {
    names.push_back(field.name);
  }
  return names;
}

FieldId Schema::highest_field_id() const { return highest_id(fields); }

std::vector<NamedField> named_fields(const Schema& schema) {
  std::vector<NamedField> fields;
  collect_names(schema.fields, "", fields);
  return fields;
}

bool has_one_value_per_row(const Schema& schema, FieldId id) {
  const std::vector<const Field*> path = schema.path_to(id);
  return !path.empty() && !path.back()->type.is_nested() &&
         std::all_of(path.begin(), path.end() - 1,
                     [](const Field* parent) { return parent->type.id == TypeId::Struct; });
}

int minimum_format_version(const Type& type) {
  switch (type.id) {
    case TypeId::TimestampNs:
    case TypeId::TimestampTzNs:
    case TypeId::Unknown:
    case TypeId::Variant:
    case TypeId::Geometry:
    case TypeId::Geography:
      return 3;
    default:
      int version = 1;
      for (const Field& field : type.fields) {
        version = std::max(version, minimum_format_version(field.type));
      }
      return version;
  }
}

const Field& metadata_column(FieldId id) {
  static const std::vector<Field> columns = {
      {.id = kFilePathId, .name = "_file", .type = {.id = TypeId::String}, .required = true},
      {.id = kPositionId, .name = "_pos", .type = {.id = TypeId::Long}, .required = true},
      {.id = kRowIdId, .name = "_row_id", .type = {.id = TypeId::Long}},
      {.id = kLastUpdatedSequenceNumberId, .name = "_last_updated_sequence_number", .type = {.id = TypeId::Long}},
  };
  const Field* column = find_nested(columns, id);
  ensure(column != nullptr, "the id is a metadata column's");
  return *column;
}

}  // namespace floeline::iceberg
