#include "iceberg/types/schema_difference.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "iceberg/types/field_names.h"

namespace floeline::iceberg {
namespace {

bool must_be_replaced(const Type& stored, const Type& incoming, const std::string& name,
                      std::vector<Difference>& found);

void compare_members(const std::vector<Field>& stored, std::span<const Field> incoming, const std::string& prefix,
                     std::vector<Difference>& found) {
  std::map<std::string, const Field*> exact;
  std::map<std::string, const Field*> folded;
  std::set<std::string> taken;
  std::ranges::for_each(stored, [&](const Field& field) { taken.insert(field.name); });
  for (const Field& field : incoming) {
    taken.contains(field.name) ? exact.emplace(field.name, &field) : folded.emplace(to_lower(field.name), &field);
  }
  for (const Field& field : stored) {
    const Field* given = exact.contains(field.name) ? exact[field.name] : folded[to_lower(field.name)];
    std::vector<Difference> within;
    if (given == nullptr) {
      found.push_back({.field = field, .name = prefix + field.name});
    } else if (must_be_replaced(field.type, given->type, prefix + field.name, within)) {
      found.push_back({.field = field, .name = prefix + field.name, .incoming = given->type});
    } else {
      found.append_range(within);
    }
  }
}

bool must_be_replaced(const Type& stored, const Type& incoming, const std::string& name,
                      std::vector<Difference>& found) {
  if (!stored.is_nested() || stored.id != incoming.id) {
    return stored != incoming;
  }
  if (stored.id == TypeId::Struct) {
    compare_members(stored.fields, incoming.fields, name + ".", found);
    return false;
  }
  if (stored.id == TypeId::Map) {
    // A map whose key type changes is replaced as a whole, since the change would alter which keys are equal.
    const Type& key = stored.fields.front().type;
    const Type& incoming_key = incoming.fields.front().type;
    if (must_be_replaced(key, incoming_key, name, found) || !found.empty() ||
        key.fields.size() != incoming_key.fields.size()) {
      return true;
    }
  }
  const Field& item = stored.fields.back();
  return must_be_replaced(item.type, incoming.fields.back().type, name + "." + item.name, found);
}

/// The list that holds the field, or null.
std::vector<Field>* siblings_of(std::vector<Field>& fields, FieldId id) {
  for (Field& field : fields) {
    if (std::vector<Field>* found = field.id == id ? &fields : siblings_of(field.type.fields, id)) {
      return found;
    }
  }
  return nullptr;
}

void take_earlier_types(std::vector<Field>& fields, const std::vector<Field>& earlier) {
  for (Field& field : fields) {
    if (const auto same = std::ranges::find(earlier, field.id, &Field::id); same != earlier.end()) {
      take_earlier_types(field.type.fields, same->type.fields);
    } else if (const auto namesake = std::ranges::find(earlier, field.name, &Field::name);
               namesake != earlier.end() && !std::ranges::contains(fields, namesake->id, &Field::id)) {
      field = *namesake;
      field.required = false;
    }
  }
}

void take_dropped_fields(std::vector<Field>& fields, const std::vector<Field>& earlier) {
  std::ptrdiff_t place = 0;
  for (const Field& old : earlier) {
    if (const auto same = std::ranges::find(fields, old.id, &Field::id); same != fields.end()) {
      take_dropped_fields(same->type.fields, old.type.fields);
      place = same - fields.begin() + 1;
    } else if (!std::ranges::contains(fields, old.name, &Field::name)) {
      fields.insert(fields.begin() + place++, old)->required = false;
    }
  }
}

std::vector<SortField> sort_fields_for(const TableMetadata& metadata, const Schema& schema) {
  const std::vector<NamedField> before = named_fields(metadata.schema());
  const std::vector<NamedField> after = named_fields(schema);
  std::vector<SortField> terms;
  for (SortField term : metadata.sort_order().fields) {
    if (schema.find(term.source_id) == nullptr) {
      const auto old =
          std::ranges::find(before, term.source_id, [](const NamedField& named) { return named.field->id; });
      const auto heir = old == before.end() ? after.end() : std::ranges::find(after, old->name, &NamedField::name);
      if (heir == after.end() || !has_one_value_per_row(schema, heir->field->id) ||
          !term.transform.accepts(heir->field->type)) {
        continue;
      }
      term.source_id = heir->field->id;
    }
    terms.push_back(std::move(term));
  }
  return terms;
}

}  // namespace

std::vector<Difference> differences(const Schema& schema, std::span<const Field> incoming) {
  std::vector<Difference> found;
  compare_members(schema.fields, incoming, "", found);
  return found;
}

void resolve(Evolution& evolution, const Difference& difference) {
  std::vector<Field>& fields = *siblings_of(evolution.schema.fields, difference.field.id);
  const auto field = std::ranges::find(fields, difference.field.id, &Field::id);
  if (!difference.incoming) {
    evolution.changes.push_back(fmt::format("drop column {}", printable(difference.name)));
    fields.erase(field);
    return;
  }
  evolution.changes.push_back(fmt::format("change column {} from {} to {}", printable(difference.name),
                                          printable(to_string(field->type), 200),
                                          printable(to_string(*difference.incoming), 200)));
  std::vector<Field> heir = {{.name = field->name, .type = *difference.incoming, .doc = field->doc}};
  assign_fresh_ids(heir, evolution.last_column_id);
  *field = std::move(heir.front());
}

Schema with_earlier_types(Schema schema, const Schema& earlier) {
  take_earlier_types(schema.fields, earlier.fields);
  return schema;
}

std::optional<FieldId> predecessor_of(const TableMetadata& metadata, FieldId id, int schema_id) {
  for (auto earlier = metadata.schemas.rbegin(); earlier != metadata.schemas.rend(); ++earlier) {
    if (earlier->id == schema_id) {
      return earlier->find(id) == nullptr ? std::nullopt : std::optional(id);
    }
    const auto before = std::next(earlier);
    if (const Field* field = earlier->find(id); field != nullptr && before != metadata.schemas.rend()) {
      const Field* namesake = before->find(id) == nullptr ? before->find(field->name) : nullptr;
      id = namesake != nullptr && earlier->find(namesake->id) == nullptr ? namesake->id : id;
    }
  }
  return std::nullopt;
}

Schema with_dropped_fields(Schema schema, const Schema& earlier) {
  take_dropped_fields(schema.fields, earlier.fields);
  return schema;
}

std::vector<Update> layout_updates_for(const TableMetadata& metadata, const Schema& schema) {
  std::vector<Update> updates = updates_for_sort_order(metadata, sort_fields_for(metadata, schema));
  std::set<std::string> dropped;
  std::ranges::for_each(named_fields(metadata.schema()), [&](const NamedField& named) { dropped.insert(named.name); });
  std::ranges::for_each(named_fields(schema), [&](const NamedField& named) { dropped.erase(named.name); });
  // Java refuses metadata with a `write.*.column.NAME` property for a column that does not exist.
  constexpr std::string_view kOfColumn = ".column.";
  RemoveProperties orphaned;
  for (const auto& [name, value] : metadata.properties) {
    if (const std::size_t place = name.find(kOfColumn); name.starts_with("write.") && place != std::string::npos &&
                                                        dropped.contains(name.substr(place + kOfColumn.size()))) {
      orphaned.names.push_back(name);
    }
  }
  if (!orphaned.names.empty()) {
    updates.emplace_back(std::move(orphaned));
  }
  return updates;
}

}  // namespace floeline::iceberg
