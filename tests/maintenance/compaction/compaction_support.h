#pragma once

// A table that other engines write in every way that Iceberg allows, and a model of its rows.

#include <map>
#include <set>

#include <arrow/record_batch.h>

#include "data/columns/arrow_types.h"
#include "data/scan/table_scan.h"
#include "data/write/file_writer.h"
#include "exec/batch_ops.h"
#include "maintenance/compaction/compaction.h"
#include "maintenance/compaction/compaction_tasks.h"
#include "support/faulty_world.h"
#include "support/inline_scheduler.h"

namespace floeline::maintenance::compacting {

using iceberg::DataFile;
using iceberg::FileContent;
using Ids = std::set<std::int64_t>;

/// One table, whose metadata a test may also replace outright.
class OneTableCatalog final : public catalog::Catalog {
 public:
  std::optional<iceberg::Table> find(const catalog::TableName&) override { return table; }
  std::vector<catalog::TableName> list() override { return {}; }
  iceberg::Table prepare(const catalog::TableName&, const iceberg::TableDefinition&) override { return table; }
  catalog::CommitResult create(const catalog::TableName&, const iceberg::Table&) override {
    return {catalog::CommitResult::Outcome::Conflicted, "it exists"};
  }
  void drop(const catalog::TableName&) override { ADD_FAILURE(); }
  void rename(const catalog::TableName&, const catalog::TableName&) override { ADD_FAILURE(); }
  [[nodiscard]] bool commits_several_tables() const override { return false; }

  catalog::CommitResult commit(std::span<const catalog::TableCommit> commits) override {
    auto next =
        iceberg::apply(*table.metadata, commits[0].requirements, commits[0].updates, table.metadata->last_updated_ms);
    if (!next) {
      return {catalog::CommitResult::Outcome::Conflicted, next.error().reason};
    }
    table.metadata = std::make_shared<iceberg::TableMetadata>(std::move(*next));
    return {.tables = {table}};
  }

  iceberg::Table table;
};

struct Setup {
  int version = 2;
  iceberg::Properties properties;
  bool is_sorted = false;
  std::uint64_t seed = 1;
  int threads = 2;
  std::int64_t memory_bytes = std::int64_t{1} << 30;
};

/// Columns id, part and value, partitioned by part. No value is ever written twice.
class Lake {
 public:
  static constexpr int kByPart = 0;
  static constexpr int kUnpartitioned = 1;

  struct Row {
    std::int64_t part = 0;
    std::int64_t value = 0;
    bool operator==(const Row&) const = default;
  };
  using Model = std::map<std::int64_t, Row>;

  /// How position deletes are written in v2. In v3 they are always a vector that absorbs the earlier ones.
  enum class Style : std::uint8_t { Absorbing, Beside, Shared };

  explicit Lake(const Setup& setup = {}) : world(setup.seed, setup.threads, setup.memory_bytes) {
    const iceberg::Type number{.id = iceberg::TypeId::Long};
    iceberg::TableDefinition definition{
        .schema = {.fields = {{1, "id", number}, {2, "part", number}, {3, "value", number}}},
        .properties = setup.properties,
        .format_version = setup.version};
    definition.spec = iceberg::parse_partition_spec(definition.schema, std::vector<std::string>{"part"});
    if (setup.is_sorted) {
      definition.sort_order = iceberg::parse_sort_order(definition.schema, std::vector<std::string>{"id desc"});
    }
    definition.properties.try_emplace("write.merge.mode", "merge-on-read");
    auto metadata = iceberg::new_table_metadata(definition, "uuid", "memory://w/t", world.clock.now_ms());
    metadata.specs.push_back({.id = kUnpartitioned});
    store_->table = {"db.t", std::make_shared<iceberg::TableMetadata>(std::move(metadata)),
                     std::make_shared<test::FaultyStorage>(world.storage, faults)};
  }

