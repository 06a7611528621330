#pragma once

#include "base/context.h"
#include "exec/rows.h"
#include "iceberg/manifests/data_file.h"
#include "iceberg/metadata/table.h"
#include "iceberg/puffin/position_set.h"

namespace floeline::data {

/// Which rows of a file to read. Positions are physical: skipping never shifts them.
struct RowSelection {
  /// A file is divided among `part_count` tasks by whole row groups, in order. A part may be empty.
  int part = 0;
  int part_count = 1;
  /// If set, only these positions are read. Row groups with none of them are skipped.
  std::shared_ptr<const iceberg::PositionSet> only;
  /// If set, these positions are left out.
  std::shared_ptr<const iceberg::PositionSet> except;
  /// Skips row groups whose statistics rule it out. Rows are not tested. Its ids are those of the schema read.
  iceberg::Expression filter;
  /// Keeps batches small enough for the CPU cache, for a caller that makes several passes over each and keeps none.
  bool in_small_batches = false;
};

/// Reads the Parquet and Avro files of one table, data or deletes, under one of its schemas. Thread-safe.
///
/// Columns are found by field id at every depth, and promoted as the schema asks. A missing one is, in this order, the
/// identity partition's value, the column that the name mapping gives, the initial default, or NULL. Errors name the
/// file; ORC, encrypted files and shredded variants are Unsupported. A recorded size that is stale gets one warning.
class FileReader {
 public:
  /// `schema` gives the types of the filter's columns.
  FileReader(const Context& context, iceberg::Table table, iceberg::Schema schema);
  ~FileReader();

  /// Batches of to_arrow(columns), bounded by the context's tuning. `columns` may include iceberg::metadata_column()s;
  /// the lineage columns inherit as v3 says. The reader must outlive the stream.
  [[nodiscard]] exec::BatchStream read(const iceberg::DataFile& file, std::vector<iceberg::Field> columns,
                                       RowSelection selection = {}) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace floeline::data
