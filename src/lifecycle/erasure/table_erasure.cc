#include "lifecycle/erasure/table_erasure.h"

#include <algorithm>
#include <mutex>

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include "base/text.h"
#include "catalog/adapted_catalog.h"
#include "commit/manifest_rewrite.h"
#include "data/columns/arrow_types.h"
#include "exec/arrow_status.h"
#include "exec/batch_ops.h"
#include "iceberg/manifests/manifest_list.h"
#include "iceberg/metadata/metadata_json.h"
#include "iceberg/types/schema_difference.h"
#include "lifecycle/erasure/forced_expiry.h"
#include "maintenance/expiry/orphans.h"
#include "maintenance/expiry/retention.h"
#include "maintenance/file_rewrite.h"
#include "maintenance/indexes/indexes.h"
#include "maintenance/metadata_commit.h"

namespace floeline::lifecycle {

TableErasure::TableErasure(const Context& context, sql::Session& session, maintenance::Subject subject,
                           Criteria criteria, EraseReport& report)
    : context_(context),
      session_(session),
      subject_(std::move(subject)),
      search_(context, session, std::move(criteria)),
      report_(report),
      counts_{.table = subject_.table.name} {
  try {
    iceberg::check_writable(*subject_.table.metadata);
  } catch (const Error& error) {
    throw error.at(subject_.table.name);
  }
  search_.search(subject_.table);
  counts_.rows = search_.removed_count();
  counts_.files_rewritten = std::ssize(search_.to_rewrite());
}

void TableErasure::pin() {
  maintenance::commit_metadata(context_, subject_, [&](const iceberg::TableMetadata& metadata) {
    const iceberg::Snapshot* head = metadata.head();
    const std::string name = fmt::format("{}{}", kErasurePinPrefix, commit::id_of(head).value_or(0));
    if (search_.to_rewrite().empty() || metadata.refs.contains(name)) {
      return catalog::TableCommit{};
    }
    const std::int64_t max_age_ms = context_.clock.now_ms() - head->timestamp_ms + (14 * maintenance::kDayMs);
    return catalog::TableCommit{
        .updates = {iceberg::SetRef{.name = name,
                                    .ref = {.snapshot_id = head->id, .is_tag = true, .max_ref_age_ms = max_age_ms}}}};
  });
}

/// A commit that is under way finds it changed, and starts afresh.
iceberg::Properties TableErasure::fence_property() const {
  return {{commit::kErasureKey, commit::new_run_id(context_.random)}};
}

exec::Batch TableErasure::without_removed(const exec::Batch& batch) const {
  const auto& paths = static_cast<const arrow::StringArray&>(*batch->column(batch->num_columns() - 2));
  const std::span positions = exec::int64_values(batch->columns().back());
  // A batch is of one file.
  const iceberg::PositionSet* removed = search_.removed_from(paths.GetView(0));
  std::vector<std::int32_t> rows;
  for (std::int32_t row = 0; removed != nullptr && row < batch->num_rows(); ++row) {
    if (removed->contains(positions[row])) {
      rows.push_back(row);
    }
  }
  if (!blanked_ || rows.empty()) {
    return exec::drop(batch, rows);
  }
  const int column = batch->schema()->GetFieldIndex(*blanked_);
  std::vector<iceberg::Value> texts;
  for (std::int32_t row = 0; row < batch->num_rows(); ++row) {
    texts.push_back(std::ranges::binary_search(rows, row) ? std::string()
                                                          : data::value_at(*batch->column(column), row));
  }
  return exec::unwrap(
      batch->SetColumn(column, batch->schema()->field(column), data::array_of({.id = iceberg::TypeId::String}, texts)));
}

void TableErasure::rewrite() {
  const auto propose = [&](const iceberg::Table& table) -> std::optional<commit::Proposal> {
    const iceberg::TableMetadata& metadata = *table.metadata;
    search_.search(table);
    commit::Proposal proposal{
        .files = maintenance::rewrite_files(context_, table, search_.to_rewrite(),
                                            {.edit = std::bind_front(&TableErasure::without_removed, this)}),
        .state = commit::read_state(metadata, metadata.head()),
        .summary = {{commit::kErasureKey, "true"}}};
    proposal.files.removed.append_range(search_.spent_deletes());
    bool changes_rows = search_.removed_count() > 0;
    for (iceberg::LiveFile& live : is_dropped_ ? iceberg::plan_scan(context_, table, metadata.head(), metadata.schema())
                                               : std::vector<iceberg::LiveFile>{}) {
      if (is_dropped_(live.file) && !search_.tainted().contains(live.file.path)) {
        dropped_.insert(live.file.path);
        proposal.files.removed.push_back(std::move(live.file));
        changes_rows = true;
      }
    }
    if (!changes_rows) {
      proposal.rewrite.emplace();
    }
    counts_.rows = search_.removed_count();
    counts_.files_rewritten = std::ssize(search_.to_rewrite());
    return proposal.files.removed.empty() ? std::nullopt : std::optional(std::move(proposal));
  };
  maintenance::commit_snapshot(
      context_, subject_,
      {.schema = subject_.table.metadata->schema(), .properties = fence_property(), .propose = propose});
}

/// The snapshot that removed a file names it still, with its bounds. This one does not.
void TableErasure::fence() {
  const auto propose = [&](const iceberg::Table& table) {
    return commit::Proposal{.state = commit::read_state(*table.metadata, table.metadata->head()),
                            .summary = {{commit::kErasureKey, "true"}},
                            .rewrite = commit::Rewrite{.arrange_manifests = commit::without_deleted_entries}};
  };
  maintenance::commit_snapshot(
      context_, subject_,
      {.schema = subject_.table.metadata->schema(), .properties = fence_property(), .propose = propose});
  is_fenced_ = true;
}

std::optional<std::string> TableErasure::why_files_stay() const {
  if (subject_.abilities().is_managed) {
    return "the service that manages it deletes the files that no snapshot refers to, after its own retention";
  }
  if (!subject_.abilities().keeps_history) {
    return "its catalog keeps earlier commits, and only the catalog can collect their files";
  }
  return subject_.table.metadata->boolean_property("gc.enabled", true)
             ? std::nullopt
             : std::optional("it sets gc.enabled to false, so its old files are not deleted");
}

void TableErasure::search_other_table(const std::string& metadata_location) {
  iceberg::Table other = subject_.table;
  other.metadata = std::make_shared<iceberg::TableMetadata>(iceberg::read_metadata(*other.storage, metadata_location));
  try {
    RowSearch search(context_, session_, search_.criteria());
    search.search(other);
    if (search.tainted().empty()) {
      return;
    }
  } catch (const Error& error) {
    // What is left of it may still hold them.
    if (error.kind() != ErrorKind::NotFound) {
      throw;
    }
  }
  report_.is_complete = false;
  report_.beyond_reach.push_back(fmt::format(
      "Files in the folder of {} that belong to an earlier table of that name. If that was renamed, erase from it too. "
      "If it was dropped, delete the *.metadata.json files there that hold the UUID {}, and erase again.",
      counts_.table, other.metadata->uuid));
}

void TableErasure::sweep() {
  try {
    const maintenance::OrphanResult orphans =
        maintenance::remove_orphans(context_, subject_, {.is_automatic = true, .fence = [this] { fence(); }});
    counts_.files_deleted += orphans.files;
    std::ranges::for_each(orphans.other_tables, std::bind_front(&TableErasure::search_other_table, this));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Unsupported) {
      throw;
    }
    report_.beyond_reach.push_back(
        fmt::format("Files that failed runs left in the folder of {}, which cannot be listed or holds another table.",
                    counts_.table));
  }
}

