#pragma once

#include "exec/rows.h"
#include "io/storage.h"

namespace floeline::data {

enum class RowFormat : std::uint8_t { Table, Csv, JsonLines, Parquet };

/// Writes rows for people and other programs, outside any table.
class RowOutput {
 public:
  virtual ~RowOutput() = default;
  virtual void write(const exec::Batch& batch) = 0;
  /// Writes whatever is pending. The caller still has to finish the file.
  virtual void finish() = 0;
};

/// `file` must outlive the result.
std::unique_ptr<RowOutput> open_row_output(RowFormat format, const exec::SchemaPtr& schema, io::OutputFile& file);

}  // namespace floeline::data
