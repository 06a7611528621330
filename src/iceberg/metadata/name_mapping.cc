#include "iceberg/metadata/name_mapping.h"

#include <algorithm>

#include "iceberg/metadata/json_object.h"

namespace floeline::iceberg {
namespace {

NameMapping read_mapping(Json::array_t items) {
  NameMapping mapping;
  for (Json& item : items) {
    JsonObject object(std::move(item), "a mapped field");
    mapping.push_back({object.optional_id("field-id"), object.texts("names"), read_mapping(object.array("fields"))});
  }
  return mapping;
}

Json write_mapping(const NameMapping& mapping) {
  Json items = Json::array();
  for (const MappedField& field : mapping) {
    Json& item = items.emplace_back(Json::object());
    item["names"] = field.names;
    if (field.id) {
      item["field-id"] = *field.id;
    }
    if (!field.fields.empty()) {
      item["fields"] = write_mapping(field.fields);
    }
  }
  return items;
}

void extend(NameMapping& mapping, const std::vector<Field>& fields) {
  std::map<FieldId, std::size_t> by_id;
  std::map<std::string, std::size_t> by_name;
  for (std::size_t i = 0; i < mapping.size(); ++i) {
    if (mapping[i].id) {
      by_id.emplace(*mapping[i].id, i);
    }
    for (const std::string& name : mapping[i].names) {
      by_name.emplace(name, i);
    }
  }
  for (const Field& field : fields) {
    const auto [entry, is_new] = by_id.emplace(field.id, mapping.size());
    if (is_new) {
      // A name may map to one id only. As in Java, the new field takes the name from the old one.
      if (const auto holder = by_name.find(field.name); holder != by_name.end()) {
        std::erase(mapping[holder->second].names, field.name);
      }
      mapping.push_back({.id = field.id, .names = {field.name}});
    }
    extend(mapping[entry->second].fields, field.type.fields);
  }
}

}  // namespace

NameMapping name_mapping_of(const TableMetadata& metadata) {
  try {
    Json json = parse_json(metadata.property(kNameMappingProperty, "[]"));
    if (!json.is_array()) {
      throw Error(ErrorKind::Corrupt, "Expected a JSON array");
    }
    return read_mapping(std::move(json.get_ref<Json::array_t&>()));
  } catch (const Error& error) {
    throw error.at(fmt::format("The table property {}", kNameMappingProperty));
  }
}

std::string serialize_extended(NameMapping mapping, const Schema& schema) {
  extend(mapping, schema.fields);
  return dump_json(write_mapping(mapping));
}

}  // namespace floeline::iceberg
