#include "lifecycle/column_changes.h"

#include <algorithm>
#include <ranges>

#include "base/error.h"
#include "base/text.h"
#include "config/columns.h"
#include "data/index/table_indexes.h"
#include "iceberg/metadata/name_mapping.h"
#include "iceberg/types/field_names.h"
#include "iceberg/types/schema_difference.h"
#include "iceberg/types/schema_evolution.h"
#include "pipeline/table/history_columns.h"
#include "pipeline/table/schema_change.h"

namespace floeline::lifecycle {
namespace {

using iceberg::Field;
using iceberg::FieldId;
using iceberg::Schema;

/// By its dotted name, exactly or else ignoring case. Null if there is none.
const Field* field_named(const Schema& schema, const std::string& name) {
  const std::vector<iceberg::NamedField> all = iceberg::named_fields(schema);
  auto found = std::ranges::find(all, name, &iceberg::NamedField::name);
  if (found == all.end()) {
    found = std::ranges::find_if(all, [&](const auto& other) { return equals_ignoring_case(other.name, name); });
  }
  return found == all.end() ? nullptr : found->field;
}

Field* mutable_field(std::vector<Field>& fields, FieldId id) {
  for (Field& field : fields) {
    if (Field* found = field.id == id ? &field : mutable_field(field.type.fields, id)) {
      return found;
    }
  }
  return nullptr;
}

class ColumnEditor {
 public:
  explicit ColumnEditor(const iceberg::TableMetadata& metadata)
      : metadata_(metadata),
        last_id_(metadata.last_column_id),
        rules_(pipeline::read_write_rules(metadata, commit::read_state(metadata, metadata.head()))),
        is_history_(metadata.properties.contains(pipeline::kHistoryProperty)),
        changes_{.schema = metadata.schema(), .properties = metadata.properties} {
    if (rules_ && rules_->sequence_by) {
      sequence_id_ = metadata.schema().find(*rules_->sequence_by)->id;
    }
  }

  void rename(const std::string& from, const std::string& to) {
    if (const Field* then = field_named(schema(), from) == nullptr ? former(from) : nullptr;
        then != nullptr && has_become(*then, to)) {
      return;
    }
    Field& field = existing(from);
    if (field.name != to) {
      refuse_if_made(field, "renamed");
      check_name_is_free(siblings_of(field, from), to, field.id);
      field.name = to;
      changes_.phrases.push_back(fmt::format("rename column {} to {}", from, to));
    }
  }

  void drop(const std::string& name) {
    if (field_named(schema(), name) == nullptr && former(name) != nullptr &&
        schema().find(former(name)->id) == nullptr) {
      return;
    }
    const Field field = existing(name);
    refuse_if_made(field, "dropped");
    std::vector<Field>& siblings = siblings_of(field, name);
    const std::string_view role = field.id == sequence_id_ ? "order of updates" : role_of(field);
    if (!role.empty() || siblings.size() == 1) {
      throw Error(ErrorKind::Config, "{} cannot be dropped, as it is {}", printable(name),
                  role.empty() ? "the only column" : fmt::format("in the table's {}", role))
          .with_hint(
              "{}", role == "partitioning"
                        ? "Other engines cannot read a table whose partitionings, even former ones, lack their columns."
                    : role == "identifier" ? "Give it another --identifier first."
                                           : "Keep it, or start a new table.");
    }
    std::erase_if(siblings, [&](const Field& other) { return other.id == field.id; });
    changes_.phrases.push_back("drop column " + name);
  }

  void add(Field field) {
    const std::string name = field.name;
    if (const Field* known = field_named(schema(), name);
        known != nullptr && iceberg::to_string(known->type) == iceberg::to_string(field.type)) {
      return;
    }
    check_version(field);
    const std::size_t dot = name.rfind('.');
    const Field* parent = dot == std::string::npos ? nullptr : field_named(schema(), name.substr(0, dot));
    const bool is_member = parent != nullptr && parent->type.id == iceberg::TypeId::Struct;
    std::vector<Field>& siblings =
        is_member ? mutable_field(schema().fields, parent->id)->type.fields : schema().fields;
    field.name = is_member ? name.substr(dot + 1) : name;
    check_name_is_free(siblings, field.name, 0);
    changes_.phrases.push_back(fmt::format("add column {} ({})", name, iceberg::to_string(field.type)));
    siblings.push_back(with_fresh_ids(std::move(field)));
  }

