#pragma once

#include "iceberg/types/value.h"

namespace floeline::iceberg {

/// The inverse of to_display(), for the types that JSON holds as strings. Nothing if the text is no such value.
std::optional<Value> value_from_text(const Type& type, std::string_view text);

/// Four digits, or a sign and as many as it takes.
std::string format_year(std::int64_t year);

}  // namespace floeline::iceberg
