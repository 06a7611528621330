#pragma once

#include "data/index/index_search.h"

namespace floeline::data {

/// The rows of a table whose `fields` have the values of a row of `keys`.
struct WantedKeys {
  std::vector<iceberg::Field> fields;
  exec::RowSourcePtr keys;
};

/// Narrows a planned scan by the table's indexes, to the rows that any of `wanted` means, or else to those that the
/// equalities in `filter` allow. It removes the `files` that hold none, and returns an element for each of the rest,
/// or none if no index helped. `notes` may be null.
std::vector<FoundRows> narrow_by_indexes(const Context& context, const iceberg::Table& table,
                                         const iceberg::Schema& schema, std::span<const WantedKeys> wanted,
                                         const iceberg::Expression& filter, std::vector<iceberg::LiveFile>& files,
                                         IndexNotes* notes);

}  // namespace floeline::data
