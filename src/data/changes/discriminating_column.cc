#include "data/changes/discriminating_column.h"

#include <algorithm>
#include <mutex>

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "exec/batch_ops.h"
#include "exec/encoded_rows.h"
#include "exec/exchange/key_index.h"
#include "exec/reshape.h"

namespace floeline::data {
namespace {

using exec::Batch;
using exec::EncodedRows;

/// Calls `visit` with these columns of every batch, on all threads.
void visit_batches(const Context& context, const exec::RowSource& rows, std::span<const int> columns,
                   const std::function<void(const Batch&)>& visit) {
  context.pool.for_each(rows.split_count(), [&](std::size_t split) {
    exec::BatchStream stream = rows.open(split, columns);
    while (const Batch batch = stream()) {
      context.throw_if_stopped();
      visit(batch);
    }
  });
}

bool some_row_is_equal(const EncodedRows& left, const EncodedRows& right) {
  for (std::int64_t row = 0; row < left.size(); ++row) {
    if (left[row] == right[row]) {
      return true;
    }
  }
  return false;
}

/// The columns that differ in every pair of a sample row and a newer row with its key. Empty if there is no pair.
std::vector<int> columns_that_always_differ(const Context& context, const Batch& sample, const exec::RowSource& newer,
                                            std::span<const int> key) {
  const EncodedRows sample_keys(exec::columns_of(sample, key));
  exec::KeyIndex index(sample->num_rows());
  std::vector<std::int32_t> row_of_key;
  for (std::int32_t row = 0; row < sample_keys.size(); ++row) {
    if (index.insert(hash_key(sample_keys[row]), sample_keys[row]) == row_of_key.size()) {
      row_of_key.push_back(row);
    }
  }
  const std::vector<int> all = exec::leading_columns(sample->num_columns());
  std::vector<int> differing = all;
  bool has_pairs = false;
  std::mutex mutex;
  visit_batches(context, newer, all, [&](const Batch& batch) {
    const EncodedRows keys(exec::columns_of(batch, key));
    std::vector<std::int32_t> old_rows;
    std::vector<std::int32_t> new_rows;
    for (std::int32_t row = 0; row < keys.size(); ++row) {
      if (const auto found = index.find(hash_key(keys[row]), keys[row])) {
        old_rows.push_back(row_of_key[*found]);
        new_rows.push_back(row);
      }
    }
    if (!new_rows.empty()) {
      const std::scoped_lock lock(mutex);
      has_pairs = true;
      std::erase_if(differing, [&](int column) {
        return some_row_is_equal(EncodedRows({exec::take(sample->column(column), old_rows)}),
                                 EncodedRows({exec::take(batch->column(column), new_rows)}));
      });
    }
  });
  return has_pairs ? differing : std::vector<int>{};
}

/// A second hash for the Bloom filter. Each false positive costs a page of every column, and testing two hashes lets
/// only about one row in a million through.
std::vector<std::uint64_t> rehashed(std::vector<std::uint64_t> hashes) {
  for (std::uint64_t& hash : hashes) {
    hash = hash_key(bytes_of(hash));
  }
  return hashes;
}

}  // namespace

bool DiscriminatingColumn::is_worth_finding(const Context& context, std::int64_t compared_rows,
                                            std::int64_t rows_in_files) {
  constexpr std::int64_t kRowsInHalfAPage = 10'000;
  constexpr std::int64_t kFewestBatches = 4;
  return rows_in_files / kRowsInHalfAPage < compared_rows &&
         rows_in_files / kFewestBatches >= context.tuning.batch_rows;
}

std::optional<DiscriminatingColumn> DiscriminatingColumn::find(const Context& context, const exec::RowSource& stored,
                                                               const exec::RowSource& newer, std::span<const int> key) {
  const bool fits = newer.estimated_rows() * std::int64_t{sizeof(std::uint64_t)} <= context.memory.task_bytes() / 4;
  const bool spares_a_column = stored.schema()->num_fields() > std::ssize(key) + 1;
  const Batch sample = fits && spares_a_column && stored.split_count() > 0 ? stored.open_all(0)() : nullptr;
  const std::vector<int> choices =
      sample ? columns_that_always_differ(context, sample, newer, key) : std::vector<int>{};
  if (choices.empty()) {
    return std::nullopt;
  }
  std::vector columns(std::from_range, key);
  columns.push_back(std::ranges::min(
      choices, {}, [&](int column) { return exec::used_bytes(exec::select_columns(sample, {&column, 1})); }));
  return DiscriminatingColumn(context, newer, std::move(columns));
}

DiscriminatingColumn::DiscriminatingColumn(const Context& context, const exec::RowSource& newer,
                                           std::vector<int> columns)
    : columns_(std::move(columns)), newer_(newer.estimated_rows() + 1) {
  std::mutex mutex;
  visit_batches(context, newer, columns_, [&](const Batch& batch) {
    const std::vector<std::uint64_t> first = EncodedRows(batch->columns()).hashes();
    const std::vector<std::uint64_t> second = rehashed(first);
    const std::scoped_lock lock(mutex);
    newer_.add(first);
    newer_.add(second);
  });
}

std::vector<std::int32_t> DiscriminatingColumn::doubtful(std::vector<exec::Array> values) const {
  const std::vector<std::uint64_t> hashes = EncodedRows(std::move(values)).hashes();
  std::vector<std::int32_t> rows = newer_.select(hashes);
  std::erase_if(rows, [&](std::int32_t row) { return newer_.select(rehashed({hashes[row]})).empty(); });
  return rows;
}

}  // namespace floeline::data
