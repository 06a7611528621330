#pragma once

#include "sources/files/files_source.h"

namespace floeline::sources {

/// The source of `floeline load`: the files that the user named, in that order. Taking a file again is harmless unless
/// it is appended, so only an append keeps a list of them, and skips those in it unless it is to take them `again`.
SourcePtr listed_files(std::vector<std::string> paths, FileFormat format, bool again);

}  // namespace floeline::sources
