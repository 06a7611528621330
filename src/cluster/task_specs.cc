#include "cluster/task_specs.h"

#include <arrow/record_batch.h>

#include "cluster/queries.h"
#include "cluster/scans.h"
#include "data/columns/conformed_rows.h"
#include "data/merge/ordering.h"
#include "exec/batch_bytes.h"
#include "exec/reshape.h"
#include "iceberg/planning/plan_json.h"

namespace floeline::cluster {
namespace {

class PlannedRows final : public exec::RowSource {
 public:
  PlannedRows(exec::SchemaPtr schema, std::int64_t estimated_rows, std::size_t split_count,
              std::function<Json(std::size_t, std::size_t)> describe)
      : schema_(std::move(schema)),
        estimated_rows_(estimated_rows),
        split_count_(split_count),
        describe_(std::move(describe)) {}

  [[nodiscard]] exec::SchemaPtr schema() const override { return schema_; }
  [[nodiscard]] std::int64_t estimated_rows() const override { return estimated_rows_; }
  [[nodiscard]] std::size_t split_count() const override { return split_count_; }
  [[nodiscard]] exec::BatchStream open(std::size_t /*split*/, std::span<const int> /*columns*/) const override {
    broken_invariant("no rows pass through the driver", std::source_location::current());
  }

 private:
  [[nodiscard]] Json describe(std::size_t first, std::size_t count) const override { return describe_(first, count); }

  exec::SchemaPtr schema_;
  std::int64_t estimated_rows_;
  std::size_t split_count_;
  std::function<Json(std::size_t, std::size_t)> describe_;
};

exec::SchemaPtr schema_in(const Json& task_spec) {
  return exec::parse_schema(task_spec.at("schema").get_ref<const std::string&>());
}

exec::RowSourcePtr open_files(TaskContext& task_context, const Json& task_spec) {
  const std::size_t warnings = task_context.warnings().size();
  const exec::RowSourcePtr rows =
      formats::open_file_spec(task_context.context(), task_spec,
                              [&task_context](formats::BadRow row) { task_context.bad_rows().add(std::move(row)); });
  // The driver has opened them too, and has said what there is to say of that.
  task_context.warnings().resize(warnings);
  return rows;
}

exec::RowSourcePtr open_view(const std::string& op, exec::RowSourcePtr rows, const Json& task_spec) {
  if (op == "rearrange") {
    return exec::rearrange(std::move(rows), schema_in(task_spec), task_spec.at("places"),
                           exec::batch_from_json(task_spec.at("constants")));
  }
  if (op == "conform") {
    return data::conformed_rows(std::move(rows), task_spec.at("fields"), task_spec.at("place"),
                                task_spec.at("misfits"));
  }
  if (op == "arrivals") {
    return exec::with_arrivals(rows, task_spec.at("name"));
  }
  ensure(op == "tombstones-before", "every task spec's op is known");
  return data::tombstones_before(std::move(rows), task_spec.at("micros"));
}

}  // namespace

exec::RowSourcePtr open_task_spec(TaskContext& task_context, const Json& task_spec) {
  const std::string op = task_spec.at("op");
  if (op == "concatenate") {
    std::vector<exec::RowSourcePtr> parts;
    for (const Json& part : task_spec.at("parts")) {
      parts.push_back(open_task_spec(task_context, part));
    }
    return exec::concatenate(schema_in(task_spec), std::move(parts));
  }
  if (op == "batch") {
    const exec::Batch batch = exec::batch_from_json(task_spec.at("batch"));
    return exec::rows_of(batch->schema(), {batch});
  }
  if (op == "shuffle") {
    return open_shuffle_spec(task_context.context(), task_context.storage(task_spec.at("secret")), task_spec);
  }
  if (op == "scan") {
    return open_scan_spec(task_context, task_spec);
  }
  if (op == "changed") {
    return open_changed_spec(task_context, task_spec);
  }
  if (op == "files") {
    return open_files(task_context, task_spec);
  }
  if (op == "query") {
    return open_query_spec(task_context, task_spec);
  }
  return open_view(op, open_task_spec(task_context, task_spec.at("of")), task_spec);
}

exec::RowSourcePtr planned_rows(exec::SchemaPtr schema, std::int64_t estimated_rows, std::size_t split_count,
                                std::function<Json(std::size_t, std::size_t)> describe) {
  return std::make_shared<PlannedRows>(std::move(schema), estimated_rows, split_count, std::move(describe));
}

}  // namespace floeline::cluster
