#include "exec/exchange/key_set.h"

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

void KeySet::add(const EncodedRows& rows) {
  constexpr std::int64_t kIndexBytesPerKey = 48;
  visit_keys(index_, rows, [&](std::int32_t /*row*/, std::uint64_t hash, std::string_view key) {
    if (!index_.find(hash, key)) {
      auto* copy = static_cast<char*>(key_bytes_.allocate(key.size() + 1, 1));
      index_.insert(hash, {copy, key.copy(copy, key.size())});
      memory_bytes_ += std::ssize(key) + kIndexBytesPerKey;
    }
  });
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
