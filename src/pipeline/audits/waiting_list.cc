#include "pipeline/audits/waiting_list.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>

#include "data/columns/arrow_types.h"
#include "data/columns/conform.h"
#include "data/columns/conformed_rows.h"
#include "data/columns/row_text.h"
#include "exec/arrow_status.h"
#include "exec/batch_ops.h"
#include "exec/encoded_rows.h"
#include "exec/reshape.h"
#include "pipeline/audits/json_rows.h"

namespace floeline::pipeline {
namespace {

constexpr const char* kGivenUp = ", and may have been replaced or deleted since";

std::vector<iceberg::Field> none_required(std::vector<iceberg::Field> fields) {
  std::ranges::for_each(fields, [](iceberg::Field& field) { field.required = false; });
  return fields;
}

void take_later_names(std::vector<iceberg::Field>& fields, const iceberg::Schema& later) {
  for (iceberg::Field& field : fields) {
    if (const iceberg::Field* same = later.find(field.id)) {
      field.name = same->name;
    }
    take_later_names(field.type.fields, later);
  }
}

}  // namespace

exec::Batch WaitingList::in(const iceberg::Schema& later) const {
  const exec::Batch written = rows_from_json(rows, schema.fields);
  std::vector<iceberg::Field> renamed = schema.fields;
  take_later_names(renamed, later);
  const exec::SchemaPtr names = data::to_arrow(renamed);
  std::vector<exec::Array> columns;
  for (int i = 0; i < names->num_fields(); ++i) {
    columns.push_back(exec::unwrap(written->column(i)->View(names->field(i)->type())));
  }
  return data::Conformer(*names, none_required(later.fields))
      .conform(arrow::RecordBatch::Make(names, written->num_rows(), std::move(columns)));
}

exec::RowSourcePtr source_of(const exec::Batch& rows) {
  return exec::rows_of(rows->schema(), rows->num_rows() > 0 ? std::vector{rows} : std::vector<exec::Batch>{});
}

exec::RowSourcePtr loosely_fitted(exec::RowSourcePtr rows, const iceberg::Schema& schema) {
  return data::conformed_rows(std::move(rows), none_required(schema.fields), "The deleted rows",
                              data::Misfits::AreLeftOut);
}

exec::Batch without_superseded(const exec::Batch& rows, const TargetTable& target, const exec::RowSourcePtr& later) {
  const auto sortable = [](const arrow::Array& column, std::int64_t row) {
    std::string bytes;
    exec::append_sortable(bytes, column, row);
    return bytes;
  };
  const exec::EncodedRows keys(exec::columns_of(rows, target.identifier()));
  std::unordered_multimap<std::string_view, std::int32_t> places;
  for (std::int32_t row = 0; row < keys.size(); ++row) {
    places.emplace(keys[row], row);
  }
  // The sequence may be a part of the identifier, and then is equal anyway.
  std::vector<int> columns = target.identifier();
  const std::optional<int> sequence = target.sequence();
  const bool compares_sequence = sequence && !std::ranges::contains(columns, *sequence);
  if (compares_sequence) {
    columns.push_back(*sequence);
  }
  std::set<std::int32_t> superseded;
  exec::for_each_batch(*exec::select_columns(later, columns), [&](const exec::Batch& batch) {
    const exec::EncodedRows later_keys(exec::columns_of(batch, exec::leading_columns(target.identifier().size())));
    const arrow::Array& sequences = *batch->columns().back();
    for (std::int64_t row = 0; row < later_keys.size(); ++row) {
      for (auto [same, end] = places.equal_range(later_keys[row]); same != end; ++same) {
        if (!compares_sequence || sequences.IsNull(row) ||
            sortable(sequences, row) >= sortable(*rows->column(*sequence), same->second)) {
          superseded.insert(same->second);
        }
      }
    }
  });
  return exec::drop(rows, std::vector(std::from_range, superseded));
}

const iceberg::Snapshot* snapshot_of_run(const TargetTable& target, const std::string& pipeline,
                                         const std::string& run_id) {
  const iceberg::TableMetadata& metadata = *target.table().metadata;
  const iceberg::Snapshot* found = nullptr;
  for (const iceberg::Snapshot* snapshot : metadata.ancestry(target.head())) {
    const auto summary = snapshot->summary.find(commit::kStateKey);
    // Later snapshots carry the state on, and mark it stale once they have changed rows.
    if (summary != snapshot->summary.end() && summary->second.contains(run_id)) {
      const commit::TableState state = commit::read_state(metadata, snapshot);
      const commit::PipelineState* own = state.find(pipeline);
      found = own != nullptr && own->run_id == run_id && !own->is_stale ? snapshot : found;
    }
  }
  return found;
}

void give_up_on(const exec::Batch& rows, const std::string& reason, engine::BadRows& given_up) {
  for (std::int64_t row = 0; row < rows->num_rows(); ++row) {
    formats::BadRow bad{.file = engine::BadRows::kAuditSource, .reason = reason + kGivenUp};
    data::append_json(bad.bytes, *rows, row);
    given_up.add(std::move(bad));
  }
}

bool was_given_up(std::string_view reason) { return reason.ends_with(kGivenUp); }

}  // namespace floeline::pipeline
