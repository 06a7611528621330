#include "maintenance/compaction/compaction_write.h"

#include <algorithm>
#include <numeric>

#include <arrow/record_batch.h>

#include "base/text.h"
#include "data/merge/merge_write.h"
#include "data/scan/deleted_rows.h"
#include "data/write/file_writer.h"
#include "data/write/row_sorter.h"
#include "exec/batch_ops.h"
#include "exec/reshape.h"
#include "exec/stage.h"
#include "io/lookahead.h"
#include "maintenance/compaction/compaction_tasks.h"

namespace floeline::maintenance::compacting {
namespace {

using iceberg::DataFile;
using iceberg::PositionSet;

/// How many input files are opened ahead of time, by all running jobs together.
constexpr std::size_t kInputsAnnounced = 24;

iceberg::Schema stored_schema_of(const iceberg::TableMetadata& metadata) {
  return metadata.format_version >= 3 ? data::with_lineage(metadata.schema()) : metadata.schema();
}

std::set<std::string> paths_of(std::span<const DataFile> files) {
  std::set<std::string> paths;
  for (const DataFile& file : files) {
    paths.insert(file.path);
  }
  return paths;
}

/// The file reader and the resolved deletes that all jobs of one plan share.
struct SharedReaders {
  SharedReaders(const Context& context, const Plan& plan)
      : context(context),
        plan(plan),
        schema(stored_schema_of(*plan.table.metadata)),
        reader(context, plan.table, plan.table.metadata->schema()),
        deleted(context, plan.table, reader, plan.inputs) {}

  const Context& context;
  const Plan& plan;
  iceberg::Schema schema;
  data::FileReader reader;
  data::DeletedRows deleted;
};

class JobWriter {
 public:
  JobWriter(const SharedReaders& shared, const Job& job)
      : shared_(shared),
        job_(job),
        inputs_(shared.plan.inputs_of(job)),
        order_(shared.plan.table.metadata->sort_order()),
        sorts_(data::can_sort_by(order_, shared.schema)),
        writer_(shared.context, shared.plan.table,
                {.schema = shared.schema,
                 .spec_id = inputs_.front().file.spec_id,
                 .partition = inputs_.front().file.partition,
                 .sort_order_id = sorts_ ? std::optional(order_.id) : std::nullopt,
                 .fills_files = true}),
        readings_(inputs_.size()),
        trace_(std::make_shared<JobTrace>(shared.context)) {
    trace_->deleted_by_position.resize(inputs_.size());
  }

  JobOutput run() && {
    try {
      if (sorts_) {
        write_sorted();
      } else {
        read_rows([&](const exec::Batch& batch) { writer_.write(batch); });
        copy_row_groups();
      }
      return {.trace = [trace = trace_]() -> const JobTrace& { return *trace; }, .files = writer_.finish()};
    } catch (const Error&) {
      discard_files(shared_.context, *shared_.plan.table.storage, paths_of(writer_.abandon()));
      throw;
    }
  }

 private:
  struct Reading {
    std::shared_ptr<const PositionSet> dropped;
    /// The row groups that are copied, and so not decoded.
    std::vector<data::RowGroupRange> copied;
    exec::BatchStream stream;
    exec::Batch first;
  };

  /// Starts opening later inputs. On a remote store, round trips are most of the time that small files take.
  void announce(std::size_t input) const {
    auto* storage = dynamic_cast<io::DistantStorage*>(shared_.plan.table.storage.get());
    if (storage == nullptr) {
      return;
    }
    const std::size_t running_jobs = std::min(shared_.context.pool.threads(), shared_.plan.jobs.size());
    const std::size_t end = input + 1 + std::max<std::size_t>(1, kInputsAnnounced / running_jobs);
    for (std::size_t next = input == 0 ? 1 : end - 1; next < std::min(end, inputs_.size()); ++next) {
      const iceberg::LiveFile& live = inputs_[next];
      if (live.file.size_bytes < shared_.context.tuning.batch_bytes) {
        storage->open_soon(live.file.path);
      }
      if (!live.deletes.empty() && live.deletes.front()->referenced_data_file) {
        storage->open_soon(live.deletes.front()->path);
      }
    }
  }

