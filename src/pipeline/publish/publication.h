#pragma once

#include "pipeline/modes/write_mode.h"
#include "pipeline/publish/intent.h"
#include "pipeline/result.h"

namespace floeline::pipeline {

class TargetAudits;

/// For a target that the run leaves as it is.
TargetResult unchanged(const TargetTable& target);

/// What became of a participant's main, or of its branch.
TargetResult result_of(const std::string& table, const commit::Participant& participant);

/// Takes one target's intent through the publisher, with those of its side tables that change.
/// Everything it is given must outlive it. Constructing it makes the merge's decisions, and writes nothing.
class Publication {
 public:
  /// `audits` and `quarantine` may be null. `input_rows` counts the good rows that came with the quarantine's bad ones.
  Publication(const Environment& environment, const RunIdentity& run, const TargetTable& target, Intent intent,
              const TargetAudits* audits, engine::BadRows* quarantine, std::int64_t input_rows);
  ~Publication();

  /// Side tables come first: where tables are published in order, a row is set aside before it is passed over.
  void add_participants(std::vector<commit::Participant>& participants);

  [[nodiscard]] const data::ChangeCounts& counts() const { return intent_.changes->counts(); }

  /// Whether it has anything to commit, as main was when it was last merged into.
  [[nodiscard]] bool has_news() const;

  /// After the publisher is done with `participants`.
  [[nodiscard]] TargetResult result(std::span<const commit::Participant> participants) const;

 private:
  void tell_of_shape() const;
  void merge_into(const iceberg::Table& table);
  bool withhold_failing_rows(engine::BadRows* set_aside);
  std::int64_t withhold_failing_events();
  [[nodiscard]] std::int64_t newly_quarantined() const;
  void check_quarantine_limit(std::int64_t batch_rows, ErrorKind kind) const;
  std::optional<commit::Proposal> propose(const iceberg::Table& table);
  [[nodiscard]] std::optional<iceberg::FileChanges> remap_onto(const iceberg::Table& table);
  [[nodiscard]] std::string staged_details();
  [[nodiscard]] commit::TableState state_after(const iceberg::Table& table);

  const Environment& environment_;
  const RunIdentity& run_;
  const TargetTable& target_;
  Intent intent_;
  const TargetAudits* audits_;
  engine::BadRows* quarantine_;
  /// Those of its rows that an earlier run had set aside.
  std::int64_t quarantined_before_ = 0;
  bool has_audited_events_ = false;
  std::unique_ptr<SideTables> side_tables_;
  const iceberg::TableMetadata* merged_into_ = nullptr;
  std::optional<data::WrittenChange> written_;
  std::vector<std::string> audits_passed_before_;
  std::vector<std::string> unique_by_;
  std::unique_ptr<SideTable> quarantine_table_;
  std::string changes_location_;
  std::size_t place_ = 0;
  std::size_t quarantine_place_ = 0;
};

}  // namespace floeline::pipeline
