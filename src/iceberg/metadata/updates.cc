#include "iceberg/metadata/updates.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "iceberg/metadata/json_object.h"
#include "iceberg/metadata/metadata_checks.h"

namespace floeline::iceberg {
namespace {

using MaybeConflict = std::optional<Conflict>;

std::optional<SnapshotId> head_id(const TableMetadata& metadata, std::string_view ref) {
  const Snapshot* head = metadata.head(ref);
  return head == nullptr ? std::nullopt : std::optional(head->id);
}

MaybeConflict expect_same(std::string_view what, int expected, int actual) {
  if (expected == actual) {
    return std::nullopt;
  }
  return Conflict{fmt::format("The {} changed from {} to {}", what, expected, actual)};
}

struct Checker {
  const TableMetadata& metadata;

  MaybeConflict operator()(const AssertTableUuid& expected) const {
    if (equals_ignoring_case(expected.uuid, metadata.uuid)) {
      return std::nullopt;
    }
    return Conflict{"The table was dropped and created again"};
  }

  MaybeConflict operator()(const AssertRef& expected) const {
    const auto actual = head_id(metadata, expected.name);
    if (actual == expected.snapshot_id) {
      return std::nullopt;
    }
    const auto describe = [](std::optional<SnapshotId> id) {
      return id ? fmt::format("at snapshot {}", *id) : "absent";
    };
    return Conflict{fmt::format("The ref '{}' was {} and is now {}", printable(expected.name),
                                describe(expected.snapshot_id), describe(actual))};
  }

  MaybeConflict operator()(const AssertCurrentSchema& expected) const {
    return expect_same("current schema", expected.schema_id, metadata.current_schema_id);
  }
  MaybeConflict operator()(const AssertLastColumnId& expected) const {
    return expect_same("last column id", expected.last_column_id, metadata.last_column_id);
  }
  MaybeConflict operator()(const AssertDefaultSpec& expected) const {
    return expect_same("partition spec", expected.spec_id, metadata.default_spec_id);
  }
};

void remove_statistics(TableMetadata& metadata, const std::set<SnapshotId>& ids) {
  Json other = object_with(metadata.other_keys);
  std::size_t removed = 0;
  for (const char* key : {"statistics", "partition-statistics"}) {
    if (const auto files = other.find(key); files != other.end() && files->is_array()) {
      removed += std::erase_if(files->get_ref<Json::array_t&>(), [&](const Json& file) {
        const auto id = file.find("snapshot-id");
        return id != file.end() && id->is_number_integer() && ids.contains(id->get<SnapshotId>());
      });
    }
  }
  if (removed > 0) {
    metadata.other_keys = dump_json(other);
  }
}

// Drops the log up to its last removed snapshot. With a gap, time travel into the gap would get the wrong snapshot.
void trim_snapshot_log(TableMetadata& metadata) {
  auto& log = metadata.snapshot_log;
  const auto last_gone = std::find_if(log.rbegin(), log.rend(), [&](const SnapshotLogEntry& entry) {
    return !metadata.snapshots.contains(entry.snapshot_id);
  });
  log.erase(log.begin(), last_gone.base());
}

struct Updater {
  TableMetadata& metadata;

  MaybeConflict operator()(const AddSchema& update) const {
    const Schema& schema = update.schema;
    if (std::ranges::contains(metadata.schemas, schema.id, &Schema::id)) {
      if (metadata.schema(schema.id) == schema) {
        return std::nullopt;
      }
      return Conflict{fmt::format("Another schema has taken the id {}", schema.id)};
    }
    check_new_schema(metadata, schema);
    metadata.schemas.push_back(schema);
    metadata.last_column_id = std::max(metadata.last_column_id, schema.highest_field_id());
    return std::nullopt;
  }

  MaybeConflict operator()(const SetCurrentSchema& update) const {
    if (!std::ranges::contains(metadata.schemas, update.schema_id, &Schema::id)) {
      return Conflict{fmt::format("Schema {} does not exist", update.schema_id)};
    }
    metadata.current_schema_id = update.schema_id;
    return std::nullopt;
  }

  MaybeConflict operator()(const SetSortOrder& update) const {
    const auto known = std::ranges::find(metadata.sort_orders, update.order.id, &SortOrder::id);
    if (known == metadata.sort_orders.end()) {
      metadata.sort_orders.push_back(update.order);
    } else if (*known != update.order) {
      return Conflict{fmt::format("Another sort order has taken the id {}", update.order.id)};
    }
    metadata.default_sort_order_id = update.order.id;
    return std::nullopt;
  }

