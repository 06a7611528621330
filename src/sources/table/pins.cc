#include "sources/table/pins.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "base/hash.h"
#include "catalog/adapted_catalog.h"
#include "maintenance/expiry/thinning.h"

namespace floeline::sources {
namespace {

constexpr std::int64_t kRetentionMs = std::int64_t{14} * 24 * 60 * 60 * 1000;

std::string pin_name(const ReadContext& reading, const PinOwner& target, iceberg::SnapshotId offset) {
  return pin_prefix(reading.pipeline, *target.table.metadata) + std::to_string(offset);
}

/// A table that is still to be created gets another UUID at each try, so its pin goes by its name until it exists.
std::string early_pin_name(const ReadContext& reading, const PinOwner& target, iceberg::SnapshotId offset) {
  return fmt::format("{}{}-{}-{}", catalog::kPinPrefix, reading.pipeline, fingerprint(target.name).hex().substr(0, 8),
                     offset);
}

iceberg::SetRef pin_at(const ReadContext& reading, std::string name, const iceberg::Snapshot& offset) {
  // A ref's age counts from its snapshot, not from when it was set.
  const std::int64_t max_age_ms = std::max<std::int64_t>(0, reading.time_ms - offset.timestamp_ms) + kRetentionMs;
  return {.name = std::move(name), .ref = {.snapshot_id = offset.id, .is_tag = true, .max_ref_age_ms = max_age_ms}};
}

void commit_pins(ReadContext& reading, const TableReader& source, std::vector<iceberg::Update> updates) {
  const config::TableRef& name = source.source().settings.table;
  const iceberg::TableMetadata& metadata = *source.table().metadata;
  catalog::Catalog& catalog = reading.catalogs.of(name);
  if (updates.empty() || metadata.format_version < 2 || catalog.abilities(name.name).is_read_only) {
    return;
  }
  const catalog::TableCommit commit{
      .name = name.name, .requirements = {iceberg::AssertTableUuid{metadata.uuid}}, .updates = std::move(updates)};
  std::string failure;
  try {
    failure = catalog.commit({&commit, 1}).reason;
  } catch (const Error& error) {
    failure = error.message();
  }
  if (!failure.empty()) {
    reading.context.events.warn("Could not move the pin on {}, so its snapshots may expire before they are read: {}",
                                name.to_string(), failure);
  }
}

}  // namespace

std::string pin_prefix(const std::string& pipeline, const iceberg::TableMetadata& target) {
  return fmt::format("{}{}-{}-", catalog::kPinPrefix, pipeline, target.uuid.substr(0, 8));
}

void set_pin(ReadContext& reading, const PinOwner& target, const TableReader& source) {
  const iceberg::Snapshot* offset = source.snapshot();
  if (offset == nullptr) {
    return;
  }
  const iceberg::SetRef pin =
      pin_at(reading, (target.is_new ? early_pin_name : pin_name)(reading, target, offset->id), *offset);
  const auto& refs = source.table().metadata->refs;
  if (!refs.contains(pin.name) ||
      refs.at(pin.name).max_ref_age_ms < pin.ref.max_ref_age_ms.value_or(0) - (kRetentionMs / 2)) {
    commit_pins(reading, source, {pin});
  }
}

void pin_before_long_read(ReadContext& reading, const PinOwner& target, const TableReader& source,
                          std::optional<iceberg::SnapshotId> since) {
  constexpr std::size_t kCommitsOfShortRun = 20;
  const iceberg::TableMetadata& metadata = *source.table().metadata;
  if (source.snapshot() == nullptr || !maintenance::is_being_thinned(metadata) ||
      std::ranges::contains(metadata.ancestry(source.snapshot()) | std::views::take(kCommitsOfShortRun), since,
                            commit::id_of)) {
    return;
  }
  const auto name_for = target.is_new ? early_pin_name : pin_name;
  std::vector<iceberg::Update> updates;
  // Those of runs that failed.
  for (const auto& [name, ref] : metadata.refs) {
    if (name == name_for(reading, target, ref.snapshot_id) && ref.snapshot_id != since &&
        ref.snapshot_id != source.snapshot()->id) {
      updates.emplace_back(iceberg::RemoveRef{name});
    }
  }
  updates.emplace_back(pin_at(reading, name_for(reading, target, source.snapshot()->id), *source.snapshot()));
  commit_pins(reading, source, std::move(updates));
}

void remove_old_pins(ReadContext& reading, const PinOwner& target, const TableReader& source) {
  const iceberg::Snapshot* offset = source.snapshot();
  if (offset == nullptr) {
    return;
  }
  std::set<std::string> old;
  // Only pins that were there when the source was read: a later one belongs to a later run.
  for (const auto& [name, ref] : source.table().metadata->refs) {
    if (ref.is_tag && (name == early_pin_name(reading, target, ref.snapshot_id) ||
                       (name == pin_name(reading, target, ref.snapshot_id) && ref.snapshot_id != offset->id))) {
      old.insert(name);
    }
  }
  std::vector<iceberg::Update> updates;
  if (target.is_new) {
    old.insert(early_pin_name(reading, target, offset->id));
    updates.emplace_back(pin_at(reading, pin_name(reading, target, offset->id), *offset));
  }
  for (const std::string& name : old) {
    updates.emplace_back(iceberg::RemoveRef{name});
  }
  commit_pins(reading, source, std::move(updates));
}

}  // namespace floeline::sources
