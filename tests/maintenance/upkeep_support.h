#pragma once

// A table in a real catalog whose data files hold nothing, for the steps that never read a row.

#include "iceberg/manifests/manifest_list.h"
#include "iceberg/manifests/manifest_reader.h"
#include "iceberg/planning/planning_support.h"
#include "maintenance/expiry/retention.h"
#include "maintenance/maintain.h"
#include "support/faulty_world.h"

namespace floeline::maintenance::upkeep {

using iceberg::DataFile;
using iceberg::Snapshot;
using iceberg::SnapshotId;
using Names = std::set<std::string>;

class Lake {
 public:
  explicit Lake(iceberg::Properties properties = {}, int format_version = 2, std::uint64_t seed = 1,
                std::int64_t memory_bytes = std::int64_t{1} << 30)
      : world(seed, 1, memory_bytes) {
    const auto layout = iceberg::planning::two_column_metadata(format_version);
    catalog->create(name, catalog->prepare(name, {.schema = layout->schema(),
                                                  .spec = layout->spec(),
                                                  .properties = std::move(properties),
                                                  .format_version = format_version}));
  }

  iceberg::Table table() { return catalog->load(name); }
  SnapshotId head() { return table().metadata->head()->id; }
  void wait(std::int64_t duration_ms) { world.clock.sleep(std::chrono::milliseconds(duration_ms)); }

  /// Writes a file in the table's folder.
  std::string put(std::string_view relative_path) {
    std::string location = iceberg::join_location(kFolder, relative_path);
    world.storage->write(location, "rows");
    return location;
  }

  DataFile new_file(std::int64_t partition = 0) {
    DataFile file = iceberg::planning::data_file(put(fmt::format("data/{}.parquet", world.random.uuid())), partition);
    file.stats = {iceberg::planning::id_stats(1, 9), {.field_id = iceberg::planning::kPartColumn, .null_count = 0}};
    return file;
  }

  DataFile new_deletes(const DataFile& data) {
    const std::string path = put(fmt::format("data/{}-deletes", world.random.uuid()));
    return table().metadata->format_version >= 3 ? iceberg::planning::deletion_vector(data, path)
                                                 : iceberg::planning::position_deletes(data, path);
  }

  void update(std::vector<iceberg::Update> updates) {
    const catalog::TableCommit commit{.name = name, .updates = std::move(updates)};
    EXPECT_EQ(catalog->commit({&commit, 1}).reason, "");
  }

  /// As another engine would. A new branch starts at main.
  SnapshotId commit(const iceberg::FileChanges& changes, const std::string& branch = iceberg::kMainBranch,
                    iceberg::Properties summary = {}) {
    const iceberg::Table now = table();
    const Snapshot* parent = now.metadata->head(now.metadata->refs.contains(branch) ? branch : iceberg::kMainBranch);
    const Snapshot snapshot =
        commit::SnapshotBuilder(world.context).build(now, parent, now.metadata->schema(), changes, std::move(summary));
    update({iceberg::AddSnapshot{snapshot}, iceberg::SetRef{branch, {snapshot.id}}});
    return snapshot.id;
  }

  /// Replaces every file of the branch with a new one, and gives that.
  std::string overwrite(const std::string& branch = iceberg::kMainBranch, iceberg::Properties summary = {}) {
    iceberg::FileChanges changes{.added = {new_file()}};
    const iceberg::Table now = table();
    for (const iceberg::LiveFile& live :
         plan(now.metadata->refs.contains(branch) ? now.metadata->head(branch) : now.metadata->head())) {
      changes.removed.push_back(live.file);
    }
    commit(changes, branch, std::move(summary));
    return changes.added.front().path;
  }

  std::vector<iceberg::LiveFile> plan(const Snapshot* snapshot) {
    const iceberg::Table now = table();
    return iceberg::plan_scan(world.context, now, snapshot, now.metadata->schema());
  }
  std::vector<iceberg::LiveFile> plan() { return plan(table().metadata->head()); }

  std::vector<iceberg::ManifestFile> manifests() {
    const iceberg::Table now = table();
    return iceberg::read_manifest_list(world.context, now, now.metadata->head());
  }

  std::vector<iceberg::ManifestEntry> live_entries(const iceberg::ManifestFile& manifest) {
    const iceberg::Table now = table();
    std::vector<iceberg::ManifestEntry> entries;
    iceberg::ManifestReader reader(world.context, now, manifest, {.all = true});
    while (const iceberg::ManifestEntry* entry = reader.next()) {
      if (entry->status != iceberg::EntryStatus::Deleted) {
        entries.push_back(*entry);
      }
    }
    return entries;
  }

  /// Without the versions of the metadata.
  [[nodiscard]] Names stored() const {
    Names names;
    for (const std::string& location : world.storage->locations()) {
      if (!location.ends_with(".metadata.json")) {
        names.insert(location);
      }
    }
    return names;
  }

  /// The plain way: every file of every snapshot. It throws if a list or a manifest is missing.
  Names reached() {
    const iceberg::Table now = table();
    Names names;
    for (const iceberg::Snapshot& snapshot : now.metadata->snapshots) {
      names.insert(snapshot.manifest_list);
      for (const iceberg::ManifestFile& manifest : iceberg::read_manifest_list(world.context, now, &snapshot)) {
        if (names.insert(manifest.path).second) {
          std::ranges::for_each(live_entries(manifest), [&](const auto& entry) { names.insert(entry.file.path); });
        }
      }
    }
    return names;
  }

  MaintenanceResult attempt(const MaintenanceOptions& options) {
    Subject subject{.catalog = catalog.get(), .name = name, .table = table()};
    return maintain(world.context, subject, options);
  }

  MaintenanceResult run(const MaintenanceOptions& options) {
    MaintenanceResult result = attempt(options);
    if (result.error) {
      throw Error(*result.error);
    }
    return result;
  }

  ExpiryResult expire(std::optional<std::int64_t> age_ms = 0) {
    return run({.steps = {Step::Expire}, .expire_older_than_ms = age_ms}).expiry.value();
  }

  /// Calls `action` once, undisturbed, at the moment after `skipped` others of its kind. An empty kind is any.
  void interrupt_at(std::string_view kind, int skipped, std::function<void()> action) {
    was_interrupted = false;
    faults.at = [this, kind, skipped, action = std::move(action)](std::string_view moment) mutable {
      if (!was_interrupted && (kind.empty() || moment == kind) && skipped-- == 0) {
        was_interrupted = true;
        action();
      }
    };
  }

  static constexpr const char* kFolder = "s3://bucket/db/t";

  test::World world;
  test::Faults faults;
  bool was_interrupted = false;
  std::shared_ptr<catalog::Catalog> catalog = std::make_shared<test::FaultyCatalog>(
      catalog::open_sqlite_catalog(world.context, {.name = "default", .path = ":memory:", .warehouse = "s3://bucket"},
                                   std::make_shared<test::FaultyStorage>(world.storage, faults)),
      faults);
  catalog::TableName name{"db", "t"};
};

}  // namespace floeline::maintenance::upkeep
