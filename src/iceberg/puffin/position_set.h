#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace floeline::iceberg {

/// Row positions within one data file, as a Roaring bitmap. Const methods are thread-safe.
class PositionSet {
 public:
  PositionSet();
  PositionSet(const PositionSet& other);
  PositionSet(PositionSet&& other) noexcept;
  PositionSet& operator=(PositionSet other) noexcept;
  ~PositionSet();

  /// Adds positions, fastest if they ascend. Throws Corrupt on a negative one.
  void add(std::span<const std::int64_t> positions);
  PositionSet& operator|=(const PositionSet& other);
  PositionSet& operator-=(const PositionSet& other);

  [[nodiscard]] std::int64_t size() const;
  [[nodiscard]] bool empty() const;
  [[nodiscard]] bool contains(std::int64_t position) const;
  /// Count or list the positions in [begin, end). The list is in ascending order.
  [[nodiscard]] std::int64_t count_between(std::int64_t begin, std::int64_t end) const;
  [[nodiscard]] std::vector<std::int64_t> between(std::int64_t begin, std::int64_t end) const;

  /// Roaring's portable 64-bit format. parse() validates the bytes, and throws Corrupt.
  [[nodiscard]] std::string serialize() const;
  static PositionSet parse(std::string_view bytes);

 private:
  struct Bitmap;
  std::unique_ptr<Bitmap> bitmap_;
};

}  // namespace floeline::iceberg
