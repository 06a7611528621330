#include "data/scan/position_deletes.h"

#include <limits>
#include <mutex>
#include <unordered_map>

#include <arrow/array/array_binary.h>
#include <arrow/array/array_dict.h>
#include <arrow/record_batch.h>

#include "data/columns/arrow_types.h"
#include "data/parquet/parquet_errors.h"
#include "data/parquet/parquet_output.h"
#include "data/scan/file_reader.h"
#include "exec/batch_ops.h"
#include "iceberg/puffin/deletion_vector.h"

namespace floeline::data {
namespace {

using iceberg::DataFile;
using iceberg::Field;
using iceberg::PositionSet;

const std::vector<Field>& delete_columns() {
  static const std::vector<Field> columns = {
      {.id = iceberg::kDeleteFilePathId, .name = "file_path", .type = {iceberg::TypeId::String}, .required = true},
      {.id = iceberg::kDeletePositionId, .name = "pos", .type = {iceberg::TypeId::Long}, .required = true}};
  return columns;
}

/// A delete file that covers several data files.
struct SharedDeletes {
  std::mutex mutex;
  std::optional<std::unordered_map<std::string, PositionSet>> by_data_file;
};

/// Calls `visit` for each batch of a position-delete file.
void scan(const FileReader& reader, const DataFile& file, std::vector<Field> columns, iceberg::Expression filter,
          const std::function<void(const exec::Batch&)>& visit) {
  exec::BatchStream stream = reader.read(file, std::move(columns), {.filter = std::move(filter)});
  try {
    while (const exec::Batch batch = stream()) {
      for (const exec::Array& column : batch->columns()) {
        if (column->null_count() > 0) {
          throw Error(ErrorKind::Corrupt, "A position delete has NULL for its file or position");
        }
      }
      visit(batch);
    }
  } catch (...) {
    rethrow_for_file(file.path, ErrorKind::Corrupt);
  }
}

std::unordered_map<std::string, PositionSet> read_by_data_file(const FileReader& reader, const DataFile& file) {
  std::unordered_map<std::string, PositionSet> sets;
  scan(reader, file, delete_columns(), {}, [&](const exec::Batch& batch) {
    const auto& paths = static_cast<const arrow::BinaryArray&>(*batch->column(0));
    const auto positions = exec::int64_values(batch->column(1));
    for (std::int64_t begin = 0, end = 0; begin < paths.length(); begin = end) {
      while (end < paths.length() && paths.GetView(end) == paths.GetView(begin)) {
        ++end;
      }
      sets[paths.GetString(begin)].add(positions.subspan(begin, end - begin));
    }
  });
  return sets;
}

/// Skips the pages of a delete file that have none of `wanted`, if most have none.
iceberg::Expression pages_with(const PositionSet* wanted, const DataFile& deletes) {
  constexpr std::int64_t kFewestRowsPerPosition = 1024;
  if (wanted == nullptr || wanted->size() > deletes.record_count / kFewestRowsPerPosition) {
    return {};
  }
  return {.op = iceberg::Expression::Op::In,
          .field_id = iceberg::kDeletePositionId,
          .values = std::make_shared<std::vector<iceberg::Value>>(std::from_range, wanted->between(0, INT64_MAX))};
}

iceberg::ColumnStats stats_of(const Field& column, std::int64_t rows, std::int64_t size_bytes,
                              const iceberg::Value& least, const iceberg::Value& greatest) {
  return {.field_id = column.id,
          .size_bytes = size_bytes,
          .value_count = rows,
          .null_count = 0,
          .lower_bound = iceberg::to_bytes(column.type, least),
          .upper_bound = iceberg::to_bytes(column.type, greatest)};
}

}  // namespace

const std::string* own_deletes_location(const iceberg::LiveFile& live) {
  for (const auto& file : live.deletes) {
    if (file->content == iceberg::FileContent::PositionDeletes && file->sole_data_file() == live.file.path) {
      return &file->path;
    }
  }
  return nullptr;
}

std::map<std::string, PositionSet> read_position_deletes(const Context& context, const iceberg::Table& table,
                                                         const DataFile& deletes) {
  const auto sets = read_by_data_file(FileReader(context, table, {.fields = delete_columns()}), deletes);
  return {sets.begin(), sets.end()};
}

struct PositionDeleteReader::State {
  State(const Context& context, iceberg::Table source)
      : context(context), table(std::move(source)), reader(context, table, {.fields = delete_columns()}) {}

  void add_shared(const DataFile& deletes, const std::string& data_path, PositionSet& positions) {
    std::unique_lock lock(mutex);
    SharedDeletes& shared = shared_files[deletes.path];
    lock.unlock();

    const std::scoped_lock file_lock(shared.mutex);
    if (!shared.by_data_file) {
      shared.by_data_file = read_by_data_file(reader, deletes);
    }
    if (const auto found = shared.by_data_file->find(data_path); found != shared.by_data_file->end()) {
      positions |= found->second;
    }
  }

