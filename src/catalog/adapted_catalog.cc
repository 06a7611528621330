#include "catalog/adapted_catalog.h"

#include <algorithm>
#include <deque>
#include <mutex>
#include <set>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"
#include "catalog/wrapped_catalog.h"
#include "iceberg/metadata/metadata_json.h"

namespace floeline::catalog {
namespace {

using iceberg::TableMetadata;

constexpr std::string_view kRefPropertyPrefix = "floeline.ref.";
constexpr int kRefPropertyVersion = 1;
constexpr const char* kCopyOnWrite = "copy-on-write";

std::string ref_property(std::string_view ref) { return fmt::format("{}{}", kRefPropertyPrefix, ref); }

/// What has been seen of one table.
struct Seen {
  bool has_property_pins = false;
  /// Pins that are real tags, from before it was known that the table should have none.
  std::set<std::string> tags;
  /// The properties of pins whose snapshots have expired all the same.
  std::vector<std::string> dead_properties;
  /// Where there is no history: the latest snapshots, since one may be pinned after the next has come.
  std::deque<iceberg::Snapshot> snapshots;

  void remember(const iceberg::Snapshot& snapshot) {
    constexpr std::size_t kMostRemembered = 64;
    if (!std::ranges::contains(snapshots, snapshot.id, &iceberg::Snapshot::id)) {
      snapshots.push_front(snapshot);
      snapshots.resize(std::min(snapshots.size(), kMostRemembered));
    }
  }
};

/// Any other failure is left to whoever reads the snapshot.
bool has_lost_its_files(io::Storage& storage, const iceberg::Snapshot& snapshot) try {
  storage.open(snapshot.manifest_list);
  return false;
} catch (const Error& error) {
  return error.kind() == ErrorKind::NotFound;
}

/// False if its snapshot is gone.
bool show_pin(const std::string& property, const std::string& value, io::Storage& storage,
              TableMetadata& metadata) try {
  const Json json = parse_json(value);
  if (json.at("version") != kRefPropertyVersion) {
    throw Error(ErrorKind::Unsupported, "The table property {} is of a later version", printable(property, 200))
        .with_hint("Use the release that wrote it, or a later one.");
  }
  const iceberg::SnapshotRef ref{.snapshot_id = std::stoll(json.at("snapshot-id").get<std::string>()),
                                 .is_tag = true,
                                 .max_ref_age_ms = json.at("max-ref-age-ms").get<std::int64_t>()};
  if (json.contains("snapshot") && !metadata.snapshots.contains(ref.snapshot_id)) {
    // The catalog's garbage collector knows nothing of the pin.
    if (const iceberg::Snapshot copy = iceberg::snapshot_from_json(json.at("snapshot"));
        !has_lost_its_files(storage, copy)) {
      metadata.snapshots.put(copy);
    }
  }
  if (!metadata.snapshots.contains(ref.snapshot_id)) {
    return false;
  }
  metadata.refs.emplace(property.substr(kRefPropertyPrefix.size()), ref);
  return true;
} catch (const Error& error) {
  if (error.kind() != ErrorKind::Corrupt) {
    throw;
  }
  return false;
} catch (const std::exception&) {
  return false;
}

iceberg::SetProperties as_property(const iceberg::SetRef& pin, const Seen& seen) {
  Json json = {{"version", kRefPropertyVersion},
               {"snapshot-id", std::to_string(pin.ref.snapshot_id)},
               {"max-ref-age-ms", pin.ref.max_ref_age_ms.value_or(INT64_MAX)}};
  if (const auto found = std::ranges::find(seen.snapshots, pin.ref.snapshot_id, &iceberg::Snapshot::id);
      found != seen.snapshots.end()) {
    json["snapshot"] = iceberg::json_of(*found);
  }
  return {{{ref_property(pin.name), dump_json(json)}}};
}

void store_pins_as_properties(TableCommit& commit, const Seen& seen) {
  const auto is_property = [&](const std::string& ref) {
    return ref.starts_with(kPinPrefix) && !seen.tags.contains(ref);
  };
  // No requirement guards a property.
  std::erase_if(commit.requirements, [&](const iceberg::Requirement& requirement) {
    const auto* ref = std::get_if<iceberg::AssertRef>(&requirement);
    return ref != nullptr && is_property(ref->name);
  });
  for (iceberg::Update& update : commit.updates) {
    if (const auto* set = std::get_if<iceberg::SetRef>(&update); set != nullptr && is_property(set->name)) {
      update = as_property(*set, seen);
    } else if (const auto* gone = std::get_if<iceberg::RemoveRef>(&update);
               gone != nullptr && is_property(gone->name)) {
      update = iceberg::RemoveProperties{{ref_property(gone->name)}};
    }
  }
  if (!commit.updates.empty() && !seen.dead_properties.empty()) {
    commit.updates.insert(commit.updates.begin(), iceberg::RemoveProperties{seen.dead_properties});
  }
}

bool sets_branch(const TableCommit& commit) {
  return std::ranges::any_of(commit.updates, [](const iceberg::Update& update) {
    const auto* set = std::get_if<iceberg::SetRef>(&update);
    return set != nullptr && set->name != iceberg::kMainBranch && !set->ref.is_tag;
  });
}

class AdaptedCatalog final : public WrappedCatalog {
 public:
  using WrappedCatalog::WrappedCatalog;

