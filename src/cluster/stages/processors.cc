#include "cluster/stages/processors.h"

#include "cluster/stages/shuffle.h"
#include "cluster/tasks/task_specs.h"
#include "engine/processing.h"
#include "exec/batch_bytes.h"
#include "iceberg/planning/plan_json.h"

namespace floeline::cluster {
namespace {

Json save_result(TaskContext& task_context, const exec::RowSource& rows, const Json& task) {
  return {{"schema", exec::serialize_schema(*rows.schema())},
          {"rows", save_in_segments(task_context, rows, task.at("segment-rows"))}};
}

std::vector<exec::RowSourcePtr> saved_results(Cluster& cluster, std::span<const Json> results) {
  std::vector<exec::RowSourcePtr> parts;
  for (const Json& result : results) {
    ShuffleFiles files = cluster.shuffle_files(exec::parse_schema(result.at("schema").get_ref<const std::string&>()));
    files.add(result.at("rows").get<ShuffleFile>());
    parts.push_back(files.all());
  }
  return parts;
}

exec::RowSourcePtr process_frames(Cluster& cluster, const exec::Processor& processor,
                                  std::span<const exec::RowSourcePtr> inputs) {
  const auto [schema, results] = cluster.call_with_frames(
      processor, inputs, {{"processor", processor.name}, {"segment-rows", cluster.least_rows_per_task()}});
  engine::check_scope_columns(processor, *schema);
  std::vector<exec::RowSourcePtr> parts = saved_results(cluster, results);
  parts.push_back(engine::in_our_types(exec::rows_of(schema, {}), processor.name));
  return engine::unite_results(std::move(parts), processor.name);
}

}  // namespace

exec::RowSourcePtr process(Cluster& cluster, const exec::Processor& processor,
                           std::span<const exec::RowSourcePtr> inputs) {
  if (processor.takes_frames) {
    return process_frames(cluster, processor, inputs);
  }
  // Rows that are planned lazily know their number only afterwards.
  std::ranges::for_each(inputs, [](const exec::RowSourcePtr& rows) { std::ignore = rows->split_count(); });
  const engine::Division division = engine::division_of(processor, inputs);
  const std::size_t count = cluster.task_count(division.rows);
  std::map<std::size_t, ShuffleFiles> cuts;
  for (std::size_t input = 0; input < inputs.size() && count > 1; ++input) {
    if (!division.places[input].empty()) {
      Shuffled shuffled(cluster, inputs[input]->schema());
      shuffle(cluster, "Grouping rows", *inputs[input], {.shard_count = count, .key = division.places[input]},
              shuffled);
      cuts.emplace(input, std::move(shuffled.rows));
    }
  }
  // Empty pieces are skipped, since many processors fail on an input with no rows.
  std::vector<std::size_t> pieces;
  for (std::size_t piece = 0; piece < count; ++piece) {
    if (inputs.size() > 1 || count == 1 || cuts.at(0).bucket(piece)->estimated_rows() > 0) {
      pieces.push_back(piece);
    }
  }
  pieces.resize(std::max<std::size_t>(pieces.size(), 1));

  const auto describe = [&](std::size_t task) -> Json {
    Json specs = Json::array();
    for (std::size_t input = 0; input < inputs.size(); ++input) {
      specs.push_back((cuts.contains(input) ? cuts.at(input).bucket(pieces[task]) : inputs[input])->task_spec());
    }
    return {{"processor", processor.key},
            {"version", processor.version},
            {"inputs", std::move(specs)},
            {"key", division.key},
            {"piece", pieces[task]},
            {"pieces", count},
            {"segment-rows", cluster.least_rows_per_task()}};
  };
  const std::vector<Json> results =
      cluster.run({.name = "Processing", .kind = "process", .task_count = pieces.size(), .describe = describe});
  return engine::unite_results(saved_results(cluster, results), processor.name);
}

Json process_task(TaskContext& task_context, const Json& task) {
  const std::shared_ptr<const exec::Processor> processor = task_context.options().find_processor(task.at("processor"));
  std::vector<exec::RowSourcePtr> inputs;
  for (const Json& spec : task.at("inputs")) {
    inputs.push_back(open_task_spec(task_context, spec));
  }
  std::function<bool(std::uint64_t)> is_in_piece;
  if (const std::size_t count = task.at("pieces"); count > 1) {
    is_in_piece = [count, piece = task.at("piece").get<std::size_t>()](std::uint64_t hash) {
      return shard_of(hash, count) == piece;
    };
  }
  return save_result(task_context,
                     *engine::call_processor(task_context.context(), *processor, inputs, task.at("key"), is_in_piece),
                     task);
}

Json keep_frame_rows(TaskContext& task_context, const Json& task, exec::RowStream rows) {
  return save_result(
      task_context,
      *engine::in_our_types(exec::share_stream(rows.schema, std::move(rows.batches), 1), task.at("processor")), task);
}

}  // namespace floeline::cluster
