#include "lifecycle/erasure/forced_expiry.h"

#include <algorithm>
#include <unordered_set>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/hash.h"
#include "base/json/json.h"
#include "catalog/adapted_catalog.h"
#include "exec/stage.h"
#include "maintenance/expiry/reachable_files.h"
#include "maintenance/expiry/retention.h"
#include "maintenance/expiry/thinning.h"
#include "maintenance/locations.h"
#include "maintenance/metadata_commit.h"

namespace floeline::lifecycle {
namespace {

using iceberg::SnapshotId;

constexpr int kNoteVersion = 1;

void for_each_file(const Context& context, const iceberg::Table& table,
                   const maintenance::ReachableFiles::Visitor& visit) {
  maintenance::ReachableFiles reachable(context, visit);
  reachable.visit_metadata_files(table);
  reachable.visit_content_files(table);
}

/// A file counts as reached if any has its name, so that no difference in spelling can lose one.
std::vector<std::string> unreached_by(const Context& context, const iceberg::Table& table,
                                      std::vector<std::string> files) {
  std::unordered_set<std::uint64_t> names;
  for_each_file(context, table,
                [&](std::string_view file) { names.insert(hash_key(maintenance::file_name_of(file))); });
  std::erase_if(files,
                [&](const std::string& file) { return names.contains(hash_key(maintenance::file_name_of(file))); });
  return files;
}

class ForcedExpirer {
 public:
  ForcedExpirer(const Context& context, maintenance::Subject& subject, const ForcedExpiryOptions& options)
      : context_(context),
        subject_(subject),
        options_(options),
        note_(iceberg::join_location(subject.table.metadata->location,
                                     fmt::format("{}erasing.json", maintenance::kOwnFolder))) {}

  ForcedExpiry run(const std::function<std::set<SnapshotId>(const iceberg::Table&)>& choose) {
    if (options_.is_dry_run) {
      const catalog::TableCommit commit = condemn(choose(subject_.table));
      result_.files = options_.deletes_files ? std::ssize(files_lost_by(commit)) : 0;
      return result_;
    }
    maintenance::commit_metadata(context_, subject_, [&](const iceberg::TableMetadata& /*metadata*/) {
      delete_noted_files();
      catalog::TableCommit commit = condemn(choose(subject_.table));
      if (options_.deletes_files && !commit.updates.empty()) {
        subject_.table.storage->write_if_absent(
            note_, dump_json({{"version", kNoteVersion}, {"files", files_lost_by(commit)}}));
      }
      return commit;
    });
    delete_noted_files();
    if (options_.deletes_files) {
      // A partition's folder has its value in its name.
      maintenance::remove_empty_folders(subject_.table.metadata->data_location(""));
    }
    return result_;
  }

 private:
  catalog::TableCommit condemn(std::set<SnapshotId> chosen) {
    const iceberg::TableMetadata& metadata = *subject_.table.metadata;
    catalog::TableCommit commit;
    std::set<SnapshotId> kept;
    std::int64_t oldest_pinned = INT64_MAX;
    result_.refs_in_the_way.clear();
    for (const auto& [name, ref] : metadata.refs) {
      const bool is_chosen = chosen.contains(ref.snapshot_id);
      commit.requirements.emplace_back(iceberg::AssertRef{.name = name, .snapshot_id = ref.snapshot_id});
      if (name.starts_with(kErasurePinPrefix) || (is_chosen && maintenance::pipeline_staged_on(name, ref))) {
        commit.updates.emplace_back(iceberg::RemoveRef{name});
        continue;
      }
      // A preview takes it that main and the pins will have moved on.
      const bool is_pin = name.starts_with(catalog::kPinPrefix);
      if (options_.is_dry_run && (is_pin || name == iceberg::kMainBranch)) {
        continue;
      }
      kept.insert(ref.snapshot_id);
      if (is_chosen) {
        result_.refs_in_the_way.push_back(name);
        oldest_pinned =
            is_pin ? std::min(oldest_pinned, metadata.snapshots.at(ref.snapshot_id).sequence_number) : oldest_pinned;
      }
    }
    // A reader that is behind tells an erasure from other deletes by the snapshots since its own.
    std::erase_if(chosen, [&](SnapshotId id) {
      return kept.contains(id) || metadata.snapshots.at(id).sequence_number > oldest_pinned;
    });
    bool is_cut_off = false;
    for (const iceberg::Snapshot* snapshot : metadata.ancestry(metadata.head())) {
      if (is_cut_off && !kept.contains(snapshot->id) && !maintenance::adds_no_file(*snapshot)) {
        chosen.insert(snapshot->id);
      }
      is_cut_off |= chosen.contains(snapshot->id);
    }
    // Nessie shows only main's snapshot and the pinned ones, which go with their pins.
    if (!chosen.empty() && subject_.abilities().keeps_history) {
      commit.updates.emplace_back(iceberg::RemoveSnapshots{{chosen.begin(), chosen.end()}});
      result_.snapshots = std::ssize(chosen);
    }
    return commit;
  }

  [[nodiscard]] std::vector<std::string> files_lost_by(const catalog::TableCommit& commit) const {
    const auto* removed =
        commit.updates.empty() ? nullptr : std::get_if<iceberg::RemoveSnapshots>(&commit.updates.back());
    if (removed == nullptr) {
      return {};
    }
    const auto with_only = [&](bool is_removed) {
      iceberg::Table table = subject_.table;
      const auto metadata = std::make_shared<iceberg::TableMetadata>(*table.metadata);
      metadata->snapshots.remove_if(
          [&](SnapshotId id) { return std::ranges::binary_search(removed->ids, id) != is_removed; });
      // Statistics files are named there, and go with their snapshots.
      metadata->other_keys = is_removed ? metadata->other_keys : "";
      table.metadata = metadata;
      return table;
    };
    std::set<std::string> files;
    for_each_file(context_, with_only(true), [&](std::string_view file) { files.emplace(file); });
    return unreached_by(context_, with_only(false), {files.begin(), files.end()});
  }

  void delete_noted_files() {
    constexpr std::int64_t kMaxNoteBytes = std::int64_t{2} << 30;
    io::Storage& storage = *subject_.table.storage;
    Json note;
    try {
      note = options_.deletes_files ? parse_json(storage.read(note_, kMaxNoteBytes)) : Json();
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::NotFound) {
        throw;
      }
    }
    if (note.is_null()) {
      return;
    }
    if (note.value("version", 0) != kNoteVersion) {
      throw Error(ErrorKind::Unsupported, "A later release began an erasure from {}", subject_.table.name)
          .with_hint("Finish it with that release.");
    }
    std::vector<std::string> files = unreached_by(context_, subject_.table, note.at("files"));
    const maintenance::OwnFolders folders(*subject_.table.metadata);
    result_.foreign_files += static_cast<std::int64_t>(
        std::erase_if(files, [&](const std::string& file) { return !folders.contain(file); }));
    exec::run_stage(context_, "Deleting files", files.size(), [&](std::size_t i) { storage.remove(files[i]); });
    result_.files += std::ssize(files);
    storage.remove(note_);
  }

  const Context& context_;
  maintenance::Subject& subject_;
  const ForcedExpiryOptions& options_;
  std::string note_;
  ForcedExpiry result_;
};

}  // namespace

ForcedExpiry expire_now(const Context& context, maintenance::Subject& subject,
                        const std::function<std::set<SnapshotId>(const iceberg::Table&)>& choose,
                        const ForcedExpiryOptions& options) {
  return ForcedExpirer(context, subject, options).run(choose);
}

}  // namespace floeline::lifecycle
