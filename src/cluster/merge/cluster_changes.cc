#include "cluster/merge/cluster_changes.h"

#include <bit>

#include <arrow/type.h>

#include "cluster/merge/merge_tasks.h"
#include "cluster/merge/write_plan.h"
#include "cluster/stages/queries.h"
#include "cluster/stages/scans.h"
#include "cluster/stages/shuffle.h"
#include "data/columns/arrow_types.h"
#include "data/merge/merge_probe.h"
#include "exec/reshape.h"
#include "iceberg/planning/plan_json.h"

namespace floeline::cluster {
namespace {

/// What Probe found in one snapshot.
struct Probed {
  iceberg::Table table;
  const iceberg::Snapshot* base = nullptr;
  data::Ownership ownership;
  std::vector<iceberg::LiveFile> files;
  ShuffleFiles candidates;
  ShuffleFiles deletions;
};

class ClusterChanges final : public engine::Changes {
 public:
  ClusterChanges(Cluster& cluster, iceberg::Table table, iceberg::Schema schema, data::MergeRules rules,
                 std::int64_t expected_rows)
      : cluster_(cluster),
        scratch_(cluster.scratch()),
        table_(std::move(table)),
        schema_(std::move(schema)),
        rules_(std::move(rules)),
        seed_(data::fingerprint_seed_for(rules_, hash_key(scratch_.folder))),
        bucket_count_(std::bit_ceil(cluster.task_count(expected_rows))),
        added_(cluster, data::to_arrow(schema_.fields)),
        owned_(cluster, data::to_arrow(data::identifier_fields(schema_, rules_))),
        withheld_(cluster.shuffle_files(ordinal_schema())) {}

  [[nodiscard]] const data::MergeRules& rules() const override { return rules_; }

  void add(const exec::RowSourcePtr& rows) override {
    cluster_.return_to(scratch_);
    if (added_.rows.list().empty()) {
      added_.rows = cluster_.shuffle_files(rows->schema());
    }
    Shuffle how{.shard_count = bucket_count_,
                .key = rules_.identifier.empty() ? rules_.compared : rules_.identifier,
                .content_seed = rules_.identifier.empty() ? std::optional(seed_) : std::nullopt,
                .keeps_hashes = !rules_.appends() || rules_.history,
                .counts_deletes = rows->schema()->num_fields() > std::ssize(schema_.fields)};
    for (const int column : rules_.identifier) {
      how.range_types.push_back(schema_.fields[column].type.id);
    }
    shuffle(cluster_, "Reading rows", *rows, how, added_);
  }

  [[nodiscard]] std::int64_t row_count() const override { return added_.rows.row_count(); }
  [[nodiscard]] std::int64_t delete_count() const override { return added_.deletes; }
  void finish() override {}

  engine::SideRows resolve_order(const data::OrderingOptions& options, const engine::Lookups& lookups) override {
    cluster_.return_to(scratch_);
    const bool has_work =
        rules_.history || options.folds() || lookups.tombstones || (rules_.sequence && delete_count() > 0);
    const std::vector<Json> results =
        has_work && row_count() > 0 ? run_ordering(options, lookups) : std::vector<Json>{};
    const auto saved = [&](const char* key, std::span<const iceberg::Field> fields) {
      ShuffleFiles files = cluster_.shuffle_files(data::with_change_type(data::to_arrow(fields)));
      files.add(results, key);
      return files;
    };
    withheld_.add(results, "withheld");
    const iceberg::Schema whole = data::without_part_column(schema_, rules_);
    ShuffleFiles incomplete = cluster_.shuffle_files(data::to_arrow(whole.fields));
    incomplete.add(results, "incomplete");
    if (rules_.history) {
      return {.incomplete = incomplete.all(),
              .versions = saved("rows", whole.fields).all(),
              .events = saved("events", data::event_columns(whole)).all()};
    }
    engine::SideRows gained;
    if (rules_.sequence) {
      gained = {.tombstones = saved("tombstones", data::tombstone_columns(schema_, rules_)).all(),
                .sequences = saved("sequences", data::sequence_columns(schema_, rules_)).all()};
    }
    if (options.folds()) {
      // Patched rows keep their keys, so the shards and the key filter still hold.
      bucket_count_ = shard_count();
      schema_ = whole;
      gained.incomplete = incomplete.all();
      added_.rows = saved("rows", schema_.fields);
      rules_ = rules_.after_folding();
    }
    return gained;
  }

