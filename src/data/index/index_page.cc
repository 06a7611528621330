#include "data/index/index_page.h"

#include <algorithm>

#include "base/error.h"
#include "base/hash.h"
#include "io/compression.h"

namespace floeline::data {
namespace {

/// So that one load of eight bytes holds a number, wherever in a byte it starts.
constexpr std::size_t kWidestNumberBits = 56;

}  // namespace

void append_checksum(std::string& bytes, std::size_t start, std::uint64_t seed) {
  bytes += bytes_of(fingerprint(std::string_view(bytes).substr(start), seed).low);
}

std::string_view checked_bytes(std::string_view bytes, std::uint64_t seed) {
  const std::string_view body = bytes.substr(0, bytes.size() - std::min(bytes.size(), sizeof seed));
  if (bytes.substr(body.size()) != bytes_of(fingerprint(body, seed).low)) {
    throw Error(ErrorKind::Corrupt, "A checksum does not match");
  }
  return body;
}

const char* take_bytes(std::string_view& bytes, std::size_t count) {
  if (count > bytes.size()) {
    throw Error(ErrorKind::Corrupt, "It ends early");
  }
  return std::exchange(bytes, bytes.substr(count)).data();
}

void PackedNumbers::append(std::span<const std::uint64_t> numbers, std::string& out) {
  const auto [least, greatest] = std::ranges::minmax(numbers);
  const std::size_t width = std::bit_width(greatest - least);
  ensure(width <= kWidestNumberBits, "a segment has fewer than 2^56 rows and bytes");
  out.append(bytes_of(least)).push_back(static_cast<char>(width));
  const std::size_t start = out.size();
  const std::size_t size = ((numbers.size() * width) + 7) / 8;
  out.resize(start + size + sizeof least);
  char* next = out.data() + start;
  std::uint64_t pending = 0;
  std::size_t pending_bits = 0;
  for (const std::uint64_t number : numbers) {
    pending |= (number - least) << pending_bits;
    pending_bits += width;
    std::memcpy(next, &pending, sizeof pending);
    next += pending_bits / 8;
    pending >>= pending_bits / 8 * 8;
    pending_bits %= 8;
  }
  out.resize(start + size);
}

PackedNumbers::PackedNumbers(std::string_view& bytes, std::size_t count)
    : least_(take_value<std::uint64_t>(bytes)),
      width_(std::min<std::size_t>(take_value<std::uint8_t>(bytes), kWidestNumberBits)),
      mask_((std::uint64_t{1} << width_) - 1),
      bits_(take_bytes(bytes, ((count * width_) + 7) / 8)) {}

void append_index_page(const SortedEntries& entries, std::size_t begin, std::size_t end, std::uint64_t seed,
                       std::string& out) {
  const std::size_t count = end - begin;
  std::vector<std::uint64_t> shared_lengths(count);
  std::vector<std::uint64_t> lengths(count);
  std::vector<std::uint64_t> values(count);
  std::string suffixes;
  suffixes.resize_and_overwrite(count * kLongestIndexKey, [&](char* bytes, std::size_t /*size*/) {
    char* next = bytes;
    std::string_view last;
    for (std::size_t i = 0; i < count; ++i) {
      const std::string_view key = entries.key(begin + i);
      shared_lengths[i] = shared_prefix(std::exchange(last, key), key);
      lengths[i] = key.size();
      values[i] = entries.value(begin + i);
      next = copy_bytes(key.substr(shared_lengths[i]), next);
    }
    return next - bytes;
  });
  const std::size_t start = out.size();
  out += bytes_of(static_cast<std::uint32_t>(count));
  for (const auto* numbers : {&shared_lengths, &lengths, &values}) {
    PackedNumbers::append(*numbers, out);
  }
  out += io::compress(io::Codec::Zstd, suffixes);
  append_checksum(out, start, seed);
}

IndexPageCursor::IndexPageCursor(std::string_view page, std::uint64_t seed)
    : rest_(checked_bytes(page, seed)),
      count_(take_value<std::uint32_t>(rest_)),
      shared_lengths_(rest_, count_),
      lengths_(rest_, count_),
      values_(rest_, count_),
      suffixes_(io::decompress(io::Codec::Zstd, rest_, static_cast<std::int64_t>(count_ * kLongestIndexKey))),
      unread_(suffixes_) {}

void IndexPageCursor::refuse() { throw Error(ErrorKind::Corrupt, "A page has a key of an impossible length"); }

}  // namespace floeline::data
