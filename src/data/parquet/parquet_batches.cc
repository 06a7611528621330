#include "data/parquet/parquet_batches.h"

#include <algorithm>

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>
#include <parquet/size_statistics.h>

#include "base/text.h"
#include "data/parquet/cursors/flat_column.h"
#include "exec/batch_ops.h"

namespace floeline::data {
namespace {

/// A column's pages in several row groups, one after another.
class PagesOfGroups final : public parquet::PageReader {
 public:
  PagesOfGroups(parquet::ParquetFileReader& file, std::span<const int> groups, int column)
      : file_(file), groups_(groups), column_(column) {}

  std::shared_ptr<parquet::Page> NextPage() override {
    std::shared_ptr<parquet::Page> page = current_ ? current_->NextPage() : nullptr;
    for (; !page && !groups_.empty(); groups_ = groups_.subspan(1)) {
      current_ = file_.RowGroup(groups_.front())->GetColumnPageReader(column_);
      page = current_->NextPage();
    }
    return page;
  }

  void set_max_page_header_size(std::uint32_t /*size*/) override {}

 private:
  parquet::ParquetFileReader& file_;
  /// Those that have not been started yet.
  std::span<const int> groups_;
  int column_;
  std::unique_ptr<parquet::PageReader> current_;
};

class MixedBatches final : public arrow::RecordBatchReader {
 public:
  MixedBatches(parquet::arrow::FileReader& reader, std::vector<int> groups)
      : reader_(reader), groups_(std::move(groups)) {}

  arrow::Status open(std::vector<int> leaves) {
    parquet::ParquetFileReader& file = *reader_.parquet_reader();
    const parquet::FileMetaData& footer = *file.metadata();
    std::vector<RowRange> runs;
    for (const int group : groups_) {
      const std::int64_t rows = footer.RowGroup(group)->num_rows();
      if (rows < 0 || rows > INT64_MAX - unread_.end) {
        return arrow::Status::Invalid("A row group has an impossible number of rows");
      }
      runs.push_back({unread_.end, unread_.end + rows});
      unread_.end += rows;
    }
    const auto& stored = reader_.manifest().schema_fields;
    ARROW_ASSIGN_OR_RAISE(const std::vector<int> places, reader_.manifest().GetFieldIndices(leaves));
    for (const int place : places) {
      const parquet::arrow::SchemaField& field = stored[place];
      is_flat_.push_back(is_flat_column(footer, groups_, field));
      if (is_flat_.back()) {
        auto pages = std::make_unique<PagesOfGroups>(file, groups_, field.column_index);
        flat_.add(open_flat_column(footer, groups_, field, std::move(pages), runs));
        std::erase(leaves, field.column_index);
      }
    }
    if (!leaves.empty()) {
      ARROW_ASSIGN_OR_RAISE(others_, reader_.GetRecordBatchReader(groups_, leaves));
    }
    arrow::FieldVector fields;
    for (int other = 0; const int place : places) {
      fields.push_back(is_flat_[fields.size()] ? stored[place].field : others_->schema()->field(other++));
    }
    schema_ = arrow::schema(std::move(fields));
    return arrow::Status::OK();
  }

  [[nodiscard]] exec::SchemaPtr schema() const override { return schema_; }

  arrow::Status ReadNext(exec::Batch* batch) override {
    std::int64_t rows = std::min(unread_.end - unread_.begin, reader_.properties().batch_size());
    if (others_) {
      if (!others_ahead_ || others_ahead_->num_rows() == 0) {
        ARROW_RETURN_NOT_OK(others_->ReadNext(&others_ahead_));
      }
      rows = others_ahead_ ? others_ahead_->num_rows() : 0;
    }
    if (rows <= 0) {
      *batch = nullptr;
      return arrow::Status::OK();
    }
    const std::vector<exec::Array> flat = flat_.read({{unread_.begin, unread_.begin + rows}});
    rows = flat.empty() ? rows : flat.front()->length();
    std::vector<exec::Array> columns;
    for (int other = 0; const bool is_flat : is_flat_) {
      columns.push_back(is_flat ? flat[columns.size() - other] : others_ahead_->column(other++)->Slice(0, rows));
    }
    others_ahead_ = others_ ? others_ahead_->Slice(rows) : nullptr;
    unread_.begin += rows;
    *batch = arrow::RecordBatch::Make(schema_, rows, std::move(columns));
    return arrow::Status::OK();
  }

