#pragma once

#include "base/context.h"
#include "iceberg/metadata/metadata.h"
#include "io/storage.h"

namespace floeline::catalog {

/// A table's next metadata file, for a catalog that stores only its location. Unless it is kept, it is removed again.
class MetadataFile {
 public:
  /// Writes the file durably. `previous` is the file it replaces, and goes into the metadata log.
  MetadataFile(const Context& context, io::Storage& storage, iceberg::TableMetadata metadata,
               std::optional<iceberg::MetadataLogEntry> previous);
  /// The same, but `previous_location` gives only the version, and is left out of the log.
  MetadataFile(const Context& context, io::Storage& storage, iceberg::TableMetadata metadata,
               const std::string& previous_location);
  ~MetadataFile();
  MetadataFile(const MetadataFile&) = delete;
  MetadataFile& operator=(const MetadataFile&) = delete;

  [[nodiscard]] const std::string& location() const { return location_; }
  [[nodiscard]] const std::shared_ptr<const iceberg::TableMetadata>& metadata() const { return metadata_; }

  /// Keeps the file, since the catalog may now point at it.
  void keep() { kept_ = true; }
  /// Call it once the commit has landed. Removes the files that left the metadata log, if the table asks for that.
  void remove_superseded();

 private:
  void write(iceberg::TableMetadata metadata, std::int64_t version);
  void extend_log(iceberg::TableMetadata& metadata, std::optional<iceberg::MetadataLogEntry> previous);
  void remove_or_warn(const std::string& location);

  const Context& context_;
  io::Storage& storage_;
  std::string location_;
  std::shared_ptr<const iceberg::TableMetadata> metadata_;
  std::vector<std::string> superseded_;
  bool kept_ = false;
};

}  // namespace floeline::catalog
