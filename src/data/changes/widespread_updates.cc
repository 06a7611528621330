#include "data/changes/widespread_updates.h"

#include <algorithm>
#include <mutex>

#include <arrow/record_batch.h>

#include "data/changes/discriminating_column.h"
#include "data/columns/arrow_types.h"
#include "exec/batch_ops.h"
#include "exec/exchange/row_buckets.h"
#include "exec/reshape.h"
#include "exec/stage.h"

namespace floeline::data {
namespace {

using iceberg::PositionSet;

bool removes_part_of_file(const Piece& piece) { return !piece.is_added && piece.rows.only; }

/// Rows of files, of which some columns are cached in one bucket per split. Reading any other goes to the files.
class PartlyKeptRows final : public exec::RowSource {
 public:
  PartlyKeptRows(exec::RowSourcePtr whole, exec::RowSourcePtr kept, std::vector<int> kept_columns)
      : whole_(std::move(whole)), kept_(std::move(kept)), kept_columns_(std::move(kept_columns)) {}

  [[nodiscard]] exec::SchemaPtr schema() const override { return whole_->schema(); }
  [[nodiscard]] std::int64_t estimated_rows() const override { return kept_->estimated_rows(); }
  [[nodiscard]] std::size_t split_count() const override { return whole_->split_count(); }
  [[nodiscard]] exec::BatchStream open(std::size_t split, std::span<const int> columns) const override {
    std::vector<int> places;
    for (const int column : columns) {
      const auto found = std::ranges::find(kept_columns_, column);
      if (found == kept_columns_.end()) {
        return whole_->open(split, columns);
      }
      places.push_back(static_cast<int>(found - kept_columns_.begin()));
    }
    return kept_->open(split, places);
  }

 private:
  exec::RowSourcePtr whole_;
  exec::RowSourcePtr kept_;
  std::vector<int> kept_columns_;
};

/// Returns each file's positions that may equal an added row, and adds the other rows' keys to `differing_keys`.
std::vector<PositionSet> sift(const Context& context, const PieceScan& removed, std::size_t file_count,
                              const DiscriminatingColumn& discriminating, exec::RowBuckets& differing_keys) {
  std::vector<iceberg::Field> fields = removed.fields_at(discriminating.columns());
  const std::vector<int> tested = exec::leading_columns(fields.size());
  const std::vector<int> key = exec::leading_columns(fields.size() - 1);
  fields.push_back(iceberg::metadata_column(iceberg::kPositionId));
  std::vector<PositionSet> in_doubt(file_count);
  std::mutex mutex;
  exec::run_stage(context, "Reading changed rows", removed.split_count(), [&](std::size_t split) {
    exec::BatchStream stream = removed.read(split, fields, /*in_small_batches=*/false);
    while (const exec::Batch batch = stream()) {
      const std::vector<std::int32_t> doubtful = discriminating.doubtful(exec::columns_of(batch, tested));
      differing_keys.add(split, exec::drop(exec::select_columns(batch, key), doubtful));
      const std::scoped_lock lock(mutex);
      in_doubt[removed.split(split).file].add(exec::int64_values(exec::take(batch->columns().back(), doubtful)));
    }
  });
  return in_doubt;
}

}  // namespace

bool updates_are_widespread(const Context& context, std::span<const Piece> pieces, std::int64_t table_rows) {
  std::int64_t added = 0;
  std::int64_t replaced = 0;
  std::int64_t rows_in_files = 0;
  for (const Piece& piece : pieces) {
    added += piece.is_added ? piece.row_count : 0;
    replaced += removes_part_of_file(piece) ? piece.row_count : 0;
    rows_in_files += removes_part_of_file(piece) ? piece.file.record_count : 0;
  }
  return replaced >= added / 2 && rows_in_files >= table_rows / 4 &&
         DiscriminatingColumn::is_worth_finding(context, replaced, rows_in_files);
}

exec::RowSourcePtr take_rows_known_to_differ(const Context& context, const iceberg::Table& table,
                                             const iceberg::Schema& schema, const exec::RowSource& added,
                                             std::span<const int> key, std::vector<Piece>& pieces) {
  std::vector<Piece> differing;
  std::ranges::copy_if(pieces, std::back_inserter(differing), removes_part_of_file);
  const PieceScan removed(context, table, schema, differing);
  const std::optional<DiscriminatingColumn> discriminating = DiscriminatingColumn::find(context, removed, added, key);
  if (!discriminating) {
    return nullptr;
  }
  auto keys = std::make_shared<exec::RowBuckets>(context, to_arrow(removed.fields_at(key)), removed.split_count());
  std::vector<PositionSet> in_doubt = sift(context, removed, differing.size(), *discriminating, *keys);
  std::erase_if(pieces, removes_part_of_file);
  for (std::size_t i = 0; i < differing.size(); ++i) {
    if (!in_doubt[i].empty()) {
      const auto positions = std::make_shared<const PositionSet>(std::move(in_doubt[i]));
      pieces.push_back({.file = differing[i].file, .rows = {.only = positions}, .row_count = positions->size()});
      differing[i].rows.except = positions;
    }
  }
  return std::make_shared<PartlyKeptRows>(std::make_shared<PieceScan>(context, table, schema, std::move(differing)),
                                          std::move(keys), std::vector(std::from_range, key));
}

}  // namespace floeline::data
