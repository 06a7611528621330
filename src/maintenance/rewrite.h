#pragma once

#include "commit/publisher.h"

namespace floeline::maintenance {

/// The table under maintenance, and the catalog through which it is changed.
struct Subject {
  catalog::Catalog* catalog = nullptr;
  catalog::TableName name;
  /// The table as it was last seen. Each commit brings it up to date.
  iceberg::Table table;

  [[nodiscard]] catalog::Abilities abilities() const { return catalog->abilities(name); }
};

/// The content of a `replace` snapshot: other files or manifests for the same rows.
struct Replacement {
  iceberg::FileChanges files;
  commit::Rewrite rewrite;
};

/// Commits a `replace` snapshot that carries every pipeline's state forward, and updates `subject`. `propose` is called
/// again whenever main has moved, and may return nothing. True if a snapshot was published.
bool commit_replacement(const Context& context, Subject& subject,
                        const std::function<std::optional<Replacement>(const iceberg::Table&)>& propose);

/// Publishes what the participant proposes on the subject's table, for no pipeline, and updates `subject`. Throws
/// Transient if the table was replaced or altered meanwhile.
void commit_snapshot(const Context& context, Subject& subject, commit::Participant participant);

}  // namespace floeline::maintenance
