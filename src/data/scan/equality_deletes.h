#pragma once

#include <map>

#include "data/scan/file_reader.h"
#include "iceberg/planning/scan_plan.h"

namespace floeline::data {

/// Turns equality deletes into positions, keyed by index in `files`, which must all come from one snapshot. A file that
/// loses no rows has no entry.
///
/// It is one hash join of the deleted keys with the files' keys, through exchanges that spill. So its time does not
/// depend on how many delete files there are, nor its memory on how many keys they hold.
std::map<std::size_t, iceberg::PositionSet> resolve_equality_deletes(const Context& context,
                                                                     const iceberg::TableMetadata& metadata,
                                                                     const FileReader& reader,
                                                                     std::span<const iceberg::LiveFile> files);

}  // namespace floeline::data
