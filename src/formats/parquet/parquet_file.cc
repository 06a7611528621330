#include <algorithm>
#include <filesystem>

#include <arrow/array/array_base.h>
#include <arrow/io/interfaces.h>
#include <arrow/record_batch.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/statistics.h>

#include "data/columns/arrow_types.h"
#include "data/columns/conform.h"
#include "data/columns/exact_cast.h"
#include "data/parquet/arrow_io.h"
#include "data/parquet/parquet_batches.h"
#include "data/parquet/parquet_errors.h"
#include "exec/arrow_status.h"
#include "exec/batch_ops.h"
#include "formats/formats.h"
#include "io/local_storage.h"

namespace floeline::formats {
namespace {

using parquet::arrow::SchemaField;

/// Runs Arrow or Parquet code, and throws its failure as an Error that names the file.
template <typename Action>
auto reading(const std::string& path, const Action& action) {
  try {
    return action();
  } catch (...) {
    data::rethrow_for_file(path, ErrorKind::Input);
  }
}

void add_leaves(const SchemaField& field, std::vector<int>& leaves) {
  if (field.is_leaf()) {
    leaves.push_back(field.column_index);
  }
  for (const SchemaField& child : field.children) {
    add_leaves(child, leaves);
  }
}

bool has_required_part(const iceberg::Type& type) {
  return std::ranges::any_of(
      type.fields, [](const iceberg::Field& field) { return field.required || has_required_part(field.type); });
}

std::string row_as_text(const arrow::RecordBatch& batch, std::int64_t row) {
  std::vector<std::string> values;
  for (int i = 0; i < batch.num_columns(); ++i) {
    const exec::Array value = batch.column(i);
    values.push_back(batch.column_name(i) + "=" + (value->IsNull(row) ? "null" : data::describe_element(*value, row)));
  }
  return join(values);
}

/// A run of row groups.
struct ParquetSplit {
  std::vector<int> row_groups;
  std::int64_t first_row = 0;
  std::int64_t rows = 0;
  std::int64_t bytes = 0;
};

/// What one reading of a split decodes.
struct Projection {
  std::vector<int> leaves;
  /// The layout's fields that are built: those asked for, then those that are only checked.
  std::vector<iceberg::Field> fields;
  std::vector<int> outputs;
};

class ParquetStream {
 public:
  ParquetStream(const std::string& path, const ParquetSplit& split, const Layout& layout, Projection projection,
                std::unique_ptr<parquet::arrow::FileReader> reader)
      : path_(path),
        layout_(layout),
        outputs_(std::move(projection.outputs)),
        next_row_(split.first_row),
        reader_(std::move(reader)),
        sizer_(layout.context().tuning, *reader_->parquet_reader()->metadata(), split.row_groups, projection.leaves),
        batches_(exec::unwrap(data::read_batches(*reader_, split.row_groups, projection.leaves), ErrorKind::Input)),
        conformer_(*batches_->schema(), std::move(projection.fields)) {}

  exec::Batch next() {
    while (const exec::Batch stored = next_stored()) {
      std::vector<data::Misfit> misfits;
      const exec::Batch batch = conformer_.conform(stored, misfits);
      for (data::Misfit& misfit : misfits) {
        layout_.reject({path_, next_row_ + misfit.row + 1, std::move(misfit.reason), row_as_text(*stored, misfit.row)},
                       "row", "NAME");
      }
      next_row_ += stored->num_rows();
      if (batch->num_rows() > 0) {
        return exec::select_columns(batch, outputs_);
      }
    }
    return nullptr;
  }

 private:
  exec::Batch next_stored() {
    layout_.context().throw_if_stopped();
    reader_->set_batch_size(sizer_.rows());
    exec::Batch batch = reading(path_, [&] { return exec::unwrap(batches_->Next(), ErrorKind::Input); });
    if (batch) {
      sizer_.learn_from(batch);
    }
    return batch;
  }

  const std::string& path_;
  const Layout& layout_;
  std::vector<int> outputs_;
  std::int64_t next_row_;
  std::unique_ptr<parquet::arrow::FileReader> reader_;
  data::BatchSizer sizer_;
  std::unique_ptr<arrow::RecordBatchReader> batches_;
  data::Conformer conformer_;
};

class ParquetFile final : public SourceFile {
 public:
  ParquetFile(const Context& context, std::string path, const FileOptions& options)
      : context_(context), path_(std::move(path)) {
    const auto reader = open_reader();
    metadata_ = reader->parquet_reader()->metadata();
    exec::check(reader->GetSchema(&schema_), ErrorKind::Input);
    for (const SchemaField& field : reader->manifest().schema_fields) {
      add_leaves(field, leaves_.emplace_back());
    }
    find_typed_columns(options);
    find_splits();
  }

  [[nodiscard]] std::vector<iceberg::Field> typed_columns() const override { return typed_columns_; }
  [[nodiscard]] std::optional<std::vector<std::string>> column_names() const override { return schema_->field_names(); }
  [[nodiscard]] std::size_t split_count() const override { return splits_.size(); }

  std::int64_t survey(std::size_t split, RowShape& shape) const override {
    for (const auto& field : schema_->fields()) {
      shape.mention(field->name());
    }
    return splits_[split].rows;
  }

