#pragma once

#include "maintenance/rewrite.h"

namespace floeline::maintenance {

// Commits that change only a table's metadata, such as its properties or refs.

/// Loads the table again. Throws Transient if it was dropped and another created under its name.
void reload(Subject& subject);

/// Commits a change that adds no snapshot. After a conflict or an unknown outcome, `propose` is called again with the
/// reloaded table. It must return no updates once there is nothing left to do.
void commit_metadata(const Context& context, Subject& subject,
                     const std::function<catalog::TableCommit(const iceberg::TableMetadata&)>& propose);

std::vector<iceberg::Update> property_updates(const iceberg::Properties& before, const iceberg::Properties& after);

/// Applies `edit` to a copy of the metadata, and commits any change to its properties. True if there was one.
bool edit_properties(const Context& context, Subject& subject,
                     const std::function<void(iceberg::TableMetadata&)>& edit);

}  // namespace floeline::maintenance