  void retype(const Field& wanted) {
    Field& field = existing(wanted.name);
    refuse_if_made(field, "given another type");
    check_version(wanted);
    if (field.id == sequence_id_) {
      refuse_other_order(field, wanted.type);
    }
    if (is_history_ && field.id == sequence_id_) {
      for (const char* name : {sources::kValidFromColumn, sources::kValidToColumn}) {
        give_type(existing(name), {.name = name, .type = wanted.type});
      }
    }
    give_type(field, wanted);
  }

  void identify_by(const std::vector<std::string>& names) {
    std::vector<FieldId> ids;
    for (const std::string& name : names) {
      const Field& field = schema().fields[config::column_index(schema(), name, "identifier", "the table")];
      check_key_type(field);
      ids.push_back(field.id);
    }
    std::ranges::sort(ids);
    ids.erase(std::ranges::unique(ids).begin(), ids.end());
    if (std::ranges::is_permutation(ids, schema().identifier_ids)) {
      return;
    }
    if (is_history_) {
      throw Error(ErrorKind::Config, "A history's versions follow from its identifier, so that cannot change")
          .with_hint("Start a new table.");
    }
    for (Field& field : schema().fields) {
      field.required = std::ranges::contains(ids, field.id) ||
                       (field.required && !std::ranges::contains(schema().identifier_ids, field.id));
    }
    schema().identifier_ids = std::move(ids);
    changes_.changes_identifier = true;
    changes_.phrases.push_back(names.empty() ? "identify rows by nothing" : "identify rows by " + join(names));
  }

  ColumnChanges finish() {
    if (!changes_.phrases.empty()) {
      schema().id = pipeline::schema_id_for(metadata_, schema());
      follow_in_properties();
    }
    return std::move(changes_);
  }

 private:
  /// Text that is to be a number was meant as one, but a history's versions are in its order already.
  void refuse_other_order(const Field& sequence, const iceberg::Type& wanted) const {
    const auto is_text = [](const iceberg::Type& type) {
      return type.id == iceberg::TypeId::String || type.id == iceberg::TypeId::Binary;
    };
    if (is_text(wanted) != is_text(sequence.type) && (is_text(wanted) || is_history_)) {
      throw Error(ErrorKind::Config,
                  "{} gives the order of updates, and {} has another order than {}: as text, 9 comes after 10",
                  printable(sequence.name), iceberg::to_string(wanted), iceberg::to_string(sequence.type))
          .with_hint("Keep its type, or start a new table.");
    }
  }

  /// Whether the field, or one that has replaced it, now has that name.
  [[nodiscard]] bool has_become(const Field& then, const std::string& name) const {
    const Field* now =
        changes_.schema.find(then.id) != nullptr ? changes_.schema.find(then.id) : changes_.schema.find(name);
    return now != nullptr && now->name == name &&
           std::ranges::any_of(metadata_.schemas, [&](const iceberg::Schema& earlier) {
             return now->id == then.id || iceberg::predecessor_of(metadata_, now->id, earlier.id) == then.id;
           });
  }

  Schema& schema() { return changes_.schema; }

  Field& existing(const std::string& name) {
    const Field* field = field_named(schema(), name);
    if (field == nullptr) {
      throw Error(ErrorKind::Config, "There is no column '{}'", printable(name))
          .with_hint("{}", suggest(name, schema().names()));
    }
    return *mutable_field(schema().fields, field->id);
  }

  /// The field that last had the name.
  [[nodiscard]] const Field* former(const std::string& name) const {
    for (const Schema& earlier : std::views::reverse(metadata_.schemas)) {
      if (const Field* field = field_named(earlier, name)) {
        return field;
      }
    }
    return nullptr;
  }

  std::vector<Field>& siblings_of(const Field& field, const std::string& name) {
    const std::vector<const Field*> path = schema().path_to(field.id);
    if (path.size() == 1) {
      return schema().fields;
    }
    Field& parent = *mutable_field(schema().fields, path[path.size() - 2]->id);
    if (parent.type.id != iceberg::TypeId::Struct) {
      throw Error(ErrorKind::Config, "{} is a part of a list or a map, and no column", printable(name));
    }
    return parent.type.fields;
  }

