#pragma once

#include <functional>

#include "base/context.h"
#include "formats/found_file.h"
#include "io/storage.h"

namespace floeline::formats {

/// Visits the files that match a pattern, one call at a time and in no order. It opens none of them, and does not
/// hold the whole listing. `storage` serves URLs.
///
/// A pattern has `*`, `?`, `[…]` and `**`. A relative one is taken from `folder`, whose own name is never a pattern.
/// Wildcards pass over hidden names, and over the markers and temporary files that writers leave.
void find_files(const Context& context, io::Storage& storage, const std::string& folder, const std::string& pattern,
                const std::function<void(FoundFile)>& visit);

/// One local file, whose `location` and `name` are `path`. Throws if it is missing, a folder or a pipe.
FoundFile local_file(const std::string& path);

/// Whether a process on this machine has the local file open for writing. False if there is no telling.
bool is_open_for_writing(const FoundFile& file);

}  // namespace floeline::formats