  [[nodiscard]] const iceberg::Table& table() const { return store_->table; }
  [[nodiscard]] const iceberg::TableMetadata& metadata() const { return *table().metadata; }
  [[nodiscard]] const iceberg::Snapshot& head() const { return *metadata().head(); }

  void alter(const std::function<void(iceberg::TableMetadata&)>& change) {
    auto changed = std::make_shared<iceberg::TableMetadata>(metadata());
    change(*changed);
    store_->table.metadata = std::move(changed);
  }

  void commit(const iceberg::FileChanges& changes, const std::optional<commit::Rewrite>& rewrite = {}) {
    const iceberg::Snapshot snapshot =
        commit::SnapshotBuilder(world.context)
            .build(table(), metadata().head(), metadata().schema(), changes, {}, rewrite);
    const catalog::TableCommit change{
        .updates = {iceberg::AddSnapshot{snapshot}, iceberg::SetRef{iceberg::kMainBranch, {snapshot.id}}}};
    ASSERT_EQ(store_->commit({&change, 1}).reason, "");
    history_[snapshot.id] = model;
  }

  /// To a snapshot that commit() made.
  void roll_back_to(iceberg::SnapshotId id) {
    alter([&](iceberg::TableMetadata& changed) { changed.refs[iceberg::kMainBranch].snapshot_id = id; });
    model = history_.at(id);
  }

  /// Commits one file of new rows, and gives their ids.
  Ids append(std::int64_t part, std::int64_t count, int spec_id = kByPart) {
    Ids ids;
    while (std::ssize(ids) < count) {
      ids.insert(next_id_++);
    }
    commit({.added = write_rows(ids, part, spec_id)});
    return ids;
  }

  void delete_by_position(const Ids& ids, Style style = Style::Absorbing) {
    style = metadata().format_version >= 3 ? Style::Absorbing : style;
    const auto scan = scan_with({iceberg::kPositionId});
    iceberg::FileChanges changes;
    data::PositionDeleteWriter writer(world.context, table());
    std::map<std::string, std::map<std::string, std::size_t>> shared;
    std::map<std::size_t, iceberg::PositionSet> found = positions_of(*scan, ids);
    for (auto& [index, positions] : found) {
      const iceberg::LiveFile& live = scan->files()[index];
      if (style == Style::Shared) {
        shared[iceberg::partition_key(live.file.spec_id, live.file.partition)][live.file.path] = index;
        continue;
      }
      if (style == Style::Absorbing) {
        positions |= scan->deleted().position_deletes().read(scan->files()[index].file, scan->files()[index].deletes);
        for (const auto& earlier : live.deletes) {
          if (earlier->referenced_data_file) {
            changes.removed.push_back(*earlier);
          }
        }
      }
      writer.add(live.file, positions);
    }
    changes.added = writer.finish();
    for (const auto& [key, files] : shared) {
      std::vector<std::vector<iceberg::Value>> columns(2);
      for (const auto& [path, index] : files) {
        for (const std::int64_t position : found[index].between(0, INT64_MAX)) {
          columns[0].emplace_back(path);
          columns[1].emplace_back(position);
        }
      }
      const DataFile& first = scan->files()[files.begin()->second].file;
      for (DataFile& file : write({{iceberg::kDeleteFilePathId, "file_path", {iceberg::TypeId::String}},
                                   {iceberg::kDeletePositionId, "pos", {iceberg::TypeId::Long}}},
                                  columns, first.spec_id, first.partition)) {
        file.content = FileContent::PositionDeletes;
        changes.added.push_back(std::move(file));
      }
    }
    std::erase_if(model, [&](const auto& row) { return ids.contains(row.first); });
    commit(changes);
  }