 private:
  parquet::arrow::FileReader& reader_;
  std::vector<int> groups_;
  RowRange unread_;
  exec::SchemaPtr schema_;
  /// Whether each field comes from `flat_`, and not from `others_`.
  std::vector<bool> is_flat_;
  ColumnsInStep flat_;
  std::unique_ptr<arrow::RecordBatchReader> others_;
  /// Decoded, and not yet given.
  exec::Batch others_ahead_;
};

/// Reading holds a page of every column at once, however small the batches are.
void refuse_too_many_columns(const MemoryBudget& memory, const parquet::RowGroupMetaData& group,
                             std::span<const int> leaves) {
  constexpr std::int64_t kUsualPageBytes = std::int64_t{1} << 20;
  std::int64_t bytes = 0;
  for (const int leaf : leaves) {
    const auto chunk = group.ColumnChunk(leaf);
    std::int64_t pages = 0;
    for (const parquet::PageEncodingStats& stats : chunk->encoding_stats()) {
      pages += stats.count;
    }
    bytes += std::clamp<std::int64_t>(chunk->total_uncompressed_size() / std::max<std::int64_t>(pages, 1), 0,
                                      kUsualPageBytes);
  }
  if (bytes > std::max(memory.limit_bytes(), MemoryBudget::kSmallestEnforcedLimit)) {
    throw Error(ErrorKind::Transient, "A page of each of its {} takes {}, which is over the memory limit",
                format_count(std::ssize(leaves), "column"), format_bytes(bytes))
        .with_hint("Raise --memory-limit, or read fewer columns.");
  }
}

}  // namespace

std::int64_t rows_that_fit(const Tuning& tuning, double bytes, std::int64_t rows) {
  const double row_bytes = rows > 0 ? std::max(bytes / static_cast<double>(rows), 1.0) : 1.0;
  const double fitting = static_cast<double>(tuning.batch_bytes) / row_bytes;
  return std::clamp(static_cast<std::int64_t>(fitting), std::int64_t{1}, tuning.batch_rows);
}

BatchSizer::BatchSizer(const Context& context, const parquet::FileMetaData& file, std::span<const int> groups,
                       std::span<const int> leaves)
    : tuning_(&context.tuning), most_rows_(context.tuning.batch_rows) {
  constexpr std::int64_t kTrialRows = 256;
  for (const int index : groups) {
    const auto group = file.RowGroup(index);
    double bytes = 0;
    for (const int leaf : leaves) {
      const auto chunk = group->ColumnChunk(leaf);
      auto decoded_bytes = static_cast<double>(chunk->num_values()) * sizeof(std::int64_t);
      if (chunk->type() == parquet::Type::BYTE_ARRAY) {
        const auto sizes = chunk->size_statistics();
        const auto text_bytes = sizes ? sizes->unencoded_byte_array_data_bytes : std::nullopt;
        decoded_bytes += static_cast<double>(text_bytes.value_or(0));
        // A dictionary stores a long value once, however many rows have it, so the chunk's size says little.
        width_is_known_ = width_is_known_ && (text_bytes || !chunk->has_dictionary_page());
      }
      bytes += std::max(decoded_bytes, static_cast<double>(chunk->total_uncompressed_size()));
    }
    most_rows_ = std::min(most_rows_, rows_that_fit(context.tuning, bytes, group->num_rows()));
    refuse_too_many_columns(context.memory, *group, leaves);
  }
  rows_ = width_is_known_ ? most_rows_ : std::min(most_rows_, kTrialRows);
}

void BatchSizer::learn_from(const exec::Batch& batch) {
  if (!width_is_known_) {
    rows_ =
        std::min(most_rows_, rows_that_fit(*tuning_, static_cast<double>(exec::used_bytes(batch)), batch->num_rows()));
  }
}

arrow::Result<std::unique_ptr<arrow::RecordBatchReader>> read_batches(parquet::arrow::FileReader& reader,
                                                                      const std::vector<int>& groups,
                                                                      const std::vector<int>& leaves) {
  auto batches = std::make_unique<MixedBatches>(reader, groups);
  ARROW_RETURN_NOT_OK(batches->open(leaves));
  return batches;
}

}  // namespace floeline::data
