#include "commit/pending_snapshot.h"

#include <algorithm>
#include <set>

#include "commit/table_properties.h"
#include "iceberg/metadata/name_mapping.h"
#include "iceberg/types/schema_difference.h"

namespace floeline::commit {
namespace {

using iceberg::kMainBranch;
using iceberg::Snapshot;
using iceberg::SnapshotId;
using Outcome = catalog::CommitResult::Outcome;

/// The property that stores the state. Empty without pipelines, so that maintenance adds nothing to others' tables.
iceberg::Properties state_entry(const TableState& state, std::optional<SnapshotId> mirrored = std::nullopt) {
  return state.pipelines.empty() ? iceberg::Properties{}
                                 : iceberg::Properties{{kStateKey, serialize_state(state, mirrored)}};
}

bool has_schema(const iceberg::TableMetadata& metadata, const iceberg::Schema& schema) {
  return std::ranges::contains(metadata.schemas, schema);
}

}  // namespace

PendingSnapshot::PendingSnapshot(const Context& context, const Run& run, Participant& participant)
    : context_(context),
      run_(run),
      participant_(participant),
      branch_(staging_branch(run.pipeline, participant.staged ? participant.staged->run_id : run.id)),
      began_as_new_(participant.is_new),
      schema_id_read_(metadata().current_schema_id),
      last_column_id_read_(metadata().last_column_id),
      previous_run_id_(run_id_at(metadata(), metadata().head(), run.pipeline)),
      builder_(context) {
  if (participant.staged) {
    take_over(*participant.staged);
  }
}

bool PendingSnapshot::uses_branch() const {
  return participant_.uses_branch && !began_as_new_ && !participant_.staged &&
         catalog().abilities(participant_.name).has_refs;
}

void PendingSnapshot::take_over(const StagedRun& staged) {
  const Snapshot& snapshot = *metadata().snapshot(staged.snapshot_id);
  snapshots_built_.push_back(snapshot.id);
  participant_.properties = properties_set_by(snapshot);
  is_audited_ = rows_are_same(metadata(), snapshot.parent_id, metadata().head());
  if (head_of(kMainBranch) == snapshot.parent_id) {
    proposal_ = {.state = read_state(metadata(), &snapshot)};
    is_proposed_ = true;
    snapshot_ = snapshot;
  }
}

std::optional<std::string> PendingSnapshot::stage() {
  if (participant_.published || snapshot_) {
    return std::nullopt;
  }
  if (!is_proposed_) {
    proposal_ = participant_.propose(participant_.table);
    is_proposed_ = true;
  }
  if (!proposal_) {
    return std::nullopt;
  }
  iceberg::Properties summary = state_entry(proposal_->state);
  summary.insert_range(proposal_->summary);
  summary.merge(properties_entry(metadata(), participant_.properties));
  snapshot_ = builder_.build(participant_.table, metadata().head(), participant_.schema, proposal_->files, summary,
                             proposal_->rewrite);
  snapshots_built_.push_back(snapshot_->id);
  if (!uses_branch()) {
    return std::nullopt;
  }
  catalog::TableCommit commit = guarded_commit();
  commit.requirements.emplace_back(iceberg::AssertRef{.name = branch_, .snapshot_id = head_of(branch_)});
  remove_branches(commit, {&branch_, 1});
  add_snapshot(commit);
  commit.updates.emplace_back(iceberg::SetRef{.name = branch_, .ref = {.snapshot_id = snapshot_->id}});
  catalog::CommitResult result = catalog().commit({&commit, 1});
  if (result.outcome != Outcome::Committed) {
    return result.reason;
  }
  // The catalog's reply may already include later commits by others, which may have moved main.
  participant_.table = std::move(result.tables.at(0));
  return head_of(kMainBranch) == snapshot_->parent_id ? std::nullopt : std::optional<std::string>("main has moved");
}

void PendingSnapshot::audit() {
  if (!is_waiting() || is_audited_ || !participant_.audit) {
    return;
  }
  try {
    participant_.audit(participant_.table, *snapshot_, uses_branch() ? std::optional(branch_) : std::nullopt);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Transient && error.kind() != ErrorKind::Interrupted) {
      clear_earlier_failures();
    }
    throw;
  }
  is_audited_ = true;
}

void PendingSnapshot::prepare_companions() {
  if (is_waiting() && participant_.accompany && !run_.stops_on_branch) {
    companions_ = participant_.accompany(participant_.table, *snapshot_);
  }
}

