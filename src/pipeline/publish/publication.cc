#include "pipeline/publish/publication.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "base/text.h"
#include "config/columns.h"
#include "data/changes/net_changes.h"
#include "data/merge/remap.h"
#include "iceberg/types/schema_difference.h"
#include "maintenance/indexes/indexes.h"
#include "pipeline/audits/target_audits.h"
#include "pipeline/audits/waiting_rows.h"
#include "pipeline/publish/side_table.h"
#include "pipeline/publish/staged_details.h"
#include "pipeline/publish/widened_table.h"
#include "pipeline/replay/quarantine_table.h"

namespace floeline::pipeline {

using commit::id_of;

namespace {

/// The published version of a withheld row stays, and has no value in a field that has just replaced another.
void refuse_rows_kept_in_old_types(const TargetTable& target, std::int64_t kept_rows) {
  if (kept_rows > 0 && target.replaces_fields() && !target.widens_fields() &&
      iceberg::with_earlier_types(target.schema(), target.table().metadata->schema()) != target.schema()) {
    throw Error(
        ErrorKind::Audit,
        "A column of {} changes its type, and would be NULL in {} whose new version is quarantined. Nothing was "
        "published.",
        target.name(), format_count(kept_rows, "published row"))
        .with_hint("Mend those rows or filter them out in the query, and run it again.");
  }
}

}  // namespace

TargetResult unchanged(const TargetTable& target) {
  return {.table = target.name(),
          .snapshot_id = id_of(target.head()),
          .stored = target.exists() ? target.table() : iceberg::Table{}};
}

TargetResult result_of(const std::string& table, const commit::Participant& participant) {
  return {.table = table,
          .snapshot_id = participant.published ? participant.published : id_of(participant.table.metadata->head()),
          .is_published = participant.published && !participant.branch,
          .branch = participant.branch,
          .stored = participant.table};
}

Publication::Publication(const Environment& environment, const RunIdentity& run, const TargetTable& target,
                         Intent intent, const TargetAudits* audits, engine::BadRows* quarantine,
                         std::int64_t input_rows)
    : environment_(environment),
      run_(run),
      target_(target),
      intent_(std::move(intent)),
      audits_(audits),
      quarantine_(quarantine) {
  intent_.changes->finish();
  if (target.widens_fields()) {
    intent_.widened = intent_.widened ? intent_.widened : std::make_shared<WidenedTable>(environment, target);
    intent_.needs_same_rows = true;
  }
  const std::int64_t failing_events = withhold_failing_events();
  side_tables_ = intent_.mode != nullptr ? intent_.mode->side_tables(environment, run, target, intent_) : nullptr;
  const std::int64_t bad_input = quarantine_ == nullptr ? 0 : quarantine_->count() - failing_events;
  if (failing_events == 0) {
    check_quarantine_limit(input_rows + bad_input, ErrorKind::Input);
  }
  merge_into(target_.table());
  const bool withholds = withhold_failing_rows(quarantine_);
  exec::RowSourcePtr retried;
  if (intent_.waiting != nullptr) {
    quarantined_before_ = intent_.waiting->settle(*quarantine_, intent_);
    retried = intent_.waiting->retried_in_quarantine();
  }
  if (withholds) {
    check_quarantine_limit(std::max(counts().total() + bad_input - quarantined_before_, newly_quarantined()),
                           ErrorKind::Audit);
    const std::int64_t updates = counts().updated;
    merge_into(target_.table());
    refuse_rows_kept_in_old_types(target_, updates - counts().updated);
  }
  if (quarantine_ != nullptr && (quarantine_->count() > 0 || retried || !intent_.origins_read_again.empty())) {
    quarantine_table_ =
        quarantine_table_for(environment, run, target, *quarantine_, retried, intent_.origins_read_again);
  }
  tell_of_shape();
}

void Publication::tell_of_shape() const {
  Events& events = environment_.context.events;
  for (const std::string& change : target_.schema_changes()) {
    events.info("{}: {}", target_.name(), printable(change, 200));
  }
  // Events and patches often leave fields out.
  if (!intent_.is_streaming && !target_.config().patches && counts().inserted + counts().updated > 0) {
    if (target_.lacked_by_part().empty()) {
      warn_of_missing(environment_.context, target_, target_.missing_columns());
    } else if (!target_.missing_columns().empty()) {
      events.info("The rows for {} lack {}, which stored rows keep", target_.name(),
                  printable(join(target_.missing_columns()), 200));
    }
  }
  if (const std::vector<std::string> ignored = target_.ignored_layout();
      target_.exists() && !ignored.empty() &&
      (!intent_.is_streaming || environment_.streams == nullptr ||
       environment_.streams->is_first_mention(target_.name()))) {
    events.warn("{} exists, so it keeps its own {}. Change that with floeline alter.", target_.name(), join(ignored));
  }
}

Publication::~Publication() = default;

void Publication::merge_into(const iceberg::Table& table) {
  const iceberg::Table& base = intent_.widened ? intent_.widened->table() : table;
  intent_.changes->merge(base, base.metadata->head(), intent_.ownership);
  merged_into_ = table.metadata.get();
}

/// `set_aside` is null on a second merge, when the quarantine table is already settled. A row that fails only then
/// stops the run.
bool Publication::withhold_failing_rows(engine::BadRows* set_aside) {
  if (audits_ == nullptr || !target_.config().quarantines() || has_audited_events_) {
    return false;
  }
  engine::BadRows late(environment_.context);
  const bool found = audits_->quarantine_failing(*intent_.changes, set_aside == nullptr ? late : *set_aside);
  if (late.count() > 0) {
    throw Error(ErrorKind::Transient, "{} changed during the run, and more rows now need quarantine", target_.name())
        .with_hint("Run the pipeline again.");
  }
  return found;
}

/// A history's events are audited as they arrive, since one that is set aside must leave no mark on the versions.
std::int64_t Publication::withhold_failing_events() {
  if (!intent_.changes->rules().history || !target_.config().quarantines()) {
    return 0;
  }
  const std::int64_t bad_input = quarantine_->count();
  intent_.changes->merge(target_.table(), nullptr, {});
  if (withhold_failing_rows(quarantine_)) {
    check_quarantine_limit(counts().total() + bad_input, ErrorKind::Audit);
  }
  has_audited_events_ = true;
  return quarantine_->count() - bad_input;
}

std::int64_t Publication::newly_quarantined() const {
  return quarantine_ == nullptr ? 0 : quarantine_->count() - quarantined_before_;
}

void Publication::check_quarantine_limit(std::int64_t batch_rows, ErrorKind kind) const {
  constexpr std::int64_t kSmallestLimitedBatch = 100;
  const std::optional<config::Amount>& limit = target_.config().max_quarantine;
  // What a replay sets aside was in quarantine already.
  if (quarantine_ == nullptr || intent_.properties.contains(replay_property(run_.pipeline)) ||
      (!limit && batch_rows < kSmallestLimitedBatch)) {
    return;
  }
  if (static_cast<double>(newly_quarantined()) >
      limit.value_or(config::Amount{.value = 50, .is_percent = true}).of(batch_rows)) {
    throw Error(
        kind, "{} of {} for {} would be quarantined, which is more than {}. Nothing was published. One of them:\n  {}",
        format_count(newly_quarantined()), format_count(batch_rows, "row"), target_.name(),
        limit ? "max_quarantine allows" : "half", quarantine_->example())
        .with_hint(
            "So many usually have one cause, such as a column's type. Correct it, or raise max_quarantine to find "
            "them all in the quarantine table.");
  }
}

void Publication::add_participants(std::vector<commit::Participant>& participants) {
  if (quarantine_table_) {
    quarantine_place_ = participants.size();
    quarantine_table_->publication->add_participants(participants);
  }
  for (const SideTable* side : side_tables_ ? side_tables_->changed_tables() : std::vector<SideTable*>{}) {
    side->publication->add_participants(participants);
  }
  place_ = participants.size();
  commit::Participant& participant = participants.emplace_back(target_.participant());
  participant.uses_branch &= target_.config().staging_branch.value_or(!intent_.is_streaming);
  participant.properties.insert_range(intent_.properties);
  participant.still_applies = [this](const iceberg::Table& table) {
    return (!side_tables_ || side_tables_->still_applies(table)) &&
           (!intent_.needs_same_rows ||
            commit::rows_are_same(*table.metadata, id_of(target_.head()), table.metadata->head()));
  };
  participant.propose = [this](const iceberg::Table& table) { return propose(table); };
  participant.staged_details = [this] { return staged_details(); };
  // A cluster's driver is sized for metadata, and not for the keys of all that its tasks wrote.
  maintenance::keep_indexes_with(environment_.context, environment_.engine->index_notes(),
                                 /*indexes_any_size=*/environment_.cluster == nullptr, participant);
  if (audits_ != nullptr) {
    participant.audit = [this](const iceberg::Table& table, const iceberg::Snapshot& staged, const auto& branch) {
      audits_->examine(table, staged, branch, intent_.changes->rows_to_write(),
                       {.passed_before = audits_passed_before_,
                        .unique_by = unique_by_,
                        .rows_gained = counts().inserted - counts().deleted});
    };
  }
}

bool Publication::has_news() const {
  return counts().total() > 0 || intent_.moves_state || !intent_.properties.empty() || !target_.exists() ||
         !target_.schema_changes().empty() || target_.has_rules_to_record();
}

std::optional<commit::Proposal> Publication::propose(const iceberg::Table& table) {
  if (intent_.widened) {
    if (!written_) {
      written_ = {.files = intent_.changes->write()};
    }
    return commit::Proposal{.files = intent_.widened->in_place_of(table, written_->files), .state = state_after(table)};
  }
  std::optional<iceberg::FileChanges> files = remap_onto(table);
  written_.reset();
  if (!files && table.metadata.get() != merged_into_) {
    if (!commit::rows_are_same(*table.metadata, id_of(target_.head()), table.metadata->head())) {
      // The bounds come from what this pipeline had written. Another's row may have any values, and would be doubled.
      std::ranges::for_each(intent_.ownership.regions, [](data::Region& region) { region.bounds = {}; });
    }
    merge_into(table);
    withhold_failing_rows(nullptr);
  }
  if (!has_news()) {
    return std::nullopt;
  }
  written_ = {
      .table = table, .base = table.metadata->head(), .files = files ? std::move(*files) : intent_.changes->write()};
  commit::Proposal proposal{.files = written_->files, .state = state_after(table), .summary = intent_.summary};
  if (counts().updated > 0 && counts().deleted == 0) {
    proposal.summary[data::kReplacedByKey] =
        fmt::to_string(fmt::join(config::field_ids(target_.schema(), intent_.changes->rules().identifier), ","));
  }
  return proposal;
}

/// Compaction leaves the merge's decisions standing, and moves only the rows that it removes.
std::optional<iceberg::FileChanges> Publication::remap_onto(const iceberg::Table& table) {
  if (!written_ || !commit::rows_are_same(*table.metadata, id_of(written_->base), table.metadata->head())) {
    return std::nullopt;
  }
  return intent_.changes->remap(*written_, table,
                                commit::read_state(*written_->table.metadata, written_->base).unique_by);
}

std::string Publication::staged_details() {
  const bool upserts = !intent_.state.owns_table && !intent_.changes->rules().identifier.empty();
  const bool has_folded = side_tables_ && side_tables_->has_folded();
  if (upserts && !has_folded && !intent_.needs_same_rows && changes_location_.empty()) {
    changes_location_ = intent_.changes->save(target_.table());
  }
  return StagedDetails{
      .counts = counts(),
      .quarantined = newly_quarantined(),
      .recompute_reason = intent_.recompute_reason,
      .changes_location = changes_location_,
      .needs_same_rows = has_folded || intent_.needs_same_rows || (upserts && changes_location_.empty())}
      .to_json();
}

commit::TableState Publication::state_after(const iceberg::Table& table) {
  const iceberg::Snapshot* main = table.metadata->head();
  commit::TableState state = commit::read_state(*table.metadata, main);
  const commit::PipelineState* before = state.find(run_.pipeline);
  audits_passed_before_ =
      before != nullptr && before->logic == intent_.state.logic ? before->audits_passed : std::vector<std::string>{};

  // Regions were worked out from the rows that the run first saw, so they miss what others have written since.
  const data::Ownership& ownership = intent_.ownership;
  const bool overlooks_rows =
      !ownership.whole_table && !commit::rows_are_same(*table.metadata, id_of(target_.head()), main);
  const std::vector<iceberg::FieldId> key = config::field_ids(target_.schema(), intent_.changes->rules().identifier);
  const bool is_unique = !commit::may_hold_rows(main) ||
                         (ownership.whole_table && !intent_.changes->withholds_rows()) ||
                         (state.unique_by == key && !(overlooks_rows && !ownership.is_empty()));
  if (counts().total() > 0) {
    state.mark_rows_changed();
  }
  if (is_unique && !key.empty()) {
    state.unique_by = key;
  }
  unique_by_.clear();
  for (const iceberg::FieldId id : state.unique_by) {
    const iceberg::Field* field = target_.schema().find(id);
    unique_by_.push_back(field == nullptr ? "" : field->name);
  }

  for (const std::string& pipeline : intent_.displaced) {
    state.pipelines.erase(pipeline);
  }
  commit::PipelineState& own = state.pipelines[run_.pipeline] = intent_.state;
  own.run_id = run_.id;
  own.is_stale |= overlooks_rows;
  own.audits_passed = audits_ == nullptr ? std::vector<std::string>{} : audits_->fingerprints();
  return state;
}

TargetResult Publication::result(std::span<const commit::Participant> participants) const {
  TargetResult result = result_of(target_.name(), participants[place_]);
  if (quarantine_table_ && !participants[place_].published) {
    const TargetResult set_aside = result_of("", participants[quarantine_place_]);
    result.is_published = set_aside.is_published;
    result.branch = set_aside.branch;
  }
  result.counts = counts();
  result.quarantined = newly_quarantined();
  return result;
}

}  // namespace floeline::pipeline
