#pragma once

// Text as values of Iceberg's primitive types. Nothing is rounded, cut or guessed to make it fit.

#include <cstdint>
#include <string>
#include <string_view>

#include "iceberg/types/schema.h"

namespace floeline::formats {

/// Appends the value's bytes as Arrow holds them, a boolean as one byte. False if it does not fit. Dates and times are
/// ISO 8601, and a time with no zone is UTC in a type that has one. Binary is hexadecimal.
bool append_value(const iceberg::Type& type, std::string_view text, std::string& out);

bool is_utf8(std::string_view text);

inline bool is_numeric(const iceberg::Type& type) {
  return type.id == iceberg::TypeId::Int || type.id == iceberg::TypeId::Long || type.id == iceberg::TypeId::Decimal ||
         type.is_floating();
}

/// A set of the types that inference can choose.
using Candidates = std::uint8_t;
constexpr Candidates kLong = 1;
constexpr Candidates kDouble = 2;
constexpr Candidates kBoolean = 4;
constexpr Candidates kDate = 8;
constexpr Candidates kTimestamp = 16;
constexpr Candidates kTimestampTz = 32;
constexpr Candidates kNumbers = kLong | kDouble;
constexpr Candidates kInstants = kDate | kTimestamp | kTimestampTz;
constexpr Candidates kAnyType = kNumbers | kBoolean | kInstants;

/// Those of `candidates` that hold the text with no loss.
Candidates narrow(Candidates candidates, std::string_view text);

/// The first of them, or string if there is none.
iceberg::Type preferred_type(Candidates candidates);

}  // namespace floeline::formats
