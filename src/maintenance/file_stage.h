#pragma once

#include "exec/stage.h"
#include "iceberg/metadata/table.h"
#include "io/lookahead.h"

namespace floeline::maintenance {

/// A stage whose tasks each read a file of the table, or none if `location_of` gives null. A distant store is asked for
/// them ahead of time.
inline void run_file_stage(const Context& context, const iceberg::Table& table, std::string_view name,
                           std::size_t count, const std::function<const std::string*(std::size_t)>& location_of,
                           const std::function<void(std::size_t)>& task) {
  exec::run_stage(context, name, count, [&](std::size_t i) {
    io::look_ahead(*table.storage, context.pool.threads(), i, count, location_of);
    task(i);
  });
}

/// Null for an early v1 snapshot, which has no manifest list.
inline const std::string* list_of(const iceberg::Snapshot& snapshot) {
  return snapshot.manifest_list.empty() ? nullptr : &snapshot.manifest_list;
}

}  // namespace floeline::maintenance
