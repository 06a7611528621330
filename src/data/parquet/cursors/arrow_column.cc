#include "data/parquet/cursors/arrow_column.h"

#include <algorithm>

#include <arrow/array/array_base.h>
#include <arrow/array/concatenate.h>
#include <arrow/record_batch.h>
#include <parquet/arrow/reader.h>

#include "exec/arrow_status.h"
#include "exec/batch_ops.h"

namespace floeline::data {
namespace {

class ArrowColumn final : public ColumnCursor {
 public:
  ArrowColumn(const OpenParquet& file, const parquet::ArrowReaderProperties& decoding, int group,
              const std::vector<int>& leaves, PagePlan plan, std::int64_t batch_rows)
      : runs_(plan.runs), unread_(runs_), batch_rows_(batch_rows) {
    reader_ = exec::unwrap(
        parquet::arrow::FileReader::Make(arrow::default_memory_pool(), open_reader(file, std::move(plan)), decoding),
        ErrorKind::Corrupt);
    batches_ = exec::unwrap(reader_->GetRecordBatchReader({group}, leaves), ErrorKind::Corrupt);
  }

  exec::Array read(WantedRows rows) override {
    arrow::ArrayVector pieces;
    while (rows.size() > 0) {
      const std::int64_t first = rows.first();
      const auto [start, values] = decode_before(rows.picks.empty() ? rows.range.end : rows.picks.back() + 1);
      const std::int64_t end = start + values->length();
      if (first < start) {
        throw Error(ErrorKind::Corrupt, "No page holds a row that the footer counts");
      }
      if (first < end) {
        const std::span picks = rows.drop_before(end);
        pieces.push_back(picks.empty() ? values->Slice(first - start) : take_picks(values, start, picks));
      }
    }
    const bool is_whole = pieces.size() == 1 && pieces.front()->offset() == 0;
    return is_whole ? pieces.front() : exec::unwrap(arrow::Concatenate(pieces));
  }

 private:
  static exec::Array take_picks(const exec::Array& values, std::int64_t start, std::span<const std::int64_t> picks) {
    std::vector<std::int32_t> indices(picks.size());
    std::ranges::transform(picks, indices.begin(), [&](auto pick) { return static_cast<std::int32_t>(pick - start); });
    return exec::take(values, indices);
  }

  /// The next rows that the pages hold, and the position of the first.
  std::pair<std::int64_t, exec::Array> decode_before(std::int64_t end) {
    while (!unread_.empty() && unread_.front().begin == unread_.front().end) {
      unread_ = unread_.subspan(1);
    }
    if (unread_.empty() || unread_.front().begin >= end) {
      throw Error(ErrorKind::Corrupt, "No page holds a row that the footer counts");
    }
    RowRange& run = unread_.front();
    const std::int64_t most_rows = std::min(batch_rows_, std::min(end, run.end) - run.begin);
    reader_->set_batch_size(most_rows);
    exec::Batch batch;
    exec::check(batches_->ReadNext(&batch), ErrorKind::Corrupt);
    if (!batch || batch->num_rows() == 0 || batch->num_rows() > most_rows) {
      throw Error(ErrorKind::Corrupt, "A page does not hold as many rows as its offset index says");
    }
    exec::check(batch->Validate(), ErrorKind::Corrupt);
    return {std::exchange(run.begin, run.begin + batch->num_rows()), batch->column(0)};
  }

  std::vector<RowRange> runs_;
  std::span<RowRange> unread_;
  std::int64_t batch_rows_;
  std::unique_ptr<parquet::arrow::FileReader> reader_;
  std::unique_ptr<arrow::RecordBatchReader> batches_;
};

}  // namespace

std::unique_ptr<ColumnCursor> open_arrow_column(const OpenParquet& file, const parquet::ArrowReaderProperties& decoding,
                                                int group, const std::vector<int>& leaves, PagePlan plan,
                                                std::int64_t batch_rows) {
  return std::make_unique<ArrowColumn>(file, decoding, group, leaves, std::move(plan), batch_rows);
}

}  // namespace floeline::data
