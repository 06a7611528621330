#pragma once

#include "data/scan/file_reader.h"
#include "data/scan/position_deletes.h"

namespace floeline::data {

/// Turns the deletes of some live files, of whatever kind, into positions. Thread-safe.
class DeletedRows {
 public:
  /// Equality deletes are resolved here, for all the files at once. `files` must outlive this.
  DeletedRows(const Context& context, const iceberg::Table& table, const FileReader& reader,
              std::span<const iceberg::LiveFile> files);

  /// Every deleted position of `files[file]`. The splits of a file that are open together share one copy.
  [[nodiscard]] std::shared_ptr<const iceberg::PositionSet> of(std::size_t file) const;

  /// At least those of them that are in `wanted`. For a few, only some pages of a large delete file are read.
  [[nodiscard]] iceberg::PositionSet among(std::size_t file, const iceberg::PositionSet& wanted) const;

  [[nodiscard]] const PositionDeleteReader& position_deletes() const { return position_deletes_; }

 private:
  [[nodiscard]] iceberg::PositionSet read(std::size_t file, const iceberg::PositionSet* wanted) const;

  struct Shared {
    std::mutex mutex;
    std::weak_ptr<const iceberg::PositionSet> positions;
  };

  std::span<const iceberg::LiveFile> files_;
  PositionDeleteReader position_deletes_;
  std::map<std::size_t, iceberg::PositionSet> by_equality_;
  mutable std::vector<Shared> shared_;
};

}  // namespace floeline::data
