#include "cluster/worker.h"

#include "cluster/merge_tasks.h"
#include "cluster/processors.h"
#include "cluster/queries.h"
#include "cluster/shuffle.h"
#include "cluster/task_specs.h"
#include "cluster/topics.h"

namespace floeline::cluster {
namespace {

constexpr std::int64_t kMaxTaskRecordBytes = std::int64_t{1} << 30;

Json checked_task(std::string_view bytes) {
  Json task = decode(bytes);
  if (task.at("version") != kWireVersion) {
    throw Error(ErrorKind::Config, "An executor has another version of Floeline than the driver")
        .with_hint("Install the same one on both.");
  }
  return task;
}

/// A record is only ever a saving, so trouble with it is no reason to fail.
bool succeeds(const std::function<void()>& action) {
  try {
    action();
    return true;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::Interrupted || error.kind() == ErrorKind::Internal) {
      throw;
    }
    return false;
  }
}

}  // namespace

Worker::Worker(const Context& context, WorkerOptions equipment)
    : kinds_(equipment.kinds), worker_(context, std::move(equipment)) {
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

std::optional<Json> Worker::find_record(const Json& task) {
  const std::shared_ptr<io::Storage> scratch = worker_.storage(task.at("scratch").at("secret"));
  const std::shared_ptr<io::Storage> outputs = worker_.storage(task.at("record").at("secret"));
  Json record;
  bool is_whole = true;
  const bool was_read = succeeds([&] {
    record = decode(scratch->read(task.at("record").at("location"), kMaxTaskRecordBytes));
    is_whole = record.is_object() && record.value("version", 0) == kWireVersion;
    for (const auto& [location, size] :
         (is_whole ? record.at("left") : Json::object()).get<std::map<std::string, std::int64_t>>()) {
      is_whole = is_whole && outputs->open(location)->size() == size;
    }
  });
  return was_read && is_whole ? std::optional(std::move(record)) : std::nullopt;
}

Json Worker::perform(const Json& task, const Work& work) {
  const bool is_recorded = task.contains("record");
  if (std::optional<Json> record = is_recorded ? find_record(task) : std::nullopt) {
    (*record)["is-reused"] = true;
    return std::move(*record);
  }

  TaskContext task_context(worker_, task.at("scratch"));
  Json result = {{"version", kWireVersion}, {"value", work(task_context, task)}};
  if (engine::BadRows& bad = task_context.bad_rows(); bad.count() > 0) {
    result["bad"] = {{"rows", task_context.leave(*bad.rows())}, {"example", bad.example()}};
  }
  result["warnings"] = task_context.warnings();
  result["left"] = task_context.left();

  bool is_first = true;
  if (is_recorded) {
    succeeds([&] {
      is_first = worker_.storage(task.at("scratch").at("secret"))
                     ->write_if_absent(task.at("record").at("location"), encode(result));
    });
  }
  // Every attempt gives what the first to finish did, so that the tasks that build on it are found again too.
  return is_first ? result : find_record(task).value_or(result);
}

Worker::Outcome Worker::attempt(std::string_view task, const Work& work) {
  const Events& events = worker_.context().events;
  const std::int64_t bytes_before = events.data_bytes_read;
  const Traffic traffic_before = events.traffic_since();
  Outcome outcome;
  Json result;
  try {
    result = perform(checked_task(task), work);
  } catch (...) {
    result = {{"error", error_to_json(outcome.failure.emplace(current_error()))}};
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
