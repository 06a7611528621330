#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>
#include <variant>

#include "base/json/json.h"
#include "iceberg/types/schema.h"

namespace floeline::iceberg {

using Int128 = __int128;

/// One primitive value; its Type is kept beside it. Types that promote to each other share an alternative:
///
///   monostate  NULL
///   int64_t    int, long, date (days), time and timestamps (micro- or nanoseconds)
///   double     float, double
///   Int128     decimal, unscaled
///   string     string, uuid (16 big-endian bytes), fixed, binary
using Value = std::variant<std::monostate, bool, std::int64_t, double, Int128, std::string>;

inline bool is_null(const Value& value) { return value.index() == 0; }
bool is_nan(const Value& value);

/// Iceberg's total order: NULL first, -0.0 before 0.0, NaN last, strings by unsigned bytes.
std::strong_ordering compare(const Value& left, const Value& right);

/// The binary single-value form, used for bounds. `value` is not NULL.
std::string to_bytes(const Type& type, const Value& value);
/// Decodes to_bytes()'s form of `type`, or of a type that promotes to it. An impossible length gives NULL (unknown).
Value from_bytes(const Type& type, std::string_view bytes);

/// The JSON single-value form, used for defaults. Throws Corrupt on a mismatch.
Value value_from_json(const Type& type, const Json& json);

/// Formats a value for people: 2024-02-29, 14.20, an ISO timestamp, a UUID with dashes, binary in hex, "null".
std::string to_display(const Type& type, const Value& value);

}  // namespace floeline::iceberg
