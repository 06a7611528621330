#include "cluster/stages/shuffle.h"

#include <bit>

#include <arrow/array/array_binary.h>
#include <arrow/record_batch.h>

#include "base/json/json_optional.h"
#include "cluster/tasks/task_specs.h"
#include "exec/arrow_status.h"
#include "exec/batch_ops.h"
#include "exec/encoded_rows.h"
#include "exec/exchange/hash_exchange.h"
#include "exec/reshape.h"

namespace floeline::cluster {
namespace {

/// Hashes are bucketed by their top bits, which also choose a filter's word, so each slice of it can be made apart.
constexpr std::size_t kFilterSlices = 64;

exec::SchemaPtr hash_schema() { return arrow::schema({{"hash", arrow::int64()}}); }

exec::Batch batch_of_words(std::span<const std::uint64_t> words) {
  return arrow::RecordBatch::Make(hash_schema(), std::ssize(words), {exec::int64_array({words.begin(), words.end()})});
}

std::vector<std::uint64_t> hashes_of(const std::vector<exec::Array>& key, std::optional<std::uint64_t> content_seed) {
  if (!content_seed) {
    return exec::EncodedRows(key).hashes();
  }
  std::vector<std::uint64_t> hashes;
  std::ranges::transform(exec::row_fingerprints(key, *content_seed), std::back_inserter(hashes), &Fingerprint::high);
  return hashes;
}

std::int64_t count_deletes(const exec::Batch& batch) {
  const auto& types = static_cast<const arrow::StringArray&>(*batch->columns().back());
  return std::ranges::count(types, std::optional(to_string(data::ChangeType::Delete)));
}

/// One task's share of a shuffle.
class Shuffler {
 public:
  Shuffler(const Context& context, const Json& task, const exec::SchemaPtr& schema)
      : how_{.shard_count = task.at("shards"),
             .key = task.at("key"),
             .content_seed = optional_from<std::uint64_t>(task.at("content-seed")),
             .is_numbered = task.at("is-numbered"),
             .keeps_hashes = task.at("keeps-hashes"),
             .range_types = task.at("range-types"),
             .counts_deletes = task.at("counts-deletes")},
        turn_(task.at("task").get<std::uint64_t>() << 32),
        rows_(context, how_.is_numbered ? exec::unwrap(schema->RemoveField(schema->num_fields() - 1)) : schema),
        hashes_(context, hash_schema()),
        ranges_(how_.range_types.begin(), how_.range_types.end()) {}

  void add(const exec::Batch& batch) {
    const std::vector<exec::Array> key = exec::columns_of(batch, how_.key);
    for (std::size_t i = 0; i < ranges_.size(); ++i) {
      ranges_[i].add(*key[i]);
    }
    deletes_ += how_.counts_deletes ? count_deletes(batch) : 0;
    if (how_.is_numbered) {
      const std::span numbers = exec::int64_values(batch->columns().back());
      rows_.scatter(exec::unwrap(batch->RemoveColumn(batch->num_columns() - 1)),
                    std::vector<std::size_t>(numbers.begin(), numbers.end()), how_.shard_count);
    } else if (key.empty()) {
      rows_.add(shard_of(++turn_, how_.shard_count), batch);
    } else if (how_.shard_count > 0 || how_.keeps_hashes) {
      scatter(batch, hashes_of(key, how_.content_seed));
    }
  }

  Json finish(TaskContext& task_context) {
    Json ranges = Json::array();
    std::ranges::transform(ranges_, std::back_inserter(ranges), &data::ValueRanges::to_json);
    return {{"rows", task_context.save(rows_)},
            {"hashes", task_context.save(hashes_)},
            {"ranges", std::move(ranges)},
            {"deletes", deletes_}};
  }

 private:
  void scatter(const exec::Batch& batch, std::span<const std::uint64_t> hashes) {
    std::vector<std::size_t> buckets(hashes.size());
    if (how_.shard_count > 0) {
      std::ranges::transform(hashes, buckets.begin(),
                             [&](std::uint64_t hash) { return shard_of(hash, how_.shard_count); });
      rows_.scatter(batch, buckets, how_.shard_count);
    }
    if (how_.keeps_hashes) {
      std::ranges::transform(hashes, buckets.begin(),
                             [](std::uint64_t hash) { return exec::slot_of(hash, kFilterSlices); });
      hashes_.scatter(batch_of_words(hashes), buckets, kFilterSlices);
    }
  }

