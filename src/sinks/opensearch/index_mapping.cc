#include "sinks/opensearch/index_mapping.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"

namespace floeline::sinks {
namespace {

using iceberg::TypeId;

Json typed(const char* type) { return {{"type", type}}; }

/// An index supports no NaN, and fewer years than a table. Such a value stays in the document, but is not searchable.
Json lenient(const char* type) { return {{"type", type}, {"ignore_malformed", true}}; }

Json keyword_up_to(int characters) { return {{"type", "keyword"}, {"ignore_above", characters}}; }

Json mapping_of(const iceberg::Type& type) {
  constexpr int kLongestSortableText = 256;
  switch (type.id) {
    case TypeId::Boolean:
      return typed("boolean");
    // Ints and floats are mapped wide, since the table can promote them and a mapping cannot be changed.
    case TypeId::Int:
    case TypeId::Long:
      return typed("long");
    case TypeId::Float:
    case TypeId::Double:
    case TypeId::Decimal:
      return lenient("double");
    case TypeId::Date:
    case TypeId::Timestamp:
    case TypeId::TimestampTz:
    case TypeId::TimestampNs:
    case TypeId::TimestampTzNs:
      return lenient("date");
    case TypeId::String:
      return {{"type", "text"}, {"fields", {{"keyword", keyword_up_to(kLongestSortableText)}}}};
    case TypeId::Time:
    case TypeId::Uuid:
      return typed("keyword");
    case TypeId::Fixed:
    case TypeId::Binary:
    case TypeId::Geometry:
    case TypeId::Geography:
      return typed("binary");
    case TypeId::Struct:
      return {{"properties", properties_for({.fields = type.fields}, Json::object())}};
    case TypeId::List:
      return mapping_of(type.fields.front().type);
    // Not indexed: each key of a map would become a field, until the index reached its limit on fields.
    case TypeId::Map:
    case TypeId::Variant:
      return {{"type", "object"}, {"enabled", false}};
    case TypeId::Unknown:
      return nullptr;
  }
  std::unreachable();
}

}  // namespace

Json properties_for(const iceberg::Schema& schema, const Json& overrides) {
  // Lucene's longest term, at four bytes a character.
  constexpr int kLongestKeyword = 8'191;
  Json properties = Json::object();
  for (const iceberg::Field& field : schema.fields) {
    const bool is_text_key = field.type.id == TypeId::String && std::ranges::contains(schema.identifier_ids, field.id);
    if (Json mapping = is_text_key ? keyword_up_to(kLongestKeyword) : mapping_of(field.type); !mapping.is_null()) {
      properties[field.name] = std::move(mapping);
    }
  }
  for (const auto& [name, mapping] : overrides.items()) {
    const iceberg::Field* field = schema.find_ignoring_case(name);
    if (field == nullptr) {
      throw Error(ErrorKind::Config, "'mapping' names '{}', which is not among the sink's columns", printable(name))
          .with_hint("{}", suggest(name, schema.names()));
    }
    properties[field->name] = mapping.is_string() ? Json{{"type", mapping}} : mapping;
  }
  return properties;
}

Json missing_properties(const Json& wanted, const Json& present) {
  Json missing = Json::object();
  for (const auto& [name, mapping] : wanted.items()) {
    // The cluster treats a name with dots as a path of nested fields.
    const Json* found = nullptr;
    const Json* level = &present;
    for (const std::string& part : split(name, '.')) {
      found = level != nullptr && level->contains(part) ? &level->at(part) : nullptr;
      level = found != nullptr && found->contains("properties") ? &found->at("properties") : nullptr;
    }
    if (found == nullptr) {
      missing[name] = mapping;
    } else if (mapping.contains("properties") && level != nullptr) {
      if (Json members = missing_properties(mapping.at("properties"), *level); !members.empty()) {
        (missing[name] = mapping)["properties"] = std::move(members);
      }
    }
  }
  return missing;
}

}  // namespace floeline::sinks
