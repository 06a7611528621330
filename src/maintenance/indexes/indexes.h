#pragma once

// The three ways in which a table's indexes are kept: by maintenance, by writes, and by readers that ask for one.

#include "maintenance/indexes/index_update.h"
#include "maintenance/rewrite.h"

namespace floeline::maintenance {

struct IndexOptions {
  /// Whether the checksums of pages are tested too, and not only those of footers.
  bool verifies = false;
  bool is_dry_run = false;
  /// Leaves no key of a file that main does not have, in any segment.
  bool purges = false;
};

/// The step of maintenance. It brings every index up to main.
IndexResult update_indexes(const Context& context, Subject& subject, const IndexOptions& options);

/// Has the participant's commit keep its table's indexes. Unless `indexes_any_size`, the rows of a large write are left
/// for later. A failure only gets a warning. `notes` must outlive the participant.
void keep_indexes_with(const Context& context, data::IndexNotes& notes, bool indexes_any_size,
                       commit::Participant& participant);

/// For a table that was only read: records the indexes that lookups wanted, for its writers and maintenance to build,
/// and unlists damaged segments. A failure only gets a message.
void report_to_table(const Context& context, Subject subject, const data::IndexFindings& findings);

}  // namespace floeline::maintenance
