#pragma once

#include "formats/source_file.h"

namespace floeline::formats {

/// The types that are known before any text is read: those declared, then the target's, then those that files store.
/// Throws Input if two files store one column as types that no one type holds.
/// If the options have `is_used`, they outlive the shape.
RowShape known_columns(const std::vector<std::shared_ptr<FileAccess>>& places,
                       const std::vector<std::unique_ptr<SourceFile>>& files, const FileOptions& options);

}  // namespace floeline::formats