void TableErasure::clear_main() {
  if (!search_.to_rewrite().empty() || !search_.spent_deletes().empty() || is_dropped_) {
    rewrite();
  }
  maintenance::reload(subject_);
  counts_.index_segments = maintenance::update_indexes(context_, subject_, {.purges = true}).segments_removed;
  if (!why_files_stay()) {
    sweep();
  }
  if (const iceberg::Snapshot* head = subject_.table.metadata->head();
      !is_fenced_ && head != nullptr && tainted_snapshots(subject_.table).contains(head->id)) {
    fence();
  }
}

std::set<iceberg::SnapshotId> TableErasure::tainted_snapshots(const iceberg::Table& table) const {
  const iceberg::TableMetadata& metadata = *table.metadata;
  std::mutex mutex;
  std::set<std::string> manifests;
  for_each_entry(context_, table, search_.searched_fields(),
                 [&](const std::string& manifest, const iceberg::ManifestEntry& entry) {
                   // A file that has expired cannot be searched, but the entry that removed it may show a value.
                   if (search_.tainted().contains(entry.file.path) || dropped_.contains(entry.file.path) ||
                       (entry.status == iceberg::EntryStatus::Deleted && search_.shows_value(entry.file))) {
                     const std::scoped_lock lock(mutex);
                     manifests.insert(manifest);
                   }
                 });
  // Nor can a column be searched in the files from before it was replaced.
  const auto has_other_fields = [&](const iceberg::Snapshot& snapshot) {
    if (!std::ranges::contains(metadata.schemas, snapshot.schema_id, &iceberg::Schema::id)) {
      return false;
    }
    const iceberg::Schema then = iceberg::with_earlier_types(metadata.schema(), metadata.schema(*snapshot.schema_id));
    return std::ranges::any_of(search_.searched_fields(),
                               [&](iceberg::FieldId id) { return then.find(id) == nullptr; });
  };
  std::set<iceberg::SnapshotId> snapshots;
  for (const iceberg::Snapshot& snapshot : metadata.snapshots) {
    const auto is_tainted = [&](const iceberg::ManifestFile& manifest) { return manifests.contains(manifest.path); };
    if (has_other_fields(snapshot) ||
        (!manifests.empty() &&
         std::ranges::any_of(iceberg::read_manifest_list(context_, table, &snapshot), is_tainted))) {
      snapshots.insert(snapshot.id);
    }
  }
  return snapshots;
}

