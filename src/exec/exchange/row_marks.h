#pragma once

#include <atomic>
#include <bit>
#include <cstdint>
#include <span>
#include <vector>

namespace floeline::exec {

/// Identifies a row by its split and its position in that split. Rows that arrive later have greater ordinals.
using Ordinal = std::int64_t;

constexpr int kOrdinalRowBits = 38;

constexpr Ordinal first_ordinal_of(std::size_t split) { return static_cast<Ordinal>(split) << kOrdinalRowBits; }

/// Numbers the rows of several splits without gaps.
class RowNumbering {
 public:
  void add_split(std::int64_t rows) { starts_.push_back(starts_.back() + rows); }

  [[nodiscard]] std::size_t split_count() const { return starts_.size() - 1; }
  [[nodiscard]] std::int64_t row_count() const { return starts_.back(); }
  [[nodiscard]] std::int64_t rows_in(std::size_t split) const { return starts_[split + 1] - starts_[split]; }
  [[nodiscard]] std::int64_t number_of(Ordinal row) const {
    return starts_[row >> kOrdinalRowBits] + (row & ((Ordinal{1} << kOrdinalRowBits) - 1));
  }

 private:
  std::vector<std::int64_t> starts_ = {0};
};

/// One bit for each row. A stage that saw only keys uses it to select rows for a later stage, without moving the rows.
/// Many threads may mark, or many may read, but not both at once.
class RowMarks {
 public:
  explicit RowMarks(RowNumbering numbering)
      : numbering_(std::move(numbering)), words_((numbering_.row_count() / 64) + 1) {}

  void mark(Ordinal row) {
    const std::int64_t number = numbering_.number_of(row);
    std::atomic_ref(words_[number / 64]).fetch_or(std::uint64_t{1} << (number % 64), std::memory_order_relaxed);
  }

  [[nodiscard]] bool is_marked(Ordinal row) const {
    const std::int64_t number = numbering_.number_of(row);
    return ((words_[number / 64] >> (number % 64)) & 1) != 0;
  }

  [[nodiscard]] std::span<const std::uint64_t> words() const { return words_; }

  [[nodiscard]] std::int64_t count() const {
    std::int64_t count = 0;
    for (const std::uint64_t word : words_) {
      count += std::popcount(word);
    }
    return count;
  }

 private:
  RowNumbering numbering_;
  std::vector<std::uint64_t> words_;
};

}  // namespace floeline::exec
