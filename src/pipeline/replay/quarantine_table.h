#pragma once

#include "formats/files.h"
#include "maintenance/rewrite.h"
#include "pipeline/environment.h"

// A replay and its target need no common commit. The records to try are first marked in the quarantine table, with an
// id that the target then publishes with their rows. Whoever next finds marks removes those records if the target has
// the id, and otherwise takes the marks off and removes what the replay set aside.

namespace floeline::pipeline {

/// The property in which a target has that id.
std::string replay_property(const std::string& pipeline);

struct QuarantinedRecord {
  formats::BadRow row;
  std::string run_id;
  std::int64_t time_micros = 0;
};

/// One pipeline's records in a target's quarantine table.
class QuarantineTable {
 public:
  /// Everything must outlive it.
  QuarantineTable(const Environment& environment, const std::string& pipeline, const config::Target& target)
      : environment_(environment), pipeline_(pipeline), target_(target) {}

  /// Throws Config if `where` does not bind.
  [[nodiscard]] std::vector<QuarantinedRecord> read(const std::optional<std::string>& where) const;
  void mark(std::span<const QuarantinedRecord> records, const std::string& id) const;
  /// Leaves no marks.
  void settle() const;

 private:
  /// Gives a record its new reason, or nothing to remove it.
  using Edit = std::function<std::optional<std::string>(const formats::BadRow&, const std::string& run_id)>;

  [[nodiscard]] std::optional<maintenance::Subject> find() const;
  void edit(const Edit& edit) const;

  const Environment& environment_;
  const std::string& pipeline_;
  const config::Target& target_;
};

/// For a rollback of the target to that snapshot: its quarantine table with the records that replays have taken out of
/// it since. Null if there are none.
struct SideTable;
class TargetTable;
std::unique_ptr<SideTable> quarantine_before_replays(const Environment& environment, const RunIdentity& run,
                                                     const TargetTable& target, const iceberg::Snapshot* goal);

}  // namespace floeline::pipeline