  std::optional<iceberg::Table> find(const TableName& name) override {
    return inner->find(name).transform([&](iceberg::Table table) { return shown(name, std::move(table)); });
  }

  iceberg::Table prepare(const TableName& name, const iceberg::TableDefinition& definition) override {
    iceberg::TableDefinition allowed = definition;
    if (definition.format_version < 3 && !abilities(name).takes_position_deletes) {
      for (const char* operation : {"merge", "update", "delete"}) {
        allowed.properties[fmt::format("write.{}.mode", operation)] = kCopyOnWrite;
      }
    }
    return inner->prepare(name, allowed);
  }

  void drop(const TableName& name) override {
    inner->drop(name);
    const std::scoped_lock lock(mutex_);
    seen_.erase(name);
  }

  CommitResult commit(std::span<const TableCommit> commits) override {
    const auto has_refs = [this](const TableCommit& commit) { return abilities(commit.name).has_refs; };
    const bool had_refs = std::ranges::all_of(commits, has_refs);
    CommitResult result = had_refs ? inner->commit(commits) : commit_without_refs(commits);
    if (had_refs && result.outcome == CommitResult::Outcome::Conflicted && !std::ranges::all_of(commits, has_refs) &&
        std::ranges::none_of(commits, sets_branch)) {
      result = commit_without_refs(commits);
    }
    for (std::size_t i = 0; i < result.tables.size(); ++i) {
      result.tables[i] = shown(commits[i].name, std::move(result.tables[i]));
    }
    return result;
  }

  [[nodiscard]] Abilities abilities(const TableName& name) const override {
    Abilities known = inner->abilities(name);
    const std::scoped_lock lock(mutex_);
    // Such a pin shows what an earlier process was refused.
    known.has_refs &= !seen_.contains(name) || !seen_.at(name).has_property_pins;
    return known;
  }

 private:
  CommitResult commit_without_refs(std::span<const TableCommit> commits) {
    std::vector<TableCommit> changed(commits.begin(), commits.end());
    for (TableCommit& commit : changed) {
      if (!abilities(commit.name).has_refs) {
        const std::scoped_lock lock(mutex_);
        store_pins_as_properties(commit, seen_[commit.name]);
      }
    }
    return inner->commit(changed);
  }

  iceberg::Table shown(const TableName& name, iceberg::Table table) {
    const Abilities known = inner->abilities(name);
    const std::shared_ptr<const TableMetadata> stored = table.metadata;
    std::shared_ptr<TableMetadata> copy;
    const auto changed = [&]() -> TableMetadata& {
      table.metadata = copy = copy ? copy : std::make_shared<TableMetadata>(*stored);
      return *copy;
    };
    if (!known.takes_position_deletes && stored->format_version < 3) {
      changed().properties["write.merge.mode"] = kCopyOnWrite;
    }
    bool has_property_pins = false;
    std::vector<std::string> dead_properties;
    for (const auto& [property, value] : stored->properties) {
      if (property.starts_with(ref_property(kPinPrefix))) {
        has_property_pins = true;
        if (!show_pin(property, value, *table.storage, changed())) {
          dead_properties.push_back(property);
        }
      }
    }
    const std::scoped_lock lock(mutex_);
    Seen& seen = seen_[name];
    seen.has_property_pins |= has_property_pins;
    seen.dead_properties = std::move(dead_properties);
    seen.tags.clear();
    for (const auto& [ref_name, ref] : stored->refs) {
      if (ref_name.starts_with(kPinPrefix)) {
        seen.tags.insert(ref_name);
      }
    }
    if (!known.keeps_history) {
      for (const iceberg::Snapshot& snapshot : table.metadata->snapshots) {
        seen.remember(snapshot);
      }
    }
    return table;
  }

  mutable std::mutex mutex_;
  std::map<TableName, Seen> seen_;
};

}  // namespace

bool is_stored_as_property(const TableMetadata& metadata, std::string_view ref) {
  return metadata.properties.contains(ref_property(ref));
}

std::shared_ptr<Catalog> adapted(std::shared_ptr<Catalog> catalog) {
  return std::make_shared<AdaptedCatalog>(std::move(catalog));
}

}  // namespace floeline::catalog