  /// As Flink does. With a part, it reaches only rows that were appended to that partition.
  void delete_by_equality(const Ids& ids, std::optional<std::int64_t> part) {
    std::vector<DataFile> files =
        write({metadata().schema().fields[0]}, {std::vector<iceberg::Value>(ids.begin(), ids.end())},
              part ? kByPart : kUnpartitioned, part ? iceberg::Partition{*part} : iceberg::Partition{});
    for (DataFile& file : files) {
      file.content = FileContent::EqualityDeletes;
      file.equality_ids = {1};
    }
    std::erase_if(model, [&](const auto& row) {
      return ids.contains(row.first) && (!part || (row.second.part == *part && !unpartitioned_.contains(row.first)));
    });
    commit({.added = files});
  }

  /// Writes rows that are not live again.
  void insert(const Ids& ids, std::int64_t part) { commit({.added = write_rows(ids, part, kByPart)}); }

  /// Copies on write: replaces each file that holds one of the rows.
  void delete_by_copying(const Ids& ids) {
    const auto scan = scan_with({iceberg::kPositionId});
    iceberg::FileChanges changes;
    for (auto& [index, positions] : positions_of(*scan, ids)) {
      const DataFile& file = scan->files()[index].file;
      const iceberg::Schema schema = schema_with(lineage_ids());
      data::DataFileWriter writer(world.context, table(), {schema, file.spec_id, file.partition});
      positions |= *scan->deleted().of(index);
      exec::BatchStream stream =
          scan->reader().read(file, schema.fields, {.except = std::make_shared<iceberg::PositionSet>(positions)});
      while (const exec::Batch batch = stream()) {
        writer.write(batch);
      }
      std::ranges::move(writer.finish(), std::back_inserter(changes.added));
      changes.removed.push_back(file);
    }
    std::erase_if(model, [&](const auto& row) { return ids.contains(row.first); });
    commit(changes);
  }

  CompactionResult compact(CompactionOptions options = {}) {
    Subject subject{&catalog_, {"db", "t"}, table()};
    test::InlineScheduler scheduler(world.context,
                                    {.kinds = {{kCompactTask, compact_task}}, .other_storage = table().storage});
    cluster::Cluster cluster(world.context, scheduler, {.rows_per_task = 40}, nullptr);
    options.cluster = is_on_cluster ? &cluster : nullptr;
    return maintenance::compact(world.context, subject, options);
  }

  /// Compacts, and runs `others` just before each of its first `times` attempts to commit.
  CompactionResult compact_while(const std::function<void()>& others, int times = 1) {
    bool is_busy = false;
    faults.commit = [&](const auto& make) {
      if (!is_busy && times-- > 0) {
        is_busy = true;
        others();
        is_busy = false;
      }
      return make();
    };
    const CompactionResult result = compact();
    faults.commit = test::Faults().commit;
    return result;
  }

  [[nodiscard]] std::vector<iceberg::LiveFile> files() const {
    return iceberg::plan_scan(world.context, table(), metadata().head(), metadata().schema());
  }
  [[nodiscard]] std::int64_t total(const std::string& what) const {
    return std::stoll(head().summary.at("total-" + what));
  }

  /// The rows are the model's, each has the lineage that it had when first seen, and sorted files are sorted.
  void check() {
    const auto scan = scan_with(lineage_ids());
    Model stored;
    std::map<std::size_t, std::int64_t> last_ids;
    for_each_row(*scan, [&](std::size_t file, const std::vector<std::int64_t>& row) {
      EXPECT_TRUE(stored.try_emplace(row[0], Row{row[1], row[2]}).second) << "id " << row[0] << " is there twice";
      if (metadata().format_version >= 3) {
        const std::pair lineage{row.end()[-2], row.end()[-1]};
        EXPECT_EQ(lineage_.try_emplace(row[2], lineage).first->second, lineage) << "id " << row[0];
      }
      if (scan->files()[file].file.sort_order_id.value_or(0) != 0 && last_ids.contains(file)) {
        EXPECT_LT(row[0], last_ids[file]);
      }
      last_ids[file] = row[0];
    });
    EXPECT_EQ(stored, model);
  }

  test::World world;
  test::Faults faults;
  bool is_on_cluster = false;
  Model model;

