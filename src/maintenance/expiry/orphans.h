#pragma once

#include "maintenance/rewrite.h"

namespace floeline::maintenance {

struct OrphanOptions {
  bool is_dry_run = false;
  /// Nobody asked, so only files that Iceberg's writers would name so are taken. People keep others there too.
  bool is_automatic = false;
  /// If set, Floeline's own files are taken however young they are. It is called once some have been listed, and must
  /// see to it that no commit that is under way can land.
  std::function<void()> fence;
  /// The table is being dropped, so it needs none of its files but the latest metadata.
  bool takes_all = false;
};

/// What was removed. In a dry run, what would be.
struct OrphanResult {
  std::int64_t files = 0;
  std::int64_t bytes = 0;
  /// The locations of the first few files.
  std::vector<std::string> examples;
  /// The latest metadata file of each other table, perhaps a dropped one, that has the same folder. Their files stay.
  std::vector<std::string> other_tables;
};

/// Removes the unreachable files in the table's folder that are older than three days. Throws Unsupported, and removes
/// nothing, if the listing and the metadata spell a file's location differently, or if another table lies within the
/// folder.
OrphanResult remove_orphans(const Context& context, Subject& subject, const OrphanOptions& options);

}  // namespace floeline::maintenance
