#include "commit/snapshot_builder.h"

#include <algorithm>

#include "base/hash.h"
#include "commit/manifest_rewrite.h"
#include "commit/snapshot_summary.h"
#include "iceberg/manifests/manifest_list.h"
#include "iceberg/manifests/manifest_reader.h"
#include "iceberg/manifests/manifest_writer.h"

namespace floeline::commit {
namespace {

using iceberg::DataFile;
using iceberg::EntryStatus;
using iceberg::ManifestContent;
using iceberg::ManifestFile;
using iceberg::Snapshot;

Snapshot start_snapshot(const Context& context, const iceberg::TableMetadata& metadata, const Snapshot* parent,
                        iceberg::SnapshotId id, int schema_id) {
  Snapshot snapshot{.id = id,
                    .sequence_number = iceberg::checked_sum(metadata.last_sequence_number, 1),
                    .timestamp_ms = context.clock.now_ms(),
                    .schema_id = schema_id};
  if (parent != nullptr) {
    snapshot.parent_id = parent->id;
    // Never earlier than the parent, whose writer's clock may have been ahead of ours.
    snapshot.timestamp_ms = std::max(snapshot.timestamp_ms, parent->timestamp_ms);
  }
  snapshot.manifest_list =
      metadata.metadata_location(fmt::format("snap-{}-1-{}.avro", snapshot.id, context.random.uuid()));
  return snapshot;
}

/// The parent's manifests, with the counts that v1 could leave out and later versions require.
Manifests inherit_manifests(const Draft& draft, const Snapshot* parent) {
  Manifests manifests = iceberg::read_manifest_list(draft.context, draft.table, parent);
  draft.context.pool.for_each(manifests.size(), [&](std::size_t i) {
    if (manifests[i].has_all_counts()) {
      return;
    }
    ManifestFile counted = manifests[i];
    counted.counts = iceberg::kNoEntries;
    iceberg::ManifestReader reader(draft.context, draft.table, manifests[i], {});
    while (const iceberg::ManifestEntry* entry = reader.next()) {
      counted.add_to_counts(*entry);
      if (entry->status != EntryStatus::Existing) {
        counted.added_snapshot_id = entry->snapshot_id;
      }
    }
    manifests[i] = std::move(counted);
  });
  return manifests;
}

/// Gives row ids to each data manifest that has none: the new ones, and after an upgrade the old ones too.
void assign_row_ids(std::int64_t first_row_id, Snapshot& snapshot, Manifests& manifests) {
  std::int64_t next_row_id = first_row_id;
  for (ManifestFile& manifest : manifests) {
    if (manifest.content == ManifestContent::Data && !manifest.first_row_id) {
      manifest.first_row_id = next_row_id;
      next_row_id = iceberg::checked_sum(next_row_id, *manifest.count(EntryStatus::Added).rows);
      next_row_id = iceberg::checked_sum(next_row_id, *manifest.count(EntryStatus::Existing).rows);
    }
  }
  snapshot.first_row_id = first_row_id;
  snapshot.added_rows = next_row_id - first_row_id;
}

void count_manifests(std::size_t inherited, const Manifests& manifests, Snapshot& snapshot) {
  const std::size_t created = std::ranges::count(manifests, snapshot.id, &ManifestFile::added_snapshot_id);
  const std::size_t kept = manifests.size() - created;
  snapshot.summary["manifests-created"] = std::to_string(created);
  snapshot.summary["manifests-kept"] = std::to_string(kept);
  snapshot.summary["manifests-replaced"] = std::to_string(inherited - kept);
}

/// Files never change, so their names tell whether an earlier attempt added the same ones.
template <typename Files>
Fingerprint fingerprint_of(const Files& files) {
  Fingerprinter fingerprinter;
  for (const DataFile& file : files) {
    const Fingerprint identity = fingerprint(file.identity());
    fingerprinter.add(bytes_of(identity));
  }
  return fingerprinter.result();
}

/// Added files that can share a manifest.
using GroupKey = std::pair<ManifestContent, int>;
using Group = std::vector<std::reference_wrapper<const DataFile>>;

std::map<GroupKey, Group> group_added(const iceberg::TableMetadata& metadata, std::span<const DataFile> added) {
  std::map<GroupKey, Group> groups;
  for (const DataFile& file : added) {
    ensure(file.content != iceberg::FileContent::PositionDeletes ||
               file.is_deletion_vector() == (metadata.format_version >= 3),
           "new position deletes are files in format v2 and deletion vectors in v3");
    groups[{iceberg::manifest_content_of(file), file.spec_id}].emplace_back(file);
  }
  return groups;
}

Manifests write_added(const Draft& draft, GroupKey key, const Group& files,
                      std::optional<std::int64_t> data_sequence_number) {
  iceberg::ManifestWriter writer(draft.table, draft.schema, key.second, key.first, draft.context.random.uuid());
  for (const DataFile& file : files) {
    iceberg::ManifestEntry entry{.status = EntryStatus::Added, .snapshot_id = draft.snapshot.id, .file = file};
    if (data_sequence_number && key.first == ManifestContent::Data) {
      entry.file.data_sequence_number = *data_sequence_number;
    }
    if (data_sequence_number && (key.first == ManifestContent::Data || file.data_sequence_number > 0)) {
      entry.file_sequence_number = draft.snapshot.sequence_number;
    }
    writer.add(entry);
  }
  return writer.finish();
}

}  // namespace

/// The manifests that earlier attempts wrote. Their entries hold the snapshot's id, so the two are reused together.
struct SnapshotBuilder::State {
  void begin_attempt(const iceberg::TableMetadata& metadata, const Snapshot* parent, std::span<const DataFile> added,
                     bool is_rewrite) {
    const auto is_taken = [&] {
      return snapshot_id == 0 || metadata.snapshots.contains(snapshot_id) ||
             (parent != nullptr && parent->id == snapshot_id);
    };
    std::string work = fmt::format("{} {} {}", metadata.uuid, metadata.format_version,
                                   is_rewrite ? "rewrite" : fingerprint_of(added).hex());
    if (work == last_work && (is_rewrite || !added.empty()) && !is_taken()) {
      return;
    }
    last_work = std::move(work);
    added_manifests.clear();
    removals = {};
    do {
      snapshot_id = static_cast<iceberg::SnapshotId>(context.random.next() >> 1);
    } while (is_taken());
  }

