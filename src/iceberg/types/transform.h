#pragma once

#include "iceberg/types/value.h"

namespace floeline::iceberg {

/// A partition or sort transform, such as `day` or `bucket[16]`.
struct Transform {
  enum class Kind : std::uint8_t { Identity, Bucket, Truncate, Year, Month, Day, Hour, Void, Unknown };

  Kind kind = Kind::Identity;
  /// The number of buckets, or the width to truncate to.
  std::int32_t parameter = 0;
  /// An Unknown transform's spelling. Such tables are read without pruning and never written.
  std::string unknown_name;

  /// Parses the spelling that metadata uses, such as "bucket[16]".
  static Transform parse(std::string_view text);
  [[nodiscard]] std::string to_string() const;

  [[nodiscard]] bool accepts(const Type& source) const;
  [[nodiscard]] Type result_type(const Type& source) const;
  /// Transforms a value of type `source`. NULL gives NULL.
  [[nodiscard]] Value apply(const Type& source, const Value& value) const;
  /// A faster apply() for loops over rows, where both the source and the result are held as int64_t.
  [[nodiscard]] std::int64_t apply_to_integer(TypeId source, std::int64_t value) const;

  bool operator==(const Transform&) const = default;
};

}  // namespace floeline::iceberg
