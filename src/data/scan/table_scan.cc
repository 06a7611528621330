#include "data/scan/table_scan.h"

#include "base/text.h"
#include "data/columns/arrow_types.h"

namespace floeline::data {
TableScan::TableScan(const Context& context, const iceberg::Table& table, const iceberg::Schema& schema,
                     std::vector<iceberg::LiveFile> files, ScanOptions options)
    : FileScan(context, table, schema, std::move(options.test)),
      files_(std::move(files)),
      filter_(std::move(options.filter)),
      only_(std::move(options.only)),
      deleted_(context, table, reader(), files_) {
  for (const iceberg::LiveFile& live : files_) {
    add_splits(live.file, live.file.record_count);
  }
}

RowSelection TableScan::selection(std::size_t file) const {
  return {.only = only_.empty() ? nullptr : only_[file],
          .except = files_[file].deletes.empty() ? nullptr : deleted_.of(file),
          .filter = filter_};
}

std::int64_t recorded_row_count(const iceberg::Snapshot& snapshot) {
  // Guess high: that only swaps the sides of a join, while guessing low could make DuckDB hash the larger side.
  constexpr std::int64_t kUnknownRowCount = 10'000'000;
  const auto total = snapshot.summary.find("total-records");
  return total == snapshot.summary.end()
             ? kUnknownRowCount
             : std::max<std::int64_t>(0, parse_integer(total->second).value_or(kUnknownRowCount));
}

exec::RowSourcePtr scan_table(const Context& context, const iceberg::Table& table, const iceberg::Snapshot* snapshot,
                              const iceberg::Schema& schema, ScanOptions options) {
  iceberg::check_readable(*table.metadata);
  if (snapshot == nullptr) {
    return exec::rows_of(to_arrow(schema.fields), {});
  }
  return exec::lazy_rows(to_arrow(schema.fields), recorded_row_count(*snapshot),
                         [&context, table, snapshot = *snapshot, schema, options = std::move(options)] {
                           auto files = iceberg::plan_scan(context, table, &snapshot, schema, options.filter);
                           return std::make_shared<TableScan>(context, table, schema, std::move(files), options);
                         });
}

}  // namespace floeline::data