  void open(std::size_t input) {
    announce(input);
    const iceberg::LiveFile& live = inputs_[input];
    Reading& reading = readings_[input];
    reading.dropped = shared_.deleted.of(job_.begin + input);
    const bool has_equality = std::ranges::any_of(
        live.deletes, [](const auto& file) { return file->content == iceberg::FileContent::EqualityDeletes; });
    trace_->deleted_by_position[input] =
        has_equality ? std::make_shared<PositionSet>(shared_.deleted.position_deletes().read(live.file, live.deletes))
                     : reading.dropped;
    if (reading.dropped->count_between(0, live.file.record_count) == live.file.record_count) {
      return;
    }
    std::shared_ptr<const PositionSet> skipped = reading.dropped;
    if (!sorts_) {
      reading.copied = writer_.find_copyable(live.file, *reading.dropped);
    }
    if (!reading.copied.empty()) {
      auto with_copied = std::make_shared<PositionSet>(*reading.dropped);
      for (const data::RowGroupRange& group : reading.copied) {
        add_range(*with_copied, group.begin, group.end);
      }
      skipped = std::move(with_copied);
    }
    reading.stream = shared_.reader.read(live.file, shared_.schema.fields, {.except = std::move(skipped)});
    reading.first = reading.stream();
  }

  void drain(std::size_t input, const std::function<void(const exec::Batch&)>& visit) {
    const DataFile& file = inputs_[input].file;
    Reading& reading = readings_[input];
    RowMap& rows = trace_->rows;
    std::int64_t count = rows.row_count();
    std::int64_t begin = 0;
    for (const data::RowGroupRange& group : reading.copied) {
      rows.add_range(input, std::exchange(begin, group.end), group.begin, reading.dropped);
    }
    rows.add_range(input, begin, file.record_count, reading.dropped);
    exec::BatchStream stream = std::exchange(reading.stream, nullptr);
    for (exec::Batch batch = std::move(reading.first); batch; batch = stream()) {
      count += batch->num_rows();
      visit(batch);
    }
    if (count != rows.row_count()) {
      throw Error(ErrorKind::Corrupt, "{} does not hold the {} that its manifest records", printable(file.path, 4096),
                  format_count(file.record_count, "row"))
          .with_hint("Restore the file, or roll the table back to a snapshot without it.");
    }
  }

  /// Idle threads open the next few files and read their first batch, which for a small file is all of it.
  void read_rows(const std::function<void(const exec::Batch&)>& visit) {
    const std::size_t ahead = std::max<std::size_t>(1, 2 * shared_.context.pool.threads() / shared_.plan.jobs.size());
    for (std::size_t first = 0; first < inputs_.size(); first += ahead) {
      const std::size_t count = std::min(ahead, inputs_.size() - first);
      shared_.context.pool.for_each(count, [&](std::size_t i) { open(first + i); });
      for (std::size_t input = first; input < first + count; ++input) {
        drain(input, visit);
      }
    }
  }

  void copy_row_groups() {
    for (std::size_t input = 0; input < inputs_.size(); ++input) {
      const Reading& reading = readings_[input];
      if (!reading.copied.empty()) {
        writer_.copy(inputs_[input].file, reading.copied);
      }
      for (const data::RowGroupRange& group : reading.copied) {
        trace_->rows.add_range(input, group.begin, group.end, reading.dropped);
      }
    }
  }

  void write_sorted() {
    data::RowSorter sorter(shared_.context, shared_.schema, order_);
    std::int64_t count = 0;
    read_rows([&](const exec::Batch& batch) {
      sorter.add(exec::append_column(batch, "number", exec::counting_array(count, batch->num_rows())));
      count += batch->num_rows();
    });
    const std::vector<int> columns = exec::leading_columns(shared_.schema.fields.size());
    sorter.finish([&](const exec::Batch& batch) {
      trace_->rows.add_order(batch->columns().back());
      writer_.write(exec::select_columns(batch, columns));
    });
  }

