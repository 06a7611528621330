#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace floeline::data {

constexpr const char* kChangeTypeColumn = "_change_type";

/// The values of `_change_type`, in an order in which changes can be applied: removals before additions.
enum class ChangeType : std::uint8_t { Delete, UpdateBefore, UpdateAfter, Insert };

constexpr std::array<std::string_view, 4> kChangeTypeNames = {"DELETE", "UPDATE_BEFORE", "UPDATE_AFTER", "INSERT"};

constexpr std::string_view to_string(ChangeType type) { return kChangeTypeNames.at(static_cast<std::size_t>(type)); }

struct ChangeCounts {
  std::int64_t inserted = 0;
  std::int64_t updated = 0;
  std::int64_t deleted = 0;

  [[nodiscard]] std::int64_t total() const { return inserted + updated + deleted; }
  bool operator==(const ChangeCounts&) const = default;
};

}  // namespace floeline::data
