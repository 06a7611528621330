#include "app/table_address.h"

#include <algorithm>
#include <filesystem>

#include "base/text.h"
#include "iceberg/metadata/metadata_json.h"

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
    const auto name = config::TableRef::parse(address);
    table = environment.catalogs.of(name).load(name.name);
  }
  if (!mappings.empty()) {
    table.storage = std::make_shared<io::MappedStorage>(table.storage, mappings);
  }
  return table;
}

TableVersion find_version(const iceberg::Table& table, const std::optional<std::string>& ref) {
  const iceberg::TableMetadata& metadata = *table.metadata;
  if (!ref || *ref == iceberg::kMainBranch) {
    return {.snapshot = metadata.head(), .schema = &metadata.schema()};
  }
  const auto named = metadata.refs.find(*ref);
  const iceberg::Snapshot* snapshot =
      named != metadata.refs.end() ? metadata.head(*ref) : metadata.snapshot(parse_integer(*ref));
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
