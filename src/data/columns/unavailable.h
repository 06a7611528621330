#pragma once

#include <string_view>

#include "exec/rows.h"

namespace floeline::data {

constexpr std::string_view kUnavailableText = "__debezium_unavailable_value";

/// Whether the value is what Debezium sends in place of a large PostgreSQL value that an update left alone.
bool is_unavailable(const arrow::Array& column, std::int64_t row);
bool holds_unavailable(const arrow::Array& column);

/// Whether the value is large enough for PostgreSQL to have stored it apart from its row.
bool may_be_toasted(const arrow::Array& column, std::int64_t row);

}  // namespace floeline::data
