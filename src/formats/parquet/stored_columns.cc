#include "formats/parquet/stored_columns.h"

#include <algorithm>

#include <arrow/type.h>

#include "data/columns/arrow_types.h"
#include "formats/json/name_index.h"
#include "iceberg/types/schema_evolution.h"

namespace floeline::formats {
namespace {

constexpr int kVersionWithUnknown = 3;

/// Below version 3, from_arrow() gives string where `newest` has `unknown`.
void keep_unknown(iceberg::Type& type, const iceberg::Type& newest) {
  if (newest.id == iceberg::TypeId::Unknown) {
    type = newest;
  }
  for (std::size_t i = 0; type.id == newest.id && i < type.fields.size(); ++i) {
    keep_unknown(type.fields[i].type, newest.fields[i].type);
  }
}

iceberg::Type type_of(const arrow::Field& field, int format_version) {
  iceberg::Type type = data::from_arrow(field, format_version);
  keep_unknown(type, data::from_arrow(field, kVersionWithUnknown));
  return type;
}

bool may_lose_nanoseconds(const arrow::DataType& type, int format_version) {
  if (const auto* time = dynamic_cast<const arrow::TimeType*>(&type)) {
    return time->unit() == arrow::TimeUnit::NANO;
  }
  if (const auto* timestamp = dynamic_cast<const arrow::TimestampType*>(&type)) {
    return timestamp->unit() == arrow::TimeUnit::NANO && format_version < 3;
  }
  return std::ranges::any_of(type.fields(),
                             [&](const auto& field) { return may_lose_nanoseconds(*field->type(), format_version); });
}

std::optional<iceberg::Type> exact_type_of(const arrow::Field& field, int format_version) {
  try {
    return may_lose_nanoseconds(*field.type(), format_version) ? std::nullopt
                                                               : std::optional(type_of(field, format_version));
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::string name_of(const arrow::Schema& schema, int column) {
  if (!schema.field(column)->name().empty()) {
    return schema.field(column)->name();
  }
  const auto is_index = [](const auto& field) { return equals_ignoring_case(field->name(), "index"); };
  return column == 0 && std::ranges::none_of(schema.fields(), is_index) ? "index"
                                                                        : fmt::format("column_{}", column + 1);
}

}  // namespace

std::vector<StoredColumn> stored_columns(const arrow::Schema& schema, const FileOptions& options) {
  std::vector<StoredColumn> columns;
  for (int i = 0; i < schema.num_fields(); ++i) {
    StoredColumn& column = columns.emplace_back(name_of(schema, i));
    const auto field = schema.field(i)->WithName(column.name);
    const bool is_declared = find_field(options.declared, column.name) != nullptr;
    if (!options.uses(column.name)) {
      column.exact_type = options.keeps_unused ? exact_type_of(*field, options.format_version) : std::nullopt;
      column.type = is_declared ? std::nullopt : column.exact_type;
    } else if (!is_declared) {
      try {
        column.type = type_of(*field, options.format_version);
      } catch (const Error& error) {
        throw error.with_hint("Write the file with another type there, or read it with a query that leaves it out.");
      }
    }
  }
  return columns;
}

bool always_fits(const iceberg::Type& stored, const iceberg::Type& wanted) {
  using enum iceberg::TypeId;
  if (stored.id != wanted.id || !stored.is_nested()) {
    return stored == wanted || stored.id == Unknown || (stored.id == Int && wanted.id == Double) ||
           iceberg::is_promotion(stored, wanted, /*format_version=*/2);
  }
  for (std::size_t i = 0; i < stored.fields.size(); ++i) {
    const iceberg::Field* member =
        stored.id == Struct ? find_field(wanted.fields, stored.fields[i].name) : &wanted.fields[i];
    if (member == nullptr || !always_fits(stored.fields[i].type, member->type)) {
      return false;
    }
  }
  return true;
}

}  // namespace floeline::formats
