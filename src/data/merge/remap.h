#pragma once

#include "base/context.h"
#include "iceberg/manifests/file_changes.h"
#include "iceberg/metadata/table.h"

namespace floeline::data {

/// The files of a change, and what they were written against.
struct WrittenChange {
  iceberg::Table table;
  /// The snapshot that the change was based on, within `table`'s metadata. Null if the table had none.
  const iceberg::Snapshot* base = nullptr;
  iceberg::FileChanges files;
};

/// Rebases the change onto `table`'s main, which must hold the same rows as the base, though in other files.
///
/// Rows that the change removes from a file that has since been compacted are looked up in the new files: by row id,
/// else by `unique_by` if it is not empty, else by content. The change's other files are kept. Returns nothing if the
/// rows cannot be found, as when the old files have been deleted.
std::optional<iceberg::FileChanges> remap(const Context& context, const WrittenChange& change,
                                          const iceberg::Table& table, const iceberg::Schema& schema,
                                          std::span<const iceberg::FieldId> unique_by);

}  // namespace floeline::data
