#include "exec/exchange/key_set.h"

#include "base/bytes.h"
#include "base/hash.h"

namespace floeline::exec {
namespace {

template <typename Visit>
void visit_keys(const KeyIndex& index, const EncodedRows& rows, const Visit& visit) {
  constexpr std::int32_t kPrefetchDistance = 16;
  const std::vector<std::uint64_t> hashes = rows.hashes();
  for (std::int32_t row = 0; row < rows.size(); ++row) {
    if (row + kPrefetchDistance < rows.size()) {
      index.prefetch(hashes[row + kPrefetchDistance]);
    }
    visit(row, hashes[row], rows[row]);
  }
}

}  // namespace

std::uint32_t KeySet::insert(std::uint64_t hash, std::string_view key) {
  constexpr std::int64_t kIndexBytesPerKey = 48;
  if (const auto number = index_.find(hash, key)) {
    return *number;
  }
  auto* copy = static_cast<char*>(key_bytes_.allocate(key.size() + 1, 1));
  copy_bytes(key, copy);
  memory_bytes_ += std::ssize(key) + kIndexBytesPerKey;
  return index_.insert(hash, {copy, key.size()});
}

void KeySet::add(const EncodedRows& rows) {
  visit_keys(index_, rows, [&](std::int32_t /*row*/, std::uint64_t hash, std::string_view key) { insert(hash, key); });
}

std::vector<std::int32_t> KeySet::select(const EncodedRows& rows) const {
  std::vector<std::int32_t> selected;
  visit_keys(index_, rows, [&](std::int32_t row, std::uint64_t hash, std::string_view key) {
    if (index_.find(hash, key)) {
      selected.push_back(row);
    }
  });
  return selected;
}

}  // namespace floeline::exec
