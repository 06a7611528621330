#include "cluster/tasks/task_specs.h"

#include <arrow/record_batch.h>

#include "cluster/stages/scans.h"
#include "data/changes/net_changes.h"
#include "data/columns/conformed_rows.h"
#include "data/columns/intervals.h"
#include "data/columns/retyped_rows.h"
#include "data/columns/row_hashes.h"
#include "data/merge/erased_keys.h"
#include "data/merge/ordering.h"
#include "data/scan/table_scan.h"
#include "exec/batch_bytes.h"
#include "exec/batch_ops.h"
#include "exec/encoded_rows.h"
#include "exec/reshape.h"
#include "iceberg/planning/plan_json.h"

namespace floeline::cluster {
namespace {

exec::SchemaPtr schema_in(const Json& spec) {
  return exec::parse_schema(spec.at("schema").get_ref<const std::string&>());
}

std::span<const std::uint64_t> words_in(const exec::Batch& batch) {
  const std::span values = exec::int64_values(batch->column(0));
  return {reinterpret_cast<const std::uint64_t*>(values.data()), values.size()};
}

std::shared_ptr<const exec::BloomFilter> read_key_filter(TaskContext& task_context, const Json& filter) {
  if (filter.contains("hashes")) {
    return filter_from_hashes(task_context, filter);
  }
  auto opened = std::make_shared<exec::BloomFilter>(filter.value("words", std::size_t{1}));
  auto next = opened->words().begin();
  if (filter.contains("passes-all")) {
    *next = UINT64_MAX;
  } else {
    exec::for_each_batch(*open_task_spec(task_context, filter.at("slices")),
                         [&](const exec::Batch& batch) { next = std::ranges::copy(words_in(batch), next).out; });
  }
  return opened;
}

/// A query's result, as one split that runs the query when it is opened. Only one may be open at a time.
class QueryRows final : public exec::RowSource {
 public:
  QueryRows(TaskContext& task_context, Json spec)
      : task_context_(task_context), spec_(std::move(spec)), schema_(schema_in(spec_)) {}

  [[nodiscard]] exec::SchemaPtr schema() const override { return schema_; }
  [[nodiscard]] std::int64_t estimated_rows() const override { return 0; }
  [[nodiscard]] std::size_t split_count() const override { return 1; }

  [[nodiscard]] exec::BatchStream open(std::size_t /*split*/, std::span<const int> columns) const override {
    bind_relations(task_context_, spec_.at("relations"));
    const sql::RowOrder order = spec_.at("is-ordered").get<bool>() ? sql::RowOrder::Arrival : sql::RowOrder::Any;
    return [this, stream = task_context_.session().query(spec_.at("select"), order),
            columns = std::vector(std::from_range, columns)]() mutable -> exec::Batch {
      const exec::Batch batch = stream();
      // A subquery renames columns that have one name.
      return batch
                 ? exec::select_columns(arrow::RecordBatch::Make(schema_, batch->num_rows(), batch->columns()), columns)
                 : nullptr;
    };
  }

