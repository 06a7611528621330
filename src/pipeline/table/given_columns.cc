#include "pipeline/table/given_columns.h"

#include <algorithm>

#include <arrow/array/array_nested.h>
#include <arrow/record_batch.h>
#include <nlohmann/json.hpp>

#include "iceberg/metadata/metrics_mode.h"
#include "iceberg/types/field_names.h"

namespace floeline::pipeline {
namespace {

using iceberg::Field;
using iceberg::FieldId;

constexpr int kGivenColumnsVersion = 1;

std::string given_columns_property(const std::string& writer) { return "floeline.columns." + writer; }

std::string spelling_of(const iceberg::Difference& difference) {
  return difference.incoming ? iceberg::to_string(*difference.incoming) : "absent";
}

/// `path` leads from the array's own field down to the one in question.
bool holds_any_value(const arrow::Array& values, std::span<const Field* const> path) {
  if (path.size() == 1) {
    return values.null_count() < values.length();
  }
  const iceberg::Type& type = path[0]->type;
  const auto place = static_cast<int>(path[1] - type.fields.data());
  if (type.id == iceberg::TypeId::Struct) {
    return holds_any_value(*static_cast<const arrow::StructArray&>(values).field(place), path.subspan(1));
  }
  const arrow::Array& items = *static_cast<const arrow::ListArray&>(values).values();
  return holds_any_value(
      type.id == iceberg::TypeId::Map ? *static_cast<const arrow::StructArray&>(items).field(place) : items,
      path.subspan(1));
}

}  // namespace

/// Only a table that Floeline made has both of these.
bool was_made_from_rows(const iceberg::TableMetadata& metadata) {
  return metadata.property("write.merge.mode", "") == "merge-on-read" &&
         (metadata.properties.contains(iceberg::kInferredMetricsProperty) ||
          metadata.property(iceberg::kDefaultMetricsProperty, "") == "none");
}

GivenColumns::GivenColumns(engine::Engine& engine, const iceberg::Table& table, const commit::TableState& state,
                           const Writer& writer)
    : engine_(engine), table_(table), writer_(writer) {
  for (const auto& [name, pipeline] : state.pipelines) {
    if (name == writer.name || (predecessor_.empty() && pipeline.owns_table && !writer.is_load())) {
      predecessor_ = name;
    }
  }
  read(writer.name);
  if (!record_ && !predecessor_.empty()) {
    read(predecessor_);
  }
}

void GivenColumns::read(const std::string& writer) {
  const std::string text = table_.metadata->property(given_columns_property(writer), "");
  if (text.empty()) {
    return;
  }
  const auto damaged = [&] {
    return Error(ErrorKind::Corrupt, "The property {} of {} is damaged, or from a later release",
                 given_columns_property(writer), table_.name)
        .with_hint("Use the release that wrote it, or remove the property.");
  };
  try {
    const Json json = Json::parse(text);
    if (json.at("version") != kGivenColumnsVersion) {
      throw damaged();
    }
    record_ = Record{.last_id = json.at("up-to"), .others = json.at("except"), .differing = json.at("differing")};
  } catch (const Json::exception&) {
    throw damaged();
  }
}

bool GivenColumns::is_recorded(FieldId id) const {
  return record_ && id <= record_->last_id && !record_->others.contains(id);
}

/// A table that has no record was last written before there were any, so its history must tell.
bool GivenColumns::has_given(FieldId id) const {
  if (record_ || predecessor_.empty()) {
    return is_recorded(id);
  }
  return created_table_with(id) || (writer_.mode.owns_table && has_published_values(id));
}

bool GivenColumns::is_undeclared(FieldId id) const { return !is_recorded(id) && was_made_from_rows(*table_.metadata); }

bool GivenColumns::is_change(const iceberg::Difference& difference) const {
  const FieldId id = difference.field.id;
  if (difference.incoming ? !is_recorded(id) : !has_given(id)) {
    return false;
  }
  // A sync leaves no column of its own absent, and one load says nothing of the next.
  if (!record_ || (!difference.incoming && (writer_.mode.owns_table || writer_.is_load()))) {
    return true;
  }
  const auto before = record_->differing.find(std::to_string(id));
  return before == record_->differing.end() || before->second != spelling_of(difference);
}

bool GivenColumns::created_table_with(FieldId id) const {
  const iceberg::TableMetadata& metadata = *table_.metadata;
  const iceberg::Schema& first = *std::ranges::min_element(metadata.schemas, {}, &iceberg::Schema::id);
  if (!was_made_from_rows(metadata) || first.id != 0 || first.find(id) == nullptr || metadata.head() == nullptr) {
    return false;
  }
  const iceberg::Snapshot* oldest = metadata.ancestry(metadata.head()).back();
  return commit::read_state(metadata, oldest).find(predecessor_) != nullptr;
}

/// Unless it is stale, a sync target holds no values but its query's. The last snapshot of each version is read.
bool GivenColumns::has_published_values(FieldId id) const {
  const iceberg::TableMetadata& metadata = *table_.metadata;
  const std::vector<const Field*> path = metadata.schema().path_to(id);
  if (path.empty() || path.back()->initial_default || path.back()->write_default) {
    return false;
  }
  std::set<std::string> versions;
  for (const iceberg::Snapshot* snapshot : metadata.ancestry(metadata.head())) {
    const commit::TableState state = commit::read_state(metadata, snapshot);
    const commit::PipelineState* own = state.find(predecessor_);
    const bool is_only_writer = own != nullptr && (own->owns_table || state.pipelines.size() == 1);
    if (!is_only_writer || own->is_stale || own->is_unchecked || !versions.insert(own->logic).second) {
      continue;
    }
    const iceberg::Expression has_value =
        iceberg::has_one_value_per_row(metadata.schema(), id)
            ? iceberg::Expression{.op = iceberg::Expression::Op::NotNull, .field_id = id}
            : iceberg::Expression{};
    exec::BatchStream stream = exec::read_in_order(
        engine_.local().scan(table_, snapshot, {.fields = {*path.front()}}, has_value, std::nullopt));
    while (const exec::Batch batch = stream()) {
      if (holds_any_value(*batch->column(0), path)) {
        return true;
      }
    }
  }
  return false;
}

std::pair<std::string, std::string> GivenColumns::record(const iceberg::Schema& schema,
                                                         std::span<const iceberg::Difference> differences) const {
  Record next{.last_id = std::max(schema.highest_field_id(), record_ ? record_->last_id : 0)};
  // A rollback must not bring back what others added and dropped.
  for (const FieldId id : record_ ? record_->others : std::set<FieldId>{}) {
    if (schema.find(id) == nullptr) {
      next.others.insert(id);
    }
  }
  for (const iceberg::Difference& difference : differences) {
    const bool is_others = !difference.incoming && !has_given(difference.field.id);
    if (is_others) {
      const iceberg::Schema whole{.fields = {difference.field}};
      std::ranges::for_each(iceberg::named_fields(whole),
                            [&](const iceberg::NamedField& named) { next.others.insert(named.field->id); });
    } else if (difference.incoming || !writer_.is_load()) {
      next.differing[std::to_string(difference.field.id)] = spelling_of(difference);
    }
  }
  return {given_columns_property(writer_.name), dump_json({{"version", kGivenColumnsVersion},
                                                           {"up-to", next.last_id},
                                                           {"except", next.others},
                                                           {"differing", next.differing}})};
}

}  // namespace floeline::pipeline
