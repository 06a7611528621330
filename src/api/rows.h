#pragma once

// Callers' Arrow rows as ours, and ours as theirs.

#include <arrow/record_batch.h>
#include <arrow/table.h>

#include "base/context.h"
#include "exec/rows.h"

namespace floeline::api {

/// It lets go of the stream at its end, which ends the stream's threads and connections.
std::shared_ptr<arrow::RecordBatchReader> reader_of(exec::RowStream rows);
std::shared_ptr<arrow::Table> table_of(exec::RowStream& rows);
/// Without empty batches.
exec::RowStream stream_of(const std::shared_ptr<arrow::RecordBatchReader>& reader);
exec::RowStream stream_of(const std::shared_ptr<arrow::Table>& table);

/// In Floeline's own Arrow types, to be read as often as need be. `origin` names them in errors.
exec::RowSourcePtr source_of(const std::shared_ptr<arrow::Table>& table, const std::string& origin);

/// The rows as a Parquet file in the spill folder, for as long as it lives.
class SavedRows {
 public:
  SavedRows(const Context& context, exec::RowStream rows);
  ~SavedRows();
  SavedRows(const SavedRows&) = delete;
  SavedRows& operator=(const SavedRows&) = delete;

  [[nodiscard]] std::string file() const { return folder_ + "/rows.parquet"; }

 private:
  explicit SavedRows(const std::string& parent);

  std::string folder_;
};

}  // namespace floeline::api
