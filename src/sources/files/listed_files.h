#pragma once

#include "sources/files/files_source.h"

namespace floeline::sources {

/// The source of `floeline load`: the files that the user named. Taking a file again is harmless unless
/// it is appended, so only an append keeps a ledger, and skips those in it unless it is to take them `again`.
SourcePtr listed_files(std::vector<std::string> paths, FileFormat format, bool again);

}  // namespace floeline::sources
