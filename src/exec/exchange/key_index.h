#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace floeline::exec {

/// A flat hash table that numbers distinct keys from 0. A match is confirmed on the key's bytes, which it does not own.
class KeyIndex {
 public:
  explicit KeyIndex(std::size_t expected_keys = 0) : slots_(std::bit_ceil((expected_keys * 2) + 16)) {
    keys_.reserve(expected_keys);
  }

  /// Returns the key's number. The key was new if that number equals size() before the call.
  std::uint32_t insert(std::uint64_t hash, std::string_view key) {
    Slot& slot = slots_[place_of(hash, key)];
    if (slot.number != kEmpty) {
      return slot.number;
    }
    const auto number = static_cast<std::uint32_t>(keys_.size());
    slot = {.low_hash = static_cast<std::uint32_t>(hash), .number = number};
    keys_.push_back(key);
    if (keys_.size() * 2 > slots_.size()) {
      grow();
    }
    return number;
  }

  [[nodiscard]] std::optional<std::uint32_t> find(std::uint64_t hash, std::string_view key) const {
    const std::uint32_t number = slots_[place_of(hash, key)].number;
    return number == kEmpty ? std::nullopt : std::optional(number);
  }

  /// Starts loading a key's slot ahead of its lookup. It helps when the table is larger than the CPU cache.
  void prefetch(std::uint64_t hash) const { __builtin_prefetch(&slots_[hash & (slots_.size() - 1)]); }

  [[nodiscard]] std::size_t size() const { return keys_.size(); }

 private:
  static constexpr std::uint32_t kEmpty = UINT32_MAX;

  struct Slot {
    std::uint32_t low_hash = 0;
    std::uint32_t number = kEmpty;
  };

  // The low bits choose the slot, because the keys of one bucket share their top bits.
  [[nodiscard]] std::size_t place_of(std::uint64_t hash, std::string_view key) const {
    const auto low_hash = static_cast<std::uint32_t>(hash);
    for (std::size_t place = low_hash;; ++place) {
      place &= slots_.size() - 1;
      const Slot& slot = slots_[place];
      if (slot.number == kEmpty || (slot.low_hash == low_hash && keys_[slot.number] == key)) {
        return place;
      }
    }
  }

  void grow() {
    std::vector<Slot> old(slots_.size() * 2);
    old.swap(slots_);
    for (const Slot& slot : old) {
      if (slot.number != kEmpty) {
        slots_[place_of(slot.low_hash, keys_[slot.number])] = slot;
      }
    }
  }

  std::vector<Slot> slots_;
  std::vector<std::string_view> keys_;
};

}  // namespace floeline::exec
