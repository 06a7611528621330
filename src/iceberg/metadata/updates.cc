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
  MaybeConflict operator()(const AssertLastPartitionId& expected) const {
    return expect_same("last partition field id", expected.last_partition_id, metadata.last_partition_id);
  }
  MaybeConflict operator()(const AssertDefaultSortOrder& expected) const {
    return expect_same("sort order", expected.order_id, metadata.default_sort_order_id);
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

template <typename Item>
MaybeConflict add_under_its_id(std::vector<Item>& items, const Item& item, std::string_view what) {
  const auto known = std::ranges::find(items, item.id, &Item::id);
  if (known == items.end()) {
    items.push_back(item);
  } else if (*known != item) {
    return Conflict{fmt::format("Another {} has taken the id {}", what, item.id)};
  }
  return std::nullopt;
}

template <typename Item>
MaybeConflict choose(const std::vector<Item>& items, int id, int& chosen, std::string_view what) {
  if (!std::ranges::contains(items, id, &Item::id)) {
    return Conflict{fmt::format("{} {} does not exist", what, id)};
  }
  chosen = id;
  return std::nullopt;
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
    return choose(metadata.schemas, update.schema_id, metadata.current_schema_id, "Schema");
  }

  MaybeConflict operator()(const AddSpec& update) const {
    for (const PartitionField& field : update.spec.fields) {
      metadata.last_partition_id = std::max(metadata.last_partition_id, field.field_id);
    }
    return add_under_its_id(metadata.specs, update.spec, "partition spec");
  }

  MaybeConflict operator()(const SetDefaultSpec& update) const {
    return choose(metadata.specs, update.spec_id, metadata.default_spec_id, "Partition spec");
  }

  MaybeConflict operator()(const AddSortOrder& update) const {
    return add_under_its_id(metadata.sort_orders, update.order, "sort order");
  }

  MaybeConflict operator()(const SetDefaultSortOrder& update) const {
    return choose(metadata.sort_orders, update.order_id, metadata.default_sort_order_id, "Sort order");
  }

  MaybeConflict operator()(const UpgradeFormatVersion& update) const {
    metadata.format_version = std::max(metadata.format_version, update.format_version);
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
    metadata.snapshots.put(snapshot);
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
    std::set<SnapshotId> removed(update.ids.begin(), update.ids.end());
    std::erase_if(removed, [&](SnapshotId id) { return !metadata.snapshots.contains(id); });
    metadata.snapshots.remove_if([&](SnapshotId id) { return removed.contains(id); });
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

/// Gives `item` the id of one with the same fields, or else the next. True in the first case.
template <typename Item>
bool take_id(Item& item, const std::vector<Item>& items) {
  for (const Item& other : items) {
    if (other.fields == item.fields) {
      item.id = other.id;
      return true;
    }
    item.id = std::max(item.id, other.id + 1);
  }
  return false;
}

}  // namespace

std::vector<Update> updates_for_spec(const TableMetadata& metadata, std::vector<PartitionField> fields) {
  std::vector<PartitionField> earlier = metadata.spec().fields;
  for (const PartitionSpec& spec : metadata.specs) {
    earlier.append_range(spec.fields);
  }
  FieldId last_id = metadata.last_partition_id;
  for (PartitionField& field : fields) {
    const auto same = std::ranges::find_if(earlier, [&](const PartitionField& other) {
      return other.source_id == field.source_id && other.transform == field.transform;
    });
    if (same != earlier.end()) {
      field = *same;
      continue;
    }
    field.field_id = ++last_id;
    // Engines join the fields of all specs into one struct, in which two cannot share a name.
    if (field.transform.kind != Transform::Kind::Identity &&
        std::ranges::contains(earlier, field.name, &PartitionField::name)) {
      field.name += fmt::format("_{}", field.field_id);
    }
  }
  PartitionSpec spec{.fields = std::move(fields)};
  if (spec.fields == metadata.spec().fields) {
    return {};
  }
  if (take_id(spec, metadata.specs)) {
    return {SetDefaultSpec{spec.id}};
  }
  return {AddSpec{spec}, SetDefaultSpec{spec.id}};
}

std::vector<Update> updates_for_sort_order(const TableMetadata& metadata, std::vector<SortField> fields) {
  SortOrder order{.id = 1, .fields = std::move(fields)};
  if (order.fields == metadata.sort_order().fields) {
    return {};
  }
  if (take_id(order, metadata.sort_orders)) {
    return {SetDefaultSortOrder{order.id}};
  }
  order.id = order.fields.empty() ? 0 : order.id;
  return {AddSortOrder{order}, SetDefaultSortOrder{order.id}};
}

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
