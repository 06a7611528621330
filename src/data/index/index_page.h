#pragma once

// A page of an index holds sorted keys, each with a number. It is, in order:
//
//   the count of entries
//   three bit-packed lists: the length of the prefix that each key shares with the last, the keys' lengths, the numbers
//   the keys without those prefixes, in zstd
//   a checksum

#include <array>

#include "base/bytes.h"
#include "data/index/encoded_keys.h"
#include "data/index/sorted_entries.h"

namespace floeline::data {

/// Appends the entries from `begin` up to `end` as one page. `seed` ties the checksum to its segment.
void append_index_page(const SortedEntries& entries, std::size_t begin, std::size_t end, std::uint64_t seed,
                       std::string& out);

/// Numbers as their distances from the least, each in as many bits as the greatest needs.
class PackedNumbers {
 public:
  static void append(std::span<const std::uint64_t> numbers, std::string& out);

  /// Consumes `count` of them from the front of `bytes`, after whose end eight more bytes must be readable.
  PackedNumbers(std::string_view& bytes, std::size_t count);

  std::uint64_t operator[](std::size_t i) const {
    const std::size_t bit = i * width_;
    return least_ + ((load<std::uint64_t>(bits_ + (bit / 8)) >> (bit % 8)) & mask_);
  }

 private:
  std::uint64_t least_;
  std::size_t width_;
  std::uint64_t mask_;
  const char* bits_;
};

/// Goes through a page's entries in order. Throws Corrupt if the page is damaged.
class IndexPageCursor {
 public:
  /// `page` must outlive it.
  IndexPageCursor(std::string_view page, std::uint64_t seed);

  /// Moves to the next entry, and at first to the first. False at the end.
  bool next() {
    if (!skim()) {
      return false;
    }
    copy_bytes(suffix_, key_.data() + shared_);
    return true;
  }

  /// The same, but key() cannot be used from then on.
  bool skim() {
    if (++place_ >= count_) {
      return false;
    }
    shared_ = shared_lengths_[place_];
    const std::size_t length = lengths_[place_];
    if (shared_ > std::min(length, length_) || length > kLongestIndexKey || length - shared_ > unread_.size()) {
      refuse();
    }
    length_ = length;
    suffix_ = {unread_.data(), length - shared_};
    unread_.remove_prefix(suffix_.size());
    return true;
  }

  [[nodiscard]] std::string_view key() const { return {key_.data(), length_}; }
  /// The length of the prefix that the key shares with the one before it, and the rest of it.
  [[nodiscard]] std::size_t shared() const { return shared_; }
  [[nodiscard]] std::string_view suffix() const { return suffix_; }
  [[nodiscard]] std::uint64_t value() const { return values_[place_]; }

 private:
  [[noreturn]] static void refuse();

  /// What is left of the page while the members that follow are read from it.
  std::string_view rest_;
  std::size_t count_;
  PackedNumbers shared_lengths_;
  PackedNumbers lengths_;
  PackedNumbers values_;
  std::string suffixes_;

  std::string_view unread_;
  std::string_view suffix_;
  std::size_t place_ = SIZE_MAX;
  std::array<char, kLongestIndexKey> key_{};
  std::size_t length_ = 0;
  std::size_t shared_ = 0;
};

/// Appends a checksum of what follows `start`.
void append_checksum(std::string& bytes, std::size_t start, std::uint64_t seed);
/// The bytes without their checksum. Throws Corrupt if it does not match.
std::string_view checked_bytes(std::string_view bytes, std::uint64_t seed);
/// Consumes `count` bytes from the front. Throws Corrupt if there are fewer.
const char* take_bytes(std::string_view& bytes, std::size_t count);

template <typename T>
T take_value(std::string_view& bytes) {
  return load<T>(take_bytes(bytes, sizeof(T)));
}

}  // namespace floeline::data
