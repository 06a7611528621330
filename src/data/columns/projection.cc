#include "data/columns/projection.h"

#include <algorithm>
#include <unordered_map>

#include <arrow/buffer.h>
#include <arrow/type_traits.h>

#include "base/text.h"
#include "data/columns/arrow_types.h"
#include "data/columns/exact_cast.h"

namespace floeline::data {

/// How one wanted field, at any depth, gets its values.
struct Projection::Step {
  const iceberg::Field* field = nullptr;
  ArrowType type;
  /// The field's index among its selected siblings, if the file stores it.
  std::optional<std::size_t> source;
  std::vector<Step> children;

  std::optional<iceberg::Value> constant;
  /// The longest array of the constant or the default built so far. Batches share slices of it.
  exec::Array filler;
};

namespace {

using iceberg::Field;
using iceberg::TypeId;
using Shape = StoredField::Shape;
using Step = Projection::Step;

bool has_unit(const arrow::DataType& type, arrow::TimeUnit::type unit) {
  return type.id() == arrow::Type::TIMESTAMP && static_cast<const arrow::TimestampType&>(type).unit() == unit;
}

/// Whether a date or time column was written as bare integers.
bool lacks_annotation(const arrow::DataType& stored, const arrow::DataType& wanted) {
  return arrow::is_signed_integer(stored.id()) && arrow::is_temporal(wanted.id()) &&
         stored.byte_width() == wanted.byte_width();
}

/// Iceberg's promotions, and the types that other writers use for the same values.
bool can_promote(const arrow::DataType& stored, const iceberg::Type& wanted) {
  if (stored.id() == arrow::Type::NA || lacks_annotation(stored, *to_arrow(wanted))) {
    return true;
  }
  switch (wanted.id) {
    case TypeId::Int:
    case TypeId::Long:
      return arrow::is_integer(stored.id());
    case TypeId::Float:
    case TypeId::Double:
      return arrow::is_floating(stored.id());
    case TypeId::Decimal:
      return arrow::is_decimal(stored.id()) || (arrow::is_integer(stored.id()) && wanted.scale == 0);
    case TypeId::String:
    case TypeId::Uuid:
    case TypeId::Fixed:
    case TypeId::Binary:
      return can_cast(stored, wanted);
    default:
      return stored.id() != arrow::Type::STRING && can_cast(stored, wanted);
  }
}

/// Files imported into a microsecond column may hold nanoseconds. Those are rounded down.
exec::Array floor_to_microseconds(const arrow::Array& nanos, const ArrowType& type) {
  const auto* values = nanos.data()->GetValues<std::int64_t>(1);
  std::vector<std::int64_t> micros(nanos.length());
  for (std::int64_t i = 0; i < nanos.length(); ++i) {
    micros[i] = values[i] / 1000 - (values[i] % 1000 < 0 ? 1 : 0);
  }
  return make_fixed_width(type, nanos, arrow::Buffer::FromVector(std::move(micros)));
}

exec::Array promote(const exec::Array& stored, const Step& step) {
  if (stored->type()->Equals(step.type)) {
    return stored;
  }
  if (lacks_annotation(*stored->type(), *step.type)) {
    return with_type(stored, step.type);
  }
  if (has_unit(*stored->type(), arrow::TimeUnit::NANO) && has_unit(*step.type, arrow::TimeUnit::MICRO)) {
    return floor_to_microseconds(*stored, step.type);
  }
  const CastResult cast = cast_exactly(stored, step.field->type);
  if (!cast.failed.empty()) {
    throw Error(ErrorKind::Corrupt, "Column {} holds {}, which does not fit {}", printable(step.field->name),
                describe_element(*stored, cast.failed.front()), iceberg::to_string(step.field->type));
  }
  return cast.values;
}

/// Selects the fewest leaves that show where the field is NULL. False if no part of it can be decoded.
bool select_any_part(StoredField& stored) {
  if (stored.shape == Shape::Primitive) {
    stored.selected = stored.type != nullptr;
  } else if (stored.shape == Shape::Struct) {
    stored.selected = std::ranges::any_of(stored.children, select_any_part);
  } else {
    stored.selected = std::ranges::all_of(stored.children, select_any_part);
  }
  return stored.selected;
}

Shape shape_of(const iceberg::Type& type) {
  switch (type.id) {
    case TypeId::Struct:
    case TypeId::Variant:
      return Shape::Struct;
    case TypeId::List:
      return Shape::List;
    case TypeId::Map:
      return Shape::Map;
    default:
      return Shape::Primitive;
  }
}

[[noreturn]] void refuse_type(const StoredField& stored, const Field& field) {
  throw Error(ErrorKind::Corrupt, "Column {} is stored as {}, which cannot be read as {}", printable(field.name),
              stored.type ? printable(stored.type->ToString()) : "another type",
              printable(iceberg::to_string(field.type)));
}

/// A variant's two parts have no ids, so they are matched by name.
std::vector<StoredField*> match_variant_parts(StoredField& stored, const Field& field) {
  if (std::ranges::contains(stored.children, "typed_value", &StoredField::name)) {
    throw Error(ErrorKind::Unsupported, "Column {} is a shredded variant", printable(field.name))
        .with_hint("Rewrite the table's files without shredding, or leave the column out.");
  }
  std::vector<StoredField*> matches;
  for (const Field& part : variant_members()) {
    const auto found = std::ranges::find(stored.children, part.name, &StoredField::name);
    if (found == stored.children.end()) {
      refuse_type(stored, field);
    }
    matches.push_back(&*found);
  }
  return matches;
}

std::vector<StoredField*> match_ids(std::vector<StoredField>& stored, std::span<const Field> wanted) {
  std::unordered_map<iceberg::FieldId, StoredField*> by_id;
  for (StoredField& field : stored) {
    if (field.id && !by_id.emplace(*field.id, &field).second) {
      throw Error(ErrorKind::Corrupt, "Two columns have the field id {}", *field.id);
    }
  }
  std::vector<StoredField*> matches;
  for (const Field& field : wanted) {
    matches.push_back(by_id[field.id]);
  }
  return matches;
}

std::vector<Step> plan_siblings(std::vector<StoredField>& stored, const std::vector<StoredField*>& matches,
                                std::span<const Field> wanted, const Constants& constants);

/// Selects a stored field, and plans its children.
std::vector<Step> select(StoredField& stored, const Field& field, const Constants& constants) {
  const iceberg::Type& type = field.type;
  stored.selected = true;
  if (stored.shape == Shape::Primitive) {
    if (!stored.type || !can_promote(*stored.type, type)) {
      refuse_type(stored, field);
    }
    stored.wants_nanoseconds = type.id == TypeId::TimestampNs || type.id == TypeId::TimestampTzNs;
    return {};
  }
  if (stored.shape != shape_of(type)) {
    refuse_type(stored, field);
  }
  if (type.id == TypeId::Variant) {
    return plan_siblings(stored.children, match_variant_parts(stored, field), variant_members(), {});
  }
  if (type.id != TypeId::Struct) {
    std::vector<StoredField*> in_order;
    for (StoredField& child : stored.children) {
      in_order.push_back(&child);
    }
    return plan_siblings(stored.children, in_order, type.fields, {});
  }
  auto steps = plan_siblings(stored.children, match_ids(stored.children, type.fields), type.fields, constants);
  if (!stored.children.empty() && std::ranges::none_of(stored.children, &StoredField::selected) &&
      !select_any_part(stored)) {
    refuse_type(stored, field);
  }
  return steps;
}

/// `matches` has the stored field of each wanted one, or null.
std::vector<Step> plan_siblings(std::vector<StoredField>& stored, const std::vector<StoredField*>& matches,
                                std::span<const Field> wanted, const Constants& constants) {
  std::vector<Step> steps;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    Step& step = steps.emplace_back(&wanted[i], to_arrow(wanted[i].type));
    if (matches[i] != nullptr) {
      step.children = select(*matches[i], wanted[i], constants);
    } else if (const auto constant = constants.find(wanted[i].id); constant != constants.end()) {
      step.constant = constant->second;
    }
  }
  std::vector<std::size_t> selected_before = {0};
  for (const StoredField& field : stored) {
    selected_before.push_back(selected_before.back() + (field.selected ? 1 : 0));
  }
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (matches[i] != nullptr) {
      steps[i].source = selected_before[matches[i] - stored.data()];
    }
  }
  return steps;
}

