#include "app/queries/export_rows.h"

#include <cstdio>
#include <filesystem>

#include <arrow/record_batch.h>

#include "base/file_descriptor.h"
#include "base/text.h"
#include "io/local_storage.h"

namespace floeline::app {
namespace {

class StandardOutput final : public io::OutputFile {
 public:
  void write(std::string_view bytes) override {
    if (std::fwrite(bytes.data(), 1, bytes.size(), stdout) != bytes.size()) {
      throw file_error("write", "standard output");
    }
    size_ += std::ssize(bytes);
  }

  [[nodiscard]] std::int64_t size() const override { return size_; }

  void finish() override {
    if (std::fflush(stdout) != 0) {
      throw file_error("write", "standard output");
    }
  }

 private:
  std::int64_t size_ = 0;
};

std::int64_t write_rows(const Context& context, exec::RowStream rows, data::RowFormat format, io::OutputFile& file) {
  // The first batch comes before the header, so that a query that fails at once prints nothing.
  exec::Batch batch = rows.batches();
  const auto output = data::open_row_output(format, rows.schema, file);
  std::int64_t count = 0;
  while (batch) {
    context.throw_if_stopped();
    count += batch->num_rows();
    exec::Batch next;
    context.pool.for_each(2, [&](std::size_t task) { task == 0 ? output->write(batch) : void(next = rows.batches()); });
    batch = std::move(next);
  }
  output->finish();
  file.finish();
  return count;
}

}  // namespace

data::RowFormat format_of(const std::string& path) {
  const std::string name = to_lower(path);
  if (name.ends_with(".parquet")) {
    return data::RowFormat::Parquet;
  }
  if (name.ends_with(".csv")) {
    return data::RowFormat::Csv;
  }
  if (name.ends_with(".jsonl") || name.ends_with(".ndjson")) {
    return data::RowFormat::JsonLines;
  }
  throw Error(ErrorKind::Usage, "Cannot tell the format of {} from its name", printable(path, 400))
      .with_hint("End it in .parquet, .csv or .jsonl, or add --format.");
}

std::int64_t print_rows(const Context& context, exec::RowStream rows, data::RowFormat format) {
  StandardOutput output;
  return write_rows(context, std::move(rows), format, output);
}

std::int64_t save_rows(const Context& context, exec::RowStream rows, data::RowFormat format, const std::string& path) {
  io::LocalStorage storage;
  const std::string target = io::local_path(path);
  if (std::error_code ignored;
      std::filesystem::exists(target, ignored) && !std::filesystem::is_regular_file(target, ignored)) {
    throw Error(ErrorKind::Usage, "{} is not a regular file", printable(path, 400))
        .with_hint("Leave -o out to write to standard output.");
  }
  const std::string partial = fmt::format("{}.{:08x}.partial", target, context.random.below(1ULL << 32));
  const std::int64_t count = write_rows(context, std::move(rows), format, *storage.create(partial));
  if (std::rename(partial.c_str(), target.c_str()) != 0) {
    const Error error = file_error("create", target);
    storage.remove(partial);
    throw Error(error);
  }
  return count;
}

}  // namespace floeline::app
