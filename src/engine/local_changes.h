#pragma once

#include <memory>

#include "data/index/index_notes.h"
#include "engine/changes.h"
#include "engine/checkpoint.h"

namespace floeline::engine {

/// Changes in this process's memory and spill files. `checkpoint` may be null.
std::unique_ptr<Changes> local_changes(const Context& context, data::IndexNotes& notes,
                                       std::unique_ptr<data::ChangeSet> rows, Checkpoint* checkpoint);

/// As Engine::restore_changes().
std::unique_ptr<Changes> restore_local_changes(const Context& context, data::IndexNotes& notes,
                                               const iceberg::Table& table, const iceberg::Schema& schema,
                                               const std::string& location);

}  // namespace floeline::engine
