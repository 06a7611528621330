#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace floeline::data {

/// Encoded keys, each with a number, to be sorted by key.
class SortedEntries {
 public:
  void add(std::string_view key, std::uint64_t value);
  /// Equal keys end in the order of their values.
  void sort();
  void clear();

  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  [[nodiscard]] std::string_view key(std::size_t i) const { return key_of(entries_[i]); }
  [[nodiscard]] std::uint64_t value(std::size_t i) const { return entries_[i].value; }
  /// What sorting them takes.
  [[nodiscard]] std::size_t memory_bytes() const { return keys_.size() + (2 * entries_.size() * sizeof(Entry)); }

 private:
  struct Entry {
    /// The key's first eight bytes after those that all keys share, as a number.
    std::uint64_t head;
    std::uint64_t offset : 56;
    std::uint64_t length : 8;
    std::uint64_t value;
  };

  [[nodiscard]] std::string_view key_of(const Entry& entry) const {
    return {keys_.data() + entry.offset, entry.length};
  }
  void find_heads();

  std::string keys_;
  std::vector<Entry> entries_;
};

/// The length of the prefix that the two share.
inline std::size_t shared_prefix(std::string_view left, std::string_view right) {
  std::size_t length = 0;
  while (length < left.size() && length < right.size() && left[length] == right[length]) {
    ++length;
  }
  return length;
}

}  // namespace floeline::data
