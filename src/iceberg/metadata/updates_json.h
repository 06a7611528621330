#pragma once

// Commits as the REST catalog's specification spells them.

#include "base/json/json.h"
#include "iceberg/metadata/updates.h"

namespace floeline::iceberg {

/// An object of "requirements" and "updates".
Json commit_json(std::span<const Requirement> requirements, std::span<const Update> updates);

/// The requirements and updates of the commit that creates a staged table, which has no snapshots.
Json creation_json(const TableMetadata& metadata);

}  // namespace floeline::iceberg
