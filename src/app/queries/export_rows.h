#pragma once

#include "base/context.h"
#include "data/write/row_output.h"
#include "exec/processor.h"

namespace floeline::app {

/// The format that a file's extension asks for. Throws Usage for any other.
data::RowFormat format_of(const std::string& path);

/// Both return the number of rows. The file appears whole or not at all, in place of any that was there.
std::int64_t print_rows(const Context& context, exec::RowStream rows, data::RowFormat format);
std::int64_t save_rows(const Context& context, exec::RowStream rows, data::RowFormat format, const std::string& path);

}  // namespace floeline::app