exec::Array fill(Step& step, std::int64_t length) {
  if (!step.filler || step.filler->length() < length) {
    const Field& field = *step.field;
    step.filler = step.constant ? repeat(field.type, *step.constant, length)
                                : repeat_default(field.type, field.initial_default, length);
  }
  return step.filler->Slice(0, length);
}

std::vector<exec::Array> run(std::vector<Step>& steps, const std::vector<exec::Array>& stored, std::int64_t length) {
  std::vector<exec::Array> arrays;
  for (Step& step : steps) {
    if (!step.source) {
      arrays.push_back(fill(step, length));
      continue;
    }
    const exec::Array& array = stored.at(*step.source);
    if (!arrow::is_nested(array->type_id())) {
      arrays.push_back(promote(array, step));
      continue;
    }
    const std::vector<exec::Array> children = children_of(*array);
    const std::int64_t child_length = children.empty() ? array->length() : children[0]->length();
    arrays.push_back(with_children(*array, step.type, run(step.children, children, child_length)));
  }
  return arrays;
}

void map_names(std::vector<StoredField>& stored, Shape parent, const iceberg::NameMapping& mapping,
               const Constants& constants) {
  std::unordered_map<std::string_view, const iceberg::MappedField*> by_name;
  for (const iceberg::MappedField& mapped : mapping) {
    for (const std::string& name : mapped.names) {
      by_name.emplace(name, &mapped);
    }
  }
  for (std::size_t i = 0; i < stored.size(); ++i) {
    StoredField& field = stored[i];
    // Writers name a list's element and a map's key and value as they like, so those are mapped by position.
    const std::string_view entry_name = i == 0 ? "key" : "value";
    const std::string_view fixed_name = parent == Shape::List ? "element" : entry_name;
    const iceberg::MappedField* mapped = by_name[parent == Shape::Struct ? field.name : fixed_name];
    if (mapped == nullptr) {
      continue;
    }
    if (!field.id && mapped->id && !constants.contains(*mapped->id)) {
      field.id = mapped->id;
    }
    map_names(field.children, field.shape, mapped->fields, constants);
  }
}

}  // namespace

