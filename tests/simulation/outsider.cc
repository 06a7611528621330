#include "simulation/outsider.h"

#include <algorithm>
#include <numeric>

#include <arrow/record_batch.h>

#include "commit/state.h"
#include "data/changes/row_diff.h"
#include "data/columns/arrow_types.h"
#include "data/index/table_indexes.h"
#include "data/merge/merge.h"
#include "data/write/file_writer.h"
#include "exec/batch_ops.h"
#include "iceberg/manifests/manifest_list.h"
#include "iceberg/manifests/manifest_reader.h"

namespace floeline::simulation {

std::optional<iceberg::Table> Outsider::find(const std::string& table) const {
  return catalog_.find(catalog::TableName::parse(table)).transform([&](iceberg::Table found) {
    found.storage = storage_;
    return found;
  });
}

void Outsider::update(const iceberg::Table& table, std::vector<iceberg::Update> updates) {
  const catalog::TableCommit commit{.name = catalog::TableName::parse(table.name), .updates = std::move(updates)};
  ensure(catalog_.commit({&commit, 1}).outcome == catalog::CommitResult::Outcome::Committed,
         "the outsider has no rival");
}

void Outsider::create_source(int format_version, const iceberg::Properties& properties, bool claims_unique) {
  const iceberg::Type number{.id = iceberg::TypeId::Long};
  const iceberg::Schema schema{.fields = {{.id = 1, .name = "id", .type = number, .required = true},
                                          {.id = 2, .name = "grp", .type = number},
                                          {.id = 3, .name = "v", .type = number}},
                               .identifier_ids = {1}};
  const auto name = catalog::TableName::parse(kSource);
  catalog_.create(
      name, catalog_.prepare(name, {.schema = schema, .properties = properties, .format_version = format_version}));
  claims_unique_ = claims_unique;
}

void Outsider::commit_files(const iceberg::Table& table, const iceberg::FileChanges& files,
                            const std::optional<commit::Rewrite>& rewrite) {
  iceberg::Properties summary;
  if (claims_unique_ && table.name == kSource) {
    summary[commit::kStateKey] = commit::serialize_state({.pipelines = {{"writer", {}}}, .unique_by = {1}});
  }
  const iceberg::Snapshot snapshot = commit::SnapshotBuilder(context_).build(
      table, table.metadata->head(), table.metadata->schema(), files, summary, rewrite);
  update(table, {iceberg::AddSnapshot{snapshot},
                 iceberg::SetRef{.name = iceberg::kMainBranch, .ref = {.snapshot_id = snapshot.id}}});
}

void Outsider::write(const std::string& table, const std::map<std::int64_t, std::optional<Row>>& rows_by_id) {
  const std::optional<iceberg::Table> found = find(table);
  if (!found) {
    return;
  }
  const iceberg::Schema& schema = found->metadata->schema();
  std::array<std::vector<std::int64_t>, 3> values;
  std::vector<iceberg::Value> types;
  for (const auto& [id, row] : rows_by_id) {
    for (std::size_t column = 0; column < values.size(); ++column) {
      values.at(column).push_back(row.value_or(Row{id, 0, 0}).at(column));
    }
    types.emplace_back(row ? "INSERT" : "DELETE");
  }
  const exec::SchemaPtr arrow_schema = data::with_change_type(data::to_arrow(schema.fields));
  const exec::Batch batch =
      arrow::RecordBatch::Make(arrow_schema, std::ssize(types),
                               {exec::int64_array(values[0]), exec::int64_array(values[1]),
                                exec::int64_array(values[2]), data::array_of({.id = iceberg::TypeId::String}, types)});
  data::ChangeSet changes(context_, schema, found->metadata->spec(), {.identifier = {0}}, batch->num_rows());
  changes.add(*exec::rows_of(arrow_schema, {batch}));
  changes.finish();
  const data::Merge merge(context_, *found, found->metadata->head(), changes, {}, exec::RowMarks(changes.numbering()));
  commit_files(*found, merge.write(), std::nullopt);
}

void Outsider::compact(const std::string& table, std::optional<int> skips_one_in) {
  const std::optional<iceberg::Table> found = find(table);
  if (!found || found->metadata->head() == nullptr) {
    return;
  }
  iceberg::Schema schema = found->metadata->schema();
  std::map<std::string, std::vector<iceberg::LiveFile>> partitions;
  for (iceberg::LiveFile& live : iceberg::plan_scan(context_, *found, found->metadata->head(), schema)) {
    if (!skips_one_in || context_.random.below(*skips_one_in) > 0) {
      partitions[iceberg::partition_key(live.file.spec_id, live.file.partition)].push_back(std::move(live));
    }
  }
  if (found->metadata->format_version >= 3) {
    schema.fields.push_back(iceberg::metadata_column(iceberg::kRowIdId));
    schema.fields.push_back(iceberg::metadata_column(iceberg::kLastUpdatedSequenceNumberId));
  }
  iceberg::FileChanges files;
  for (const auto& [key, inputs] : partitions) {
    const exec::Batch rows = exec::head(data::TableScan(context_, *found, schema, inputs), INT32_MAX);
    std::vector<std::int32_t> backwards(rows->num_rows());
    std::iota(backwards.rbegin(), backwards.rend(), 0);
    data::DataFileWriter writer(
        context_, *found, {.schema = schema, .spec_id = inputs[0].file.spec_id, .partition = inputs[0].file.partition});
    writer.write(exec::take(rows, backwards));
    std::ranges::move(writer.finish(), std::back_inserter(files.added));
    std::ranges::transform(inputs, std::back_inserter(files.removed), &iceberg::LiveFile::file);
    for (const iceberg::LiveFile& input : skips_one_in ? std::span<const iceberg::LiveFile>() : inputs) {
      for (const auto& deletes : input.deletes) {
        if (deletes->sole_data_file() == input.file.path) {
          files.removed.push_back(*deletes);
        }
      }
    }
  }
  commit_files(*found, files, commit::Rewrite{});
}

void Outsider::roll_back(const std::string& table, std::size_t most_commits) {
  const std::optional<iceberg::Table> found = find(table);
  if (const auto ancestry =
          found ? found->metadata->ancestry(found->metadata->head()) : std::vector<const iceberg::Snapshot*>{};
      ancestry.size() > 1) {
    const iceberg::SnapshotId id = ancestry[1 + context_.random.below(std::min(most_commits, ancestry.size() - 1))]->id;
    update(*found, {iceberg::SetRef{.name = iceberg::kMainBranch, .ref = {.snapshot_id = id}}});
  }
}

void Outsider::expire(const std::string& table, std::int64_t before_ms, bool drops_tags) {
  const std::optional<iceberg::Table> found = find(table);
  if (!found) {
    return;
  }
  std::vector<iceberg::Update> updates;
  std::set<iceberg::SnapshotId> named;
  for (const auto& [name, ref] : found->metadata->refs) {
    if (ref.is_tag && drops_tags) {
      updates.emplace_back(iceberg::RemoveRef{name});
    } else {
      named.insert(ref.snapshot_id);
    }
  }
  iceberg::RemoveSnapshots expired;
  for (const iceberg::Snapshot& snapshot : found->metadata->snapshots) {
    if (snapshot.timestamp_ms < before_ms && !named.contains(snapshot.id)) {
      expired.ids.push_back(snapshot.id);
    }
  }
  updates.emplace_back(std::move(expired));
  const std::set<std::string> reached_before = files_reached(context_, *found);
  update(*found, std::move(updates));
  const std::set<std::string> reached = files_reached(context_, *find(table));
  for (const std::string& location : reached_before) {
    if (!reached.contains(location)) {
      storage_->remove(location);
    }
  }
}

void Outsider::remove_orphans(const std::string& table, std::int64_t before_ms) {
  const iceberg::Table found = find(table).value();
  const std::set<std::string> reached = files_reached(context_, found);
  std::vector<std::string> orphans;
  storage_->list(found.metadata->location + "/", [&](const io::ListedFile& file) {
    if (file.modified_ms < before_ms && !reached.contains(file.location)) {
      orphans.push_back(file.location);
    }
  });
  std::ranges::for_each(orphans, [&](const std::string& location) { storage_->remove(location); });
}

bool Outsider::harm_index(const std::string& table, Harm harm) {
  const std::optional<iceberg::Table> found = find(table);
  std::vector<std::string> locations;
  if (found) {
    storage_->list(iceberg::join_location(found->metadata->location, data::kIndexFolder),
                   [&](const io::ListedFile& file) { locations.push_back(file.location); });
  }
  if (locations.empty()) {
    return false;
  }
  const auto any_location = [&] { return locations[context_.random.below(locations.size())]; };
  const std::string victim = any_location();
  std::string bytes = storage_->read(harm == Harm::Swap ? any_location() : victim, INT32_MAX);
  if (const std::size_t place = context_.random.below(bytes.size()); harm == Harm::Corrupt) {
    bytes[place] = static_cast<char>(bytes[place] ^ (1 << context_.random.below(8)));
  } else if (harm == Harm::Truncate) {
    bytes.resize(place + 1);
  }
  storage_->remove(victim);
  return harm == Harm::Lose || storage_->write_if_absent(victim, bytes);
}

std::set<std::string> files_reached(const Context& context, const iceberg::Table& table) {
  std::set<std::string> locations;
  for (const iceberg::Snapshot& snapshot : table.metadata->snapshots) {
    locations.insert(snapshot.manifest_list);
    for (const iceberg::ManifestFile& manifest : iceberg::read_manifest_list(context, table, &snapshot)) {
      if (!locations.insert(manifest.path).second) {
        continue;
      }
      iceberg::ManifestReader reader(context, table, manifest, {});
      while (const iceberg::ManifestEntry* entry = reader.next()) {
        if (entry->status != iceberg::EntryStatus::Deleted) {
          locations.insert(entry->file.path);
        }
      }
    }
  }
  return locations;
}

}  // namespace floeline::simulation
