#include "formats/json/shape.h"

#include "base/error.h"
#include "iceberg/types/schema_evolution.h"

namespace floeline::formats {
namespace {

using iceberg::Field;
using iceberg::Type;
using iceberg::TypeId;

/// An object with more distinct keys than this is data, not a struct, and is kept as text.
constexpr std::size_t kMaxInferredMembers = 1000;

bool fits(const Type& type, std::string_view text) {
  std::string bytes;
  return append_value(type, text, bytes);
}

/// The narrowest wider type that holds the text.
std::optional<Type> wider_type_for(Type type, std::string_view text) {
  if (type.id == TypeId::Decimal) {
    while (++type.precision <= iceberg::kMaxDecimalPrecision) {
      if (fits(type, text)) {
        return type;
      }
    }
    return std::nullopt;
  }
  type.id = type.id == TypeId::Int ? TypeId::Long : type.id == TypeId::Date ? TypeId::Timestamp : TypeId::Double;
  return fits(type, text) ? std::optional(type) : std::nullopt;
}

}  // namespace

Shape::Shape(const Field& known, AllowedChanges allowed_changes) : known_(known), allowed_changes_(allowed_changes) {
  const TypeId id = known.type.id;
  if (id == TypeId::Unknown && allowed_changes.may_promote) {
    *this = Shape();
    return;
  }
  kind_ = id == TypeId::Struct ? Kind::Struct
          : id == TypeId::List ? Kind::List
          : id == TypeId::Map  ? Kind::Map
                               : Kind::Scalar;
  for (const Field& child : std::exchange(known_->type.fields, {})) {
    add_member(child.name, Shape(child, allowed_changes));
  }
}

bool Shape::needs_values() const {
  if (!known_) {
    return candidates_ != 0;
  }
  const TypeId id = known_->type.id;
  return allowed_changes_.may_promote && (id == TypeId::Int || id == TypeId::Float || id == TypeId::Decimal ||
                                          (id == TypeId::Long && allowed_changes_.may_take_fractions) ||
                                          (id == TypeId::Date && allowed_changes_.format_version >= 3));
}

bool Shape::admit(Kind kind) {
  if (kind_ == Kind::Unseen) {
    kind_ = kind;
    if (kind == Kind::List) {
      add_member("element", Shape());
    }
  } else if (kind_ != kind && !known_) {
    become_text();
  }
  return kind_ == kind;
}

void Shape::become_text() {
  kind_ = Kind::Scalar;
  candidates_ = 0;
  children_.clear();
  names_ = {};
}

void Shape::promote_for(std::string_view text) {
  if (!fits(known_->type, text)) {
    known_->type = wider_type_for(known_->type, text).value_or(known_->type);
  }
}

void Shape::see_text(std::string_view text, Candidates allowed) {
  if (!admit(Kind::Scalar) || !needs_values()) {
    return;
  }
  if (known_) {
    promote_for(text);
  } else {
    candidates_ = narrow(candidates_ & allowed, text);
  }
}

void Shape::see(const JsonValue& value) {
  if (value.kind == JsonValue::Kind::Object && kind_ != Kind::Map) {
    if (admit(Kind::Struct)) {
      see_members(value);
    }
  } else if (value.kind == JsonValue::Kind::Object || value.kind == JsonValue::Kind::Array) {
    if (admit(value.kind == JsonValue::Kind::Object ? Kind::Map : Kind::List)) {
      for (const JsonValue* item = value.first(); item != value.after(); item = item->after()) {
        children_.back().see(*item);
      }
    }
  } else if (value.kind != JsonValue::Kind::Null) {
    see_text(value.text, value.kind == JsonValue::Kind::String ? kInstants : kAnyType);
  }
}

void Shape::see_members(const JsonValue& object) {
  ++objects_seen_;
  std::size_t guess = 0;
  for (const JsonValue* member = object.first(); member != object.after(); member = member->after()) {
    std::optional<std::size_t> position = names_.find(member->key, guess);
    if (!position && allowed_changes_.may_add_members && !member->key.empty() && children_.size() < kMaxColumns) {
      position = add_member(member->key, Shape());
    }
    const bool repeated =
        position && std::exchange(children_[*position].seen_in_object_, objects_seen_) == objects_seen_;
    if (!known_ && (!position || repeated || children_.size() > kMaxInferredMembers)) {
      become_text();
      return;
    }
    if (position) {
      children_[*position].see(*member);
      guess = *position + 1;
    }
  }
}

std::size_t Shape::add_member(std::string_view name, Shape shape) {
  names_.add(name);
  children_.push_back(std::move(shape));
  return children_.size() - 1;
}

void Shape::merge(const Shape& other) {
  if (other.kind_ == Kind::Unseen || !admit(other.kind_)) {
    return;
  }
  if (kind_ != Kind::Scalar) {
    merge_members(other);
  } else if (!known_) {
    candidates_ &= other.candidates_;
  } else if (iceberg::is_promotion(known_->type, other.known_->type, allowed_changes_.format_version) ||
             (allowed_changes_.may_take_fractions && other.known_->type.id == TypeId::Double)) {
    known_->type = other.known_->type;
  }
}

void Shape::merge_members(const Shape& other) {
  for (std::size_t i = 0; i < other.children_.size(); ++i) {
    const std::string& name = other.names_.names()[i];
    if (const auto position = names_.find(name, i)) {
      children_[*position].merge(other.children_[i]);
    } else if (children_.size() < kMaxColumns) {
      add_member(name, other.children_[i]);
    }
  }
  if (!known_ && children_.size() > kMaxInferredMembers) {
    become_text();
  }
}

Type Shape::inferred_type() const {
  // Parquet cannot store a struct with no members.
  if (children_.empty()) {
    return preferred_type(kind_ == Kind::Scalar ? candidates_ : 0);
  }
  return {.id = kind_ == Kind::List ? TypeId::List : TypeId::Struct};
}

Field Shape::to_field(const std::string& name) const {
  Field field = known_ ? *known_ : Field{.name = name, .type = inferred_type()};
  for (std::size_t i = 0; i < children_.size(); ++i) {
    field.type.fields.push_back(children_[i].to_field(names_.names()[i]));
  }
  return field;
}

std::optional<Field> Shape::to_typed_field(const std::string& name) const {
  Field field = known_ ? *known_ : Field{.name = name, .type = inferred_type()};
  for (std::size_t i = 0; i < children_.size(); ++i) {
    if (auto child = children_[i].to_typed_field(names_.names()[i])) {
      field.type.fields.push_back(std::move(*child));
    } else if (kind_ != Kind::Struct) {
      return std::nullopt;
    }
  }
  return kind_ == Kind::Scalar || !field.type.fields.empty() ? std::optional(field) : std::nullopt;
}

void RowShape::expect(const Field& field, AllowedChanges allowed_changes) {
  const auto position = row_.names_.find(field.name);
  if (!position || row_.names_.names()[*position] != field.name) {
    row_.add_member(field.name, Shape(field, allowed_changes));
  }
}

std::size_t RowShape::mention(std::string_view name) {
  const auto found = row_.names_.find(name, next_guess_);
  const std::size_t position = found ? *found : row_.add_member(name, Shape());
  next_guess_ = position + 1;
  if (position >= mentioned_.size()) {
    mentioned_.resize(row_.children_.size());
  }
  if (!mentioned_[position]) {
    if (order_.size() == kMaxColumns) {
      throw Error(ErrorKind::Input, "The files have more than {} columns", format_count(kMaxColumns))
          .with_hint("Where keys are data, put them in an object under one key.");
    }
    mentioned_[position] = true;
    order_.push_back(position);
  }
  return position;
}

void RowShape::merge(const RowShape& other) {
  for (const std::size_t position : other.order_) {
    column(mention(other.row_.names_.names()[position])).merge(other.row_.children_[position]);
  }
}

std::vector<Field> RowShape::fields() const {
  std::vector<Field> fields;
  for (const std::size_t position : order_) {
    fields.push_back(row_.children_[position].to_field(row_.names_.names()[position]));
  }
  return fields;
}

std::vector<Field> RowShape::typed_fields() const {
  std::vector<Field> fields;
  for (const std::size_t position : order_) {
    if (auto field = row_.children_[position].to_typed_field(row_.names_.names()[position])) {
      fields.push_back(std::move(*field));
    }
  }
  return fields;
}

std::vector<std::string> RowShape::untyped_names() const {
  std::vector<std::string> names;
  for (const std::size_t position : order_) {
    if (row_.children_[position].kind_ == Shape::Kind::Unseen) {
      names.push_back(row_.names_.names()[position]);
    }
  }
  return names;
}

}  // namespace floeline::formats