  Shuffle how_;
  std::uint64_t turn_;
  ShuffleWriter rows_;
  ShuffleWriter hashes_;
  std::vector<data::ValueRanges> ranges_;
  std::int64_t deletes_ = 0;
};

}  // namespace

std::size_t shard_of(std::uint64_t hash, std::size_t shard_count) {
  return exec::slot_of(hash * 0x9E37'79B9'7F4A'7C15, shard_count);
}

Shuffled::Shuffled(Cluster& cluster, exec::SchemaPtr schema)
    : rows(cluster.shuffle_files(std::move(schema))), hashes(cluster.shuffle_files(hash_schema())) {}

void shuffle(Cluster& cluster, const std::string& stage, const exec::RowSource& rows, const Shuffle& how,
             Shuffled& into) {
  const std::vector<Json> results = cluster.run_over(stage, "shuffle", rows,
                                                     {{"shards", how.shard_count},
                                                      {"key", how.key},
                                                      {"content-seed", json_or_null(how.content_seed)},
                                                      {"is-numbered", how.is_numbered},
                                                      {"keeps-hashes", how.keeps_hashes},
                                                      {"range-types", how.range_types},
                                                      {"counts-deletes", how.counts_deletes}});
  into.rows.add(results, "rows");
  into.hashes.add(results, "hashes");
  if (into.ranges.empty()) {
    into.ranges = {how.range_types.begin(), how.range_types.end()};
  }
  for (const Json& result : results) {
    into.deletes += result.at("deletes").get<std::int64_t>();
    for (std::size_t i = 0; const Json& ranges : result.at("ranges")) {
      into.ranges[i++].add(data::ValueRanges::from_json(ranges));
    }
  }
}

Json shuffle_task(TaskContext& task_context, const Json& task) {
  const exec::RowSourcePtr rows = open_task_spec(task_context, task.at("rows"));
  Shuffler shuffler(task_context.context(), task, rows->schema());
  exec::for_each_batch(*rows, [&](const exec::Batch& batch) {
    task_context.context().throw_if_stopped();
    shuffler.add(batch);
  });
  return shuffler.finish(task_context);
}

exec::RowSourcePtr keep(Cluster& cluster, const std::string& stage, const exec::RowSource& rows) {
  ShuffleFiles kept = cluster.shuffle_files(rows.schema());
  kept.add(cluster.run_over(stage, "keep", rows, {{"segment-rows", cluster.least_rows_per_task()}}), "rows");
  return kept.all();
}

ShuffleFile save_in_segments(TaskContext& task_context, const exec::RowSource& rows, std::int64_t segment_rows) {
  ShuffleWriter writer(task_context.context(), rows.schema());
  std::int64_t count = 0;
  exec::for_each_batch(rows, [&](const exec::Batch& batch) {
    task_context.context().throw_if_stopped();
    for (std::int64_t start = 0; start < batch->num_rows();) {
      const exec::Batch slice = batch->Slice(start, segment_rows - (count % segment_rows));
      writer.add(count / segment_rows, slice);
      start += slice->num_rows();
      count += slice->num_rows();
    }
  });
  return task_context.save(writer);
}

Json keep_task(TaskContext& task_context, const Json& task) {
  return {{"rows",
           save_in_segments(task_context, *open_task_spec(task_context, task.at("rows")), task.at("segment-rows"))}};
}

Json make_key_filter(Cluster& cluster, const ShuffleFiles& hashes) {
  // Fuller than this, a word lets through most of what it is asked.
  constexpr std::int64_t kMostKeysPerWord = 32;
  const std::int64_t affordable = MemoryBudget(cluster.settings().task_memory_bytes).task_bytes() / 8;
  const std::int64_t keys = hashes.row_count();
  if (keys / kMostKeysPerWord > affordable) {
    return {{"passes-all", true}};
  }
  const std::size_t words =
      ((std::min(exec::BloomFilter::words_for(keys), affordable) / kFilterSlices) + 1) * kFilterSlices;
  if (keys <= cluster.settings().rows_per_task) {
    return {{"words", words}, {"hashes", hashes.buckets(0, kFilterSlices)->task_spec()}};
  }
  const std::size_t tasks = std::min(kFilterSlices, cluster.task_count(keys / 8));
  ShuffleFiles slices = cluster.shuffle_files(hash_schema());
  slices.add(cluster.run({.name = "Filtering keys",
                          .kind = "filter",
                          .task_count = tasks,
                          .describe = [&](std::size_t task) -> Json {
                            const std::size_t first = kFilterSlices * task / tasks;
                            const std::size_t end = kFilterSlices * (task + 1) / tasks;
                            return {{"words", words},
                                    {"hashes", hashes.buckets(first, end)->task_spec()},
                                    {"first-word", words / kFilterSlices * first},
                                    {"word-count", words / kFilterSlices * (end - first)}};
                          }}),
             "words");
  return {{"words", words}, {"slices", slices.all()->task_spec()}};
}

Json filter_task(TaskContext& task_context, const Json& task) {
  const auto filter = filter_from_hashes(task_context, task);
  const exec::Batch words = batch_of_words(filter->words().subspan(task.at("first-word"), task.at("word-count")));
  return {{"words", task_context.save(*exec::rows_of(words->schema(), {words}))}};
}

data::RowDiff diff(Cluster& cluster, const exec::RowSourcePtr& before, const exec::RowSourcePtr& after,
                   std::span<const int> identifier) {
  Shuffle how{.shard_count = std::bit_ceil(cluster.task_count(before->estimated_rows() + after->estimated_rows())),
              .key = {identifier.begin(), identifier.end()}};
  if (identifier.empty()) {
    how.key = exec::leading_columns(before->schema()->num_fields());
    how.content_seed = hash_key(cluster.scratch().folder);
  }
  Shuffled removed(cluster, before->schema());
  Shuffled added(cluster, before->schema());
  shuffle(cluster, "Reading changed rows", *before, how, removed);
  shuffle(cluster, "Reading changed rows", *after, how, added);

  const std::int64_t rows = removed.rows.row_count() + added.rows.row_count();
  const std::size_t tasks = rows == 0 ? 0 : std::min(how.shard_count, cluster.task_count(rows));
  const std::vector<Json> results = cluster.run(
      {.name = "Netting changes", .kind = "diff", .task_count = tasks, .describe = [&](std::size_t task) -> Json {
         const std::size_t first = how.shard_count * task / tasks;
         const std::size_t end = how.shard_count * (task + 1) / tasks;
         return {{"before", removed.rows.buckets(first, end)->task_spec()},
                 {"after", added.rows.buckets(first, end)->task_spec()},
                 {"identifier", std::vector(std::from_range, identifier)},
                 {"segment-rows", cluster.least_rows_per_task()}};
       }});
  const auto side = [&](const char* key) {
    ShuffleFiles files = cluster.shuffle_files(data::with_change_type(before->schema()));
    files.add(results, key);
    return files.all();
  };
  data::RowDiff net{.removed = side("removed"), .added = side("added")};
  for (const Json& result : results) {
    net.counts.updated += result.at("updated").get<std::int64_t>();
  }
  net.counts.inserted = net.added->estimated_rows() - net.counts.updated;
  net.counts.deleted = net.removed->estimated_rows() - net.counts.updated;
  return net;
}

Json diff_task(TaskContext& task_context, const Json& task) {
  const auto kept = [&](const char* key) {
    return exec::materialize(task_context.context(), "Reading rows", *open_task_spec(task_context, task.at(key)));
  };
  const data::RowDiff net = data::diff_rows(task_context.context(), kept("before"), kept("after"),
                                            task.at("identifier").get<std::vector<int>>());
  return {{"removed", save_in_segments(task_context, *net.removed, task.at("segment-rows"))},
          {"added", save_in_segments(task_context, *net.added, task.at("segment-rows"))},
          {"updated", net.counts.updated}};
}

}  // namespace floeline::cluster
