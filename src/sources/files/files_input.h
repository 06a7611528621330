#pragma once

#include "sources/files/files_source.h"

namespace floeline::sources {

/// One target's reading of the files: what they hold that it has not taken yet.
std::unique_ptr<Input> open_files_input(ReadContext& reading, const FilesSource& source, TargetInfoPtr target);

}  // namespace floeline::sources
