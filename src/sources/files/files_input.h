#pragma once

#include "sources/files/files_source.h"

namespace floeline::sources {

/// One target's reading of the files: those that it has not taken yet or, if it equals its query, all of them.
std::unique_ptr<Input> open_files_input(ReadContext& reading, const FilesSource& source, TargetInfoPtr target);

}  // namespace floeline::sources
