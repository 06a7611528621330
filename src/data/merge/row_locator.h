#pragma once

#include <unordered_map>

#include "data/scan/table_scan.h"

namespace floeline::data {

/// An in-memory key index of one table, kept between batches. It maps a key's hash to positions in each data file.
///
/// Data files never change, so an entry cannot go stale. New files are indexed when they are first scanned. The index
/// only narrows a scan, which still applies deletes and compares the keys' bytes.
class RowLocator {
 public:
  /// With more keys than this, nearly every page is touched, so a scan is just as cheap.
  static constexpr std::int64_t kMostKeys = 65'536;

  explicit RowLocator(const Context& context);
  ~RowLocator();

  /// Removes the `files` that hold none of `hashes`, and returns ScanOptions::only for the rest. A file that there is
  /// no memory to index is scanned whole. `key` must have the types in which the hashes were computed.
  std::vector<std::shared_ptr<const iceberg::PositionSet>> narrow(const iceberg::Table& table,
                                                                  const std::vector<iceberg::Field>& key,
                                                                  std::vector<std::uint64_t> hashes,
                                                                  std::vector<iceberg::LiveFile>& files);

  [[nodiscard]] std::int64_t memory_bytes() const { return memory_bytes_; }

 private:
  class FileEntry;

  void forget_dead_files(const iceberg::Table& table);
  void index_new_files(const iceberg::Table& table, std::span<const iceberg::LiveFile> files);

  const Context& context_;
  std::vector<iceberg::Field> key_;
  std::unordered_map<std::string, std::unique_ptr<FileEntry>> entries_;
  std::int64_t memory_bytes_ = 0;
  /// The last snapshot whose dead files have been forgotten.
  std::optional<iceberg::SnapshotId> swept_;
};

}  // namespace floeline::data