 private:
  TaskContext& task_context_;
  Json spec_;
  exec::SchemaPtr schema_;
};

exec::RowSourcePtr open_scan(TaskContext& task_context, const Json& spec) {
  data::ScanOptions options{.filter = spec.at("filter"), .found = found_from_json(spec.at("found"))};
  if (spec.contains("match")) {
    const std::vector<int> columns = spec.at("match").at("columns");
    options.test = {
        .columns = columns,
        .select = [keys = open_key_filter(task_context, spec.at("match").at("filter")),
                   count = std::ssize(columns)](const exec::Batch& batch) {
          return keys->select(exec::EncodedRows({batch->columns().begin(), batch->columns().begin() + count}).hashes());
        }};
  }
  return std::make_shared<data::TableScan>(task_context.context(), task_context.table(spec.at("table")),
                                           spec.at("schema"), iceberg::live_files_from_json(spec.at("files")),
                                           std::move(options));
}

exec::RowSourcePtr open_changed(TaskContext& task_context, const Json& spec) {
  const data::ChangedRows rows =
      data::changed_rows(task_context.context(), task_context.table(spec.at("table")),
                         iceberg::changed_files_from_json(spec.at("files")), spec.at("schema"));
  return spec.at("is-added").get<bool>() ? rows.added : rows.removed;
}

exec::RowSourcePtr open_files(TaskContext& task_context, const Json& spec) {
  const std::size_t warnings = task_context.warnings().size();
  const exec::RowSourcePtr rows = formats::open_file_spec(
      task_context.context(), spec, spec.contains("secret") ? task_context.storage(spec.at("secret")) : nullptr,
      [&task_context](formats::BadRow row) { task_context.bad_rows().add(std::move(row)); });
  // The driver has opened them too, and has given these warnings already.
  task_context.warnings().resize(warnings);
  return rows;
}

exec::RowSourcePtr open_view(const std::string& op, exec::RowSourcePtr rows, const Json& spec) {
  if (op == "rearrange") {
    return exec::rearrange(std::move(rows), schema_in(spec), spec.at("places"),
                           exec::batch_from_json(spec.at("constants")));
  }
  if (op == "conform") {
    return data::conformed_rows(std::move(rows), spec.at("fields"), spec.at("place"), spec.at("misfits"));
  }
  if (op == "arrivals") {
    return exec::with_arrivals(rows, spec.at("name"), spec.at("first"));
  }
  if (op == "within") {
    return data::rows_within(std::move(rows), spec.at("tests"));
  }
  if (op == "retype") {
    return data::retyped_rows(std::move(rows), spec.at("fields"), spec.at("places"), spec.at("place"), spec.at("hint"));
  }
  if (op == "without-erased") {
    return data::without_erased(std::move(rows), spec.at("erased"));
  }
  if (op == "row-hashes") {
    return data::with_row_hashes(rows, spec.at("names"));
  }
  if (op == "row-hashes-by") {
    return data::row_hashes_by(rows, spec.at("names"), spec.at("group"));
  }
  ensure(op == "tombstones-before", "every task spec's op is known");
  return data::tombstones_before(std::move(rows), spec.at("micros"));
}

}  // namespace

exec::RowSourcePtr open_task_spec(TaskContext& task_context, const Json& spec) {
  const std::string op = spec.at("op");
  if (op == "concatenate") {
    std::vector<exec::RowSourcePtr> parts;
    for (const Json& part : spec.at("parts")) {
      parts.push_back(open_task_spec(task_context, part));
    }
    return exec::concatenate(schema_in(spec), std::move(parts));
  }
  if (op == "batch") {
    const exec::Batch batch = exec::batch_from_json(spec.at("batch"));
    return exec::rows_of(batch->schema(), {batch});
  }
  if (op == "shuffle") {
    return open_shuffle_spec(task_context.context(), task_context.shuffle_storage(spec.at("secret")), spec);
  }
  if (op == "scan") {
    return open_scan(task_context, spec);
  }
  if (op == "changed") {
    return open_changed(task_context, spec);
  }
  if (op == "files") {
    return open_files(task_context, spec);
  }
  if (op == "query") {
    return std::make_shared<QueryRows>(task_context, spec);
  }
  return open_view(op, open_task_spec(task_context, spec.at("of")), spec);
}

void bind_relations(TaskContext& task_context, const Json& relations) {
  if (relations.contains("time-ms")) {
    task_context.session().set_time(relations.at("time-ms"));
    task_context.session().fix_clock();
  }
  for (const Json& relation : relations.at("bound")) {
    task_context.session().bind({.qualifier = relation.at("qualifier"), .name = relation.at("name")},
                                open_task_spec(task_context, relation.at("rows")));
  }
}

std::shared_ptr<exec::BloomFilter> filter_from_hashes(TaskContext& task_context, const Json& terms) {
  auto filter = std::make_shared<exec::BloomFilter>(terms.at("words").get<std::size_t>());
  exec::for_each_batch(*open_task_spec(task_context, terms.at("hashes")),
                       [&](const exec::Batch& batch) { filter->add(words_in(batch)); });
  return filter;
}

std::shared_ptr<const exec::BloomFilter> open_key_filter(TaskContext& task_context, const Json& filter) {
  auto& [name, opened] = task_context.last_key_filter();
  if (std::string wanted = task_fingerprint(filter).hex(); wanted != name) {
    name.clear();
    opened.reset();
    opened = read_key_filter(task_context, filter);
    name = std::move(wanted);
  }
  return opened;
}

}  // namespace floeline::cluster