  void merge(const iceberg::Table& table, const iceberg::Snapshot* base, const data::Ownership& ownership) override {
    cluster_.return_to(scratch_);
    if (!probed_) {
      shard_owned_keys(ownership);
    }
    if (!probed_ || probed_->table.metadata != table.metadata || probed_->base != base) {
      probed_ = probe(table, base, ownership);
    }
    resolve();
  }

  [[nodiscard]] const data::ChangeCounts& counts() const override { return counts_; }
  [[nodiscard]] exec::RowSourcePtr rows_to_write() const override { return without_row_id(written_->all()); }

  std::vector<engine::Tally> quarantine_failing(sql::Session& session, std::span<const engine::RowAudit> audits,
                                                engine::BadRows& set_aside) override {
    cluster_.return_to(scratch_);
    Json terms;
    std::vector<std::string> selects;
    for (const engine::RowAudit& audit : audits) {
      terms["row-audits"].push_back({{"audit", audit.audit}, {"place", audit.place}, {"select", audit.select}});
      selects.push_back(audit.select);
    }
    terms["relations"] = relations_read(session, selects, engine::kWrittenRows);
    const auto describe = [&](std::size_t shard) {
      ShuffleFiles of_shard = cluster_.shuffle_files(written_->schema());
      of_shard.add(written_->list()[shard]);
      Json task = terms;
      task.update({{"shard", shard}, {"rows", without_row_id(of_shard.all())->task_spec()}});
      return task;
    };
    const std::vector<Json> results = cluster_.run(
        {.name = "Auditing rows", .kind = "audit-rows", .task_count = written_->list().size(), .describe = describe});
    cluster_.collect_bad_rows(set_aside);
    withheld_.add(results, "withheld");
    std::vector<engine::Tally> tallies(audits.size());
    for (const Json& result : results) {
      for (std::size_t i = 0; i < tallies.size(); ++i) {
        tallies[i] += tally_from_json(result.at("tallies").at(i));
      }
    }
    return tallies;
  }

  [[nodiscard]] bool withholds_rows() const override { return withheld_.row_count() > 0; }

  iceberg::FileChanges write() override {
    cluster_.return_to(scratch_);
    const bool keeps_row_ids = has_row_ids() && probed_->candidates.row_count() > 0;
    row_files_.clear();
    return write_with(plan_row_writing(cluster_, probed_->table, schema_, table_.metadata->default_spec_id, *written_,
                                       keeps_row_ids));
  }

  /// The table has the same rows in other files, so the new files stay and only the removals are found again.
  std::optional<iceberg::FileChanges> remap(const data::WrittenChange& change, const iceberg::Table& table,
                                            std::span<const iceberg::FieldId> /*unique_by*/) override {
    const data::ChangeCounts before = counts_;
    if (table.metadata->format_version != change.table.metadata->format_version) {
      return std::nullopt;
    }
    merge(table, table.metadata->head(), data::Ownership(probed_->ownership));
    return counts_ == before ? std::optional(write_with({})) : std::nullopt;
  }

  std::string save(const iceberg::Table& /*table*/) override { return ""; }

 private:
  /// The bucket count came from an estimate. A shard is as many adjacent buckets as suits the true count of rows.
  std::size_t shard_count() {
    if (shard_count_ == 0) {
      shard_count_ = std::min(bucket_count_, std::bit_ceil(cluster_.task_count(row_count() + owned_.rows.row_count())));
    }
    return shard_count_;
  }

  Json spec_of_shard(const ShuffleFiles& files, std::size_t shard) {
    const std::size_t buckets = bucket_count_ / shard_count();
    return files.buckets(shard * buckets, (shard + 1) * buckets)->task_spec();
  }

  Json task_on_shard(std::size_t shard) {
    return {{"table", table_to_json(table_)},
            {"schema", schema_},
            {"rules", rules_},
            {"seed", seed_},
            {"shard", shard},
            {"rows", spec_of_shard(added_.rows, shard)}};
  }

  [[nodiscard]] bool has_row_ids() const { return probed_->table.metadata->format_version >= 3; }

  [[nodiscard]] exec::RowSourcePtr without_row_id(exec::RowSourcePtr rows) const {
    return exec::first_columns(std::move(rows), static_cast<int>(schema_.fields.size()) + 1);
  }

  const Json& key_filter() {
    if (key_filter_.is_null()) {
      std::ranges::for_each(owned_.hashes.list(), [&](const ShuffleFile& file) { added_.hashes.add(file); });
      key_filter_ = make_key_filter(cluster_, added_.hashes);
    }
    return key_filter_;
  }

