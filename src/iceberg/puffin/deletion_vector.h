#pragma once

#include "iceberg/manifests/data_file.h"
#include "iceberg/puffin/position_set.h"
#include "io/storage.h"

namespace floeline::iceberg {

/// A `deletion-vector-v1` blob: length, magic, bitmap and checksum. Parsing throws Corrupt.
std::string serialize_deletion_vector(const PositionSet& deleted);
PositionSet parse_deletion_vector(std::string_view blob);

/// Reads the blob that the manifest entry points to, and checks its checksum and cardinality. Errors name the file.
PositionSet read_deletion_vector(io::Storage& storage, const DataFile& vector);

/// Writes the vectors of several data files into one Puffin file.
class DeletionVectorWriter {
 public:
  DeletionVectorWriter(io::Storage& storage, std::string location);
  ~DeletionVectorWriter();

  void add(const DataFile& data_file, const PositionSet& deleted);
  /// Completes the file, and returns a manifest entry for each add(). If nothing was added, no file is written.
  std::vector<DataFile> finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace floeline::iceberg
