#pragma once

#include "io/storage.h"

namespace floeline::maintenance {

/// Whether the file, which lies at `relative` in a table's folder, is one that Floeline wrote for a commit: data, a
/// manifest, an index or saved work. It may read the file's ends.
bool is_written_by_floeline(io::Storage& storage, const io::ListedFile& file, std::string_view relative);

}  // namespace floeline::maintenance
