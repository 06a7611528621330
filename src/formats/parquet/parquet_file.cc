#include <algorithm>

#include <arrow/array/array_base.h>
#include <arrow/io/interfaces.h>
#include <arrow/record_batch.h>
#include <nlohmann/json.hpp>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/statistics.h>

#include "data/columns/arrow_types.h"
#include "data/columns/conform.h"
#include "data/columns/exact_cast.h"
#include "data/parquet/arrow_io.h"
#include "data/parquet/parquet_batches.h"
#include "data/parquet/parquet_errors.h"
#include "data/parquet/parquet_pages.h"
#include "exec/arrow_status.h"
#include "exec/batch_ops.h"
#include "formats/formats.h"
#include "formats/parquet/legacy_calendar.h"
#include "formats/parquet/stored_columns.h"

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
  /// Of the stored columns that those make up.
  std::vector<std::string> names;
  /// The layout's fields that are built: those asked for, then those that are only checked.
  std::vector<iceberg::Field> fields;
  std::vector<int> outputs;
};

class ParquetStream {
 public:
  ParquetStream(const std::string& path, std::span<const FolderColumn> folders, const ParquetSplit& split,
                const Layout& layout, Projection projection, std::unique_ptr<parquet::arrow::FileReader> reader)
      : path_(path),
        folders_(folders),
        layout_(layout),
        projection_(std::move(projection)),
        next_row_(split.first_row),
        reader_(std::move(reader)),
        sizer_(layout.context(), *reader_->parquet_reader()->metadata(), split.row_groups, projection_.leaves),
        calendar_(*reader_->parquet_reader()->metadata(), projection_.leaves),
        batches_(exec::unwrap(data::read_batches(*reader_, split.row_groups, projection_.leaves), ErrorKind::Input)),
        schema_(schema_with_folders()),
        conformer_(*schema_, std::move(projection_.fields)) {}

  exec::Batch next() {
    while (exec::Batch stored = next_stored()) {
      const std::int64_t first_row = std::exchange(next_row_, next_row_ + stored->num_rows()) + 1;
      const std::vector<std::int32_t> only = keep_wanted(stored, first_row);
      std::vector<data::Misfit> misfits;
      Problem problem{.column = "NAME"};
      exec::Batch batch;
      if (const auto folders = layout_.folder_values(path_, folders_, stored->num_rows(), problem)) {
        std::vector<exec::Array> columns = stored->columns();
        columns.append_range(*folders);
        batch = conformer_.conform(arrow::RecordBatch::Make(schema_, stored->num_rows(), std::move(columns)), misfits);
      }
      for (std::int64_t row = 0; !batch && row < stored->num_rows(); ++row) {
        misfits.push_back({row, problem.reason});
      }
      for (data::Misfit& misfit : misfits) {
        layout_.reject({path_, first_row + (only.empty() ? misfit.row : only[misfit.row]), std::move(misfit.reason),
                        row_as_text(*stored, misfit.row)},
                       "row", problem.column);
      }
      if (batch && batch->num_rows() > 0) {
        return exec::select_columns(batch, projection_.outputs);
      }
    }
    return nullptr;
  }

 private:
  /// Under FileOptions::only_records, leaves just those, and gives the places that they had.
  std::vector<std::int32_t> keep_wanted(exec::Batch& stored, std::int64_t first_row) const {
    std::vector<std::int32_t> places;
    if (const FileOptions& options = layout_.options(); !options.only_records.empty()) {
      for (std::int32_t row = 0; row < stored->num_rows(); ++row) {
        if (options.only_records.at(path_).contains(first_row + row)) {
          places.push_back(row);
        }
      }
      stored = exec::keep(stored, places);
    }
    return places;
  }

  [[nodiscard]] exec::SchemaPtr schema_with_folders() const {
    arrow::FieldVector fields = batches_->schema()->fields();
    for (std::size_t i = 0; i < fields.size(); ++i) {
      fields[i] = fields[i]->WithName(projection_.names[i]);
    }
    for (const FolderColumn& folder : folders_) {
      fields.push_back(layout_.schema()->field(static_cast<int>(layout_.position_of(folder.name))));
    }
    return arrow::schema(std::move(fields));
  }