  /// Passes the rows of `schema` whose `key` columns may hold an identifier from here.
  [[nodiscard]] iceberg::Expression filter_on(const iceberg::Schema& schema, std::span<const int> key) const {
    std::vector<iceberg::Expression> terms;
    if (row_count() == 0) {
      terms.push_back({.op = iceberg::Expression::Op::False});
    }
    for (std::size_t i = 0; i < added_.ranges.size(); ++i) {
      terms.push_back(added_.ranges[i].covering(schema.fields[key[i]].id));
    }
    return iceberg::Expression::all_of(std::move(terms));
  }

  std::vector<Json> run_ordering(const data::OrderingOptions& options, const engine::Lookups& lookups) {
    std::map<std::string, std::pair<ShuffleFiles, std::vector<int>>> found;
    for (const auto& [name, lookup] : {std::pair{"tombstones", lookups.tombstones},
                                       {"stored", lookups.stored},
                                       {"sequences", lookups.sequences},
                                       {"kept-events", lookups.kept_events}}) {
      if (lookup) {
        const exec::RowSourcePtr rows =
            plan_scan(cluster_, lookup->table, lookup->table.metadata->head(), lookup->schema,
                      filter_on(lookup->schema, lookup->key), [&] { return FilterMatch{key_filter(), lookup->key}; });
        Shuffled shuffled(cluster_, rows->schema());
        shuffle(cluster_, "Reading stored rows", *rows, {.shard_count = shard_count(), .key = lookup->key}, shuffled);
        found.emplace(name, std::pair(std::move(shuffled.rows), lookup->key));
      }
    }
    const auto describe = [&](std::size_t shard) {
      Json task = task_on_shard(shard);
      task.update({{"now", options.now_micros},
                   {"oldest-kept", options.oldest_kept_micros},
                   {"null-is-absent", options.null_is_absent},
                   {"unavailable-is-absent", options.unavailable_is_absent},
                   {"doubtful-columns", options.doubtful_columns},
                   {"withheld", withheld_.bucket(shard)->task_spec()}});
      for (const auto& [name, rows] : found) {
        task[name] = {{"rows", rows.first.bucket(shard)->task_spec()}, {"key", rows.second}};
      }
      return task;
    };
    return cluster_.run(
        {.name = "Ordering late rows", .kind = "resolve-order", .task_count = shard_count(), .describe = describe});
  }

  void shard_owned_keys(const data::Ownership& ownership) {
    for (const data::Region& region : ownership.regions) {
      if (rules_.is_identifier(region.columns)) {
        shuffle(
            cluster_, "Reading keys", *region.keys_as(rules_.identifier),
            {.shard_count = bucket_count_, .key = exec::leading_columns(region.columns.size()), .keeps_hashes = true},
            owned_);
      }
    }
  }

  /// The driver searches indexes, but only for so few keys that its memory does not show it.
  std::vector<data::WantedKeys> keys_for_driver(const data::Ownership& ownership) {
    constexpr std::int64_t kMostKeys = 65'536;
    if (!ownership.is_empty() || rules_.identifier.empty() || row_count() > kMostKeys) {
      return {};
    }
    return {{.fields = data::identifier_fields(schema_, rules_),
             .keys = exec::select_columns(added_.rows.all(), rules_.identifier)}};
  }

