#pragma once

#include "maintenance/rewrite.h"

namespace floeline::maintenance {

struct ExpiryOptions {
  /// Overrides the table's `history.expire.max-snapshot-age-ms`.
  std::optional<std::int64_t> older_than_ms;
  bool is_dry_run = false;
  /// As in Retention. Unless the table's AutoMode allows more, only old metadata files are then removed.
  bool is_automatic = false;
  /// As in Retention.
  bool spares_awaited = false;
};

/// What was removed. In a dry run, what would be.
struct ExpiryResult {
  std::int64_t snapshots = 0;
  std::vector<std::string> refs;
  /// Data and delete files.
  std::int64_t content_files = 0;
  std::int64_t content_bytes = 0;
  /// Manifests, manifest lists, statistics files and file ledgers.
  std::int64_t snapshot_files = 0;
  /// Old metadata files that are no longer in the table's metadata log.
  std::int64_t metadata_files = 0;
  /// Unreachable files that were not deleted, because they lie outside the table's folders.
  std::int64_t foreign_files = 0;
};

/// Removes the refs and snapshots that have outlived their retention, and then the files that only they reached. A file
/// is deleted only once the catalog has shown its snapshots to be gone. What a failure leaves behind is an orphan.
ExpiryResult expire(const Context& context, Subject& subject, const ExpiryOptions& options);

}  // namespace floeline::maintenance
