#include "commit/state_recovery.h"

#include <ranges>

#include "commit/state.h"
#include "iceberg/metadata/metadata_json.h"

namespace floeline::commit {
namespace {

using iceberg::TableMetadata;

std::optional<TableMetadata> earlier_metadata(const iceberg::Table& table, const std::string& location) try {
  TableMetadata earlier = iceberg::read_metadata(*table.storage, location);
  return earlier.uuid == table.metadata->uuid ? std::optional(std::move(earlier)) : std::nullopt;
} catch (const Error& error) {
  if (error.kind() == ErrorKind::Transient || error.kind() == ErrorKind::Interrupted) {
    throw;
  }
  return std::nullopt;
}

std::optional<TableState> state_by_metadata_log(const Context& context, const iceberg::Table& table) {
  TableMetadata whole = *table.metadata;
  for (const iceberg::MetadataLogEntry& entry : table.metadata->metadata_log | std::views::reverse) {
    context.throw_if_stopped();
    // The earlier copy wins, since PyIceberg's expiry erases the ids of parents.
    whole.snapshots.put_all(earlier_metadata(table, entry.location).value_or(TableMetadata{}).snapshots);
    if (holder_of_state(whole, whole.head()) != nullptr) {
      return read_state(whole, whole.head());
    }
  }
  return std::nullopt;
}

/// A catalog without history rolls a table back as a whole, properties and all. So only the rows can have changed.
TableState state_by_mirror(const TableMetadata& metadata) {
  const iceberg::Snapshot mirror{.summary = {{kStateKey, metadata.property(kStateKey, "")}}};
  TableState state = read_state(metadata, &mirror);
  state.mark_rows_changed();
  return state;
}

}  // namespace

iceberg::Table with_recovered_state(const Context& context, iceberg::Table table, const catalog::Abilities& abilities) {
  const TableMetadata& metadata = *table.metadata;
  if (holder_of_state(metadata, metadata.head()) != nullptr || !read_state(metadata, metadata.head()).is_doubtful()) {
    return table;
  }
  if (const auto state = abilities.keeps_history ? state_by_metadata_log(context, table) : state_by_mirror(metadata)) {
    const auto recovered = std::make_shared<TableMetadata>(metadata);
    recovered->properties[kStateKey] = serialize_state(*state, metadata.ancestry(metadata.head()).back()->parent_id);
    table.metadata = recovered;
  }
  return table;
}

}  // namespace floeline::commit