  Probed probe(const iceberg::Table& table, const iceberg::Snapshot* base, const data::Ownership& ownership) {
    Probed probed{table,
                  base,
                  ownership,
                  {},
                  cluster_.shuffle_files(candidate_schema()),
                  cluster_.shuffle_files(deletion_schema())};
    const iceberg::Expression filter = data::probe_filter(rules_, filter_on(schema_, rules_.identifier), ownership);
    if (filter.op != iceberg::Expression::Op::False) {
      probed.files = iceberg::plan_scan(cluster_.context(), table, base, schema_, filter);
    }
    const std::vector<data::FoundRows> found = data::narrow_by_indexes(
        cluster_.context(), table, schema_, keys_for_driver(ownership), filter, probed.files, &cluster_.index_notes());
    if (probed.files.empty()) {
      return probed;
    }

    Json terms = {{"table", table_to_json(table)},
                  {"schema", schema_},
                  {"rules", rules_},
                  {"seed", seed_},
                  {"filter", filter},
                  {"keys", key_filter()},
                  {"shards", shard_count()},
                  {"has-row-ids", table.metadata->format_version >= 3},
                  {"owns-table", ownership.whole_table},
                  {"regions", Json::array()}};
    for (const data::Region& region : ownership.regions) {
      terms["regions"].push_back({{"columns", region.columns}});
      if (!rules_.is_identifier(region.columns)) {
        terms["regions"].back()["keys"] = region.keys->task_spec();
      }
    }
    const std::vector<std::size_t> starts = cluster_.divide(weights_of(probed.files, found));
    const auto describe = [&](std::size_t i) {
      Json task = terms;
      task.update({{"first-file", starts[i]},
                   {"found", json_of_found(found, starts[i], starts[i + 1])},
                   {"files", iceberg::json_of(std::span(probed.files).subspan(starts[i], starts[i + 1] - starts[i]))}});
      return task;
    };
    const std::vector<Json> results = cluster_.run(
        {.name = "Probing the table", .kind = "probe", .task_count = starts.size() - 1, .describe = describe});
    probed.candidates.add(results, "candidates");
    probed.deletions.add(results, "deletions");
    return probed;
  }

  void resolve() {
    const auto describe = [&](std::size_t shard) {
      Json task = task_on_shard(shard);
      task.update({{"candidates", probed_->candidates.bucket(shard)->task_spec()},
                   {"owned", spec_of_shard(owned_.rows, shard)},
                   {"withheld", withheld_.bucket(shard)->task_spec()},
                   {"owns-rows", !probed_->ownership.is_empty()},
                   {"has-row-ids", has_row_ids()}});
      return task;
    };
    const bool has_work = row_count() + probed_->candidates.row_count() > 0;
    const std::vector<Json> results = cluster_.run(
        {.name = "Resolving", .kind = "resolve", .task_count = has_work ? shard_count() : 0, .describe = describe});
    written_ = cluster_.shuffle_files(written_schema(schema_));
    written_->add(results, "written");
    deletions_ = probed_->deletions;
    deletions_->add(results, "deletions");
    counts_ = {};
    for (const Json& result : results) {
      counts_.updated += result.at("updated").get<std::int64_t>();
    }
    counts_.inserted = written_->row_count() - counts_.updated;
    counts_.deleted = deletions_->row_count() - counts_.updated;
  }

  /// Runs `tasks`, which write rows, in one stage with the tasks that remove rows.
  iceberg::FileChanges write_with(std::vector<Json> tasks) {
    const std::size_t row_tasks = tasks.size();
    tasks.append_range(plan_row_removal(cluster_, probed_->table, schema_, probed_->files, *deletions_));
    const std::vector<Json> results = cluster_.run({.name = "Writing files",
                                                    .kind = "write",
                                                    .task_count = tasks.size(),
                                                    .describe = [&](std::size_t i) { return std::move(tasks[i]); },
                                                    .writes_to = &probed_->table});
    iceberg::FileChanges files;
    for (std::size_t i = 0; i < results.size(); ++i) {
      (i < row_tasks ? row_files_ : files.added)
          .append_range(results[i].at("added").get<std::vector<iceberg::DataFile>>());
      files.removed.append_range(results[i].at("removed").get<std::vector<iceberg::DataFile>>());
    }
    files.added.insert_range(files.added.begin(), row_files_);
    return files;
  }

  Cluster& cluster_;
  Cluster::Scratch& scratch_;
  iceberg::Table table_;
  iceberg::Schema schema_;
  data::MergeRules rules_;
  std::uint64_t seed_;
  /// Both are powers of two.
  std::size_t bucket_count_;
  std::size_t shard_count_ = 0;

  Shuffled added_;
  /// The keys of the regions that are settled in the shards.
  Shuffled owned_;
  Json key_filter_;
  ShuffleFiles withheld_;

  std::optional<Probed> probed_;
  /// A shuffle file for each shard.
  std::optional<ShuffleFiles> written_;
  std::optional<ShuffleFiles> deletions_;
  data::ChangeCounts counts_;
  std::vector<iceberg::DataFile> row_files_;
};

}  // namespace

std::unique_ptr<engine::Changes> changes_on(Cluster& cluster, const iceberg::Table& table,
                                            const iceberg::Schema& schema, data::MergeRules rules,
                                            std::int64_t expected_rows) {
  return std::make_unique<ClusterChanges>(cluster, table, schema, std::move(rules), expected_rows);
}

}  // namespace floeline::cluster