 private:
  [[nodiscard]] std::vector<iceberg::FieldId> lineage_ids() const {
    return metadata().format_version >= 3 ? std::vector{iceberg::kRowIdId, iceberg::kLastUpdatedSequenceNumberId}
                                          : std::vector<iceberg::FieldId>();
  }

  [[nodiscard]] iceberg::Schema schema_with(const std::vector<iceberg::FieldId>& metadata_columns) const {
    iceberg::Schema schema = metadata().schema();
    for (const iceberg::FieldId id : metadata_columns) {
      schema.fields.push_back(iceberg::metadata_column(id));
    }
    return schema;
  }

  [[nodiscard]] std::unique_ptr<data::TableScan> scan_with(const std::vector<iceberg::FieldId>& columns) const {
    return std::make_unique<data::TableScan>(world.context, table(), schema_with(columns), files());
  }

  static void for_each_row(const data::TableScan& scan,
                           const std::function<void(std::size_t, const std::vector<std::int64_t>&)>& visit) {
    for (std::size_t split = 0; split < scan.split_count(); ++split) {
      exec::BatchStream stream = scan.open_all(split);
      while (const exec::Batch batch = stream()) {
        for (std::int64_t index = 0; index < batch->num_rows(); ++index) {
          std::vector<std::int64_t> row;
          for (const exec::Array& column : batch->columns()) {
            row.push_back(exec::int64_values(column)[index]);
          }
          visit(scan.split(split).file, row);
        }
      }
    }
  }

  static std::map<std::size_t, iceberg::PositionSet> positions_of(const data::TableScan& scan, const Ids& ids) {
    std::map<std::size_t, iceberg::PositionSet> found;
    for_each_row(scan, [&](std::size_t file, const std::vector<std::int64_t>& row) {
      if (ids.contains(row[0])) {
        found[file].add({&row.back(), 1});
      }
    });
    return found;
  }

  std::vector<DataFile> write(const std::vector<iceberg::Field>& fields,
                              const std::vector<std::vector<iceberg::Value>>& columns, int spec_id,
                              const iceberg::Partition& partition) {
    std::vector<exec::Array> arrays;
    for (std::size_t i = 0; i < fields.size(); ++i) {
      arrays.push_back(data::array_of(fields[i].type, columns[i]));
    }
    // One file, whatever the table's target.
    auto roomy = std::make_shared<iceberg::TableMetadata>(metadata());
    roomy->properties.erase("write.target-file-size-bytes");
    data::DataFileWriter writer(world.context, {"db.t", roomy, world.storage},
                                {{.fields = fields}, spec_id, partition});
    writer.write(arrow::RecordBatch::Make(data::to_arrow(fields), std::ssize(columns[0]), arrays));
    return writer.finish();
  }

  std::vector<DataFile> write_rows(const Ids& ids, std::int64_t part, int spec_id) {
    std::vector<std::vector<iceberg::Value>> columns(3);
    for (const std::int64_t id : ids) {
      model[id] = {part, static_cast<std::int64_t>(values_.next())};
      columns[0].emplace_back(id);
      columns[1].emplace_back(part);
      columns[2].emplace_back(model[id].value);
      spec_id == kByPart ? void(unpartitioned_.erase(id)) : void(unpartitioned_.insert(id));
    }
    return write(metadata().schema(0).fields, columns, spec_id,
                 spec_id == kByPart ? iceberg::Partition{part} : iceberg::Partition{});
  }

  std::shared_ptr<OneTableCatalog> store_ = std::make_shared<OneTableCatalog>();
  test::FaultyCatalog catalog_{store_, faults};
  SeededRandom values_{7};
  std::int64_t next_id_ = 0;
  Ids unpartitioned_;
  std::map<iceberg::SnapshotId, Model> history_;
  /// By value: the row id and the last updated sequence number.
  std::map<std::int64_t, std::pair<std::int64_t, std::int64_t>> lineage_;
};

}  // namespace floeline::maintenance::compacting
