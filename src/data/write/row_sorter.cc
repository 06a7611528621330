#include "data/write/row_sorter.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include <arrow/array/array_binary.h>
#include <arrow/array/builder_binary.h>
#include <arrow/record_batch.h>

#include "base/bytes.h"
#include "data/columns/arrow_types.h"
#include "exec/arrow_status.h"
#include "exec/batch_ops.h"

namespace floeline::data {
namespace {

/// A merge holds one slice of each run in memory, so a slice gets 1/N of the memory of a run.
constexpr std::size_t kMostRunsMerged = 16;
/// An array's overhead beyond its buffers. It matters when the batches come from tiny files.
constexpr std::int64_t kBytesPerArray = 512;

void append_big_endian(std::string& key, std::uint64_t bits) { key += bytes_of(std::byteswap(bits)); }

/// Appends bytes that sort as the value does. No encoding is a prefix of another, so fields can be concatenated.
void append_in_order(std::string& key, const iceberg::Value& value) {
  constexpr std::uint64_t kSign = std::uint64_t{1} << 63;
  if (const auto* integer = std::get_if<std::int64_t>(&value)) {
    append_big_endian(key, static_cast<std::uint64_t>(*integer) ^ kSign);
  } else if (const auto* real = std::get_if<double>(&value)) {
    const auto bits = std::bit_cast<std::uint64_t>(*real);
    const std::uint64_t ordered = std::signbit(*real) ? ~bits : bits | kSign;
    append_big_endian(key, std::isnan(*real) ? UINT64_MAX : ordered);
  } else if (const auto* decimal = std::get_if<iceberg::Int128>(&value)) {
    append_big_endian(key, static_cast<std::uint64_t>(*decimal >> 64) ^ kSign);
    append_big_endian(key, static_cast<std::uint64_t>(*decimal));
  } else if (const auto* text = std::get_if<std::string>(&value)) {
    for (const char byte : *text) {
      key += byte;
      if (byte == '\0') {
        key += '\1';
      }
    }
    key.append(2, '\0');
  } else {
    key += std::get<bool>(value) ? '\1' : '\0';
  }
}

void append_sort_field(std::string& key, const iceberg::SortField& field, const iceberg::Value& value) {
  key += iceberg::is_null(value) == field.nulls_first ? '\0' : '\1';
  if (iceberg::is_null(value)) {
    return;
  }
  const std::size_t start = key.size();
  append_in_order(key, value);
  for (std::size_t i = start; field.descending && i < key.size(); ++i) {
    key[i] = static_cast<char>(~key[i]);
  }
}

const arrow::BinaryArray& sort_keys_in(const exec::Batch& batch) {
  return static_cast<const arrow::BinaryArray&>(*batch->columns().back());
}

std::vector<std::int32_t> rows_by_key(const arrow::BinaryArray& keys) {
  struct Item {
    /// The key's first bytes, which settle most comparisons.
    unsigned __int128 head;
    std::int32_t row;
  };
  std::vector<Item> items(keys.length());
  for (std::int32_t row = 0; row < std::ssize(items); ++row) {
    std::array<char, sizeof(Item::head)> head{};
    keys.GetView(row).copy(head.data(), head.size());
    std::ranges::reverse(head);
    items[row] = {load<unsigned __int128>(head.data()), row};
  }
  std::ranges::stable_sort(items, [&](const Item& left, const Item& right) {
    return left.head != right.head ? left.head < right.head : keys.GetView(left.row) < keys.GetView(right.row);
  });
  std::vector<std::int32_t> rows(items.size());
  std::ranges::transform(items, rows.begin(), &Item::row);
  return rows;
}

}  // namespace

bool can_sort_by(const iceberg::SortOrder& order, const iceberg::Schema& schema) {
  return !order.fields.empty() && std::ranges::all_of(order.fields, [&](const iceberg::SortField& field) {
    return field.transform.kind != iceberg::Transform::Kind::Unknown && schema.find(field.source_id) != nullptr;
  });
}

RowSorter::RowSorter(const Context& context, const iceberg::Schema& schema, const iceberg::SortOrder& order)
    : context_(context),
      schema_(schema),
      order_(order),
      // A run is held twice while it is joined into one batch, whose offsets have 32 bits.
      run_bytes_(std::clamp(context.memory.task_bytes() / static_cast<std::int64_t>(context.pool.threads()) / 3,
                            std::int64_t{1}, std::int64_t{512} << 20)) {}

exec::Array RowSorter::keys_of(const exec::Batch& batch) const {
  std::vector<std::pair<exec::Array, const iceberg::Type*>> sources;
  for (const iceberg::SortField& field : order_.fields) {
    const std::vector<const iceberg::Field*> path = schema_.path_to(field.source_id);
    sources.emplace_back(nested_column(batch->column(static_cast<int>(path[0] - schema_.fields.data())), path),
                         &path.back()->type);
  }
  arrow::BinaryBuilder keys;
  std::string key;
  for (std::int64_t row = 0; row < batch->num_rows(); ++row) {
    key.clear();
    for (std::size_t i = 0; i < sources.size(); ++i) {
      const iceberg::SortField& field = order_.fields[i];
      append_sort_field(key, field, field.transform.apply(*sources[i].second, value_at(*sources[i].first, row)));
    }
    exec::check(keys.Append(key));
  }
  return exec::unwrap(keys.Finish());
}

void RowSorter::add(const exec::Batch& batch) {
  waiting_.push_back(exec::append_column(batch, "key", keys_of(batch)));
  waiting_bytes_ += exec::retained_bytes(waiting_.back()) + (batch->num_columns() * kBytesPerArray);
  if (waiting_bytes_ >= run_bytes_) {
    end_run();
  }
}

void RowSorter::sort(std::vector<exec::Batch> batches, const Visit& visit) const {
  constexpr std::int64_t kFewestSliceRows = 16;
  const exec::Batch all = exec::concatenate(std::exchange(batches, {}));
  const std::vector<std::int32_t> rows = rows_by_key(sort_keys_in(all));
  const std::int64_t slice_bytes = std::min(run_bytes_ / std::int64_t{kMostRunsMerged}, context_.tuning.batch_bytes);
  const std::int64_t row_bytes = (exec::used_bytes(all) / all->num_rows()) + 1;
  const std::size_t slice_rows =
      std::min(std::max(slice_bytes / row_bytes, kFewestSliceRows), context_.tuning.batch_rows);
  for (std::size_t first = 0; first < rows.size(); first += slice_rows) {
    context_.throw_if_stopped();
    visit(exec::take(all, std::span(rows).subspan(first, std::min(slice_rows, rows.size() - first))));
  }
}

void RowSorter::end_run() {
  if (!store_) {
    store_ = std::make_unique<exec::BatchStore>(context_, waiting_.front()->schema());
  }
  Run& run = runs_.emplace_back();
  sort(std::exchange(waiting_, {}), [&](const exec::Batch& slice) { run.push_back(store_->put(slice)); });
  waiting_bytes_ = 0;
}

// Each step finds the lowest last key of the runs' current slices, and sorts and emits all rows up to that key.
void RowSorter::merge(std::span<const Run> runs, const Visit& visit) const {
  struct Cursor {
    std::span<const exec::StoredBatch> rest;
    exec::Batch slice;
  };
  std::vector<Cursor> cursors(runs.size());
  for (std::size_t i = 0; i < runs.size(); ++i) {
    cursors[i].rest = runs[i];
  }
  while (true) {
    std::erase_if(cursors, [](const Cursor& cursor) { return !cursor.slice && cursor.rest.empty(); });
    if (cursors.empty()) {
      return;
    }
    std::optional<std::string> bound;
    for (Cursor& cursor : cursors) {
      if (!cursor.slice) {
        cursor.slice = store_->get(cursor.rest.front());
        cursor.rest = cursor.rest.subspan(1);
      }
      const std::string_view last = sort_keys_in(cursor.slice).GetView(cursor.slice->num_rows() - 1);
      if (!bound || last < *bound) {
        bound = last;
      }
    }
    std::vector<exec::Batch> due;
    for (Cursor& cursor : cursors) {
      const arrow::BinaryArray& keys = sort_keys_in(cursor.slice);
      const auto rows = std::views::iota(std::int32_t{0}, static_cast<std::int32_t>(keys.length()));
      const std::int64_t count =
          std::ranges::partition_point(rows, [&](std::int32_t row) { return keys.GetView(row) <= *bound; }) -
          rows.begin();
      if (count > 0) {
        due.push_back(cursor.slice->Slice(0, count));
        cursor.slice = count < keys.length() ? cursor.slice->Slice(count) : nullptr;
      }
    }
    sort(std::move(due), visit);
  }
}

void RowSorter::finish(const Visit& visit) {
  const Visit visit_without_keys = [&](const exec::Batch& slice) {
    visit(exec::unwrap(slice->RemoveColumn(slice->num_columns() - 1)));
  };
  if (!waiting_.empty()) {
    runs_.empty() ? sort(std::exchange(waiting_, {}), visit_without_keys) : end_run();
  }
  while (runs_.size() > kMostRunsMerged) {
    auto store = std::make_unique<exec::BatchStore>(context_, store_->schema());
    std::vector<Run> longer;
    for (std::size_t first = 0; first < runs_.size(); first += kMostRunsMerged) {
      Run& run = longer.emplace_back();
      merge(std::span(runs_).subspan(first, std::min(kMostRunsMerged, runs_.size() - first)),
            [&](const exec::Batch& slice) { run.push_back(store->put(slice)); });
    }
    runs_ = std::move(longer);
    store_ = std::move(store);
  }
  merge(runs_, visit_without_keys);
}

}  // namespace floeline::data
