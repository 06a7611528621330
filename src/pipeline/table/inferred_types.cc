#include "pipeline/table/inferred_types.h"

#include <algorithm>
#include <ranges>

#include <nlohmann/json.hpp>

#include "formats/json/name_index.h"
#include "iceberg/metadata/name_mapping.h"
#include "pipeline/table/given_columns.h"
#include "pipeline/table/schema_change.h"

namespace floeline::pipeline {
namespace {

using iceberg::Field;
using iceberg::TypeId;

constexpr int kInferredTypesVersion = 1;

bool holds_whole_numbers(const iceberg::Type& type) {
  return type.id == TypeId::Int || type.id == TypeId::Long || (type.id == TypeId::Decimal && type.scale == 0);
}

/// A string can widen only if it has held no value, which rewriting it finds out where no record says so.
bool widens_to(const iceberg::Type& stored, const iceberg::Type& incoming) {
  if (stored.id == incoming.id && stored.is_nested()) {
    return std::ranges::equal(stored.fields, incoming.fields, [](const Field& left, const Field& right) {
      return left.type.id == right.type.id && !left.type.is_nested() ? true : widens_to(left.type, right.type);
    });
  }
  return (holds_whole_numbers(stored) && incoming.id == TypeId::Double) ||
         (stored.id == TypeId::String && incoming.id != TypeId::Binary);
}

/// `shown` is the source's column or member of that name, or null if these rows have no value there.
void mark_untyped(const Field& field, const Field* shown, const iceberg::Schema& stored,
                  sources::InferredTypes& types) {
  for (const Field& member : field.type.fields) {
    mark_untyped(member, shown == nullptr ? nullptr : formats::find_field(shown->type.fields, member.name), stored,
                 types);
  }
  if (shown != nullptr && shown->type.id != TypeId::Unknown) {
    if (field.type.id == TypeId::String) {
      types.untyped.erase(field.id);
    }
  } else if (field.type.id == TypeId::String && stored.find(field.id) == nullptr) {
    types.untyped.insert(field.id);
  }
}

}  // namespace

sources::InferredTypes stored_inferred_types(const iceberg::TableMetadata& metadata, const commit::TableState& state,
                                             const Writer& writer) try {
  const std::string text = metadata.property(kInferredTypesProperty, "");
  sources::InferredTypes types;
  if (text.empty()) {
    // A pipeline declares its types anew in every run. What a load declared before there was a record is not known.
    if (!writer.is_load() && state.pipelines.size() == 1 && state.find(writer.name) && was_made_from_rows(metadata)) {
      types.columns.insert_range(metadata.schema().fields | std::views::transform(&Field::id));
    }
    return types;
  }
  const Json json = Json::parse(text);
  if (json.at("version") != kInferredTypesVersion) {
    throw Json::other_error::create(0, "it is from a later release", nullptr);
  }
  json.at("columns").get_to(types.columns);
  // Another engine has written rows since, and may have given those strings values.
  if (!std::ranges::all_of(std::views::values(state.pipelines), &commit::PipelineState::is_stale)) {
    json.at("untyped").get_to(types.untyped);
  }
  return types;
} catch (const Json::exception&) {
  throw Error(ErrorKind::Corrupt, "The property {} of the table at {} is damaged, or from a later release",
              kInferredTypesProperty, metadata.location)
      .with_hint("Use the release that wrote it, or remove the property.");
}

sources::InferredTypes widenable_types(const iceberg::TableMetadata& metadata, sources::InferredTypes types,
                                       std::span<const std::string> identifier) {
  // Files without field ids are read by name, so the new field would be given the old one's values.
  if (!iceberg::name_mapping_of(metadata).empty()) {
    return {};
  }
  for (const Field& field : metadata.schema().fields) {
    if (!key_role_of(metadata, field, identifier).empty()) {
      types.columns.erase(field.id);
    }
  }
  return types;
}

bool is_widening(const iceberg::Schema& stored, const iceberg::Difference& difference, const InferredRows& rows) {
  const std::vector<const Field*> path = stored.path_to(difference.field.id);
  if (!difference.incoming || path.empty() || !rows.target->inferred.columns.contains(path.front()->id)) {
    return false;
  }
  const std::string& name = path.front()->name;
  // Stored values have lost their spelling, so they become text only if all of them are read again.
  if (rows.columns.is_everything && difference.incoming->id == TypeId::String && !difference.field.type.is_nested() &&
      formats::find_field(rows.columns.declared, name) != nullptr) {
    return true;
  }
  if (!widens_to(difference.field.type, *difference.incoming)) {
    return false;
  }
  return rows.target->computes(name) ? rows.columns.has_retyped
                                     : formats::find_field(rows.columns.shown, name) != nullptr;
}

std::optional<std::string> record_inferred_types(const iceberg::TableMetadata& metadata, sources::InferredTypes types,
                                                 std::vector<Field> stored, const iceberg::Schema& schema,
                                                 const iceberg::Schema& incoming,
                                                 const std::optional<InferredRows>& rows) {
  const iceberg::Schema before{.fields = std::move(stored)};
  const std::string recorded = metadata.property(kInferredTypesProperty, "");
  if (!rows && recorded.empty()) {
    return std::nullopt;
  }
  for (const Field& field : schema.fields) {
    if (incoming.find_ignoring_case(field.name) == nullptr) {
      continue;
    }
    const bool is_computed = rows && rows->target->computes(field.name);
    const Field* shown = rows && !is_computed ? formats::find_field(rows->columns.shown, field.name) : nullptr;
    // Any other source of values may have filled what was untyped.
    mark_untyped(field, shown != nullptr ? shown : &field, before, types);
    if (shown != nullptr && formats::find_field(rows->columns.declared, field.name) != nullptr) {
      types.columns.erase(field.id);
    } else if ((shown != nullptr || is_computed) && before.find(field.id) == nullptr) {
      types.columns.insert(field.id);
    }
  }
  std::string text =
      dump_json({{"version", kInferredTypesVersion}, {"columns", types.columns}, {"untyped", types.untyped}});
  return text == recorded ? std::nullopt : std::optional(std::move(text));
}

}  // namespace floeline::pipeline
