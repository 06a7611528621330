#pragma once

// What the metadata files of tables and of views have in common.

#include "io/storage.h"

namespace floeline::iceberg {

/// The JSON in a file's bytes, which may be gzipped whatever its name says.
std::string metadata_text(std::string bytes);

/// A view may have the folder of a table that was renamed, or that it took the place of.
bool is_view_metadata(io::Storage& storage, const std::string& location);

}  // namespace floeline::iceberg
