#pragma once

#include "base/context.h"
#include "iceberg/manifests/file_changes.h"
#include "iceberg/metadata/table.h"

namespace floeline::data {

/// The files of a change, and what they were written against.
struct WrittenChange {
  iceberg::Table table;
  /// In that table's metadata. Null if it had no snapshot.
  const iceberg::Snapshot* base = nullptr;
  iceberg::FileChanges files;
};

/// The same change on top of `table`'s main, which holds the same rows as the base in other files.
///
/// Rows that the change removes from a file that has been compacted are found again, in the new files alone: by row id,
/// else by `unique_by` if it is not empty, else by content. Every other file is kept. Gives nothing if the rows cannot
/// be found, as when the old files have been deleted.
std::optional<iceberg::FileChanges> remap(const Context& context, const WrittenChange& change,
                                          const iceberg::Table& table, const iceberg::Schema& schema,
                                          std::span<const iceberg::FieldId> unique_by);

}  // namespace floeline::data