  exec::Batch next_stored() {
    layout_.context().throw_if_stopped();
    reader_->set_batch_size(sizer_.rows());
    return reading(path_, [&]() -> exec::Batch {
      const exec::Batch batch = exec::unwrap(batches_->Next(), ErrorKind::Input);
      if (!batch) {
        return nullptr;
      }
      sizer_.learn_from(batch);
      return calendar_.rebase(batch);
    });
  }

  const std::string& path_;
  std::span<const FolderColumn> folders_;
  const Layout& layout_;
  Projection projection_;
  std::int64_t next_row_;
  std::unique_ptr<parquet::arrow::FileReader> reader_;
  data::BatchSizer sizer_;
  LegacyCalendar calendar_;
  std::unique_ptr<arrow::RecordBatchReader> batches_;
  exec::SchemaPtr schema_;
  data::Conformer conformer_;
};

class ParquetFile final : public SourceFile {
 public:
  ParquetFile(const Context& context, std::shared_ptr<const FileAccess> file, const FileOptions& options)
      : context_(context), file_(std::move(file)) {
    const auto reader = open_reader(file_->open());
    columns_ = stored_columns(*schema_of(*reader), options);
    std::vector<std::string> names;
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      add_leaves(reader->manifest().schema_fields[i], columns_[i].leaves);
      names.push_back(columns_[i].name);
    }
    folders_ = folder_columns(file_->found().name, names, options.text.null_values);
    group_rows(*reader->parquet_reader()->metadata());
    // The footers of thousands of small files would fill memory, and each is needed just once more.
    if (splits_.size() > 1) {
      metadata_ = reader->parquet_reader()->metadata();
    }
  }

  [[nodiscard]] bool stores_types() const override { return true; }

  [[nodiscard]] std::vector<iceberg::Field> typed_columns() const override {
    std::vector<iceberg::Field> fields;
    for (const StoredColumn& column : columns_) {
      if (column.type) {
        fields.push_back({.name = column.name, .type = *column.type});
      }
    }
    return fields;
  }

  [[nodiscard]] bool may_not_fit(const iceberg::Field& field) const override {
    int count = 0;
    return std::ranges::any_of(columns_, [&](const StoredColumn& column) {
      return equals_ignoring_case(column.name, field.name) &&
             (++count > 1 || !column.exact_type || !always_fits(*column.exact_type, field.type));
    });
  }

  [[nodiscard]] std::optional<std::vector<std::string>> column_names() const override {
    std::vector<std::string> names;
    std::ranges::transform(columns_, std::back_inserter(names), &StoredColumn::name);
    std::ranges::transform(folders_, std::back_inserter(names), &FolderColumn::name);
    return names;
  }

  std::size_t find_splits() override { return splits_.size(); }
  [[nodiscard]] Json describe_split(std::size_t split) const override { return split; }
  std::size_t adopt_split(const Json& description) override { return description; }

  std::int64_t survey(std::size_t split, RowShape& shape, const Layout* /*draft*/) override {
    std::ranges::for_each(columns_, [&](const StoredColumn& column) { shape.mention(column.name); });
    std::ranges::for_each(folders_, [&](const FolderColumn& folder) { folder.show_to(shape); });
    return splits_[split].rows;
  }

  [[nodiscard]] exec::BatchStream read(std::size_t index, const Layout& layout,
                                       std::vector<int> columns) const override {
    const ParquetSplit& split = splits_.at(index);
    if (split.rows == 0) {
      return [] { return nullptr; };
    }
    auto stream = reading(file_->location(), [&] {
      const auto input = file_->open();
      auto reader = open_reader(input);
      Projection projection = project(*reader, split, layout, std::move(columns));
      std::vector<io::ByteRange> ranges;
      for (const int group : split.row_groups) {
        const auto chunks = reader->parquet_reader()->metadata()->RowGroup(group);
        for (const int leaf : projection.leaves) {
          ranges.push_back(data::bytes_of_chunk(*chunks->ColumnChunk(leaf)));
        }
      }
      input->prefetch(ranges);
      return std::make_unique<ParquetStream>(file_->location(), folders_, split, layout, std::move(projection),
                                             std::move(reader));
    });
    return [stream = std::move(stream)] { return stream->next(); };
  }

 private:
  using Reader = parquet::arrow::FileReader;

  static exec::SchemaPtr schema_of(Reader& reader) {
    exec::SchemaPtr schema;
    exec::check(reader.GetSchema(&schema), ErrorKind::Input);
    return schema;
  }

  [[nodiscard]] std::unique_ptr<Reader> open_reader(std::shared_ptr<io::InputFile> file) const {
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
    const auto input = data::as_arrow_input(std::move(file), context_.events);
    return exec::unwrap(Reader::Make(arrow::default_memory_pool(),
                                     parquet::ParquetFileReader::Open(input, file_properties, metadata_), properties),
                        ErrorKind::Input);
  }

  /// Row groups are joined only while they make less than a batch, so that every thread has work.
  void group_rows(const parquet::FileMetaData& footer) {
    const FoundFile& found = file_->found();
    ensure(found.begin == 0 || found.begin == found.size, "a Parquet file is read whole or not at all");
    splits_.emplace_back();
    for (int i = 0; found.begin == 0 && i < footer.num_row_groups(); ++i) {
      const auto group = footer.RowGroup(i);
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

  [[nodiscard]] bool may_misfit(Reader& reader, const ParquetSplit& split, std::size_t column,
                                const iceberg::Field& field) const {
    const arrow::Field& stored = *reader.manifest().schema_fields[column].field;
    const auto may_hold_null = [&](int group) {
      const auto chunks = reader.parquet_reader()->metadata()->RowGroup(group);
      const auto statistics = chunks->ColumnChunk(columns_[column].leaves.front())->statistics();
      return statistics == nullptr || !statistics->HasNullCount() || statistics->null_count() > 0;
    };
    return !stored.type()->Equals(data::to_arrow(field.type)) || has_required_part(field.type) ||
           (field.required && stored.nullable() && std::ranges::any_of(split.row_groups, may_hold_null));
  }

  /// Also reads the columns that can make a row bad, and every column if bad rows are quarantined.
  [[nodiscard]] Projection project(Reader& reader, const ParquetSplit& split, const Layout& layout,
                                   std::vector<int> columns) const {
    Projection projection;
    std::vector<bool> built(layout.fields().size());
    for (const int column : columns) {
      projection.outputs.push_back(static_cast<int>(projection.outputs.size()));
      built[column] = true;
    }
    Problem ignored;
    bool may_have_bad_rows = !layout.folder_values(file_->location(), folders_, 0, ignored);
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      const std::size_t position = layout.position_of(columns_[i].name);
      if (layout.reads_stored(position) && may_misfit(reader, split, i, layout.fields()[position])) {
        may_have_bad_rows = true;
        if (!built[position]) {
          built[position] = true;
          columns.push_back(static_cast<int>(position));
        }
      }
    }
    for (const StoredColumn& column : columns_) {
      const std::size_t position = layout.position_of(column.name);
      if (layout.reads_stored(position) && (built[position] || (may_have_bad_rows && layout.sets_bad_rows_aside()))) {
        projection.leaves.append_range(column.leaves);
        projection.names.push_back(column.name);
      }
    }
    for (const int column : columns) {
      projection.fields.push_back(layout.fields()[column]);
      if (!layout.reads_stored(column)) {
        projection.fields.back().write_default.reset();
      }
    }
    return projection;
  }

  const Context& context_;
  std::shared_ptr<const FileAccess> file_;
  /// Null if the footer is to be read again.
  std::shared_ptr<parquet::FileMetaData> metadata_;
  std::vector<StoredColumn> columns_;
  std::vector<FolderColumn> folders_;
  std::vector<ParquetSplit> splits_;
};

}  // namespace

std::unique_ptr<SourceFile> open_parquet_file(const Context& context, const std::shared_ptr<const FileAccess>& file,
                                              const FileOptions& options) {
  return reading(file->location(), [&] { return std::make_unique<ParquetFile>(context, file, options); });
}

}  // namespace floeline::formats