/// Keeps this run's failed branch for inspection and removes earlier ones, so that repeated failures do not pile up.
void PendingSnapshot::clear_earlier_failures() {
  std::vector<std::string> earlier = staging_branches();
  std::erase(earlier, branch_);
  if (const auto staged = find_staged_run(metadata(), run_.pipeline)) {
    std::erase(earlier, staging_branch(run_.pipeline, staged->run_id));
  }
  if (earlier.empty()) {
    return;
  }
  catalog::TableCommit commit = guarded_commit();
  remove_branches(commit, earlier);
  try {
    catalog().commit({&commit, 1});
  } catch (const Error& error) {
    context_.events.warn("Could not remove old staging branches of {}: {}", participant_.table.name, error.message());
  }
}

std::optional<std::string> PendingSnapshot::create_table() {
  if (!participant_.is_new) {
    return std::nullopt;
  }
  catalog::CommitResult result = catalog().create(participant_.name, participant_.table);
  if (result.outcome != Outcome::Committed) {
    return result.reason;
  }
  participant_.is_new = false;
  return std::nullopt;
}

catalog::TableCommit PendingSnapshot::guarded_commit() const {
  return {.name = participant_.name,
          .requirements = {iceberg::AssertTableUuid{metadata().uuid}, iceberg::AssertCurrentSchema{schema_id_read_},
                           iceberg::AssertRef{.name = kMainBranch, .snapshot_id = snapshot_->parent_id}}};
}

void PendingSnapshot::add_snapshot(catalog::TableCommit& commit) {
  // Servers refuse a snapshot that is over a minute older than its commit, as it would be after a slow audit.
  snapshot_->timestamp_ms = std::max(snapshot_->timestamp_ms, context_.clock.now_ms());
  if (iceberg::Properties shared = shared_parts_of(proposal_->state, metadata()); !shared.empty()) {
    commit.updates.emplace_back(iceberg::SetProperties{std::move(shared)});
  }
  // Adding the schema reserves its field ids. Otherwise a concurrent ADD COLUMN would take the ones our files use.
  if (changes_schema() && !has_schema(metadata(), participant_.schema)) {
    commit.requirements.emplace_back(iceberg::AssertLastColumnId{last_column_id_read_});
    commit.updates.emplace_back(iceberg::AddSchema{participant_.schema});
  }
  commit.updates.emplace_back(iceberg::AddSnapshot{*snapshot_});
}

catalog::TableCommit PendingSnapshot::final_commit() {
  catalog::TableCommit commit = guarded_commit();
  // A snapshot that was built again shares its files with the branch, and an expiry that removes that deletes them.
  if (const std::optional<SnapshotId> on_branch = head_of(branch_)) {
    commit.requirements.emplace_back(iceberg::AssertRef{.name = branch_, .snapshot_id = on_branch});
  }
  if (!is_on_branch()) {
    add_snapshot(commit);
  }
  std::vector<std::string> finished = staging_branches();
  if (run_.stops_on_branch) {
    require_branches(catalog(), participant_.name);
    mark_as_staged(commit);
    std::erase(finished, branch_);
  } else {
    move_main(commit);
    commit.updates.append_range(companions_);
  }
  remove_branches(commit, finished);
  return commit;
}

void PendingSnapshot::mark_as_staged(catalog::TableCommit& commit) const {
  const StagedRun staged{.run_id = run_.id,
                         .snapshot_id = snapshot_->id,
                         .previous_run_id = previous_run_id_,
                         .schema_id = schema_id_read_,
                         .details = participant_.staged_details()};
  // Two snapshots are kept, since publishing after a compaction needs the parent too, however old it is.
  commit.updates.emplace_back(
      iceberg::SetRef{.name = branch_, .ref = {.snapshot_id = snapshot_->id, .min_snapshots_to_keep = 2}});
  commit.updates.emplace_back(
      iceberg::SetProperties{{{staged_run_property(run_.pipeline), serialize_staged_run(staged)}}});
}

/// Moves main to the snapshot. The same commit makes the schema current, and mirrors the state in a table property.
void PendingSnapshot::move_main(catalog::TableCommit& commit) const {
  const auto main = metadata().refs.find(kMainBranch);
  iceberg::SnapshotRef moved = main == metadata().refs.end() ? iceberg::SnapshotRef{} : main->second;
  moved.snapshot_id = snapshot_->id;
  commit.updates.emplace_back(iceberg::SetRef{.name = kMainBranch, .ref = moved});

  iceberg::Properties properties = state_entry(proposal_->state, snapshot_->id);
  properties.insert_range(participant_.properties);
  if (changes_schema()) {
    commit.updates.emplace_back(iceberg::SetCurrentSchema{participant_.schema.id});
    commit.updates.append_range(iceberg::layout_updates_for(metadata(), participant_.schema));
    if (iceberg::NameMapping mapping = iceberg::name_mapping_of(metadata()); !mapping.empty()) {
      properties[iceberg::kNameMappingProperty] = iceberg::serialize_extended(std::move(mapping), participant_.schema);
    }
  }
  commit.updates.emplace_back(iceberg::SetProperties{std::move(properties)});
  if (const std::string mark = staged_run_property(run_.pipeline); metadata().properties.contains(mark)) {
    commit.updates.emplace_back(iceberg::RemoveProperties{{mark}});
  }
}

