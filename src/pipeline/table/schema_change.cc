#include "pipeline/table/schema_change.h"

#include <algorithm>

#include "base/text.h"
#include "iceberg/metadata/name_mapping.h"

namespace floeline::pipeline {
namespace {

using config::OnSchemaChange;
using iceberg::Difference;

/// Whether the stored type is a promotion of the incoming one, and so holds all its values as they are.
bool is_narrower(const iceberg::Type& incoming, const iceberg::Type& stored) {
  if (incoming.id == stored.id && (stored.id == iceberg::TypeId::List || stored.id == iceberg::TypeId::Map)) {
    return std::ranges::equal(incoming.fields, stored.fields, [](const auto& left, const auto& right) {
      return left.type == right.type || is_narrower(left.type, right.type);
    });
  }
  return iceberg::is_promotion(incoming, stored, 2);
}

std::string describe_difference(const Difference& difference) {
  return difference.incoming ? fmt::format("column {} is now {}, not {}", printable(difference.name),
                                           printable(iceberg::to_string(*difference.incoming), 200),
                                           printable(iceberg::to_string(difference.field.type), 200))
                             : fmt::format("the rows no longer have column {}", printable(difference.name));
}

std::vector<Difference> differences_of(const iceberg::Schema& schema, const IncomingRows& rows, bool owns_table) {
  std::vector<Difference> found = iceberg::differences(schema, rows.columns.fields);
  // A sync takes its parts as one. Otherwise each counts as a write of its own.
  if (rows.lacked == nullptr || owns_table) {
    return found;
  }
  for (const iceberg::Field& field : schema.fields) {
    const auto lacks = [&](const std::vector<std::string>& part) { return std::ranges::contains(part, field.name); };
    const auto is_lost = [&](const Difference& other) { return other.field.id == field.id && !other.incoming; };
    if (std::ranges::any_of(*rows.lacked, lacks) && std::ranges::none_of(found, is_lost)) {
      found.push_back({.field = field, .name = field.name});
    }
  }
  return found;
}

/// Whether a column that the rows do not have is only NULL in them.
bool is_left_out(const iceberg::Schema& schema, const Difference& difference, const IncomingRows& rows,
                 bool owns_table) {
  if (difference.incoming || rows.lacked == nullptr || schema.path_to(difference.field.id).size() > 1) {
    return false;
  }
  const auto lacks = [&](const std::vector<std::string>& part) { return std::ranges::contains(part, difference.name); };
  return owns_table ? !std::ranges::all_of(*rows.lacked, lacks) : std::ranges::none_of(*rows.lacked, lacks);
}

/// Whether a sync target's schema is to follow the difference. Throws Config if it should, but cannot.
bool is_followed(const iceberg::TableMetadata& metadata, const config::Target& config, const GivenColumns& given,
                 const Difference& difference, std::span<const std::string> identifier) {
  const std::string_view role = key_role_of(metadata, difference.field, identifier);
  const bool fits = difference.incoming && is_narrower(*difference.incoming, difference.field.type);
  if (difference.incoming && config.on_schema_change == OnSchemaChange::Ignore) {
    return false;
  }
  if (!config.has_exact_columns && !given.is_change(difference)) {
    return difference.incoming && !fits && role.empty() && given.is_undeclared(difference.field.id);
  }
  if (!role.empty() && !fits) {
    throw Error(ErrorKind::Config, "{} cannot follow its rows: {}, and it is in the table's {}",
                config.table.to_string(), describe_difference(difference), role)
        .with_hint("{}, or publish to a new table.",
                   difference.incoming ? "Cast it to the table's type" : "Keep the column");
  }
  if (config.on_schema_change == OnSchemaChange::Ignore) {
    throw Error(ErrorKind::Config, "{} would be left with a column of NULLs: {}", config.table.to_string(),
                describe_difference(difference))
        .with_hint("Keep the column, if only as NULL, or set on_schema_change to add, which drops it.");
  }
  return role.empty();
}

void order_columns_as(const iceberg::Schema& rows, iceberg::Evolution& evolution) {
  const auto place_of = [&](const iceberg::Field& field) {
    const iceberg::Field* given = rows.find_ignoring_case(field.name);
    return given == nullptr ? std::ssize(rows.fields) : given - rows.fields.data();
  };
  if (!std::ranges::is_sorted(evolution.schema.fields, {}, place_of)) {
    std::ranges::stable_sort(evolution.schema.fields, {}, place_of);
    evolution.changes.emplace_back("reorder the columns");
  }
}

/// Files without field ids are read by name, so the new field would be given the old one's values.
void refuse_mapped_name(const iceberg::TableMetadata& metadata, const config::Target& config,
                        const Difference& difference) {
  if (difference.incoming && !iceberg::name_mapping_of(metadata).empty()) {
    throw Error(ErrorKind::Config, "{} cannot follow its rows: {}, and the table may hold files without field ids",
                config.table.to_string(), describe_difference(difference))
        .with_hint("Cast it to the table's type, or rewrite the imported files and remove the table property {}.",
                   iceberg::kNameMappingProperty);
  }
}

}  // namespace

SchemaChange schema_change_for(const iceberg::TableMetadata& metadata, const config::Target& config,
                               const Writer& writer, const GivenColumns& given, const IncomingRows& rows) {
  const bool owns_table = writer.mode.owns_table;
  SchemaChange change{.evolution = {.schema = metadata.schema(), .last_column_id = metadata.last_column_id}};
  iceberg::Evolution& evolution = change.evolution;
  if (config.on_schema_change != OnSchemaChange::Ignore) {
    evolution =
        iceberg::evolve(metadata.schema(), rows.columns.fields, metadata.last_column_id, metadata.format_version);
  }
  std::vector<Difference> remaining;
  std::vector<std::string> unfollowed;
  for (Difference& difference : differences_of(evolution.schema, rows, owns_table)) {
    if (is_left_out(evolution.schema, difference, rows, owns_table)) {
      if (!given.has_given(difference.field.id)) {
        remaining.push_back(std::move(difference));
      }
      continue;
    }
    if (owns_table && is_followed(metadata, config, given, difference, rows.identifier)) {
      refuse_mapped_name(metadata, config, difference);
      iceberg::resolve(evolution, difference);
      change.replaces_fields = true;
      continue;
    }
    if ((rows.retypes && difference.incoming && !is_narrower(*difference.incoming, difference.field.type)) ||
        (!owns_table && rows.inferred != nullptr && config.on_schema_change != OnSchemaChange::Ignore &&
         is_widening(metadata.schema(), difference, *rows.inferred))) {
      iceberg::resolve(evolution, difference);
      change.replaces_fields = change.widens_fields = true;
      continue;
    }
    // A patch is expected to leave columns out.
    if (config.on_schema_change == OnSchemaChange::Fail && (difference.incoming || !config.patches) &&
        given.is_change(difference)) {
      unfollowed.push_back(describe_difference(difference));
    }
    remaining.push_back(std::move(difference));
  }
  if (config.on_schema_change == OnSchemaChange::Fail && !(evolution.changes.empty() && unfollowed.empty())) {
    throw Error(ErrorKind::Config, "The rows do not match the schema of {}{}{}", config.table.to_string(),
                evolution.changes.empty() ? ": " : ". It would have to: ",
                printable(join(evolution.changes.empty() ? unfollowed : evolution.changes, "; "), 600))
        .with_hint("Change the query to match, or set on_schema_change to add or ignore.");
  }
  if (owns_table && config.has_exact_columns) {
    order_columns_as(rows.columns, evolution);
  }
  if (!evolution.changes.empty()) {
    evolution.schema.id = schema_id_for(metadata, evolution.schema);
  }
  change.record = given.record(evolution.schema, remaining);
  return change;
}

std::string_view key_role_of(const iceberg::TableMetadata& metadata, const iceberg::Field& field,
                             std::span<const std::string> identifier) {
  const iceberg::Schema whole{.fields = {field}};
  const auto is_within = [&](iceberg::FieldId id) { return whole.find(id) != nullptr; };
  const auto is_named = [&](const std::string& name) {
    const iceberg::Field* column = metadata.schema().find_ignoring_case(name);
    return column != nullptr && column->id == field.id;
  };
  if (std::ranges::any_of(metadata.schema().identifier_ids, is_within) || std::ranges::any_of(identifier, is_named)) {
    return "identifier";
  }
  const bool partitions = std::ranges::any_of(metadata.specs, [&](const iceberg::PartitionSpec& spec) {
    return std::ranges::any_of(spec.fields, is_within, &iceberg::PartitionField::source_id);
  });
  return partitions ? "partitioning" : "";
}

int schema_id_for(const iceberg::TableMetadata& metadata, const iceberg::Schema& schema) {
  // A REST catalog gives a schema the id of an equal one, such as one that a failed audit left.
  const auto equal = std::ranges::find_if(metadata.schemas, [&](const iceberg::Schema& other) {
    return other.fields == schema.fields && other.identifier_ids == schema.identifier_ids;
  });
  return equal != metadata.schemas.end() ? equal->id
                                         : std::ranges::max(metadata.schemas, {}, &iceberg::Schema::id).id + 1;
}

}  // namespace floeline::pipeline
