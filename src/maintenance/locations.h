#pragma once

// Engines spell one location in several ways, so locations are normalised before deciding what to delete.

#include "iceberg/metadata/metadata.h"

namespace floeline::maintenance {

/// The folder, within a table's, of Floeline's own files.
constexpr std::string_view kOwnFolder = "_floeline/";
/// The folder, within kOwnFolder, of the records of runs. Each record's name starts with the id of a published run.
constexpr std::string_view kHistoryFolder = "history/";

/// Normalises a location: `file:/a` and `file:///a` become `/a`, `s3a` and `s3n` become `s3`, and doubled slashes, `.`
/// and `..` are resolved.
std::string normal_location(std::string_view location);

/// What follows the last slash.
std::string_view file_name_of(std::string_view location);

/// The folders in which the table's writers put its files. A file elsewhere was only imported into the table, and is
/// never deleted.
class OwnFolders {
 public:
  explicit OwnFolders(const iceberg::TableMetadata& metadata);

  [[nodiscard]] bool contain(std::string_view location) const;

 private:
  std::vector<std::string> prefixes_;
};

/// The folder itself too, if that leaves it empty. Only a local disk has folders.
void remove_empty_folders(std::string_view folder);

}  // namespace floeline::maintenance
