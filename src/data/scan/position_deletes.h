#pragma once

#include "base/context.h"
#include "iceberg/planning/scan_plan.h"
#include "iceberg/puffin/position_set.h"

namespace floeline::data {

/// The location of the position deletes that belong to this data file alone, or null.
const std::string* own_deletes_location(const iceberg::LiveFile& live);

/// Reads a whole position-delete file, and returns its positions by the path of their data file.
std::map<std::string, iceberg::PositionSet> read_position_deletes(const Context& context, const iceberg::Table& table,
                                                                  const iceberg::DataFile& deletes);

/// Reads position-delete files and deletion vectors. A delete file that covers several data files is read once, and
/// kept as bitmaps. Thread-safe.
class PositionDeleteReader {
 public:
  PositionDeleteReader(const Context& context, iceberg::Table table);
  ~PositionDeleteReader();

  /// The positions that `deletes` remove from `data_file`. Equality deletes among them are passed over. Given
  /// `wanted`, it may leave out any that are not in that.
  [[nodiscard]] iceberg::PositionSet read(const iceberg::DataFile& data_file, const iceberg::DeleteFiles& deletes,
                                          const iceberg::PositionSet* wanted = nullptr) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Writes one position-delete file (v2) or one deletion vector (v3) for each data file it is given.
class PositionDeleteWriter {
 public:
  PositionDeleteWriter(const Context& context, iceberg::Table table);
  ~PositionDeleteWriter();

  /// `deleted` must not be empty. In a vector it must include the file's earlier position deletes.
  void add(const iceberg::DataFile& data_file, const iceberg::PositionSet& deleted);
  std::vector<iceberg::DataFile> finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace floeline::data