  const Context& context;
  iceberg::Table table;
  FileReader reader;
  std::mutex mutex;
  std::unordered_map<std::string, SharedDeletes> shared_files;
};

PositionDeleteReader::PositionDeleteReader(const Context& context, iceberg::Table table)
    : state_(std::make_unique<State>(context, std::move(table))) {}

PositionDeleteReader::~PositionDeleteReader() = default;

PositionSet PositionDeleteReader::read(const DataFile& data_file, const iceberg::DeleteFiles& deletes,
                                       const PositionSet* wanted) const {
  PositionSet positions;
  for (const auto& file : deletes) {
    const std::optional<std::string> sole = file->sole_data_file();
    if (file->content != iceberg::FileContent::PositionDeletes || (sole && *sole != data_file.path)) {
      continue;
    }
    if (file->is_deletion_vector()) {
      positions |= iceberg::read_deletion_vector(*state_->table.storage, *file);
      state_->context.events.data_bytes_read += file->content_size_bytes.value_or(0);
    } else if (sole) {
      scan(state_->reader, *file, {delete_columns()[1]}, pages_with(wanted, *file),
           [&](const exec::Batch& batch) { positions.add(exec::int64_values(batch->column(0))); });
    } else {
      state_->add_shared(*file, data_file.path, positions);
    }
  }
  return positions;
}

struct PositionDeleteWriter::State {
  State(const Context& context, iceberg::Table target)
      : context(context), table(std::move(target)), namer(context.random, table.metadata) {}

  DataFile write_parquet(const DataFile& data_file, const PositionSet& deleted) {
    const Field& path_column = delete_columns()[0];
    const exec::Array positions = exec::int64_array(deleted.between(0, std::numeric_limits<std::int64_t>::max()));
    const std::int64_t rows = positions->length();
    const std::int64_t batch_rows = std::min(rows, context.tuning.batch_rows);
    // As a dictionary of one entry, the path is neither copied nor hashed for each row.
    const exec::Array paths = std::make_shared<arrow::DictionaryArray>(
        arrow::dictionary(arrow::int32(), arrow::utf8()), repeat({iceberg::TypeId::Int}, std::int64_t{0}, batch_rows),
        exec::repeated_string(data_file.path, 1));
    const auto batch_schema = arrow::schema({{"file_path", paths->type()}, {"pos", positions->type()}});

    ParquetOutput output(context, table,
                         {.content = iceberg::FileContent::PositionDeletes,
                          .path = namer.next(data_file.spec_id, data_file.partition, "-deletes.parquet"),
                          .spec_id = data_file.spec_id,
                          .partition = data_file.partition,
                          .referenced_data_file = data_file.path},
                         schema, {true, false});
    for (std::int64_t row = 0; row < rows; row += batch_rows) {
      const std::int64_t length = std::min(batch_rows, rows - row);
      output.write(
          arrow::RecordBatch::Make(batch_schema, length, {paths->Slice(0, length), positions->Slice(row, length)}));
    }
    output.end_row_group();
    DataFile file;
    context.pool.lend_core_during([&] { file = output.finish(); });
    const std::vector<std::int64_t> bytes = output.leaf_bytes();
    file.stats = {
        stats_of(delete_columns()[1], rows, bytes[1], value_at(*positions, 0), value_at(*positions, rows - 1)),
        stats_of(path_column, rows, bytes[0], data_file.path, data_file.path)};
    return file;
  }

  const Context& context;
  iceberg::Table table;
  FileNamer namer;
  ParquetSchema schema{delete_columns()};
  std::vector<DataFile> files;
  std::optional<iceberg::DeletionVectorWriter> vectors;
};

PositionDeleteWriter::PositionDeleteWriter(const Context& context, iceberg::Table table)
    : state_(std::make_unique<State>(context, std::move(table))) {}

PositionDeleteWriter::~PositionDeleteWriter() = default;

void PositionDeleteWriter::add(const DataFile& data_file, const PositionSet& deleted) {
  ensure(!deleted.empty(), "a delete file deletes something");
  State& state = *state_;
  state.context.throw_if_stopped();
  if (state.table.metadata->format_version < 3) {
    state.files.push_back(state.write_parquet(data_file, deleted));
    return;
  }
  if (!state.vectors) {
    state.vectors.emplace(*state.table.storage, state.namer.next("-deletes.puffin"));
  }
  state.vectors->add(data_file, deleted);
}

std::vector<DataFile> PositionDeleteWriter::finish() {
  if (state_->vectors) {
    state_->context.pool.lend_core_during([&] { state_->files = state_->vectors->finish(); });
    state_->vectors.reset();
  }
  return std::exchange(state_->files, {});
}

}  // namespace floeline::data