void TableErasure::clear_history() {
  maintenance::reload(subject_);
  const std::optional<std::string> files_stay = why_files_stay();
  const ForcedExpiry expiry = expire_now(context_, subject_, std::bind_front(&TableErasure::tainted_snapshots, this),
                                         {.deletes_files = !files_stay, .is_dry_run = !report_.is_done});
  counts_.snapshots = expiry.snapshots;
  counts_.files_deleted += expiry.files;
  for (const std::string& ref : expiry.refs_in_the_way) {
    const bool is_pin = ref.starts_with(catalog::kPinPrefix);
    if (is_pin && !report_.is_done) {
      continue;
    }
    report_.is_complete = false;
    report_.beyond_reach.push_back(
        is_pin ? fmt::format("A snapshot of {} that a pipeline or a sink has yet to move on from ({}). Erase again "
                             "with that pipeline in --downstream, or drop its target.",
                             counts_.table, printable(ref))
               : fmt::format("The snapshot of {} that its branch or tag {} keeps. Remove that, and erase again.",
                             counts_.table, printable(ref)));
  }
  if (expiry.foreign_files > 0) {
    report_.beyond_reach.push_back(fmt::format("{} that {} imported from outside its folder.",
                                               format_count(expiry.foreign_files, "file"), counts_.table));
  }
  if (files_stay && !counts_.empty()) {
    report_.beyond_reach.push_back(
        fmt::format("The old files and records of runs of {}: {}.", counts_.table, *files_stay));
  }
  if (!counts_.empty()) {
    report_.tables.push_back(counts_);
  }
}

}  // namespace floeline::lifecycle
