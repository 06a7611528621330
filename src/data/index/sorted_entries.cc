#include "data/index/sorted_entries.h"

#include <algorithm>
#include <numeric>

#include "base/bytes.h"

namespace floeline::data {

void SortedEntries::add(std::string_view key, std::uint64_t value) {
  const std::size_t offset = keys_.size();
  entries_.push_back({.head = 0, .offset = offset, .length = key.size(), .value = value});
  keys_.resize_and_overwrite(
      offset + key.size(), [&](char* bytes, std::size_t /*size*/) { return copy_bytes(key, bytes + offset) - bytes; });
}

void SortedEntries::clear() {
  keys_.clear();
  entries_.clear();
}

void SortedEntries::find_heads() {
  std::string_view common = key(0);
  for (const Entry& entry : entries_) {
    common = common.substr(0, shared_prefix(common, key_of(entry)));
  }
  for (Entry& entry : entries_) {
    copy_bytes(key_of(entry).substr(common.size(), sizeof entry.head), reinterpret_cast<char*>(&entry.head));
    entry.head = std::byteswap(entry.head);
  }
}

/// One counting pass by the heads' top bits leaves groups so small that comparing within them costs little.
void SortedEntries::sort() {
  constexpr int kMostBits = 16;
  if (entries_.empty()) {
    return;
  }
  find_heads();
  const auto [least, greatest] = std::ranges::minmax(entries_, {}, &Entry::head);
  const int bits = std::min(kMostBits, std::bit_width(entries_.size()));
  const int shift = std::max(0, std::bit_width(greatest.head - least.head) - bits);
  const auto group_of = [&](const Entry& entry) { return (entry.head - least.head) >> shift; };
  std::vector<std::uint32_t> starts((std::size_t{1} << bits) + 1);
  for (const Entry& entry : entries_) {
    ++starts[group_of(entry)];
  }
  // Each element starts as its group's end, and counts down to its start as the group fills.
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<Entry> grouped(entries_.size());
  for (const Entry& entry : entries_) {
    grouped[--starts[group_of(entry)]] = entry;
  }
  const auto precedes = [&](const Entry& left, const Entry& right) {
    return left.head != right.head ? left.head < right.head
                                   : std::pair(key_of(left), left.value) < std::pair(key_of(right), right.value);
  };
  for (std::size_t group = 0; group + 1 < starts.size(); ++group) {
    std::sort(grouped.begin() + starts[group], grouped.begin() + starts[group + 1], precedes);
  }
  entries_ = std::move(grouped);
}

}  // namespace floeline::data
