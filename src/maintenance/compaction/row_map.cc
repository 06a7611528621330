#include "maintenance/compaction/row_map.h"

#include <algorithm>

#include <arrow/array/array_base.h>
#include <arrow/buffer.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "base/bytes.h"
#include "exec/batch_bytes.h"
#include "exec/batch_ops.h"

namespace floeline::maintenance::compacting {
namespace {

constexpr char kRangeTag = 'r';
constexpr char kOrderTag = 'o';

struct SavedRange {
  std::size_t input;
  std::int64_t begin;
  std::int64_t end;
};

}  // namespace

void add_range(iceberg::PositionSet& positions, std::int64_t begin, std::int64_t end) {
  constexpr std::int64_t kStep = 65'536;
  for (; begin < end; begin += kStep) {
    positions.add(exec::int64_values(exec::counting_array(begin, std::min(kStep, end - begin))));
  }
}

RowMap::RowMap(const Context& context) : store_(context, arrow::schema({{"number", arrow::int64()}})) {}

void RowMap::add_range(std::size_t input, std::int64_t begin, std::int64_t end,
                       std::shared_ptr<const iceberg::PositionSet> dropped) {
  const std::int64_t rows = end - begin - dropped->count_between(begin, end);
  if (rows > 0) {
    ranges_.push_back({input, begin, end, row_count_, std::move(dropped)});
    row_count_ += rows;
  }
}

void RowMap::add_order(const exec::Array& numbers) {
  order_.push_back(store_.put(arrow::RecordBatch::Make(store_.schema(), numbers->length(), {numbers})));
}

void RowMap::save(const std::function<void(std::string_view)>& add) const {
  for (const Range& range : ranges_) {
    const SavedRange saved{.input = range.input, .begin = range.begin, .end = range.end};
    iceberg::PositionSet dropped;
    dropped.add(range.dropped->between(range.begin, range.end));
    add(fmt::format("{}{}{}", kRangeTag, bytes_of(saved), dropped.serialize()));
  }
  for (const exec::StoredBatch& stored : order_) {
    add(fmt::format("{}{}", kOrderTag,
                    std::string_view(*exec::serialize_batch(store_.get(stored), exec::Packing::Plain))));
  }
}

void RowMap::restore(std::string_view bytes) {
  if (bytes.front() == kOrderTag) {
    order_.push_back(
        store_.put(exec::parse_batch(store_.schema(), arrow::Buffer::FromString(std::string(bytes.substr(1))))));
    return;
  }
  const auto saved = load<SavedRange>(bytes.substr(1).data());
  add_range(saved.input, saved.begin, saved.end,
            std::make_shared<iceberg::PositionSet>(iceberg::PositionSet::parse(bytes.substr(1 + sizeof saved))));
}

std::vector<std::int64_t> RowMap::find(const std::map<std::size_t, iceberg::PositionSet>& positions) const {
  std::vector<std::int64_t> numbers;
  for (const Range& range : ranges_) {
    const auto wanted = positions.find(range.input);
    if (wanted == positions.end()) {
      continue;
    }
    const std::vector<std::int64_t> dropped = range.dropped->between(range.begin, range.end);
    auto next_dropped = dropped.begin();
    for (const std::int64_t position : wanted->second.between(range.begin, range.end)) {
      next_dropped = std::lower_bound(next_dropped, dropped.end(), position);
      if (next_dropped == dropped.end() || *next_dropped != position) {
        numbers.push_back(range.first_number + (position - range.begin) - (next_dropped - dropped.begin()));
      }
    }
  }
  if (order_.empty() || numbers.empty()) {
    return numbers;
  }
  std::vector<bool> is_wanted(row_count_);
  for (const std::int64_t number : std::exchange(numbers, {})) {
    is_wanted[number] = true;
  }
  std::int64_t written = 0;
  for (const exec::StoredBatch& stored : order_) {
    const exec::Array read_as = store_.get(stored)->column(0);
    for (const std::int64_t number : exec::int64_values(read_as)) {
      if (is_wanted[number]) {
        numbers.push_back(written);
      }
      ++written;
    }
  }
  return numbers;
}

}  // namespace floeline::maintenance::compacting
