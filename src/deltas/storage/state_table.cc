#include "deltas/storage/state_table.h"

#include <ranges>

#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <nlohmann/json.hpp>

#include "commit/publisher.h"
#include "data/columns/arrow_types.h"
#include "data/columns/conformed_rows.h"
#include "deltas/query_tree.h"
#include "exec/batch_ops.h"
#include "exec/reshape.h"
#include "iceberg/types/schema_evolution.h"
#include "maintenance/automatic.h"

namespace floeline::deltas {
namespace {

constexpr const char* kShapeProperty = "floeline.delta-state.shape";
constexpr int kFormatVersion = 1;
/// In place of a pipeline's name, since a `sync` target has only one.
constexpr const char* kWriter = "state";
constexpr const char* kLayerColumn = "layer";
constexpr const char* kWeightColumn = "weight";

iceberg::TableDefinition state_definition() {
  constexpr iceberg::FieldId kFirstPartitionField = 1000;
  return {.schema = {.fields = {{.id = 1, .name = kLayerColumn, .type = {.id = iceberg::TypeId::Long}},
                                {.id = 2, .name = kWeightColumn, .type = {.id = iceberg::TypeId::Int}}}},
          .spec = {.fields = {{.source_id = 1, .field_id = kFirstPartitionField, .name = kLayerColumn}}},
          .properties = {{kStateVersionProperty, std::to_string(kFormatVersion)},
                         {"write.parquet.compression-codec", "zstd"}}};
}

std::string stored_name(const Operator& op, const Column& column) { return fmt::format("op{}{}", op.number, column); }

/// The operator's columns, its weight and its layer.
iceberg::Schema schema_of(const Operator& op, const iceberg::Schema& all) {
  iceberg::Schema schema{.id = all.id};
  const auto add = [&](const std::string& name) {
    const iceberg::Field* field = all.find(name);
    if (field == nullptr) {
      throw Error(ErrorKind::Corrupt, "The table of state has lost its column {}", name);
    }
    schema.fields.push_back(*field);
  };
  for (const Column& column : op.columns) {
    add(stored_name(op, column));
  }
  add(kWeightColumn);
  add(kLayerColumn);
  return schema;
}

}  // namespace

std::int64_t layer_of(const iceberg::DataFile& file) {
  const auto* id =
      file.spec_id == 0 && !file.partition.empty() ? std::get_if<std::int64_t>(file.partition.data()) : nullptr;
  return id == nullptr ? 0 : *id;
}

std::set<std::int64_t> layers_named_by(const std::string& named) {
  std::set<std::int64_t> ids;
  const Json json = parse_json(named.empty() ? "{}" : named);
  for (const Json& layers : json.is_object() ? json.value("layers", Json::object()) : Json::object()) {
    std::ranges::for_each(layers, [&](const Json& layer) { ids.insert(layer.at(0).get<std::int64_t>()); });
  }
  return ids;
}

StateTable::StateTable(sources::ReadContext& reading, config::TableRef target, const QueryTree& tree,
                       const std::string& named)
    : reading_(reading), name_(std::move(target)), shape_(tree.shape()) {
  name_.name.table += kStateSuffix;
  if (std::optional<iceberg::Table> found = reading.catalogs.of(name_).find(name_.name)) {
    if (found->metadata->property(kStateVersionProperty, "") != std::to_string(kFormatVersion)) {
      throw Error(ErrorKind::Unsupported, "its state belongs in {}, which is another table or a later release's",
                  name_.to_string());
    }
    table_ = std::move(*found);
    exists_ = true;
  }
  why_unusable_ = find_layers(tree, named);
  if (why_unusable_) {
    layers_.clear();
  }
}

StateTable::~StateTable() = default;

bool StateTable::has_shape() const { return exists_ && table_.metadata->property(kShapeProperty, "") == shape_; }

std::vector<iceberg::LiveFile> StateTable::files_of(const iceberg::Table& table) const {
  return iceberg::plan_scan(reading_.context, table, table.metadata->head(), table.metadata->schema());
}

std::optional<std::string> StateTable::find_layers(const QueryTree& tree, const std::string& named) {
  const Json json = parse_json(named.empty() ? "{}" : named);
  if (json.value("version", 0) != kFormatVersion || json.value("shape", "") != shape_) {
    return "it has no state yet for its deltas to go on from";
  }
  if (!tree.stores_rows()) {
    return std::nullopt;
  }
  std::string lost = fmt::format("its state in {} was lost or changed", name_.to_string());
  if (!has_shape()) {
    return lost;
  }
  const commit::TableState writers = commit::read_state(*table_.metadata, table_.metadata->head());
  if (const commit::PipelineState* own = writers.find(kWriter); own == nullptr || own->is_stale) {
    return lost;
  }
  std::map<std::int64_t, Layer> found;
  for (const auto& [file, deletes] : files_of(table_)) {
    found[layer_of(file)].rows += file.record_count;
    found[layer_of(file)].bytes += file.size_bytes;
  }
  for (const auto& [number, layers] : json.at("layers").items()) {
    for (const auto& [id, rows] : layers.get<std::vector<std::pair<std::int64_t, std::int64_t>>>()) {
      if (found[id].rows != rows || found.contains(0)) {
        published_.clear();
        return lost;
      }
      layers_[std::stoi(number)].push_back({.id = id, .rows = rows, .bytes = found[id].bytes});
      published_.insert(id);
    }
  }
  return std::nullopt;
}

exec::RowSourcePtr StateTable::read(engine::Engine& engine, const Operator& op, std::size_t first, const Keys& keys) {
  iceberg::Schema schema = schema_of(op, table_.metadata->schema());
  const auto width = static_cast<int>(schema.fields.size()) - 1;
  std::vector<int> places;
  for (const Column& column : keys.columns) {
    places.push_back(static_cast<int>(std::ranges::find(op.columns, column) - op.columns.begin()));
  }
  std::vector<exec::RowSourcePtr> parts;
  for (Layer& layer : layers_[op.number] | std::views::drop(first)) {
    const bool is_read_whole = layer.rows <= kRowsReadWhole;
    if (!layer.kept) {
      const engine::ScanTerms lookup = is_read_whole ? engine::ScanTerms{} : lookup_of(engine, keys, schema, places);
      const iceberg::Expression filter = iceberg::Expression::all_of(
          {{.op = iceberg::Expression::Op::Eq, .field_id = schema.fields.back().id, .value = layer.id}, lookup.filter});
      parts.push_back(
          exec::first_columns(engine.scan(table_, table_.metadata->head(), schema, filter, lookup.match), width));
      if (!is_read_whole) {
        continue;
      }
      layer.kept = engine.keep("Reading stored rows", parts.back());
      parts.pop_back();
    }
    parts.push_back(layer.kept);
  }
  schema.fields.pop_back();
  return exec::concatenate(data::to_arrow(schema.fields), std::move(parts));
}

void StateTable::replace_layers(const Operator& op, std::size_t first, exec::RowSourcePtr rows) {
  // Ids rise, so that manifests are skipped by them, and a run that does not publish leaves its ids unused.
  constexpr int kRandomBits = 24;
  const std::int64_t commit = exists_ ? table_.metadata->last_sequence_number + 1 : 1;
  std::int64_t id = 0;
  do {
    id = (commit << kRandomBits) + static_cast<std::int64_t>(reading_.context.random.below(1 << kRandomBits));
  } while (std::ranges::contains(new_layers_, id, &NewLayer::id));
  std::vector<Layer>& layers = layers_[op.number];
  layers.resize(first);
  if (rows->estimated_rows() > 0) {
    layers.push_back({.id = id, .rows = rows->estimated_rows()});
  }
  new_layers_.push_back({&op, id, std::move(rows)});
}

std::string StateTable::to_json() const {
  Json json = {{"version", kFormatVersion}, {"shape", shape_}, {"layers", Json::object()}};
  for (const auto& [number, layers] : layers_) {
    for (const Layer& layer : layers) {
      json["layers"][std::to_string(number)].push_back({layer.id, layer.rows});
    }
  }
  return dump_json(json);
}

iceberg::Schema StateTable::next_schema() const {
  const iceberg::TableMetadata& metadata = *table_.metadata;
  iceberg::Schema schema = metadata.schema();
  const auto is_known = [&](const NewLayer& layer) {
    return std::ranges::all_of(layer.op->columns, [&](const Column& column) {
      return schema.find(stored_name(*layer.op, column)) != nullptr;
    });
  };
  if (has_shape() && std::ranges::all_of(new_layers_, is_known)) {
    return schema;
  }
  std::vector<iceberg::Field> fields;
  for (const NewLayer& layer : new_layers_) {
    for (int place = 0; const Column& column : layer.op->columns) {
      fields.push_back({.name = stored_name(*layer.op, column),
                        .type = data::from_arrow(*layer.rows->schema()->field(place++), metadata.format_version)});
    }
  }
  iceberg::FieldId last_id = metadata.last_column_id;
  iceberg::assign_fresh_ids(fields, last_id);
  schema.id = std::ranges::max(metadata.schemas, {}, &iceberg::Schema::id).id + 1;
  schema.fields.resize(state_definition().schema.fields.size());
  schema.fields.append_range(fields);
  return schema;
}

/// A file has only its own operator's columns.
iceberg::FileChanges StateTable::write(engine::Engine& engine, const iceberg::Schema& all,
                                       const NewLayer& layer) const {
  const iceberg::Schema schema = schema_of(*layer.op, all);
  arrow::FieldVector named = layer.rows->schema()->fields();
  named.push_back(arrow::field(kLayerColumn, arrow::int64()));
  for (std::size_t i = 0; i < named.size(); ++i) {
    named[i] = named[i]->WithName(schema.fields[i].name);
  }
  const exec::Batch id = arrow::RecordBatch::Make(arrow::schema({named.back()}), 1, {exec::int64_array({layer.id})});
  const exec::RowSourcePtr rows =
      exec::rearrange(layer.rows, arrow::schema(named), exec::leading_columns(named.size()), id);
  const std::unique_ptr<engine::Changes> changes =
      engine.new_changes(table_, schema, {}, rows->estimated_rows(), nullptr);
  changes->add(data::conformed_rows(rows, schema.fields, name_.to_string()));
  changes->finish();
  changes->merge(table_, nullptr, {});
  return changes->write();
}

bool StateTable::publish(engine::Engine& engine) {
  catalog::Catalog& catalog = reading_.catalogs.of(name_);
  if (!exists_) {
    iceberg::TableDefinition definition = state_definition();
    maintenance::make_self_maintaining(definition, catalog.abilities(name_.name));
    table_ = catalog.prepare(name_.name, definition);
  }
  const iceberg::Schema schema = next_schema();
  if (schema.id != table_.metadata->schema().id) {
    published_.clear();
  }
  std::vector<iceberg::DataFile> added;
  for (const NewLayer& layer : new_layers_) {
    if (layer.rows->estimated_rows() > 0) {
      added.append_range(write(engine, schema, layer).added);
    }
  }
  const auto propose = [&](const iceberg::Table& table) {
    commit::Proposal proposal{.files = {.added = added}};
    for (iceberg::LiveFile& live : files_of(table)) {
      if (!published_.contains(layer_of(live.file))) {
        proposal.files.removed.push_back(std::move(live.file));
      }
    }
    // The publisher sees by this that another run has come first, and the next run that someone else has written.
    const bool is_stale =
        !published_.empty() &&
        !commit::rows_are_same(*table.metadata, commit::id_of(table_.metadata->head()), table.metadata->head());
    proposal.state.pipelines[kWriter] = {.run_id = reading_.run_id, .is_stale = is_stale};
    return proposal;
  };
  commit::Participant participant{
      .catalog = &catalog,
      .name = name_.name,
      .table = table_,
      .is_new = !exists_,
      .schema = schema,
      .properties = has_shape() ? iceberg::Properties{} : iceberg::Properties{{kShapeProperty, shape_}},
      .uses_branch = false,
      .propose = propose};
  const bool is_published =
      commit::publish(reading_.context, {.pipeline = kWriter, .id = reading_.run_id}, {&participant, 1});
  table_ = participant.table;
  return is_published;
}

bool StateTable::commit(engine::Engine& engine) {
  if (!has_committed_ && !new_layers_.empty()) {
    try {
      has_committed_ = publish(engine);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::Transient || error.kind() == ErrorKind::Interrupted) {
        throw;
      }
      reading_.context.events.warn("Could not write {}, so the next run will recompute: {}", name_.to_string(),
                                   error.message());
      new_layers_.clear();
    }
  }
  return has_committed_.value_or(true);
}

void StateTable::maintain_if_due() {
  // Only a run that is about to lose to another reads an older snapshot.
  constexpr std::int64_t kKeptMs = 3'600'000;
  if (has_committed_ == true) {
    maintenance::maintain_own_table(reading_.context, {&reading_.catalogs.of(name_), name_.name, table_}, kKeptMs);
  }
}

}  // namespace floeline::deltas
