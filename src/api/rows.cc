#include "api/rows.h"

#include <cstdlib>
#include <filesystem>

#include "app/queries/export_rows.h"
#include "base/file_descriptor.h"
#include "data/columns/arrow_types.h"
#include "data/columns/conformed_rows.h"
#include "exec/arrow_status.h"

namespace floeline::api {
namespace {

class StreamReader final : public arrow::RecordBatchReader {
 public:
  explicit StreamReader(exec::RowStream rows) : rows_(std::move(rows)) {}

  [[nodiscard]] exec::SchemaPtr schema() const override { return rows_.schema; }

  arrow::Status ReadNext(exec::Batch* batch) override {
    try {
      *batch = rows_.batches ? rows_.batches() : nullptr;
      return *batch == nullptr ? Close() : arrow::Status::OK();
    } catch (...) {
      return exec::to_status(current_error());
    }
  }

  arrow::Status Close() override {
    rows_.batches = nullptr;
    return arrow::Status::OK();
  }

 private:
  exec::RowStream rows_;
};

std::vector<exec::Batch> batches_of(exec::RowStream& rows) {
  std::vector<exec::Batch> batches;
  while (exec::Batch batch = rows.batches()) {
    batches.push_back(std::move(batch));
  }
  return batches;
}

exec::RowSourcePtr in_our_types(exec::RowSourcePtr rows, const std::string& origin) {
  constexpr int kNewestFormatVersion = 3;
  const std::vector<iceberg::Field> fields = data::from_arrow(*rows->schema(), kNewestFormatVersion);
  return data::conformed_rows(std::move(rows), fields, "Reading " + origin);
}

}  // namespace

std::shared_ptr<arrow::RecordBatchReader> reader_of(exec::RowStream rows) {
  return std::make_shared<StreamReader>(std::move(rows));
}

std::shared_ptr<arrow::Table> table_of(exec::RowStream& rows) {
  return exec::unwrap(arrow::Table::FromRecordBatches(rows.schema, batches_of(rows)));
}

exec::RowStream stream_of(const std::shared_ptr<arrow::RecordBatchReader>& reader) {
  if (!reader) {
    throw Error(ErrorKind::Usage, "The rows are a null pointer");
  }
  return {.schema = reader->schema(), .batches = [reader] {
            exec::Batch batch;
            do {
              exec::check(reader->ReadNext(&batch), ErrorKind::Input);
            } while (batch && batch->num_rows() == 0);
            return batch;
          }};
}

exec::RowStream stream_of(const std::shared_ptr<arrow::Table>& table) {
  return stream_of(table ? std::make_shared<arrow::TableBatchReader>(table) : nullptr);
}

exec::RowSourcePtr source_of(const std::shared_ptr<arrow::Table>& table, const std::string& origin) {
  exec::RowStream rows = stream_of(table);
  return in_our_types(exec::rows_of(rows.schema, batches_of(rows)), origin);
}

SavedRows::SavedRows(const std::string& parent) : folder_(parent + "/floeline-XXXXXX") {
  if (::mkdtemp(folder_.data()) == nullptr) {
    throw file_error("create a folder in", parent);
  }
}

SavedRows::SavedRows(const Context& context, exec::RowStream rows) : SavedRows(context.spill_dir) {
  const exec::RowSourcePtr source =
      in_our_types(exec::share_stream(rows.schema, std::move(rows.batches), 1), "the data to load");
  app::save_rows(context, {.schema = source->schema(), .batches = exec::read_in_order(source)},
                 data::RowFormat::Parquet, file());
}

SavedRows::~SavedRows() {
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

}  // namespace floeline::api
