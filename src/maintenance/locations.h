#pragma once

// Engines spell one place in several ways. Whatever is deleted is first compared in one spelling.

#include "iceberg/metadata/metadata.h"

namespace floeline::maintenance {

/// The folder, within a table's, of Floeline's own files.
constexpr std::string_view kOwnFolder = "_floeline/";
/// Within that, the records of runs. Each one's name starts with the id of a published run.
constexpr std::string_view kHistoryFolder = "history/";

/// `file:/a`, `file:///a` and `/a` agree, as do `s3`, `s3a` and `s3n`. Doubled slashes, `.` and `..` are resolved.
std::string normal_location(std::string_view location);

/// What follows the last slash.
std::string_view file_name_of(std::string_view location);

/// The folders in which the table's writers put its files. A file elsewhere was lent to the table, and is never
/// deleted.
class OwnFolders {
 public:
  explicit OwnFolders(const iceberg::TableMetadata& metadata);

  [[nodiscard]] bool contain(std::string_view location) const;

 private:
  std::vector<std::string> prefixes_;
};

}  // namespace floeline::maintenance
