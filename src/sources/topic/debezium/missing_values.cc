#include "sources/topic/debezium/missing_values.h"

#include <algorithm>

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>

#include "base/text.h"
#include "data/columns/row_text.h"
#include "data/columns/unavailable.h"
#include "exec/batch_ops.h"
#include "config/columns.h"
#include "sources/topic/topic_keys.h"

namespace floeline::pipeline {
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

void set_aside_incomplete(TargetPlan& plan, const exec::Batch& rows, std::span<const int> doubtful) {
  const config::KafkaSource& source = std::ranges::find_if(plan.topics, is_debezium)->feed->config();
  if (!source.quarantine_bad_rows) {
    throw Error(ErrorKind::Input, "{}, the row with {}: {}", printable(source.topic),
                printable(data::describe_row(*exec::select_columns(rows, plan.target.identifier()), 0), 200),
                why_incomplete(*rows, 0, doubtful))
        .with_hint(
            "Give the source table REPLICA IDENTITY FULL, so that its updates are whole. Then set such rows aside with "
            "on_error: quarantine, and have Debezium take an incremental snapshot.");
  }
  for (std::int64_t row = 0; row < rows->num_rows(); ++row) {
    formats::BadRow bad{.file = source.topic, .reason = why_incomplete(*rows, row, doubtful)};
    data::append_json(bad.bytes, *rows, row);
    plan.quarantine.add(std::move(bad));
  }
}

}  // namespace

std::optional<Intent> truncation_intent(const RunScope& scope, const TargetPlan& plan) {
  if (std::ranges::none_of(plan.topics, &TopicUse::empties_table)) {
    return std::nullopt;
  }
  scope.environment.context.events.info("{} is emptied, as its source table was truncated", plan.target.name());
  return Intent{
      .changes = new_changes(scope.environment, plan.target, {.compared = all_columns(plan.target.schema())}, 0),
      .ownership = {.whole_table = true}};
}

void expect_unavailable_values(TargetPlan& plan, Intent& intent) {
  if (!intent.consults_history || std::ranges::none_of(plan.topics, is_debezium)) {
    return;
  }
  const std::vector<iceberg::Field>& fields = plan.target.schema().fields;
  for (const TopicUse& use : plan.topics) {
    for (int column = 0; column < std::ssize(fields); ++column) {
      if (use.doubtful_columns.contains(fields[column].name)) {
        intent.doubtful_columns.push_back(column);
      }
    }
    intent.holds_unavailable |= use.reads_stored_rows || !use.unavailable_columns.empty();
  }
  intent.holds_unavailable |= !intent.doubtful_columns.empty();
  intent.on_incomplete = [&plan, doubtful = intent.doubtful_columns](const exec::Batch& rows) {
    set_aside_incomplete(plan, rows, doubtful);
  };
}

}  // namespace floeline::pipeline
