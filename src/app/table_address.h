#pragma once

#include "io/mapped_storage.h"
#include "pipeline/environment.h"

namespace floeline::app {

/// Whether it is a path and not a table's name.
bool is_metadata_file(const std::string& address);

/// A table of a catalog, or the one that a metadata file describes.
iceberg::Table open_table(const pipeline::Environment& environment, const std::string& address,
                          const std::vector<io::PathMapping>& mappings);

/// A table as of some snapshot, with the schema to read it by.
struct TableVersion {
  const iceberg::Snapshot* snapshot = nullptr;
  const iceberg::Schema* schema = nullptr;
};

/// An ISO 8601 date or time, which without a zone is in UTC.
std::optional<std::int64_t> parse_time_ms(std::string_view text);

/// Main as it was then. Null if that was before its first snapshot. Throws NotFound if the snapshot has expired.
const iceberg::Snapshot* snapshot_as_of(const iceberg::Table& table, std::int64_t time_ms);

/// By a branch, a tag, a snapshot's id or a time; main if there is none. Throws NotFound.
TableVersion find_version(const iceberg::Table& table, const std::optional<std::string>& ref);

}  // namespace floeline::app
