#include "cluster/merge/merge_tasks.h"

#include <ranges>

#include <arrow/array/array_binary.h>
#include <arrow/array/builder_binary.h>
#include <arrow/record_batch.h>

#include "cluster/stages/queries.h"
#include "cluster/stages/scans.h"
#include "cluster/stages/shuffle.h"
#include "cluster/tasks/task_specs.h"
#include "data/merge/key_lookup.h"
#include "data/merge/merge.h"
#include "data/merge/merge_probe.h"
#include "data/merge/merge_write.h"
#include "engine/local_engine.h"
#include "exec/arrow_status.h"
#include "exec/batch_ops.h"
#include "iceberg/planning/plan_json.h"

namespace floeline::cluster {
namespace {

using exec::Batch;

/// The number of a file in a task's PositionExchange decides only its bucket, so any count will do.
constexpr std::size_t kPositionBuckets = 64;

/// One shard of a change set. Read again from the same shuffle files, its rows have the same ordinals.
std::unique_ptr<data::ChangeSet> open_shard(TaskContext& task_context, const Json& task) {
  const exec::RowSourcePtr rows = open_task_spec(task_context, task.at("rows"));
  const iceberg::Table table = task_context.table(task.at("table"));
  auto changes =
      std::make_unique<data::ChangeSet>(task_context.context(), task.at("schema"), table.metadata->spec(),
                                        task.at("rules"), rows->estimated_rows(), task.at("seed").get<std::uint64_t>());
  changes->add(*rows);
  changes->finish();
  return changes;
}

ShuffleFile save_ordinals(TaskContext& task_context, std::vector<exec::Ordinal> rows, std::size_t shard) {
  const std::int64_t count = std::ssize(rows);
  const Batch batch = arrow::RecordBatch::Make(ordinal_schema(), count, {exec::int64_array(std::move(rows))});
  return task_context.save(*exec::rows_of(ordinal_schema(), {batch}), shard);
}

ShuffleFile save_candidates(TaskContext& task_context, const exec::HashExchange& candidates, std::size_t shard_count) {
  const Tuning& tuning = task_context.context().tuning;
  ShuffleWriter writer(task_context.context(), candidate_schema());
  std::vector<std::int64_t> hashes;
  std::vector<std::size_t> shards;
  arrow::BinaryBuilder keys;
  arrow::BinaryBuilder values;
  const auto flush = [&] {
    const std::int64_t count = std::ssize(hashes);
    if (count > 0) {
      writer.scatter(arrow::RecordBatch::Make(candidate_schema(), count,
                                              {exec::int64_array(std::exchange(hashes, {})),
                                               exec::unwrap(keys.Finish()), exec::unwrap(values.Finish())}),
                     std::exchange(shards, {}), shard_count);
    }
  };
  for (std::size_t bucket = 0; bucket < candidates.bucket_count(); ++bucket) {
    candidates.for_each(bucket, [&](const exec::Record& record) {
      hashes.push_back(static_cast<std::int64_t>(record.hash));
      shards.push_back(shard_of(record.hash, shard_count));
      exec::check(keys.Append(record.key));
      exec::check(values.Append(record.value));
      if (std::ssize(hashes) >= tuning.batch_rows || keys.value_data_length() >= tuning.batch_bytes) {
        flush();
      }
    });
  }
  flush();
  return task_context.save(writer);
}

void read_candidates(const exec::RowSource& rows, exec::HashExchange& candidates) {
  {
    exec::HashExchange::Writer writer(candidates);
    exec::for_each_batch(rows, [&](const Batch& batch) {
      const auto& keys = static_cast<const arrow::BinaryArray&>(*batch->column(1));
      const auto& values = static_cast<const arrow::BinaryArray&>(*batch->column(2));
      for (std::int64_t row = 0; const std::uint64_t hash : exec::int64_values(batch->column(0))) {
        writer.add({.hash = hash, .key = keys.GetView(row), .value = values.GetView(row)});
        ++row;
      }
    });
  }
  candidates.finish();
}

ShuffleFile save_deletions(TaskContext& task_context, const data::PositionExchange& deletions) {
  ShuffleWriter writer(task_context.context(), deletion_schema());
  for (std::size_t bucket = 0; bucket < deletions.bucket_count(); ++bucket) {
    deletions.for_each_file(bucket, [&](std::size_t file, const iceberg::PositionSet& positions) {
      const std::int64_t count = positions.size();
      writer.add(file, arrow::RecordBatch::Make(deletion_schema(), count,
                                                {exec::int64_array(std::vector(count, static_cast<std::int64_t>(file))),
                                                 exec::int64_array(positions.between(0, INT64_MAX))}));
    });
  }
  return task_context.save(writer);
}

ShuffleFile save_written(TaskContext& task_context, const data::ChangeSet& changes,
                         const data::Resolution& resolution) {
  ShuffleWriter writer(task_context.context(), written_schema(changes.schema()));
  for (const auto& [key, partition] : changes.partitions()) {
    for (const auto& [first, stored] : partition.batches) {
      const Batch all = changes.store().get(stored);
      const Batch kept = exec::keep(all, resolution.written_rows_of(all));
      writer.add(hash_key(key), exec::append_column(kept, "_row_id", resolution.row_ids_of(kept, changes.numbering())));
    }
  }
  return task_context.save(writer);
}

iceberg::FileChanges write_rows(TaskContext& task_context, const iceberg::Table& table, const Json& task) {
  data::ChangeSet rows(task_context.context(), task.at("schema"), table.metadata->spec(task.at("spec-id")), {}, 0);
  rows.add(*open_task_spec(task_context, task.at("rows")));
  rows.finish();
  return data::Merge(task_context.context(), table, nullptr, rows, {}, exec::RowMarks(rows.numbering())).write();
}

iceberg::FileChanges remove_rows(TaskContext& task_context, const iceberg::Table& table, const Json& task) {
  const iceberg::Schema schema = task.at("schema");
  const std::vector<std::int64_t> numbers = task.at("file-numbers");
  const data::TableScan stored(task_context.context(), table, schema, iceberg::live_files_from_json(task.at("files")));
  data::PositionExchange deletions(task_context.context(), numbers.size());
  {
    data::PositionExchange::Writer writer(deletions);
    exec::for_each_batch(*open_task_spec(task_context, task.at("deletions")), [&](const Batch& batch) {
      for (const auto [file, position] :
           std::views::zip(exec::int64_values(batch->column(0)), exec::int64_values(batch->column(1)))) {
        writer.add({.file = static_cast<std::uint64_t>(std::ranges::lower_bound(numbers, file) - numbers.begin()),
                    .position = position});
      }
    });
  }
  deletions.finish();
  return data::write_deletions(task_context.context(), table, schema, stored, deletions);
}

}  // namespace

exec::SchemaPtr candidate_schema() {
  return arrow::schema({{"hash", arrow::int64()}, {"key", arrow::binary()}, {"value", arrow::binary()}});
}

exec::SchemaPtr deletion_schema() { return arrow::schema({{"file", arrow::int64()}, {"position", arrow::int64()}}); }

exec::SchemaPtr ordinal_schema() { return arrow::schema({{"ordinal", arrow::int64()}}); }

exec::SchemaPtr written_schema(const iceberg::Schema& schema) {
  const exec::SchemaPtr numbered = data::with_ordinal(schema);
  return exec::unwrap(numbered->AddField(numbered->num_fields(), arrow::field("_row_id", arrow::int64())));
}

Json ordering_task(TaskContext& task_context, const Json& task) {
  const std::unique_ptr<data::ChangeSet> changes = open_shard(task_context, task);
  const data::KeyLookup keys(task_context.context(), *changes);
  const auto find = [&](const char* name) {
    return task.contains(name)
               ? keys.find(*open_task_spec(task_context, task.at(name).at("rows")), task.at(name).at("key"))
               : nullptr;
  };
  std::vector<exec::Ordinal> withheld;
  exec::for_each_batch(*open_task_spec(task_context, task.at("withheld")),
                       [&](const Batch& batch) { withheld.append_range(exec::int64_values(batch->column(0))); });
  data::OrderedChanges ordered = data::resolve_order(task_context.context(), *changes,
                                                     {.now_micros = task.at("now"),
                                                      .oldest_kept_micros = task.at("oldest-kept"),
                                                      .null_is_absent = task.at("null-is-absent"),
                                                      .unavailable_is_absent = task.at("unavailable-is-absent"),
                                                      .doubtful_columns = task.at("doubtful-columns"),
                                                      .lacks_columns = !changes->rules().lacked_by_part.empty()},
                                                     {.tombstones = find("tombstones"),
                                                      .stored = find("stored"),
                                                      .sequences = find("sequences"),
                                                      .kept_events = find("kept-events"),
                                                      .withheld = std::move(withheld)});
  const std::size_t shard = task.at("shard");
  const auto save = [&](const exec::RowSourcePtr& rows) {
    return rows ? task_context.save(*rows, shard) : ShuffleFile{};
  };
  if (const std::optional<data::Versions>& folded = ordered.versions) {
    return {{"withheld", ShuffleFile{}},
            {"rows", save(folded->versions)},
            {"events", save(folded->events)},
            {"incomplete", save(folded->incomplete)}};
  }
  const data::Patched patched = ordered.patched.value_or(data::Patched{});
  return {
      {"withheld", ordered.patched ? ShuffleFile{} : save_ordinals(task_context, std::move(ordered.outdated), shard)},
      {"tombstones", save(ordered.tombstones)},
      {"rows", save(patched.rows)},
      {"sequences", save(patched.sequences)},
      {"incomplete", save(patched.incomplete)}};
}

Json probe_task(TaskContext& task_context, const Json& task) {
  const Context& context = task_context.context();
  const iceberg::Schema schema = task.at("schema");
  const data::TableScan stored(context, task_context.table(task.at("table")), schema,
                               iceberg::live_files_from_json(task.at("files")),
                               {.filter = task.at("filter"), .found = found_from_json(task.at("found"))});
  data::Ownership ownership{.whole_table = task.at("owns-table")};
  for (const Json& region : task.at("regions")) {
    ownership.regions.push_back({.columns = region.at("columns"),
                                 .values = region.contains("keys")
                                               ? engine::key_set_of(*open_task_spec(task_context, region.at("keys")))
                                               : nullptr});
  }

  exec::HashExchange candidates(context, 1);
  data::PositionExchange deletions(context, kPositionBuckets);
  data::probe(context, stored,
              {.schema = schema,
               .rules = task.at("rules").get<data::MergeRules>(),
               .fingerprint_seed = task.at("seed"),
               .keys = *open_key_filter(task_context, task.at("keys")),
               .ownership = ownership,
               .has_row_ids = task.at("has-row-ids"),
               .first_file = task.at("first-file")},
              candidates, deletions);
  candidates.finish();
  deletions.finish();
  return {{"candidates", save_candidates(task_context, candidates, task.at("shards"))},
          {"deletions", save_deletions(task_context, deletions)}};
}

Json resolve_task(TaskContext& task_context, const Json& task) {
  const Context& context = task_context.context();
  const std::unique_ptr<data::ChangeSet> changes = open_shard(task_context, task);
  exec::HashExchange candidates(context, changes->keys().bucket_count());
  read_candidates(*open_task_spec(task_context, task.at("candidates")), candidates);
  exec::HashExchange owned(context, candidates.bucket_count());
  data::send_owned_keys(context, *open_task_spec(task_context, task.at("owned")), owned);
  owned.finish();
  exec::RowMarks withheld(changes->numbering());
  exec::for_each_batch(*open_task_spec(task_context, task.at("withheld")), [&](const Batch& batch) {
    std::ranges::for_each(exec::int64_values(batch->column(0)), [&](exec::Ordinal row) { withheld.mark(row); });
  });

  data::PositionExchange deletions(context, kPositionBuckets);
  const data::Resolution resolution = data::resolve(context, *changes, task.at("owns-rows") ? &owned : nullptr,
                                                    withheld, task.at("has-row-ids"), candidates, deletions);
  return {{"written", save_written(task_context, *changes, resolution)},
          {"deletions", save_deletions(task_context, deletions)},
          {"updated", resolution.counts.updated}};
}

Json row_audit_task(TaskContext& task_context, const Json& task) {
  std::vector<engine::RowAudit> audits;
  for (const Json& audit : task.at("row-audits")) {
    audits.push_back({.audit = audit.at("audit"), .place = audit.at("place"), .select = audit.at("select")});
  }
  bind_relations(task_context, task.at("relations"));
  engine::FailingRows result = engine::quarantine_rows(
      task_context.session(), audits, open_task_spec(task_context, task.at("rows")), task_context.bad_rows());
  Json tallies = Json::array();
  std::ranges::transform(result.tallies, std::back_inserter(tallies), tally_to_json);
  return {{"tallies", std::move(tallies)},
          {"withheld", save_ordinals(task_context, std::move(result.failing), task.at("shard"))}};
}

Json write_task(TaskContext& task_context, const Json& task) {
  const iceberg::Table table = task_context.table(task.at("table"));
  const iceberg::FileChanges files =
      task.contains("rows") ? write_rows(task_context, table, task) : remove_rows(task_context, table, task);
  for (const iceberg::DataFile& file : files.added) {
    task_context.note_file(file.path, file.size_bytes);
  }
  return {{"added", files.added}, {"removed", files.removed}};
}

}  // namespace floeline::cluster
