#include "data/write/row_output.h"

#include <arrow/array/array_base.h>
#include <arrow/io/interfaces.h>
#include <arrow/record_batch.h>
#include <parquet/arrow/writer.h>

#include "base/text.h"
#include "data/columns/row_text.h"
#include "data/parquet/arrow_io.h"
#include "exec/arrow_status.h"
#include "exec/batch_ops.h"
#include "exec/empty_batch.h"

namespace floeline::data {
namespace {

using exec::Batch;

/// An aligned table for people. Aligning needs all the rows in memory, so only the first kMostRows are shown.
class TableOutput final : public RowOutput {
 public:
  TableOutput(const exec::SchemaPtr& schema, io::OutputFile& file) : file_(file), shown_({exec::empty_batch(schema)}) {}

  void write(const Batch& batch) override {
    if (rows_ < kMostRows) {
      shown_.push_back(batch->Slice(0, kMostRows - rows_));
    }
    rows_ += batch->num_rows();
  }

  void finish() override {
    const std::string note =
        rows_ > kMostRows ? fmt::format("; the first {} are shown, and --format csv gives all", format_count(kMostRows))
                          : "";
    file_.write(
        fmt::format("{}\n({}{})\n", format_table(*exec::concatenate(shown_)), format_count(rows_, "row"), note));
  }

 private:
  static constexpr std::int64_t kMostRows = 1000;

  io::OutputFile& file_;
  std::vector<Batch> shown_;
  std::int64_t rows_ = 0;
};

/// NULL is an empty field, and the empty string is a quoted one.
class CsvOutput final : public RowOutput {
 public:
  CsvOutput(const exec::SchemaPtr& schema, io::OutputFile& file) : file_(file) {
    std::string header;
    for (const std::string& name : schema->field_names()) {
      header += header.empty() ? "" : ",";
      append_field(header, name);
    }
    file_.write(header + "\n");
  }

  void write(const Batch& batch) override {
    std::string text;
    std::string value;
    const std::vector<exec::Array>& columns = batch->columns();
    for (std::int64_t row = 0; row < batch->num_rows(); ++row) {
      for (const exec::Array& column : columns) {
        if (column->IsValid(row)) {
          value.clear();
          append_text(value, *column, row);
          append_field(text, value);
        }
        text += &column == &columns.back() ? '\n' : ',';
      }
    }
    file_.write(text);
  }

  void finish() override {}

 private:
  static void append_field(std::string& out, std::string_view value) {
    if (!value.empty() && value.find_first_of(",\"\r\n") == std::string_view::npos) {
      out += value;
      return;
    }
    out += '"';
    for (const char c : value) {
      out.append(c == '"' ? 2 : 1, c);
    }
    out += '"';
  }

  io::OutputFile& file_;
};

class JsonLinesOutput final : public RowOutput {
 public:
  explicit JsonLinesOutput(io::OutputFile& file) : file_(file) {}

  void write(const Batch& batch) override {
    std::string text;
    for (std::int64_t row = 0; row < batch->num_rows(); ++row) {
      append_json(text, *batch, row);
      text += '\n';
    }
    file_.write(text);
  }

  void finish() override {}

 private:
  io::OutputFile& file_;
};

class ParquetRowOutput final : public RowOutput {
 public:
  ParquetRowOutput(const exec::SchemaPtr& schema, io::OutputFile& file)
      : schema_(schema),
        writer_(exec::unwrap(parquet::arrow::FileWriter::Open(
                                 *schema, arrow::default_memory_pool(), as_arrow_output(file),
                                 parquet::WriterProperties::Builder().compression(arrow::Compression::ZSTD)->build()),
                             ErrorKind::Unsupported)) {}

  void write(const Batch& batch) override {
    exec::check(writer_->WriteRecordBatch(*arrow::RecordBatch::Make(schema_, batch->num_rows(), batch->columns())),
                ErrorKind::Transient);
  }

  void finish() override { exec::check(writer_->Close(), ErrorKind::Transient); }

 private:
  exec::SchemaPtr schema_;
  std::unique_ptr<parquet::arrow::FileWriter> writer_;
};

}  // namespace

std::unique_ptr<RowOutput> open_row_output(RowFormat format, const exec::SchemaPtr& schema, io::OutputFile& file) {
  switch (format) {
    case RowFormat::Table:
      return std::make_unique<TableOutput>(schema, file);
    case RowFormat::Csv:
      return std::make_unique<CsvOutput>(schema, file);
    case RowFormat::JsonLines:
      return std::make_unique<JsonLinesOutput>(file);
    case RowFormat::Parquet:
      return std::make_unique<ParquetRowOutput>(schema, file);
  }
  std::unreachable();
}

}  // namespace floeline::data
