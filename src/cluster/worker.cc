#include "cluster/worker.h"

#include "cluster/merge/merge_tasks.h"
#include "cluster/stages/processors.h"
#include "cluster/stages/queries.h"
#include "cluster/stages/shuffle.h"
#include "cluster/stages/topics.h"
#include "cluster/tasks/task_specs.h"

namespace floeline::cluster {
namespace {

Json checked_task(std::string_view bytes) {
  Json task = decode(bytes);
  if (task.at("version") != kWireVersion) {
    throw Error(ErrorKind::Config, "An executor has another version of Floeline than the driver")
        .with_hint("Install the same one on both.");
  }
  return task;
}

}  // namespace

Worker::Worker(const Context& context, WorkerOptions options)
    : kinds_(options.kinds), worker_(context, std::move(options)) {
  kinds_.insert({{"keep", keep_task},
                 {"shuffle", shuffle_task},
                 {"filter", filter_task},
                 {"diff", diff_task},
                 {"tally", tally_task},
                 {"process", process_task},
                 {"survey", survey_task},
                 {"decode", decode_task},
                 {"resolve-order", ordering_task},
                 {"probe", probe_task},
                 {"resolve", resolve_task},
                 {"audit-rows", row_audit_task},
                 {"write", write_task}});
}

Json Worker::perform(const Json& task, const Work& work) {
  TaskContext task_context(worker_, task.at("scratch"));
  const auto compute = [&] {
    Json result = {{"value", work(task_context, task)}};
    if (engine::BadRows& bad = task_context.bad_rows(); bad.count() > 0) {
      result["bad"] = {{"rows", task_context.save(*bad.rows())}, {"example", bad.example()}};
    }
    result["warnings"] = task_context.warnings();
    return result;
  };
  if (!task.contains("checkpoint")) {
    return compute();
  }

  engine::CheckpointStore& store = task_context.scratch();
  const Fingerprint unit = task_fingerprint(task);
  const Json& checkpoint = task.at("checkpoint");
  const std::shared_ptr<io::Storage> table =
      checkpoint.contains("table") ? worker_.storage(checkpoint.at("table").at("secret")) : nullptr;
  if (std::optional<Json> found = store.find(unit, table.get())) {
    (*found)["is-reused"] = true;
    return std::move(*found);
  }
  Json result = compute();
  bool is_first = true;
  engine::failure_of([&] { is_first = store.add(unit, result, task_context.files()); });
  // Later tasks are named after the files in this result, so every attempt must give the one that was recorded.
  return is_first ? result : store.find(unit, table.get()).value_or(result);
}

Worker::Outcome Worker::attempt(std::string_view task, const Work& work) {
  const Events& events = worker_.context().events;
  const std::int64_t bytes_before = events.data_bytes_read;
  const Traffic traffic_before = events.traffic_since();
  worker_.has_lost_rows = false;
  Outcome outcome;
  Json result;
  try {
    result = perform(checked_task(task), work);
  } catch (...) {
    result = {{"error", error_to_json(outcome.failure.emplace(current_error()))},
              {"has-lost-rows", worker_.has_lost_rows.load()}};
  }
  result["bytes-read"] = events.data_bytes_read - bytes_before;
  result["traffic"] = traffic_to_json(events.traffic_since(traffic_before));
  outcome.result = encode(result);
  return outcome;
}

Worker::Outcome Worker::run(std::string_view task) {
  return attempt(task, [&](TaskContext& task_context, const Json& json) {
    return kinds_.at(json.at("kind"))(task_context, json.at("body"));
  });
}

exec::RowStream Worker::read(std::string_view task) {
  const Json json = checked_task(task);
  auto task_context = std::make_unique<TaskContext>(worker_, json.at("scratch"));
  const exec::RowSourcePtr rows = open_task_spec(*task_context, json.at("body"));
  struct Reader {
    std::unique_ptr<TaskContext> task_context;
    exec::BatchStream stream;

    exec::Batch operator()() { return stream(); }
  };
  return {.schema = rows->schema(), .batches = Reader{std::move(task_context), exec::read_in_order(rows)}};
}

Worker::Outcome Worker::keep(std::string_view task, exec::RowStream rows) {
  return attempt(task, [&](TaskContext& task_context, const Json& json) {
    return keep_frame_rows(task_context, json.at("body"), std::move(rows));
  });
}

}  // namespace floeline::cluster
