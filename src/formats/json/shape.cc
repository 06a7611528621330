#include "formats/json/shape.h"

#include <algorithm>

#include "base/error.h"
#include "data/columns/exact_number.h"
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
std::optional<Type> wider_type_for(Type type, std::string_view text, bool may_take_fractions) {
  if (type.id == TypeId::Decimal) {
    while (++type.precision <= iceberg::kMaxDecimalPrecision) {
      if (fits(type, text)) {
        return type;
      }
    }
    return std::nullopt;
  }
  type.id = type.id == TypeId::Int ? TypeId::Long : type.id == TypeId::Date ? TypeId::Timestamp : TypeId::Double;
  if (fits(type, text)) {
    return type;
  }
  return type.id == TypeId::Long && may_take_fractions ? wider_type_for(type, text, true) : std::nullopt;
}

void add_untyped_places(std::span<const Field> fields, const std::string& prefix, std::vector<std::string>& places) {
  for (const Field& field : fields) {
    if (field.type.id == TypeId::Unknown) {
      places.push_back(prefix + field.name);
    }
    add_untyped_places(field.type.fields, prefix + field.name + ".", places);
  }
}

}  // namespace

Shape::Shape(const Field& known, AllowedChanges allowed_changes) : known_(known), allowed_changes_(allowed_changes) {
  const TypeId id = known.type.id;
  if (id == TypeId::Unknown && allowed_changes.may_add_members) {
    *this = Shape();
    return;
  }
  known_->required &= !allowed_changes.may_become_text;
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
    return candidates_ != 0 && !is_ignored_;
  }
  return may_widen() || (allowed_changes_.may_become_text && known_->type.id != TypeId::String);
}

bool Shape::may_widen() const {
  const TypeId id = known_->type.id;
  return allowed_changes_.may_promote && (id == TypeId::Int || id == TypeId::Float || id == TypeId::Decimal ||
                                          (id == TypeId::Long && allowed_changes_.may_take_fractions) ||
                                          (id == TypeId::Date && allowed_changes_.format_version >= 3));
}

bool Shape::admit(Kind kind) {
  if (kind_ == Kind::Unseen && !is_ignored_) {
    kind_ = kind;
    if (kind == Kind::List) {
      add_member("element", Shape());
    }
  } else if (kind_ != kind) {
    see_opaque_text();
  }
  return kind_ == kind;
}

void Shape::see_opaque_text() {
  if (may_become_text() && !is_ignored_) {
    become_text();
  }
}

void Shape::become_text() {
  known_.reset();
  kind_ = Kind::Scalar;
  candidates_ = 0;
  children_.clear();
  names_ = {};
}

void Shape::promote_for(std::string_view text) {
  Type& type = known_->type;
  if (allowed_changes_.may_become_text && is_numeric(type)) {
    if (data::has_leading_zeros(text)) {
      become_text();
      return;
    }
    candidates_ &= fits({.id = TypeId::Double}, text) ? kAnyType : 0;
  }
  if (!fits(type, text)) {
    const auto wider = may_widen() ? wider_type_for(type, text, allowed_changes_.may_take_fractions) : std::nullopt;
    if (!wider) {
      see_opaque_text();
      return;
    }
    type = *wider;
  }
  keep_whole_numbers_exact();
}

/// A long that has become a double may have had values that no double holds.
void Shape::keep_whole_numbers_exact() {
  if (candidates_ == 0 && known_->type.id == TypeId::Double) {
    see_opaque_text();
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
    if ((may_become_text() && (!position || repeated)) || (!known_ && children_.size() > kMaxInferredMembers)) {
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
    return;
  }
  candidates_ &= other.candidates_;
  if (known_ && !other.known_) {
    see_opaque_text();
  } else if (known_) {
    if (iceberg::is_promotion(known_->type, other.known_->type, allowed_changes_.format_version) ||
        (allowed_changes_.may_take_fractions && other.known_->type.id == TypeId::Double)) {
      known_->type = other.known_->type;
    }
    keep_whole_numbers_exact();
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

Field Shape::to_shown_field(const std::string& name) const {
  Field field =
      known_ ? *known_ : Field{.name = name, .type = is_untyped() ? Type{.id = TypeId::Unknown} : inferred_type()};
  for (std::size_t i = 0; i < children_.size(); ++i) {
    field.type.fields.push_back(children_[i].to_shown_field(names_.names()[i]));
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
    row_.add_member(field.name, is_decoded_ && !is_decoded_(field.name) ? Shape() : Shape(field, allowed_changes));
  }
}

std::size_t RowShape::mention(std::string_view name) { return mention(name, Mention::InOrder); }

std::size_t RowShape::mention_last(std::string_view name) { return mention(name, Mention::Last); }

std::size_t RowShape::mention(std::string_view name, Mention how) {
  const auto found = row_.names_.find(name, next_guess_);
  const std::size_t position = found ? *found : row_.add_member(name, Shape());
  next_guess_ = position + 1;
  if (position >= mentions_.size()) {
    mentions_.resize(row_.children_.size());
  }
  if (mentions_[position] == Mention::None) {
    if (order_.size() == kMaxColumns) {
      throw Error(ErrorKind::Input, "The files have more than {} columns", format_count(kMaxColumns))
          .with_hint("Where keys are data, put them in an object under one key.");
    }
    order_.push_back(position);
    column(position).is_ignored_ = is_decoded_ && !is_decoded_(row_.names_.names()[position]);
  }
  mentions_[position] = std::max(mentions_[position], how);
  return position;
}

std::vector<std::size_t> RowShape::positions() const {
  std::vector<std::size_t> positions = order_;
  std::ranges::stable_partition(positions, [&](std::size_t position) { return mentions_[position] != Mention::Last; });
  return positions;
}

void RowShape::merge(const RowShape& other) {
  for (const std::size_t position : other.order_) {
    column(mention(other.row_.names_.names()[position], other.mentions_[position]))
        .merge(other.row_.children_[position]);
  }
}

std::vector<Field> RowShape::fields() const {
  std::vector<Field> fields;
  for (const std::size_t position : positions()) {
    fields.push_back(row_.children_[position].to_field(row_.names_.names()[position]));
  }
  return fields;
}

std::vector<Field> RowShape::shown_fields() const {
  std::vector<Field> fields;
  for (const std::size_t position : positions()) {
    fields.push_back(row_.children_[position].to_shown_field(row_.names_.names()[position]));
  }
  return fields;
}

std::vector<Field> RowShape::typed_fields() const {
  std::vector<Field> fields;
  for (const std::size_t position : positions()) {
    if (auto field = row_.children_[position].to_typed_field(row_.names_.names()[position])) {
      fields.push_back(std::move(*field));
    }
  }
  return fields;
}

std::vector<std::string> RowShape::untyped_names() const {
  std::vector<std::string> names;
  for (const std::size_t position : positions()) {
    if (row_.children_[position].is_untyped()) {
      names.push_back(row_.names_.names()[position]);
    }
  }
  return names;
}

std::vector<std::string> untyped_places(std::span<const Field> shown) {
  std::vector<std::string> places;
  add_untyped_places(shown, "", places);
  std::ranges::sort(places);
  return places;
}

}  // namespace floeline::formats
