#pragma once

#include <string_view>

#include "exec/rows.h"

namespace floeline::data {

// Recognises the placeholder that Debezium sends for a PostgreSQL TOAST value that an update did not change.

constexpr std::string_view kUnavailableText = "__debezium_unavailable_value";

/// Whether the value is Debezium's placeholder, in any of the forms that it takes for different types.
bool is_unavailable(const arrow::Array& column, std::int64_t row);
bool holds_unavailable(const arrow::Array& column);

/// Whether the value is large enough that PostgreSQL may have stored it outside its row, in a TOAST table.
bool may_be_toasted(const arrow::Array& column, std::int64_t row);

}  // namespace floeline::data
