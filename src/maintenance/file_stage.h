#pragma once

#include "exec/stage.h"
#include "iceberg/metadata/table.h"
#include "io/lookahead.h"

namespace floeline::maintenance {

/// Runs a stage whose tasks each read one file of the table, or none if `location_of` returns null. On a remote store,
/// the files are requested ahead of time.
inline void run_file_stage(const Context& context, const iceberg::Table& table, std::string_view name,
                           std::size_t count, const std::function<const std::string*(std::size_t)>& location_of,
                           const std::function<void(std::size_t)>& task) {
  exec::run_stage(context, name, count, [&](std::size_t i) {
    io::look_ahead(*table.storage, context.pool.threads(), i, count, location_of);
    task(i);
  });
}

/// The location of the snapshot's manifest list. Null for an early v1 snapshot, which has none.
inline const std::string* list_of(const iceberg::Snapshot& snapshot) {
  return snapshot.manifest_list.empty() ? nullptr : &snapshot.manifest_list;
}

}  // namespace floeline::maintenance
