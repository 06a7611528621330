#pragma once

#include <map>

#include "data/index/index_notes.h"
#include "data/index/table_indexes.h"
#include "data/parquet/page_size.h"
#include "exec/rows.h"
#include "iceberg/planning/scan_plan.h"
#include "iceberg/puffin/position_set.h"

namespace floeline::data {

/// What an index says of one data file. Deleted rows are among those found.
struct FoundRows {
  /// Null if no segment covers the file.
  std::shared_ptr<const iceberg::PositionSet> positions;
  /// The key's columns at those positions, if the index proves them. They then need not be read from the file.
  std::map<iceberg::FieldId, exec::Array> keys;
};

/// Whether looking up so many keys could be quicker than scanning the keys of so many rows.
bool are_few_keys(std::int64_t keys, std::int64_t rows);

/// Looks `keys`, whose columns are those of `key`, up in its `segments`. The result has an element for each file, or
/// none if a scan is the cheaper way. A segment that cannot be read gets a warning, and covers nothing.
std::vector<FoundRows> search_index(const Context& context, const iceberg::Table& table, const IndexKey& key,
                                    std::span<const ListedSegment> segments, const exec::Batch& keys,
                                    std::span<const iceberg::LiveFile> files, IndexFindings& findings);

}  // namespace floeline::data
