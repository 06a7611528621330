#include "data/scan/position_exchange.h"

#include <algorithm>
#include <bit>
#include <map>

namespace floeline::data {
namespace {

constexpr std::size_t kMostBuckets = 1024;

/// Positions arrive in no order, which is slow for a Roaring bitmap, so they are gathered in a plain bitset first.
iceberg::PositionSet to_position_set(const std::vector<std::uint64_t>& words) {
  constexpr std::size_t kPositionsAtOnce = 65'536;
  iceberg::PositionSet set;
  std::vector<std::int64_t> positions;
  for (std::size_t word = 0; word < words.size(); ++word) {
    for (std::uint64_t bits = words[word]; bits != 0; bits &= bits - 1) {
      positions.push_back(static_cast<std::int64_t>(word * 64) + std::countr_zero(bits));
    }
    if (positions.size() >= kPositionsAtOnce || word + 1 == words.size()) {
      set.add(positions);
      positions.clear();
    }
  }
  return set;
}

}  // namespace

void PositionExchange::Writer::add(RowAddress row) {
  // The file's number serves as the hash, rotated so that consecutive files go to different buckets.
  writer_.add({.hash = std::rotr(row.file, bucket_bits_), .value = bytes_of(row.position)});
}

PositionExchange::PositionExchange(const Context& context, std::size_t file_count)
    : exchange_(context, std::min(std::bit_ceil(file_count), kMostBuckets)) {}

void PositionExchange::for_each_file(std::size_t bucket,
                                     const std::function<void(std::size_t, iceberg::PositionSet)>& visit) const {
  std::map<std::uint64_t, std::vector<std::uint64_t>> words_by_hash;
  exchange_.for_each(bucket, [&](const exec::Record& record) {
    const auto position = load<std::uint64_t>(record.value.data());
    std::vector<std::uint64_t>& words = words_by_hash[record.hash];
    words.resize(std::max(words.size(), (position / 64) + 1));
    words[position / 64] |= std::uint64_t{1} << (position % 64);
  });
  for (const auto& [hash, words] : words_by_hash) {
    visit(std::rotl(hash, bucket_bits()), to_position_set(words));
  }
}

}  // namespace floeline::data
