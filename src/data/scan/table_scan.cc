#include "data/scan/table_scan.h"

#include "base/text.h"
#include "data/columns/arrow_types.h"
#include "data/scan/found_rows.h"

namespace floeline::data {

TableScan::TableScan(const Context& context, const iceberg::Table& table, const iceberg::Schema& schema,
                     std::vector<iceberg::LiveFile> files, ScanOptions options)
    : FileScan(context, table, schema, std::move(options.test)),
      tuning_(context.tuning),
      files_(std::move(files)),
      filter_(std::move(options.filter)),
      found_(std::move(options.found)),
      deleted_(context, table, reader(), files_) {
  found_.resize(files_.size());
  for (std::size_t i = 0; i < files_.size(); ++i) {
    found_[i].positions ? add_whole_split(found_[i].positions->size())
                        : add_splits(files_[i].file, files_[i].file.record_count);
  }
}

RowSelection TableScan::selection(std::size_t file) const {
  // A filter would have the page index read for nothing, where the rows are known.
  RowSelection rows =
      found_[file].positions ? RowSelection{.only = found_[file].positions} : RowSelection{.filter = filter_};
  if (!files_[file].deletes.empty()) {
    rows.except =
        rows.only ? std::make_shared<iceberg::PositionSet>(deleted_.among(file, *rows.only)) : deleted_.of(file);
  }
  return rows;
}

exec::BatchStream TableScan::read_file(std::size_t file, std::vector<iceberg::Field> columns, RowSelection rows) const {
  return found_[file].keys.empty()
             ? FileScan::read_file(file, std::move(columns), std::move(rows))
             : read_found_rows(tuning_, reader(), files_[file].file, found_[file], std::move(columns), std::move(rows));
}

bool TableScan::must_open(std::size_t file, std::span<const iceberg::Field> columns) const {
  return found_[file].keys.empty() || !unknown_columns(found_[file], columns).empty();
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
                              const iceberg::Schema& schema, ScanOptions options, std::vector<WantedKeys> wanted,
                              IndexNotes* notes) {
  iceberg::check_readable(*table.metadata);
  if (snapshot == nullptr) {
    return exec::rows_of(to_arrow(schema.fields), {});
  }
  const auto plan = [&context, table, snapshot = *snapshot, schema, options = std::move(options),
                     wanted = std::move(wanted), notes] {
    std::vector<iceberg::LiveFile> files = iceberg::plan_scan(context, table, &snapshot, schema, options.filter);
    ScanOptions narrowed = options;
    narrowed.found = narrow_by_indexes(context, table, schema, wanted, options.filter, files, notes);
    return std::make_shared<TableScan>(context, table, schema, std::move(files), std::move(narrowed));
  };
  return exec::lazy_rows(to_arrow(schema.fields), recorded_row_count(*snapshot), plan);
}

}  // namespace floeline::data
