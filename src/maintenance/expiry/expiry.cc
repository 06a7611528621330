#include "maintenance/expiry/expiry.h"

#include <algorithm>
#include <set>

#include "base/hash.h"
#include "iceberg/manifests/manifest_list.h"
#include "iceberg/manifests/manifest_reader.h"
#include "maintenance/auto_mode.h"
#include "maintenance/expiry/old_metadata.h"
#include "maintenance/expiry/reachable_files.h"
#include "maintenance/expiry/retention.h"
#include "maintenance/file_stage.h"
#include "maintenance/locations.h"
#include "maintenance/metadata_commit.h"

namespace floeline::maintenance {
namespace {

/// Everything that any attempt tried to remove, since an attempt whose outcome was unknown may have succeeded.
struct Condemned {
  std::set<std::string> refs;
  std::map<iceberg::SnapshotId, iceberg::Snapshot> snapshots;
  std::set<std::string> side_files;

  catalog::TableCommit condemn(const iceberg::TableMetadata& metadata, const Outlived& outlived) {
    // What is kept was decided by where the refs are, so a commit or a rollback meanwhile must be a conflict.
    catalog::TableCommit change;
    for (const auto& [name, ref] : metadata.refs) {
      change.requirements.emplace_back(iceberg::AssertRef{.name = name, .snapshot_id = ref.snapshot_id});
    }
    if (metadata.head() == nullptr) {
      change.requirements.emplace_back(iceberg::AssertRef{.name = iceberg::kMainBranch});
    }
    for (const std::string& name : outlived.refs) {
      refs.insert(name);
      change.updates.emplace_back(iceberg::RemoveRef{name});
    }
    if (!outlived.snapshots.empty()) {
      for (const iceberg::SnapshotId id : outlived.snapshots) {
        snapshots.try_emplace(id, metadata.snapshots.at(id));
      }
      std::ranges::move(side_files_of(metadata), std::inserter(side_files, side_files.end()));
      change.updates.emplace_back(iceberg::RemoveSnapshots{outlived.snapshots});
    }
    return change;
  }
};

/// Ignores a missing file, which a concurrent expiry may have deleted first.
void unless_missing(const std::function<void()>& read) {
  try {
    read();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::NotFound) {
      throw;
    }
  }
}

/// Deletes the files of snapshots that have left the metadata.
class ExpiredFiles {
 public:
  ExpiredFiles(const Context& context, const iceberg::Table& table, bool is_dry_run, ExpiryResult& result)
      : context_(context), table_(table), folders_(*table.metadata), is_dry_run_(is_dry_run), result_(result) {}

  void remove(const Condemned& condemned) {
    // A file is kept if any kept file has its name, so that no difference in spelling can lose one.
    ReachableFiles reachable(context_,
                             [&](std::string_view location) { kept_names_.insert(hash_key(file_name_of(location))); });
    reachable.visit_metadata_files(table_);
    std::vector<const iceberg::Snapshot*> expired;
    for (const auto& [id, snapshot] : condemned.snapshots) {
      expired.push_back(&snapshot);
    }
    const std::vector<iceberg::ManifestFile> manifests = dead_manifests(expired);
    if (std::ranges::any_of(manifests, &iceberg::ManifestFile::may_hold_live_files)) {
      reachable.visit_content_files(table_);
    }
    exec::run_stage(context_, "Deleting files", manifests.size(), [&](std::size_t i) {
      if (manifests[i].may_hold_live_files()) {
        unless_missing([&] { remove_content_of(manifests[i]); });
      }
      remove_unless_kept(manifests[i].path);
    });
    std::vector<std::string> others(condemned.side_files.begin(), condemned.side_files.end());
    std::erase_if(others, [&](const std::string& file) { return is_named_by_property(file); });
    for (const iceberg::Snapshot* snapshot : expired) {
      if (!snapshot->manifest_list.empty()) {
        others.push_back(snapshot->manifest_list);
      }
    }
    exec::run_stage(context_, "Deleting manifest lists", others.size(),
                    [&](std::size_t i) { remove_unless_kept(others[i]); });
  }

 private:
  [[nodiscard]] bool is_kept(std::string_view location) const {
    return kept_names_.contains(hash_key(file_name_of(location)));
  }

  [[nodiscard]] bool is_named_by_property(std::string_view location) const {
    return std::ranges::any_of(table_.metadata->properties,
                               [&](const auto& property) { return property.second.contains(file_name_of(location)); });
  }

  std::vector<iceberg::ManifestFile> dead_manifests(std::span<const iceberg::Snapshot* const> expired) {
    std::map<std::string, iceberg::ManifestFile> dead;
    const auto location_of = [&](std::size_t i) { return list_of(*expired[i]); };
    run_file_stage(context_, table_, "Reading manifest lists", expired.size(), location_of, [&](std::size_t i) {
      unless_missing([&] {
        for (iceberg::ManifestFile& manifest : iceberg::read_manifest_list(context_, table_, expired[i])) {
          if (!is_kept(manifest.path)) {
            const std::scoped_lock lock(mutex_);
            dead.try_emplace(manifest.path, manifest);
          }
        }
      });
    });
    std::vector<iceberg::ManifestFile> manifests;
    for (auto& [path, manifest] : dead) {
      manifests.push_back(std::move(manifest));
    }
    return manifests;
  }

