#include "app/table_address.h"

#include <algorithm>
#include <filesystem>

#include "base/iso_time.h"
#include "base/text.h"
#include "env/names.h"
#include "iceberg/metadata/metadata_json.h"
#include "observability/times.h"

namespace floeline::app {

bool is_metadata_file(const std::string& address) {
  std::error_code ignored;
  return address.contains('/') || address.ends_with(".metadata.json") || address.ends_with(".json.gz") ||
         (address.ends_with(".json") && std::filesystem::exists(address, ignored));
}

iceberg::Table open_table(const pipeline::Environment& environment, const std::string& address,
                          const std::vector<io::PathMapping>& mappings) {
  iceberg::Table table;
  if (is_metadata_file(address)) {
    table = {.name = address, .storage = environment.catalogs.open_storage()};
    // A local file is taken as it is named, even if a mapping's old prefix happens to match it.
    const std::string location =
        address.contains("://") ? io::MappedStorage(table.storage, mappings).map(address) : address;
    table.metadata = std::make_shared<iceberg::TableMetadata>(iceberg::read_metadata(*table.storage, location));
  } else {
    const config::TableRef name = env::table_to_read(environment.catalogs, config::TableRef::parse(address));
    table = environment.catalogs.of(name).load(name.name);
  }
  if (!mappings.empty()) {
    table.storage = std::make_shared<io::MappedStorage>(table.storage, mappings);
  }
  return table;
}

std::optional<std::int64_t> parse_time_ms(std::string_view text) {
  return parse_instant(text).transform(
      [](const Instant& time) { return (time.seconds * 1000) + (time.nanos_of_second / 1'000'000); });
}

const iceberg::Snapshot* snapshot_as_of(const iceberg::Table& table, std::int64_t time_ms) {
  const iceberg::TableMetadata& metadata = *table.metadata;
  const auto& log = metadata.snapshot_log;
  const auto later = std::ranges::find_if(log, [&](const auto& entry) { return entry.timestamp_ms > time_ms; });
  const iceberg::Snapshot* found = later == log.begin() ? nullptr : metadata.snapshot(std::prev(later)->snapshot_id);
  const iceberg::Snapshot* next = later == log.end() ? metadata.head() : metadata.snapshot(later->snapshot_id);
  if (found != nullptr || metadata.snapshots.empty() ||
      (later == log.begin() && next != nullptr && next->sequence_number <= 1 && !next->parent_id)) {
    return found;
  }
  std::string choices = later == log.end() ? ""
                                           : fmt::format(" It can be read as of {} or later.",
                                                         observability::iso_time(later->timestamp_ms));
  throw Error(ErrorKind::NotFound, "The snapshot that {} had at {} has expired", table.name,
              observability::iso_time(time_ms))
      .with_hint("floeline history lists those that are kept.{}", choices);
}

TableVersion find_version(const iceberg::Table& table, const std::optional<std::string>& ref) {
  const iceberg::TableMetadata& metadata = *table.metadata;
  if (!ref || *ref == iceberg::kMainBranch) {
    return {.snapshot = metadata.head(), .schema = &metadata.schema()};
  }
  const auto named = metadata.refs.find(*ref);
  const std::optional<std::int64_t> time_ms = parse_time_ms(*ref);
  const iceberg::Snapshot* snapshot = named != metadata.refs.end() ? metadata.head(*ref)
                                      : time_ms                    ? snapshot_as_of(table, *time_ms)
                                                                   : metadata.snapshot(parse_integer(*ref));
  if (snapshot == nullptr && time_ms) {
    return {.schema = &metadata.schema()};
  }
  if (snapshot == nullptr && parse_integer(*ref)) {
    throw Error(ErrorKind::NotFound, "{} has no snapshot {}", table.name, *ref)
        .with_hint("It may have expired, or belong to another table.");
  }
  if (snapshot == nullptr) {
    std::vector<std::string> names;
    std::ranges::for_each(metadata.refs, [&](const auto& other) { names.push_back(other.first); });
    throw Error(ErrorKind::NotFound, "{} has no branch or tag '{}'", table.name, printable(*ref))
        .with_hint("{}", suggest(*ref, names));
  }
  // As in other engines, a branch is read by the current schema; but one that stages a newer schema needs that.
  const int own = snapshot->schema_id.value_or(metadata.current_schema_id);
  const bool is_branch = named != metadata.refs.end() && !named->second.is_tag;
  const bool uses_own = std::ranges::contains(metadata.schemas, own, &iceberg::Schema::id) &&
                        (!is_branch || own > metadata.current_schema_id);
  return {.snapshot = snapshot, .schema = uses_own ? &metadata.schema(own) : &metadata.schema()};
}

}  // namespace floeline::app
