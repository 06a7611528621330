#pragma once

// Numbers and dates as people write them, and their plain spellings, which are what text_values.h reads.

#include "io/text_options.h"

namespace floeline::formats {

/// "-1234.5" for "-1.234,5" or "-1 234,5" with a decimal comma, and for "-1,234.5" or "-1'234.5" with a point. False if
/// the text is no number with that mark.
bool respell_number(std::string_view text, io::DecimalMark mark, std::string& plain);

/// ISO 8601 for "31/1/2024", "2024/01/31", "31 Jan 2024" or "January 31, 2024", with any time after it. The year has
/// four digits. `order` is that of a day and a month that are both numbers, and come first. False if the text is no
/// date.
bool respell_instant(std::string_view text, io::DateOrder order, std::string& plain);

}  // namespace floeline::formats