  Manifests manifests_for(const Draft& draft, std::span<const DataFile> added,
                          std::optional<std::int64_t> data_sequence_number) {
    Manifests manifests;
    for (const auto& [key, files] : group_added(*draft.table.metadata, added)) {
      Manifests& written = added_manifests[fingerprint_of(files)];
      if (written.empty()) {
        written = write_added(draft, key, files, data_sequence_number);
      }
      for (const ManifestFile& manifest : written) {
        iceberg::assign_to(draft.snapshot, manifests.emplace_back(manifest));
      }
    }
    return manifests;
  }

  const Context& context;
  iceberg::SnapshotId snapshot_id = 0;
  std::string last_work;
  std::map<Fingerprint, Manifests> added_manifests;
  RemovalMemo removals;
};

SnapshotBuilder::SnapshotBuilder(const Context& context) : state_(std::make_unique<State>(context)) {}

SnapshotBuilder::~SnapshotBuilder() = default;

Snapshot SnapshotBuilder::build(const iceberg::Table& table, const Snapshot* parent, const iceberg::Schema& schema,
                                const FileChanges& changes, iceberg::Properties summary,
                                const std::optional<Rewrite>& rewrite) {
  const iceberg::TableMetadata& metadata = *table.metadata;
  iceberg::check_writable(metadata);
  state_->begin_attempt(metadata, parent, changes.added, rewrite.has_value());
  Snapshot snapshot = start_snapshot(state_->context, metadata, parent, state_->snapshot_id, schema.id);
  const Draft draft{state_->context, table, schema, snapshot};

  Manifests manifests = inherit_manifests(draft, parent);
  const std::size_t inherited = manifests.size();
  std::vector<DataFile> removed;
  if (!changes.added.empty() || !changes.removed.empty()) {
    std::erase_if(manifests, std::not_fn(&ManifestFile::may_hold_live_files));
    removed = remove_files(draft, changes, manifests, state_->removals);
    const Manifests added =
        state_->manifests_for(draft, changes.added, rewrite ? rewrite->data_sequence_number : std::nullopt);
    manifests.insert(manifests.begin(), added.begin(), added.end());
    if (!rewrite) {
      manifests = merge_manifests(draft, std::move(manifests));
    }
  }
  if (rewrite && rewrite->arrange_manifests) {
    manifests = rewrite->arrange_manifests(draft, std::move(manifests));
  }
  if (metadata.format_version >= 3) {
    assign_row_ids(metadata.next_row_id, snapshot, manifests);
  }
  iceberg::write_manifest_list(table, snapshot, manifests);

  snapshot.summary = summarize(parent, changes.added, removed);
  count_manifests(inherited, manifests, snapshot);
  if (rewrite) {
    snapshot.summary["operation"] = "replace";
  }
  snapshot.summary.merge(summary);
  return snapshot;
}

}  // namespace floeline::commit