  void check_name_is_free(const std::vector<Field>& siblings, const std::string& name, FieldId own) const {
    const auto clashes = [&](const Field& other) { return other.id != own && equals_ignoring_case(other.name, name); };
    const auto names_partition = [&](const iceberg::PartitionSpec& spec) {
      return std::ranges::any_of(spec.fields, [&](const iceberg::PartitionField& field) {
        return field.name == name &&
               (field.source_id != own || field.transform.kind != iceberg::Transform::Kind::Identity);
      });
    };
    if (trim(name).empty()) {
      throw Error(ErrorKind::Usage, "A column needs a name");
    }
    if (std::ranges::any_of(siblings, clashes) ||
        (&siblings == &changes_.schema.fields && std::ranges::any_of(metadata_.specs, names_partition))) {
      throw Error(ErrorKind::Config, "There is a column or a partition field named {} already", printable(name))
          .with_hint("Choose another name. To change a column's type, use --retype.");
    }
  }

  void check_version(const Field& field) const {
    if (const int needed = iceberg::minimum_format_version(field.type); needed > metadata_.format_version) {
      throw Error(ErrorKind::Config, "The type of {} needs format version {}", printable(field.name), needed)
          .with_hint("Add --format-version {}.", needed);
    }
  }

  static void check_key_type(const Field& field) {
    if (field.type.is_nested() || field.type.is_floating() || !iceberg::has_ordered_values(field.type)) {
      throw Error(ErrorKind::Config, "{} cannot identify rows with the type {}", printable(field.name),
                  iceberg::to_string(field.type))
          .with_hint("Use text, integers, decimals, dates or times.");
    }
  }

  void refuse_if_made(const Field& field, std::string_view what) const {
    if (sources::is_made_by({.keeps_versions = is_history_}, field.name)) {
      throw Error(ErrorKind::Config, "{} is made by write: history, and cannot be {}", field.name, what);
    }
  }

  [[nodiscard]] std::string_view role_of(const Field& field) const {
    iceberg::TableMetadata edited = metadata_;
    edited.schemas = {changes_.schema};
    return pipeline::key_role_of(edited, field, {});
  }

  Field with_fresh_ids(Field field) {
    std::vector fields = {std::move(field)};
    iceberg::assign_fresh_ids(fields, last_id_);
    return std::move(fields.front());
  }

  void give_type(Field& field, const Field& wanted) {
    const std::string from = iceberg::to_string(field.type);
    const std::string to = iceberg::to_string(wanted.type);
    if (from == to) {
      return;
    }
    const bool is_key = std::ranges::contains(schema().identifier_ids, field.id);
    if (is_key) {
      check_key_type(wanted);
    }
    // Version 3's promotion of a date changes what some partitionings give.
    if (iceberg::is_promotion(field.type, wanted.type,
                              field.type.id == iceberg::TypeId::Date ? 2 : metadata_.format_version)) {
      field.type = wanted.type;
      changes_.phrases.push_back(fmt::format("widen column {} from {} to {}", wanted.name, from, to));
      return;
    }
    const auto partitions = [&](const iceberg::PartitionSpec& spec) {
      return std::ranges::contains(spec.fields, field.id, &iceberg::PartitionField::source_id);
    };
    if (const bool is_member = schema().path_to(field.id).size() > 1;
        is_member || std::ranges::any_of(metadata_.specs, partitions)) {
      throw Error(ErrorKind::Config, "Iceberg cannot promote {} from {} to {}, and it cannot be replaced, as it is {}",
                  printable(wanted.name), from, to,
                  is_member ? "within another column" : "in a partitioning of the table")
          .with_hint("{}", is_member ? "Give --retype that whole column." : "Publish to a new table.");
    }
    Field heir =
        with_fresh_ids({.name = field.name, .type = wanted.type, .required = field.required, .doc = field.doc});
    std::ranges::replace(schema().identifier_ids, field.id, heir.id);
    sequence_id_ = sequence_id_ == field.id ? heir.id : sequence_id_;
    if (metadata_.schema().find(field.id) != nullptr) {
      changes_.replaced[heir.id] = field;
    }
    field = std::move(heir);
    changes_.phrases.push_back(fmt::format("rewrite column {} from {} to {}", wanted.name, from, to));
  }