  void remove_content_of(const iceberg::ManifestFile& manifest) {
    iceberg::ManifestReader reader(context_, table_, manifest, {});
    while (const iceberg::ManifestEntry* entry = reader.next()) {
      if (entry->status != iceberg::EntryStatus::Deleted) {
        remove_unless_kept(entry->file.path, entry->file.size_bytes);
      }
    }
  }

  void remove_unless_kept(const std::string& location, std::optional<std::int64_t> content_bytes = {}) {
    if (is_kept(location)) {
      return;
    }
    {
      const std::scoped_lock lock(mutex_);
      if (!removed_.insert(hash_key(location)).second) {
        return;
      }
      if (!folders_.contain(location)) {
        ++result_.foreign_files;
        return;
      }
      ++(content_bytes ? result_.content_files : result_.snapshot_files);
      result_.content_bytes += content_bytes.value_or(0);
    }
    context_.throw_if_stopped();
    if (!is_dry_run_) {
      table_.storage->remove(location);
    }
  }

  const Context& context_;
  const iceberg::Table& table_;
  OwnFolders folders_;
  bool is_dry_run_;
  std::unordered_set<std::uint64_t> kept_names_;
  std::mutex mutex_;
  std::unordered_set<std::uint64_t> removed_;
  ExpiryResult& result_;
};

/// Commits an empty snapshot with the pipelines' states if old snapshots are kept only for those, so they can expire.
void carry_state_forward(const Context& context, Subject& subject, const Retention& retention) {
  commit_replacement(context, subject, [&](const iceberg::Table& table) {
    const Outlived outlived = find_outlived(*table.metadata, context.clock.now_ms(), retention);
    const bool is_needed =
        outlived.held_for_state > 0 && !commit::read_state(*table.metadata, table.metadata->head()).pipelines.empty();
    return is_needed ? std::optional(Replacement{}) : std::nullopt;
  });
}

/// For a dry run: the table as it would be after carry_state_forward() and the expiry.
iceberg::Table rehearse_expiry(const Context& context, iceberg::Table table, const Retention& retention,
                               Condemned& condemned) {
  const std::int64_t now_ms = context.clock.now_ms();
  iceberg::TableMetadata metadata = *table.metadata;
  if (find_outlived(metadata, now_ms, retention).held_for_state > 0) {
    iceberg::Snapshot carrier = *metadata.head();
    carrier.parent_id = std::exchange(carrier.id, static_cast<iceberg::SnapshotId>(context.random.next() >> 1));
    carrier.summary[commit::kStateKey] = commit::serialize_state(commit::read_state(metadata, metadata.head()));
    metadata.refs.at(iceberg::kMainBranch).snapshot_id = carrier.id;
    metadata.snapshots.put(carrier);
  }
  const catalog::TableCommit change = condemned.condemn(metadata, find_outlived(metadata, now_ms, retention));
  table.metadata =
      std::make_shared<iceberg::TableMetadata>(iceberg::apply(metadata, {}, change.updates, now_ms).value());
  return table;
}

}  // namespace

ExpiryResult expire(const Context& context, Subject& subject, const ExpiryOptions& options) {
  if (options.is_automatic && auto_mode_of(*subject.table.metadata) != AutoMode::All) {
    // Another engine's users may have registered an old file as a table, or read it by its name.
    const bool is_only_writer = std::ranges::all_of(subject.table.metadata->snapshots, [](const auto& snapshot) {
      return snapshot.summary.contains(commit::kStateKey);
    });
    return {.metadata_files = is_only_writer ? remove_old_metadata(context, subject.table, options.is_dry_run) : 0};
  }
  const Retention retention{.max_age_ms = options.older_than_ms,
                            .is_automatic = options.is_automatic,
                            .spares_awaited = options.spares_awaited,
                            .is_managed = subject.abilities().is_managed};
  Condemned condemned;
  Subject rehearsed = subject;
  if (options.is_dry_run) {
    rehearsed.table = rehearse_expiry(context, subject.table, retention, condemned);
  } else {
    carry_state_forward(context, subject, retention);
    commit_metadata(context, subject, [&](const iceberg::TableMetadata& metadata) {
      return condemned.condemn(metadata, find_outlived(metadata, context.clock.now_ms(), retention));
    });
  }
  Subject& after = options.is_dry_run ? rehearsed : subject;
  std::erase_if(condemned.refs, [&](const std::string& name) { return after.table.metadata->refs.contains(name); });
  std::erase_if(condemned.snapshots,
                [&](const auto& entry) { return after.table.metadata->snapshots.contains(entry.first); });
  ExpiryResult result{.snapshots = std::ssize(condemned.snapshots),
                      .refs = {condemned.refs.begin(), condemned.refs.end()}};
  // The service removes the files that nothing refers to.
  if (retention.is_managed) {
    return result;
  }
  if (!condemned.snapshots.empty()) {
    despite_other_expiry(context, after,
                         [&] { ExpiredFiles(context, after.table, options.is_dry_run, result).remove(condemned); });
  }
  result.metadata_files = remove_old_metadata(context, subject.table, options.is_dry_run);
  return result;
}

}  // namespace floeline::maintenance
