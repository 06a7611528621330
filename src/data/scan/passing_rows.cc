#include "data/scan/passing_rows.h"

#include <algorithm>
#include <deque>

#include <arrow/record_batch.h>

#include "data/columns/arrow_types.h"
#include "exec/batch_ops.h"

namespace floeline::data {
namespace {

class PassingRows {
 public:
  PassingRows(const Context& context, const FileScan& scan, std::size_t split, const RowTest& test,
              std::span<const int> columns)
      : context_(context), scan_(scan), split_(split), test_(test), schema_(to_arrow(scan.fields_at(columns))) {
    for (const int column : columns) {
      const auto tested = std::ranges::find(test.columns, column);
      is_tested_.push_back(tested != test.columns.end());
      if (is_tested_.back()) {
        kept_places_.push_back(static_cast<int>(tested - test.columns.begin()));
      } else {
        other_columns_.push_back(column);
      }
    }
    std::vector<iceberg::Field> fields = scan.fields_at(test.columns);
    if (!other_columns_.empty()) {
      fields.push_back(iceberg::metadata_column(iceberg::kPositionId));
    }
    tested_ = scan.read(split, std::move(fields), /*in_small_batches=*/true);
  }

  exec::Batch next() {
    if (kept_.empty() && !test_more()) {
      return nullptr;
    }
    const exec::Batch others = other_columns_.empty() ? nullptr : others_();
    ensure(others || other_columns_.empty(), "a second reading finds every row of the first");
    const exec::Batch kept = give_kept(others ? others->num_rows() : context_.tuning.batch_rows);
    std::vector<exec::Array> arrays;
    for (int next_kept = 0, next_other = 0; const bool is_tested : is_tested_) {
      arrays.push_back(is_tested ? kept->column(next_kept++) : others->column(next_other++));
    }
    return arrow::RecordBatch::Make(schema_, kept->num_rows(), std::move(arrays));
  }

 private:
  /// Tests rows until the passing values fill a batch's worth of memory. False if no more pass.
  bool test_more() {
    others_ = nullptr;
    iceberg::PositionSet positions;
    for (std::int64_t bytes = 0; tested_ && bytes < context_.tuning.batch_bytes;) {
      const exec::Batch batch = tested_();
      if (!batch) {
        tested_ = nullptr;
      } else if (const std::vector<std::int32_t> passing = test_.select(batch); !passing.empty()) {
        kept_.push_back(exec::keep(exec::select_columns(batch, kept_places_), passing));
        bytes += exec::used_bytes(kept_.back());
        if (!other_columns_.empty()) {
          positions.add(exec::int64_values(exec::take(batch->columns().back(), passing)));
        }
      }
    }
    others_ = scan_.reread(split_, scan_.fields_at(other_columns_), std::move(positions), /*in_small_batches=*/false);
    return !kept_.empty();
  }

  exec::Batch give_kept(std::int64_t most_rows) {
    std::vector<exec::Batch> pieces;
    while (most_rows > 0 && !kept_.empty()) {
      exec::Batch& first = kept_.front();
      const std::int64_t rows = std::min(most_rows, first->num_rows());
      pieces.push_back(first->Slice(0, rows));
      most_rows -= rows;
      if (first = first->Slice(rows); first->num_rows() == 0) {
        kept_.pop_front();
      }
    }
    return exec::concatenate(pieces);
  }

  const Context& context_;
  const FileScan& scan_;
  std::size_t split_;
  const RowTest& test_;
  exec::SchemaPtr schema_;
  /// For each wanted column, whether it comes from `kept_` or from `others_`.
  std::vector<bool> is_tested_;
  /// Where the wanted columns that are tested lie in the batches of `tested_`.
  std::vector<int> kept_places_;
  std::vector<int> other_columns_;

  /// Null once it has ended.
  exec::BatchStream tested_;
  /// The tested values of the rows that have passed and are yet to be given, and the rest of those rows.
  std::deque<exec::Batch> kept_;
  exec::BatchStream others_;
};

}  // namespace

exec::BatchStream read_passing_rows(const Context& context, const FileScan& scan, std::size_t split,
                                    const RowTest& test, std::span<const int> columns) {
  return [rows = std::make_unique<PassingRows>(context, scan, split, test, columns)] { return rows->next(); };
}

}  // namespace floeline::data
