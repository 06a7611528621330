#include "sources/topic/debezium/missing_values.h"

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>

#include "base/text.h"
#include "data/columns/row_text.h"
#include "data/columns/unavailable.h"
#include "exec/batch_ops.h"

namespace floeline::sources {
namespace {

std::string why_incomplete(const arrow::RecordBatch& rows, std::int64_t row, std::span<const int> doubtful) {
  for (int column = 0; column < rows.num_columns(); ++column) {
    if (data::is_unavailable(*rows.column(column), row)) {
      return fmt::format("column {}: Debezium left out its unchanged TOAST value, and the table has none to keep",
                         printable(rows.column_name(column)));
    }
  }
  std::vector<std::string> names;
  for (const int column : doubtful) {
    if (rows.column(column)->IsNull(row)) {
      names.push_back(rows.column_name(column));
    }
  }
  return why_null_is_doubtful(join(names, " or "));
}

}  // namespace

std::string why_null_is_doubtful(std::string_view column) {
  return fmt::format(
      "column {}: it was large and is now NULL, which is also what Debezium sends for an unchanged TOAST value of its "
      "type",
      printable(column));
}

void set_aside_incomplete(const TopicSettings& source, const exec::Batch& rows, const std::vector<int>& identifier,
                          std::span<const int> doubtful, engine::BadRows& bad_rows) {
  if (!source.quarantine_bad_rows) {
    throw Error(ErrorKind::Input, "{}, the row with {}: {}", printable(source.topic),
                printable(data::describe_row(*exec::select_columns(rows, identifier), 0), 200),
                why_incomplete(*rows, 0, doubtful))
        .with_hint(
            "Give the source table REPLICA IDENTITY FULL, so that its updates are whole. Then set such rows aside with "
            "on_error: quarantine, and have Debezium take an incremental snapshot.");
  }
  for (std::int64_t row = 0; row < rows->num_rows(); ++row) {
    formats::BadRow bad{.file = source.topic, .reason = why_incomplete(*rows, row, doubtful)};
    data::append_json(bad.bytes, *rows, row);
    bad_rows.add(std::move(bad));
  }
}

}  // namespace floeline::sources
