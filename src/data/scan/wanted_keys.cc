#include "data/scan/wanted_keys.h"

#include <algorithm>
#include <bit>

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>
#include <arrow/type_traits.h>

#include "exec/batch_ops.h"
#include "exec/exchange/key_set.h"

namespace floeline::data {
namespace {

bool holds_integers(const arrow::DataType& type) {
  return (arrow::is_signed_integer(type.id()) || arrow::is_temporal(type.id())) && type.byte_width() >= 4;
}

auto visit_integers(const arrow::Array& column, const auto& visit) {
  const auto length = static_cast<std::size_t>(column.length());
  return column.type()->byte_width() == 4 ? visit(std::span(column.data()->GetValues<std::int32_t>(1), length))
                                          : visit(std::span(column.data()->GetValues<std::int64_t>(1), length));
}

/// A set of integers as bits, which are far quicker to test than a hash table. Integers that lie close together have a
/// bit each. Others share bits by a hash, so about one stranger in 50 passes too.
class IntegerSieve {
 public:
  /// There must be at least one value.
  explicit IntegerSieve(std::span<const std::int64_t> values) {
    constexpr std::uint64_t kHashedBitsPerValue = 32;
    constexpr std::uint64_t kMostExactBitsPerValue = 256;
    constexpr std::uint64_t kBitsThatCostNothing = std::uint64_t{1} << 20;
    const auto [least, greatest] = std::ranges::minmax(values);
    least_ = static_cast<std::uint64_t>(least);
    const std::uint64_t spread = static_cast<std::uint64_t>(greatest) - least_;
    is_exact_ = spread < std::max(kBitsThatCostNothing, values.size() * kMostExactBitsPerValue);
    last_bit_ = is_exact_ ? spread + 1 : std::bit_ceil(values.size() * kHashedBitsPerValue) - 1;
    words_.resize(last_bit_ / 64 + 1);
    for (const std::int64_t value : values) {
      const std::uint64_t bit = is_exact_ ? exact_bit(value) : hashed_bit(value);
      words_[bit / 64] |= std::uint64_t{1} << (bit % 64);
    }
  }

  [[nodiscard]] bool is_exact() const { return is_exact_; }

  /// NULL does not pass.
  [[nodiscard]] std::vector<std::int32_t> select(const arrow::Array& column) const {
    std::vector<std::int32_t> passing = visit_integers(column, [&](auto values) {
      return is_exact_ ? select_by<&IntegerSieve::exact_bit>(values) : select_by<&IntegerSieve::hashed_bit>(values);
    });
    if (column.null_count() > 0) {
      std::erase_if(passing, [&](std::int32_t row) { return column.IsNull(row); });
    }
    return passing;
  }

 private:
  /// The last bit is never set, and stands for all that are out of range.
  [[nodiscard]] std::uint64_t exact_bit(std::int64_t value) const {
    return std::min(static_cast<std::uint64_t>(value) - least_, last_bit_);
  }
  [[nodiscard]] std::uint64_t hashed_bit(std::int64_t value) const {
    constexpr std::uint64_t kGoldenRatio = 0x9E37'79B9'7F4A'7C15;
    return (static_cast<std::uint64_t>(value) * kGoldenRatio) >> std::countl_zero(last_bit_);
  }

  /// Every row is written, and only one that passes is kept, so there is no branch to mispredict.
  template <auto kBitOf>
  [[nodiscard]] std::vector<std::int32_t> select_by(auto values) const {
    std::vector<std::int32_t> passing(values.size());
    std::size_t count = 0;
    for (std::int32_t row = 0; row < std::ssize(values); ++row) {
      const std::uint64_t bit = (this->*kBitOf)(values[row]);
      passing[count] = row;
      count += (words_[bit / 64] >> (bit % 64)) & 1;
    }
    passing.resize(count);
    return passing;
  }

  bool is_exact_ = false;
  std::uint64_t least_ = 0;
  std::uint64_t last_bit_ = 0;
  std::vector<std::uint64_t> words_;
};

struct TestedKeys {
  int column_count = 0;
  exec::KeySet all;
  /// On the first integer column, unless a key has NULL there.
  std::optional<IntegerSieve> sieve;
  int sieved_column = 0;

  [[nodiscard]] std::vector<std::int32_t> select(const exec::Batch& batch) const {
    std::vector<exec::Array> columns(batch->columns().begin(), batch->columns().begin() + column_count);
    if (!sieve || !holds_integers(*columns[sieved_column]->type())) {
      return all.select(exec::EncodedRows(std::move(columns)));
    }
    std::vector<std::int32_t> candidates = sieve->select(*columns[sieved_column]);
    if (candidates.empty() || (sieve->is_exact() && column_count == 1)) {
      return candidates;
    }
    for (exec::Array& column : columns) {
      column = exec::take(column, candidates);
    }
    std::vector<std::int32_t> passing = all.select(exec::EncodedRows(std::move(columns)));
    std::ranges::transform(passing, passing.begin(), [&](std::int32_t candidate) { return candidates[candidate]; });
    return passing;
  }
};

}  // namespace

std::optional<RowTest> test_for_keys(const exec::RowSource& keys, std::vector<int> columns, std::int64_t most_bytes) {
  const arrow::FieldVector fields = keys.schema()->fields();
  const auto integer_field =
      std::ranges::find_if(fields, [](const auto& field) { return holds_integers(*field->type()); });
  const auto tested = std::make_shared<TestedKeys>();
  tested->column_count = static_cast<int>(columns.size());
  tested->sieved_column = static_cast<int>(integer_field - fields.begin());
  bool can_sieve = integer_field != fields.end();
  std::vector<std::int64_t> integers;
  const auto fits = [&] { return tested->all.memory_bytes() + std::ssize(integers) * 8 <= most_bytes; };
  exec::for_each_batch(keys, [&](const exec::Batch& batch) {
    if (!fits()) {
      return;
    }
    tested->all.add(exec::EncodedRows(batch->columns()));
    can_sieve = can_sieve && batch->column(tested->sieved_column)->null_count() == 0;
    if (can_sieve) {
      visit_integers(*batch->column(tested->sieved_column), [&](auto values) { integers.append_range(values); });
    }
  });
  if (!fits()) {
    return std::nullopt;
  }
  if (can_sieve && !integers.empty()) {
    tested->sieve.emplace(integers);
  }
  return RowTest{std::move(columns), [tested](const exec::Batch& batch) { return tested->select(batch); }};
}

}  // namespace floeline::data