  MaybeConflict operator()(const AddSnapshot& update) const {
    const Snapshot& snapshot = update.snapshot;
    ensure(snapshot.parent_id != snapshot.id, "a snapshot is not its own parent");
    if (metadata.snapshots.contains(snapshot.id)) {
      return Conflict{fmt::format("Snapshot {} exists already", snapshot.id)};
    }
    if (metadata.format_version >= 2 && snapshot.sequence_number <= metadata.last_sequence_number) {
      return Conflict{fmt::format("Another commit has taken the sequence number {}", snapshot.sequence_number)};
    }
    if (metadata.format_version >= 3) {
      ensure(snapshot.first_row_id && snapshot.added_rows >= 0, "a snapshot in format version 3 has row ids");
      if (*snapshot.first_row_id < metadata.next_row_id) {
        return Conflict{fmt::format("Another commit has taken the row ids from {}", *snapshot.first_row_id)};
      }
      metadata.next_row_id = *snapshot.first_row_id + *snapshot.added_rows;
    }
    metadata.last_sequence_number = std::max(metadata.last_sequence_number, snapshot.sequence_number);
    metadata.last_updated_ms = std::max(metadata.last_updated_ms, snapshot.timestamp_ms);
    metadata.snapshots.emplace(snapshot.id, snapshot);
    return std::nullopt;
  }

  MaybeConflict operator()(const SetRef& update) const {
    const SnapshotRef& ref = update.ref;
    ensure(!ref.is_tag || (update.name != kMainBranch && !ref.min_snapshots_to_keep && !ref.max_snapshot_age_ms),
           "a tag is not main, and keeps no history");
    ensure(ref.min_snapshots_to_keep.value_or(1) > 0 && ref.max_snapshot_age_ms.value_or(1) > 0 &&
               ref.max_ref_age_ms.value_or(1) > 0,
           "a ref's retention is positive");
    if (!metadata.snapshots.contains(ref.snapshot_id)) {
      return Conflict{fmt::format("Snapshot {} does not exist", ref.snapshot_id)};
    }
    metadata.refs.insert_or_assign(update.name, ref);
    return std::nullopt;
  }

  MaybeConflict operator()(const RemoveRef& update) const {
    metadata.refs.erase(update.name);
    return std::nullopt;
  }

  MaybeConflict operator()(const RemoveSnapshots& update) const {
    std::set<SnapshotId> removed;
    for (const SnapshotId id : update.ids) {
      if (metadata.snapshots.erase(id) > 0) {
        removed.insert(id);
      }
    }
    for (const auto& [name, ref] : metadata.refs) {
      if (removed.contains(ref.snapshot_id)) {
        return Conflict{fmt::format("The ref '{}' needs snapshot {}", printable(name), ref.snapshot_id)};
      }
    }
    if (!removed.empty()) {
      remove_statistics(metadata, removed);
      trim_snapshot_log(metadata);
    }
    return std::nullopt;
  }

  MaybeConflict operator()(const SetProperties& update) const {
    for (const auto& [name, value] : update.properties) {
      metadata.properties.insert_or_assign(name, value);
    }
    return std::nullopt;
  }

  MaybeConflict operator()(const RemoveProperties& update) const {
    for (const std::string& name : update.names) {
      metadata.properties.erase(name);
    }
    return std::nullopt;
  }
};

// Writers' clocks differ, and Java refuses a table whose times go backwards.
std::int64_t latest_time_ms(const TableMetadata& metadata) {
  return std::max({metadata.last_updated_ms,
                   metadata.snapshot_log.empty() ? INT64_MIN : metadata.snapshot_log.back().timestamp_ms,
                   metadata.metadata_log.empty() ? INT64_MIN : metadata.metadata_log.back().timestamp_ms});
}

// Logs only main's final snapshot, since no reader ever saw the steps within a commit.
void log_main(const TableMetadata& before, TableMetadata& after) {
  const Snapshot* head = after.head();
  if (head == nullptr || head->id == head_id(before, kMainBranch)) {
    return;
  }
  const std::int64_t time_ms = before.snapshots.contains(head->id) ? after.last_updated_ms : head->timestamp_ms;
  const std::int64_t previous_ms = before.snapshot_log.empty() ? time_ms : before.snapshot_log.back().timestamp_ms;
  after.snapshot_log.push_back({std::max(time_ms, previous_ms), head->id});
}

}  // namespace

std::expected<TableMetadata, Conflict> apply(const TableMetadata& metadata, std::span<const Requirement> requirements,
                                             std::span<const Update> updates, std::int64_t now_ms) {
  for (const Requirement& requirement : requirements) {
    if (auto conflict = std::visit(Checker{metadata}, requirement)) {
      return std::unexpected(std::move(*conflict));
    }
  }
  TableMetadata after = metadata;
  for (const Update& update : updates) {
    after.last_updated_ms = std::max(now_ms, latest_time_ms(after));
    if (auto conflict = std::visit(Updater{after}, update)) {
      return std::unexpected(std::move(*conflict));
    }
  }
  if (const auto id = after.current_schema_id == metadata.current_schema_id ? std::nullopt
                                                                            : missing_source(after, after.schema())) {
    return std::unexpected(Conflict{fmt::format("Schema {} lacks field {}, by which the table is partitioned or sorted",
                                                after.current_schema_id, *id)});
  }
  log_main(metadata, after);
  return after;
}

}  // namespace floeline::iceberg
