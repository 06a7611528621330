#include "maintenance/compaction/compaction_tasks.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/builder_binary.h>
#include <arrow/record_batch.h>

#include "cluster/stages/scans.h"
#include "exec/arrow_status.h"
#include "iceberg/planning/plan_json.h"

namespace floeline::maintenance::compacting {
namespace {

exec::SchemaPtr trace_schema() { return arrow::schema({{"bytes", arrow::binary()}}); }

/// A row for each input's deleted positions, then those of the row map.
void write_trace(const JobTrace& trace, std::uint64_t bucket, cluster::ShuffleWriter& writer) {
  const auto add = [&](std::string_view bytes) {
    arrow::BinaryBuilder builder;
    exec::check(builder.Append(bytes));
    writer.add(bucket, arrow::RecordBatch::Make(trace_schema(), 1, {exec::unwrap(builder.Finish())}));
  };
  for (const auto& positions : trace.deleted_by_position) {
    add(positions->serialize());
  }
  trace.rows.save(add);
}

std::function<const JobTrace&()> fetched_when_needed(const Context& context, exec::RowSourcePtr rows,
                                                     std::size_t inputs) {
  return [&context, rows = std::move(rows), inputs,
          fetched = std::shared_ptr<JobTrace>()]() mutable -> const JobTrace& {
    if (!fetched) {
      auto trace = std::make_shared<JobTrace>(context);
      exec::for_each_batch(*rows, [&](const exec::Batch& batch) {
        for (const std::optional<std::string_view> bytes : static_cast<const arrow::BinaryArray&>(*batch->column(0))) {
          if (trace->deleted_by_position.size() < inputs) {
            trace->deleted_by_position.push_back(
                std::make_shared<iceberg::PositionSet>(iceberg::PositionSet::parse(*bytes)));
          } else {
            trace->rows.restore(*bytes);
          }
        }
      });
      fetched = std::move(trace);
    }
    return *fetched;
  };
}

}  // namespace

void write_jobs_on(cluster::Cluster& cluster, const Plan& plan, Written& written) {
  cluster.work_for({.home = [table = plan.table] { return table; }});
  std::vector<std::int64_t> weights;
  for (const Job& job : plan.jobs) {
    weights.push_back(std::ranges::fold_left(cluster::weights_of(plan.inputs_of(job)), std::int64_t{0}, std::plus()));
  }
  const std::vector<std::size_t> starts = cluster.divide(weights);
  const auto describe = [&](std::size_t task) {
    std::vector<iceberg::LiveFile> inputs;
    Json jobs = Json::array();
    for (const Job& job : std::span(plan.jobs).subspan(starts[task], starts[task + 1] - starts[task])) {
      jobs.push_back({inputs.size(), inputs.size() + job.end - job.begin, job.bytes});
      inputs.append_range(plan.inputs_of(job));
    }
    return Json{
        {"table", cluster::table_to_json(plan.table)}, {"inputs", iceberg::json_of(inputs)}, {"jobs", std::move(jobs)}};
  };
  std::size_t next_job = 0;
  for (const Json& result : cluster.run(
           {.name = "Compacting files", .kind = kCompactTask, .task_count = starts.size() - 1, .describe = describe})) {
    cluster::ShuffleFiles traces = cluster.shuffle_files(trace_schema());
    traces.add(result.at("traces").get<cluster::ShuffleFile>());
    for (std::uint64_t bucket = 0; const Json& files : result.at("files")) {
      if (!files.is_null()) {
        written.jobs[next_job] = {.trace = fetched_when_needed(cluster.context(), traces.bucket(bucket),
                                                               plan.inputs_of(plan.jobs[next_job]).size()),
                                  .files = files};
      }
      ++next_job;
      ++bucket;
    }
    if (result.contains("failure") && !written.failure) {
      written.failure = cluster::error_from_json(result.at("failure"));
    }
  }
}

Json compact_task(cluster::TaskContext& task_context, const Json& task) {
  Plan plan{.table = task_context.table(task.at("table")), .inputs = iceberg::live_files_from_json(task.at("inputs"))};
  for (const Json& job : task.at("jobs")) {
    plan.jobs.push_back({.begin = job.at(0), .end = job.at(1), .bytes = job.at(2)});
  }
  Written written{.jobs = std::vector<JobOutput>(plan.jobs.size())};
  write_jobs(task_context.context(), plan, written);

  Json result = {{"files", Json::array()}};
  cluster::ShuffleWriter traces(task_context.context(), trace_schema());
  for (std::size_t job = 0; job < written.jobs.size(); ++job) {
    const JobOutput& output = written.jobs[job];
    result["files"].push_back(output.trace ? Json(output.files) : Json());
    if (output.trace) {
      write_trace(output.trace(), job, traces);
    }
  }
  result["traces"] = task_context.save(traces);
  if (written.failure) {
    result["failure"] = cluster::error_to_json(*written.failure);
  }
  return result;
}

}  // namespace floeline::maintenance::compacting
