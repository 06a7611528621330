#include "iceberg/types/schema_evolution.h"

#include <map>

#include "base/error.h"
#include "base/text.h"

namespace floeline::iceberg {
namespace {

// Schema::find_ignoring_case() for many names, without a pass over the fields for each.
class FieldsByName {
 public:
  explicit FieldsByName(const std::vector<Field>& fields) {
    for (std::size_t i = 0; i < fields.size(); ++i) {
      exact_.emplace(fields[i].name, i);
      if (const auto [entry, is_new] = folded_.emplace(to_lower(fields[i].name), i); !is_new) {
        entry->second.reset();
      }
    }
  }

  [[nodiscard]] std::optional<std::size_t> find(const std::string& name) const {
    if (const auto exact = exact_.find(name); exact != exact_.end()) {
      return exact->second;
    }
    const auto folded = folded_.find(to_lower(name));
    return folded == folded_.end() ? std::nullopt : folded->second;
  }

 private:
  std::map<std::string, std::size_t> exact_;
  std::map<std::string, std::optional<std::size_t>> folded_;
};

struct Widener {
  Evolution& evolution;
  int format_version;

  void widen_struct(std::vector<Field>& fields, std::span<const Field> incoming, const std::string& prefix,
                    bool in_map_key) {
    const FieldsByName by_name(fields);
    for (const Field& field : incoming) {
      if (const auto index = by_name.find(field.name)) {
        widen(fields[*index].type, field.type, prefix + fields[*index].name, in_map_key);
      } else if (!in_map_key) {  // A new member would change which keys are equal.
        std::vector<Field> added = {{.name = field.name, .type = field.type, .doc = field.doc}};
        assign_fresh_ids(added, evolution.last_column_id);
        fields.push_back(std::move(added.front()));
        evolution.changes.push_back(
            fmt::format("add column {} ({})", printable(prefix + field.name), printable(to_string(field.type), 200)));
      }
    }
  }

  void widen(Type& type, const Type& incoming, const std::string& name, bool in_map_key) {
    if (type.id == TypeId::Struct && incoming.id == TypeId::Struct) {
      widen_struct(type.fields, incoming.fields, name + ".", in_map_key);
    } else if (type.is_nested() && type.id == incoming.id) {
      for (std::size_t i = 0; i < type.fields.size(); ++i) {
        widen(type.fields[i].type, incoming.fields.at(i).type, name + "." + type.fields[i].name,
              in_map_key || (type.id == TypeId::Map && i == 0));
      }
    } else if (type.id != TypeId::Date && is_promotion(type, incoming, format_version)) {
      evolution.changes.push_back(fmt::format("widen column {} from {} to {}", printable(name), to_string(type),
                                              printable(to_string(incoming), 200)));
      type = incoming;
      assign_fresh_ids(type.fields, evolution.last_column_id);
    }
  }
};

}  // namespace

bool is_promotion(const Type& from, const Type& to, int format_version) {
  switch (from.id) {
    case TypeId::Int:
      return to.id == TypeId::Long;
    case TypeId::Float:
      return to.id == TypeId::Double;
    case TypeId::Decimal:
      return to.id == TypeId::Decimal && to.scale == from.scale && to.precision > from.precision;
    case TypeId::Date:
      return format_version >= 3 && (to.id == TypeId::Timestamp || to.id == TypeId::TimestampNs);
    case TypeId::Unknown:
      return format_version >= 3 && to.id != TypeId::Unknown;
    default:
      return false;
  }
}

void assign_fresh_ids(std::vector<Field>& fields, FieldId& last_id) {
  // Siblings before children, as Java numbers them, so that a server that assigns ids again arrives at the same ones.
  for (Field& field : fields) {
    if (last_id >= kMaxFieldId) {
      throw Error(ErrorKind::Unsupported, "The table has used up its field ids");
    }
    field.id = ++last_id;
  }
  for (Field& field : fields) {
    assign_fresh_ids(field.type.fields, last_id);
  }
}

Evolution evolve(const Schema& current, std::span<const Field> incoming, FieldId last_column_id, int format_version) {
  Evolution evolution{.schema = current, .last_column_id = last_column_id};
  Widener{evolution, format_version}.widen_struct(evolution.schema.fields, incoming, "", false);
  return evolution;
}

}  // namespace floeline::iceberg