std::vector<std::string> PendingSnapshot::staging_branches() const {
  const std::string_view prefix(branch_.data(), branch_.size() - kRunIdLength);
  std::vector<std::string> branches;
  for (const auto& [name, ref] : metadata().refs) {
    if (!ref.is_tag && name.size() == branch_.size() && name.starts_with(prefix) &&
        name.find_first_not_of("0123456789abcdef", prefix.size()) == std::string::npos) {
      branches.push_back(name);
    }
  }
  return branches;
}

/// Removes the branches, and the snapshots that only they hold. If those stayed, Java's expiry before 1.10 would delete
/// the files that they added, though a rebuilt snapshot may use them.
void PendingSnapshot::remove_branches(catalog::TableCommit& commit, std::span<const std::string> branches) const {
  std::set<SnapshotId> abandoned;
  for (const std::string& branch : branches) {
    if (const auto head = head_of(branch)) {
      commit.updates.emplace_back(iceberg::RemoveRef{branch});
      abandoned.insert(*head);
    }
  }
  abandoned.erase(snapshot_->id);
  for (const auto& [name, ref] : metadata().refs) {
    if (!abandoned.empty() && !std::ranges::contains(branches, name)) {
      for (const Snapshot* kept : metadata().ancestry(metadata().head(name))) {
        abandoned.erase(kept->id);
      }
    }
  }
  if (!abandoned.empty()) {
    commit.updates.emplace_back(iceberg::RemoveSnapshots{{abandoned.begin(), abandoned.end()}});
  }
}

void PendingSnapshot::set_published(iceberg::Table table) {
  participant_.table = std::move(table);
  participant_.published = snapshot_->id;
  if (run_.stops_on_branch) {
    participant_.branch = branch_;
  }
}

bool PendingSnapshot::find_own_commit() {
  for (const Snapshot* snapshot : metadata().ancestry(metadata().head())) {
    if (std::ranges::contains(snapshots_built_, snapshot->id)) {
      participant_.published = snapshot->id;
      return true;
    }
  }
  if (const auto staged = run_.stops_on_branch ? find_staged_run(metadata(), run_.pipeline) : std::nullopt;
      staged && staged->run_id == run_.id && head_of(branch_) == staged->snapshot_id) {
    participant_.published = staged->snapshot_id;
    participant_.branch = branch_;
  }
  return participant_.published.has_value();
}

bool PendingSnapshot::schema_still_fits() const {
  const iceberg::Schema& schema = participant_.schema;
  const bool is_free = metadata().last_column_id == last_column_id_read_ &&
                       !std::ranges::contains(metadata().schemas, schema.id, &iceberg::Schema::id);
  return metadata().current_schema_id == schema_id_read_ &&
         (!changes_schema() || is_free || has_schema(metadata(), schema));
}

bool PendingSnapshot::refresh() {
  if (participant_.published) {
    return true;
  }
  std::optional<iceberg::Table> table = catalog().find(participant_.name);
  if (!table || table->metadata->uuid != metadata().uuid) {
    return !table && participant_.is_new;
  }
  const auto differs = [&](const char* name) {
    return table->metadata->property(name, "") != metadata().property(name, "");
  };
  // The catalog may have refused the delete files. Those of one format version do not suit the next.
  const bool must_write_again = differs("write.merge.mode") || differs(kErasureKey) ||
                                table->metadata->format_version != metadata().format_version;
  const std::optional<SnapshotId> main_before = snapshot_ ? snapshot_->parent_id : head_of(kMainBranch);
  // The files that were staged on it may have gone with it.
  const bool has_lost_branch = head_of(branch_) && table->metadata->head(branch_) == nullptr;
  participant_.table = std::move(*table);
  participant_.is_new = false;

  if (find_own_commit()) {
    return true;
  }
  if (must_write_again || has_lost_branch ||
      (participant_.staged && head_of(branch_) != participant_.staged->snapshot_id)) {
    return false;
  }
  const bool has_moved = head_of(kMainBranch) != main_before;
  if ((has_moved && run_id_at(metadata(), metadata().head(), run_.pipeline) != previous_run_id_) ||
      !schema_still_fits() ||
      (has_moved && participant_.still_applies && !participant_.still_applies(participant_.table))) {
    return false;
  }
  if (has_moved) {
    is_proposed_ = false;
    is_audited_ = is_audited_ && rows_are_same(metadata(), main_before, metadata().head());
  }
  // Unless the snapshot is already on its branch, it is built again, with a fresh sequence number and first row id.
  if (!is_proposed_ || !is_on_branch()) {
    snapshot_.reset();
  }
  return true;
}

}  // namespace floeline::commit
