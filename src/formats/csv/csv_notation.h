#pragma once

#include "formats/csv/csv_header.h"

namespace floeline::formats {

/// Sets how each column spells its numbers or dates, from the options or else from its values. Throws Input if they
/// could mean two things, as 01/02/2024 and 1,234 can, and nothing else in the file tells which.
void settle_notation(const Context& context, const TextLocation& location, const FileOptions& options,
                     CsvHeader& header);

}  // namespace floeline::formats