  const SharedReaders& shared_;
  const Job& job_;
  std::span<const iceberg::LiveFile> inputs_;
  const iceberg::SortOrder& order_;
  bool sorts_;
  data::DataFileWriter writer_;
  std::vector<Reading> readings_;
  std::shared_ptr<JobTrace> trace_;
};

bool is_fault_of_a_file(ErrorKind kind) {
  return kind == ErrorKind::Corrupt || kind == ErrorKind::NotFound || kind == ErrorKind::Unsupported ||
         kind == ErrorKind::Input;
}

void write_folds(const Context& context, const Plan& plan, Written& written) {
  std::vector<const iceberg::LiveFile*> folded;
  for (const KeptFile& kept : plan.kept) {
    if (kept.is_folded) {
      folded.push_back(&kept.live);
    }
  }
  const data::PositionDeleteReader reader(context, plan.table);
  written.folds = write_position_deletes(context, plan.table, folded.size(), [&](std::size_t i) {
    NewDeletes merged{&folded[i]->file, reader.read(folded[i]->file, folded[i]->deletes)};
    for (const auto& file : folded[i]->deletes) {
      if (file->content == iceberg::FileContent::PositionDeletes) {
        merged.sequence_number = std::max(merged.sequence_number, file->data_sequence_number);
      }
    }
    return std::vector{std::move(merged)};
  });
}

}  // namespace

void write_jobs(const Context& context, const Plan& plan, Written& written) {
  const SharedReaders shared(context, plan);
  // The largest jobs start first, so that no thread is left with a large one at the end.
  std::vector<std::size_t> order(plan.jobs.size());
  std::ranges::iota(order, 0);
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t job) { return plan.jobs[job].bytes; });
  std::vector<std::optional<Error>> failures(order.size());
  exec::run_stage(context, "Compacting files", order.size(), [&](std::size_t task) {
    try {
      written.jobs[order[task]] = JobWriter(shared, plan.jobs[order[task]]).run();
    } catch (const Error& error) {
      if (!is_fault_of_a_file(error.kind())) {
        throw;
      }
      failures[task] = error;
    }
  });
  for (std::optional<Error>& failure : failures) {
    if (failure && !written.failure) {
      written.failure = std::move(failure);
    }
  }
}

Written write_plan(const Context& context, const Plan& plan, cluster::Cluster* cluster) {
  Written written{.jobs = std::vector<JobOutput>(plan.jobs.size())};
  try {
    cluster != nullptr ? write_jobs_on(*cluster, plan, written) : write_jobs(context, plan, written);
    write_folds(context, plan, written);
  } catch (const Error&) {
    // Remove the output at once, since it may be what filled the disk.
    for (const JobOutput& job : written.jobs) {
      discard_files(context, *plan.table.storage, paths_of(job.files));
    }
    throw;
  }
  return written;
}

void discard_files(const Context& context, io::Storage& storage, const std::set<std::string>& paths) {
  try {
    for (const std::string& path : paths) {
      storage.remove(path);
    }
  } catch (const Error& error) {
    context.events.warn("Some unpublished files were left behind: {}", error.message());
  }
}

std::unordered_map<std::string, DataFile> write_position_deletes(
    const Context& context, const iceberg::Table& table, std::size_t count,
    const std::function<std::vector<NewDeletes>(std::size_t)>& make) {
  // Only one task for each thread, since the deletion vectors of one task share a Puffin file.
  const std::size_t tasks = std::min(count, context.pool.threads());
  const auto write = [&](std::size_t task) {
    data::PositionDeleteWriter writer(context, table);
    std::unordered_map<std::string, std::int64_t> sequence_numbers;
    for (std::size_t i = count * task / tasks; i < count * (task + 1) / tasks; ++i) {
      for (const NewDeletes& deletes : make(i)) {
        if (!deletes.positions.empty()) {
          writer.add(*deletes.data_file, deletes.positions);
          sequence_numbers[deletes.data_file->path] = deletes.sequence_number;
        }
      }
    }
    std::vector<DataFile> files = writer.finish();
    for (DataFile& file : files) {
      file.data_sequence_number = sequence_numbers.at(*file.referenced_data_file);
    }
    return files;
  };
  std::unordered_map<std::string, DataFile> by_data_path;
  for (const DataFile& file : exec::gather_stage<DataFile>(context, "Writing deletes", tasks, write)) {
    by_data_path[*file.referenced_data_file] = file;
  }
  return by_data_path;
}

}  // namespace floeline::maintenance::compacting