  /// Null if it is dropped.
  [[nodiscard]] const Field* successor_of(FieldId id) const {
    const auto heir = std::ranges::find(changes_.replaced, id, [](const auto& entry) { return entry.second.id; });
    return changes_.schema.find(heir == changes_.replaced.end() ? id : heir->first);
  }

  void follow_in_properties() {
    iceberg::Properties& properties = changes_.properties;
    const auto move_value = [&](const std::string& from, const std::optional<std::string>& to) {
      if (from != to) {
        properties.erase(from);
      }
      if (to) {
        properties[*to] = metadata_.properties.at(from);
      }
    };
    const std::vector<iceberg::NamedField> after = iceberg::named_fields(schema());
    const auto name_now = [&](const std::string& name) -> std::optional<std::string> {
      const Field* before = field_named(metadata_.schema(), name);
      const auto found =
          std::ranges::find(after, before == nullptr ? nullptr : successor_of(before->id), &iceberg::NamedField::field);
      return before == nullptr ? name : found == after.end() ? std::nullopt : std::optional(found->name);
    };
    constexpr std::string_view kOfColumn = ".column.";
    for (const auto& [name, value] : metadata_.properties) {
      if (const std::size_t place = name.find(kOfColumn); name.starts_with("write.") && place != std::string::npos) {
        const std::size_t start = place + kOfColumn.size();
        move_value(name, name_now(name.substr(start)).transform([&](const std::string& now) {
          return name.substr(0, start) + now;
        }));
      } else if (name.starts_with(data::kIndexColumnsPrefix)) {
        std::vector<std::string> columns = split(name.substr(data::kIndexColumnsPrefix.size()), ',');
        std::ranges::transform(columns, columns.begin(), [&](const std::string& column) {
          return name_now(std::string(trim(column))).value_or("");
        });
        move_value(name, std::ranges::contains(columns, "")
                             ? std::nullopt
                             : std::optional(std::string(data::kIndexColumnsPrefix) + join(columns, ",")));
      }
    }
    if (sequence_id_) {
      rules_->sequence_by = schema().find(*sequence_id_)->name;
      properties[pipeline::kWriteRulesProperty] = pipeline::serialize_write_rules(*rules_, schema());
    }
    if (config::Target history; is_history_) {
      pipeline::inherit_history(metadata_, history);
      std::ranges::transform(history.track, history.track.begin(),
                             [&](const std::string& name) { return name_now(name).value_or(""); });
      std::erase(history.track, "");
      properties[pipeline::kHistoryProperty] = pipeline::history_record(schema(), history);
    }
    if (iceberg::NameMapping mapping = iceberg::name_mapping_of(metadata_); !mapping.empty()) {
      properties[iceberg::kNameMappingProperty] = iceberg::serialize_extended(std::move(mapping), schema());
    }
  }

  const iceberg::TableMetadata& metadata_;
  FieldId last_id_;
  std::optional<pipeline::WriteRules> rules_;
  std::optional<FieldId> sequence_id_;
  bool is_history_;
  ColumnChanges changes_;
};

}  // namespace

ColumnChanges change_columns(const iceberg::TableMetadata& metadata, const ColumnEdits& edits) {
  ColumnEditor editor(metadata);
  for (const auto& [from, to] : edits.renamed) {
    editor.rename(from, to);
  }
  // It may free a column to be dropped.
  const bool identifies_first = edits.identifier && !edits.dropped.empty();
  if (identifies_first) {
    editor.identify_by(*edits.identifier);
  }
  std::ranges::for_each(edits.dropped, std::bind_front(&ColumnEditor::drop, &editor));
  std::ranges::for_each(edits.added, std::bind_front(&ColumnEditor::add, &editor));
  std::ranges::for_each(edits.retyped, std::bind_front(&ColumnEditor::retype, &editor));
  if (edits.identifier && !identifies_first) {
    editor.identify_by(*edits.identifier);
  }
  return editor.finish();
}

}  // namespace floeline::lifecycle
