#include "data/merge/merge_write.h"

#include <algorithm>

#include <arrow/record_batch.h>

#include "base/text.h"
#include "data/columns/arrow_types.h"
#include "data/merge/merge_probe.h"
#include "data/write/file_writer.h"
#include "data/write/partition_limits.h"
#include "data/write/partitioner.h"
#include "data/write/row_sorter.h"
#include "exec/arrow_status.h"
#include "exec/batch_ops.h"
#include "exec/stage.h"

namespace floeline::data {
namespace {

using exec::Batch;
using iceberg::DataFile;
using iceberg::FileChanges;

void append(std::vector<DataFile>& files, std::vector<DataFile> more) {
  std::ranges::move(more, std::back_inserter(files));
}

template <typename Value>
std::string_view bytes_of_all(std::span<const Value> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

/// Runs the tasks of one Write stage, but not those whose files the log has.
class WriteStage {
 public:
  WriteStage(const Context& context, const iceberg::Table& table, WriteLog* log)
      : context_(context), table_(table), log_(log) {}

  /// `inputs` is all that decides the files, apart from the table's format.
  FileChanges once(const std::string& inputs, const std::function<FileChanges()>& write) {
    const Fingerprint task = fingerprint(inputs, table_.metadata->format_version);
    if (std::optional<FileChanges> found = log_ == nullptr ? std::nullopt : log_->find(task)) {
      return std::move(*found);
    }
    FileChanges files = write();
    {
      const std::scoped_lock lock(mutex_);
      std::ranges::transform(files.added, std::back_inserter(fresh_paths_), &DataFile::path);
    }
    if (log_ != nullptr) {
      log_->record(task, files);
    }
    return files;
  }

  FileChanges run(std::size_t task_count, const std::function<FileChanges(std::size_t)>& task) {
    std::vector<FileChanges> results(task_count);
    try {
      exec::run_stage(context_, "Writing files", task_count, [&](std::size_t index) { results[index] = task(index); });
    } catch (const Error&) {
      discard();
      throw;
    }
    FileChanges all;
    for (FileChanges& result : results) {
      append(all.added, std::move(result.added));
      append(all.removed, std::move(result.removed));
    }
    return all;
  }

 private:
  /// No commit knows of these files yet, and if the disk is full they are what filled it.
  void discard() {
    if (log_ != nullptr && log_->is_shared()) {
      return;
    }
    try {
      std::ranges::for_each(fresh_paths_, [&](const std::string& path) { table_.storage->remove(path); });
    } catch (const Error& error) {
      context_.events.warn("Some unpublished files were left behind: {}", error.message());
    }
  }

  const Context& context_;
  const iceberg::Table& table_;
  WriteLog* log_;
  std::mutex mutex_;
  std::vector<std::string> fresh_paths_;
};

/// Writes the change set's rows. A task is a run of one partition's batches.
class RowWriter {
 public:
  RowWriter(const Context& context, const iceberg::Table& table, const ChangeSet& changes, const Resolution& resolution)
      : context_(context),
        table_(table),
        changes_(changes),
        resolution_(resolution),
        sorts_(can_sort_by(table.metadata->sort_order(), changes.schema())),
        file_schema_(resolution.row_ids.empty() ? changes.schema() : with_lineage(changes.schema())) {
    plan_tasks();
  }

  [[nodiscard]] std::size_t task_count() const { return tasks_.size(); }

  /// Which rows of the change set the task takes.
  [[nodiscard]] const std::string& name_of(std::size_t index) const { return tasks_[index].name; }

  [[nodiscard]] FileChanges run(std::size_t index) const {
    const Task& task = tasks_[index];
    const iceberg::SortOrder& order = table_.metadata->sort_order();
    DataFileWriter writer(context_, table_,
                          {.schema = file_schema_,
                           .spec_id = changes_.spec().id,
                           .partition = *task.partition,
                           .sort_order_id = sorts_ ? std::optional(order.id) : std::nullopt});
    std::vector<Batch> unsorted;
    for (const exec::StoredBatch* stored : task.batches) {
      context_.throw_if_stopped();
      if (Batch batch = rows_of(*stored); batch->num_rows() > 0) {
        check_partition_values(batch, file_schema_, changes_.spec());
        sorts_ ? unsorted.push_back(std::move(batch)) : writer.write(batch);
      }
    }
    if (!unsorted.empty()) {
      const Batch all = exec::concatenate(std::exchange(unsorted, {}));
      writer.write(exec::take(all, sorted_rows(all, changes_.schema(), order)));
    }
    return {.added = writer.finish()};
  }

 private:
  struct Task {
    const iceberg::Partition* partition;
    std::vector<const exec::StoredBatch*> batches;
    std::int64_t bytes = 0;
    std::string name;
  };

  /// A partition is divided only to occupy idle threads, to bound what a killed run loses, or to fit a sort in memory:
  /// each piece is another file.
  [[nodiscard]] std::int64_t bytes_per_task() const {
    constexpr std::int64_t kMostSortedBytes = std::int64_t{1} << 30;
    constexpr std::int64_t kFewestLargeTasks = 32;
    const auto threads = static_cast<std::int64_t>(context_.pool.threads());
    std::int64_t total = 0;
    for (const auto& [key, partition] : changes_.partitions()) {
      for (const auto& [first, stored] : partition.batches) {
        total += stored.bytes;
      }
    }
    const std::int64_t written = resolution_.counts.inserted + resolution_.counts.updated;
    const double share =
        static_cast<double>(written) / static_cast<double>(std::max<std::int64_t>(1, changes_.row_count()));
    const auto worth_a_file =
        static_cast<std::int64_t>(std::min(0x1p62, static_cast<double>(context_.tuning.split_bytes) / share));
    const std::int64_t worth_losing = std::max(total / kFewestLargeTasks, std::min(worth_a_file, total) * 4);
    const std::int64_t bytes = std::max(worth_a_file, std::min((total / threads) + 1, worth_losing));
    return sorts_ ? std::min({bytes, context_.memory.task_bytes() / threads / 2, kMostSortedBytes}) : bytes;
  }

  void plan_tasks() {
    const std::int64_t limit = bytes_per_task();
    for (const auto& [key, partition] : changes_.partitions()) {
      tasks_.push_back({.partition = &partition.partition, .name = key});
      for (const auto& [first, stored] : partition.batches) {
        if (tasks_.back().bytes >= limit) {
          tasks_.push_back({.partition = &partition.partition, .name = key});
        }
        tasks_.back().batches.push_back(&stored);
        tasks_.back().bytes += stored.bytes;
        tasks_.back().name.append(bytes_of(first)).append(bytes_of(stored.rows));
      }
    }
    // The largest start first, so that no thread is left with one at the end.
    std::ranges::stable_sort(tasks_, std::greater(), &Task::bytes);
  }

  [[nodiscard]] Batch rows_of(const exec::StoredBatch& stored) const {
    const Batch numbered = changes_.store().get(stored);
    const Batch kept = exec::keep(numbered, resolution_.written_rows_of(numbered));
    std::vector<exec::Array> columns = kept->columns();
    columns.pop_back();
    if (!resolution_.row_ids.empty()) {
      columns.push_back(resolution_.row_ids_of(kept, changes_.numbering()));
      columns.push_back(repeat(file_schema_.fields.back().type, {}, kept->num_rows()));
    }
    return arrow::RecordBatch::Make(arrow_schema_, kept->num_rows(), std::move(columns));
  }

  const Context& context_;
  const iceberg::Table& table_;
  const ChangeSet& changes_;
  const Resolution& resolution_;
  bool sorts_;
  iceberg::Schema file_schema_;
  exec::SchemaPtr arrow_schema_ = to_arrow(file_schema_.fields);
  std::vector<Task> tasks_;
};

/// Takes rows out of stored files. A task is a bucket of the position exchange.
class RowRemover {
 public:
  RowRemover(const Context& context, const iceberg::Table& table, const iceberg::Schema& schema,
             const TableScan& stored, const PositionExchange& deletions)
      : context_(context),
        table_(table),
        stored_(stored),
        deletions_(deletions),
        merges_on_read_(merges_on_read(*table.metadata)),
        file_schema_(table.metadata->format_version >= 3 ? with_lineage(schema) : schema) {}

  [[nodiscard]] std::size_t task_count() const { return deletions_.row_count() > 0 ? deletions_.bucket_count() : 0; }

  [[nodiscard]] FileChanges run(std::size_t bucket, WriteStage& stage) const {
    PositionsByFile positions;
    std::string inputs = merges_on_read_ ? "delete" : "rewrite";
    deletions_.for_each_file(bucket, [&](std::size_t index, iceberg::PositionSet deleted) {
      const iceberg::LiveFile& live = stored_.files()[index];
      inputs += fmt::format("\n{} {}", live.file.path, fingerprint(deleted.serialize()).hex());
      for (const auto& earlier : live.deletes) {
        inputs += "\n " + earlier->identity();
      }
      positions.emplace_back(index, std::move(deleted));
    });
    return positions.empty() ? FileChanges{} : stage.once(inputs, [&] { return remove(positions); });
  }

 private:
  using PositionsByFile = std::vector<std::pair<std::size_t, iceberg::PositionSet>>;

  /// The earlier position deletes that a file's new ones replace. In format v2 far larger ones stay, so that a few
  /// deletes do not cost as much as all before them, and a data file still has only a few delete files.
  [[nodiscard]] iceberg::DeleteFiles deletes_to_absorb(const iceberg::LiveFile& live, std::int64_t count) const {
    constexpr std::int64_t kGrowth = 8;
    constexpr std::int64_t kAlwaysAbsorbed = 4096;
    iceberg::DeleteFiles earlier = live.deletes;
    std::erase_if(earlier, [](const auto& file) { return file->content != iceberg::FileContent::PositionDeletes; });
    std::ranges::stable_sort(earlier, {}, [](const auto& file) { return file->record_count; });
    std::size_t absorbed = 0;
    for (std::size_t i = 0; i < earlier.size(); ++i) {
      absorbed = earlier[i]->record_count <= std::max(kAlwaysAbsorbed, count * kGrowth) ? i + 1 : absorbed;
      count += std::min(earlier[i]->record_count, live.file.record_count);
    }
    const bool may_be_emptied = count >= live.file.record_count;
    if (merges_on_read_ && table_.metadata->format_version < 3 && !may_be_emptied) {
      earlier.resize(absorbed);
    }
    return earlier;
  }

  [[nodiscard]] FileChanges remove(PositionsByFile& positions) const {
    FileChanges files;
    PositionDeleteWriter delete_writer(context_, table_);
    for (auto& [index, deleted] : positions) {
      context_.throw_if_stopped();
      const iceberg::LiveFile& live = stored_.files()[index];
      const iceberg::DeleteFiles absorbed = deletes_to_absorb(live, deleted.size());
      deleted |= merges_on_read_ ? stored_.deleted().position_deletes().read(live.file, absorbed)
                                 : *stored_.deleted().of(index);
      const bool is_emptied = deleted.size() == live.file.record_count &&
                              deleted.count_between(0, live.file.record_count) == deleted.size();
      if (merges_on_read_ && !is_emptied) {
        delete_writer.add(live.file, deleted);
      } else {
        files.removed.push_back(live.file);
        if (!is_emptied) {
          append(files.added, rewrite(live.file, std::move(deleted)));
        }
      }
      for (const auto& earlier : absorbed) {
        if (earlier->sole_data_file() == live.file.path) {
          files.removed.push_back(*earlier);
        }
      }
    }
    append(files.added, delete_writer.finish());
    return files;
  }

  [[nodiscard]] std::vector<DataFile> rewrite(const DataFile& file, iceberg::PositionSet deleted) const {
    DataFileWriter writer(context_, table_,
                          {.schema = file_schema_,
                           .spec_id = file.spec_id,
                           .partition = file.partition,
                           .sort_order_id = file.sort_order_id});
    exec::BatchStream stream = stored_.reader().read(
        file, file_schema_.fields, {.except = std::make_shared<iceberg::PositionSet>(std::move(deleted))});
    while (const Batch batch = stream()) {
      context_.throw_if_stopped();
      writer.write(batch);
    }
    return writer.finish();
  }

  const Context& context_;
  const iceberg::Table& table_;
  const TableScan& stored_;
  const PositionExchange& deletions_;
  bool merges_on_read_;
  iceberg::Schema file_schema_;
};

}  // namespace

iceberg::Schema with_lineage(iceberg::Schema schema) {
  schema.fields.push_back(iceberg::metadata_column(iceberg::kRowIdId));
  schema.fields.push_back(iceberg::metadata_column(iceberg::kLastUpdatedSequenceNumberId));
  return schema;
}

bool merges_on_read(const iceberg::TableMetadata& metadata) {
  const std::string mode = to_lower(metadata.property("write.merge.mode", "copy-on-write"));
  if (mode != "merge-on-read" && mode != "copy-on-write") {
    throw Error(ErrorKind::Config, "The table property write.merge.mode is '{}'", printable(mode))
        .with_hint("Set it to merge-on-read or copy-on-write.");
  }
  return mode == "merge-on-read";
}

FileChanges write_merge(const Context& context, const iceberg::Table& table, const ChangeSet& changes,
                        const Resolution& resolution, const TableScan& stored, const PositionExchange& deletions,
                        WriteLog* log) {
  const RowWriter writer(context, table, changes, resolution);
  const RowRemover remover(context, table, changes.schema(), stored, deletions);
  const std::string decisions = fmt::format("{} {} {} ", log == nullptr ? "" : log->name_of_rows(),
                                            fingerprint(bytes_of_all(resolution.unwritten.words())).hex(),
                                            fingerprint(bytes_of_all(std::span(resolution.row_ids))).hex());
  const std::size_t row_tasks = resolution.counts.inserted + resolution.counts.updated > 0 ? writer.task_count() : 0;
  WriteStage stage(context, table, log);
  return stage.run(row_tasks + remover.task_count(), [&](std::size_t task) {
    return task < row_tasks ? stage.once(
                                  decisions + writer.name_of(task), [&] { return writer.run(task); })
                            : remover.run(task - row_tasks, stage);
  });
}

FileChanges write_deletions(const Context& context, const iceberg::Table& table, const iceberg::Schema& schema,
                            const TableScan& stored, const PositionExchange& deletions) {
  const RowRemover remover(context, table, schema, stored, deletions);
  WriteStage stage(context, table, nullptr);
  return stage.run(remover.task_count(), [&](std::size_t task) { return remover.run(task, stage); });
}

}  // namespace floeline::data
