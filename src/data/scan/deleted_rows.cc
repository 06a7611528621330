#include "data/scan/deleted_rows.h"

#include "data/scan/equality_deletes.h"

namespace floeline::data {

DeletedRows::DeletedRows(const Context& context, const iceberg::Table& table, const FileReader& reader,
                         std::span<const iceberg::LiveFile> files)
    : files_(files),
      position_deletes_(context, table),
      by_equality_(resolve_equality_deletes(context, *table.metadata, reader, files)),
      shared_(files.size()) {}

std::shared_ptr<const iceberg::PositionSet> DeletedRows::of(std::size_t file) const {
  Shared& shared = shared_[file];
  const std::scoped_lock lock(shared.mutex);
  auto positions = shared.positions.lock();
  if (!positions) {
    shared.positions = positions = std::make_shared<const iceberg::PositionSet>(read(file, nullptr));
  }
  return positions;
}

iceberg::PositionSet DeletedRows::among(std::size_t file, const iceberg::PositionSet& wanted) const {
  return read(file, &wanted);
}

iceberg::PositionSet DeletedRows::read(std::size_t file, const iceberg::PositionSet* wanted) const {
  iceberg::PositionSet all = position_deletes_.read(files_[file].file, files_[file].deletes, wanted);
  if (const auto found = by_equality_.find(file); found != by_equality_.end()) {
    all |= found->second;
  }
  return all;
}

}  // namespace floeline::data