  [[nodiscard]] exec::BatchStream read(std::size_t index, const Layout& layout,
                                       std::vector<int> columns) const override {
    const ParquetSplit& split = splits_[index];
    if (split.rows == 0) {
      return [] { return nullptr; };
    }
    auto stream = reading(path_, [&] {
      return std::make_unique<ParquetStream>(path_, split, layout, project(split, layout, std::move(columns)),
                                             open_reader());
    });
    return [stream = std::move(stream)] { return stream->next(); };
  }

 private:
  [[nodiscard]] std::unique_ptr<parquet::arrow::FileReader> open_reader() const {
    // The buffer is small, so that most pages are read directly and not copied through it.
    constexpr std::int64_t kReadBytes = std::int64_t{32} << 10;
    parquet::ReaderProperties file_properties;
    file_properties.enable_buffered_stream();
    file_properties.set_buffer_size(kReadBytes);
    file_properties.set_page_checksum_verification(true);
    parquet::ArrowReaderProperties properties(/*use_threads=*/false);
    properties.set_pre_buffer(false);
    properties.set_arrow_extensions_enabled(true);
    // As nanoseconds, Spark's INT96 dates before 1677 or after 2262 would wrap around.
    properties.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);
    const auto input = data::as_arrow_input(io::LocalStorage().open(std::filesystem::absolute(path_)), context_.events);
    return exec::unwrap(parquet::arrow::FileReader::Make(
                            arrow::default_memory_pool(),
                            parquet::ParquetFileReader::Open(input, file_properties, metadata_), properties),
                        ErrorKind::Input);
  }

  void find_typed_columns(const FileOptions& options) {
    const iceberg::Schema declared{.fields = options.declared};
    for (const auto& field : schema_->fields()) {
      if (field->name().empty()) {
        throw Error(ErrorKind::Input, "A column has no name");
      }
      // A column of nothing but NULL says nothing about its type.
      if (field->type()->id() != arrow::Type::NA && declared.find_ignoring_case(field->name()) == nullptr) {
        typed_columns_.push_back({.name = field->name(), .type = data::from_arrow(*field, options.format_version)});
      }
    }
  }

  /// Row groups are joined only while they make less than a batch, so that every thread has work.
  void find_splits() {
    splits_.emplace_back();
    for (int i = 0; i < metadata_->num_row_groups(); ++i) {
      const auto group = metadata_->RowGroup(i);
      const ParquetSplit& last = splits_.back();
      if (last.rows > 0 && (last.rows + group->num_rows() > context_.tuning.batch_rows ||
                            last.bytes + group->total_byte_size() > context_.tuning.split_bytes)) {
        splits_.push_back({.first_row = last.first_row + last.rows});
      }
      splits_.back().row_groups.push_back(i);
      splits_.back().rows += group->num_rows();
      splits_.back().bytes += group->total_byte_size();
    }
  }

  [[nodiscard]] bool may_hold_null(const ParquetSplit& split, int column) const {
    return schema_->field(column)->nullable() && std::ranges::any_of(split.row_groups, [&](int group) {
             const auto statistics = metadata_->RowGroup(group)->ColumnChunk(leaves_[column].front())->statistics();
             return statistics == nullptr || !statistics->HasNullCount() || statistics->null_count() > 0;
           });
  }

  [[nodiscard]] bool may_misfit(const ParquetSplit& split, int column, const iceberg::Field& field) const {
    return !schema_->field(column)->type()->Equals(data::to_arrow(field.type)) || has_required_part(field.type) ||
           (field.required && may_hold_null(split, column));
  }

  /// Also reads the columns that can make a row bad, and every column if bad rows are quarantined.
  [[nodiscard]] Projection project(const ParquetSplit& split, const Layout& layout, std::vector<int> columns) const {
    Projection projection;
    std::vector<bool> built(layout.fields().size());
    for (const int column : columns) {
      projection.outputs.push_back(static_cast<int>(projection.outputs.size()));
      built[column] = true;
    }
    bool keeps_bad_rows = false;
    for (int i = 0; i < schema_->num_fields(); ++i) {
      const std::size_t position = layout.position_of(schema_->field(i)->name());
      if (may_misfit(split, i, layout.fields()[position])) {
        keeps_bad_rows = layout.sets_bad_rows_aside();
        if (!built[position]) {
          built[position] = true;
          columns.push_back(static_cast<int>(position));
        }
      }
    }
    for (int i = 0; i < schema_->num_fields(); ++i) {
      if (keeps_bad_rows || built[layout.position_of(schema_->field(i)->name())]) {
        projection.leaves.insert(projection.leaves.end(), leaves_[i].begin(), leaves_[i].end());
      }
    }
    for (const int column : columns) {
      projection.fields.push_back(layout.fields()[column]);
    }
    return projection;
  }

  const Context& context_;
  std::string path_;
  std::shared_ptr<parquet::FileMetaData> metadata_;
  exec::SchemaPtr schema_;
  /// For each top-level column, its leaf columns in Parquet.
  std::vector<std::vector<int>> leaves_;
  std::vector<iceberg::Field> typed_columns_;
  std::vector<ParquetSplit> splits_;
};

}  // namespace

std::unique_ptr<SourceFile> open_parquet_file(const Context& context, const std::string& path,
                                              const FileOptions& options) {
  return reading(path, [&] { return std::make_unique<ParquetFile>(context, path, options); });
}

}  // namespace floeline::formats