void apply_name_mapping(std::vector<StoredField>& stored, const iceberg::NameMapping& mapping,
                        const Constants& constants) {
  const bool has_ids = std::ranges::any_of(stored, [](const StoredField& field) { return field.id.has_value(); });
  if (has_ids) {
    return;
  }
  if (mapping.empty()) {
    throw Error(ErrorKind::Unsupported, "The file's columns have no field ids, and the table has no name mapping")
        .with_hint("Set the table property {}.", iceberg::kNameMappingProperty);
  }
  map_names(stored, Shape::Struct, mapping, constants);
}

const StoredField* find_stored(const std::vector<StoredField>& stored, iceberg::FieldId id) {
  for (const StoredField& field : stored) {
    if (field.id == id) {
      return &field;
    }
    if (const StoredField* member = field.shape == Shape::Struct ? find_stored(field.children, id) : nullptr) {
      return member;
    }
  }
  return nullptr;
}

Projection::Projection(std::vector<StoredField>& stored, std::span<const Field> wanted, const Constants& constants)
    : steps_(plan_siblings(stored, match_ids(stored, wanted), wanted, constants)) {}

Projection::~Projection() = default;

std::vector<exec::Array> Projection::apply(const std::vector<exec::Array>& columns, std::int64_t length) {
  return run(steps_, columns, length);
}

}  // namespace floeline::data
