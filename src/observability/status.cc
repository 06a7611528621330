#include "observability/status.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/json/json_optional.h"
#include "base/text.h"
#include "commit/staged_run.h"
#include "observability/history.h"
#include "pipeline/publish/delivery.h"

namespace floeline::observability {
namespace {

PublishedTarget find_published(const pipeline::Environment& environment, const config::Pipeline& pipeline,
                               const config::Target& config) {
  PublishedTarget target{.pipeline = pipeline, .config = config};
  if (auto table = environment.catalogs.of(config.table).find(config.table.name)) {
    target.table = std::move(*table);
    const commit::TableState state = commit::read_state(*target.table.metadata, target.table.metadata->head());
    if (const commit::PipelineState* own = state.find(pipeline.name)) {
      target.state = *own;
    }
  }
  return target;
}

TargetStatus status_of(const PublishedTarget& target) {
  TargetStatus status{.table = target.config.table.to_string(), .exists = target.table.metadata != nullptr};
  if (!status.exists) {
    return status;
  }
  const iceberg::TableMetadata& metadata = *target.table.metadata;
  status.snapshots = std::ssize(metadata.snapshots);
  if (const auto staged = commit::find_staged_run(metadata, target.pipeline.name)) {
    status.staged_run = staged->run_id;
  }
  if (const iceberg::Snapshot* head = metadata.head()) {
    const auto total = [&](const char* key) {
      return head->summary.contains(key) ? parse_integer(head->summary.at(key)) : std::nullopt;
    };
    status.updated_ms = head->timestamp_ms;
    status.data_files = total("total-data-files");
    status.delete_files = total("total-delete-files");
    status.size_bytes = total("total-files-size");
  }
  return status;
}

Lag worst_lag(const pipeline::Environment& environment, std::span<const PublishedTarget> targets,
              const sources::Source& source) {
  std::vector<Lag> lags;
  for (const PublishedTarget& target : targets) {
    lags.push_back(source_lag(environment, target, source));
  }
  return std::ranges::max(lags, {}, [](const Lag& lag) {
    return std::tuple(lag.error.has_value(), -lag.since_ms.value_or(INT64_MAX), lag.note.empty());
  });
}

void add_sink_lags(const pipeline::Environment& environment, const config::Pipeline& pipeline,
                   std::span<TargetStatus> targets) {
  const std::vector<sinks::Lag> lags = pipeline::Delivery(environment, pipeline).lags();
  auto lag = lags.begin();
  for (std::size_t i = 0; i < targets.size(); ++i) {
    for (const config::Sink& sink : pipeline.targets[i].sinks) {
      targets[i].sinks.push_back({.name = sink.name,
                                  .kind = sink.kind_name(),
                                  .address = sink.destination(),
                                  .pending = lag->backlog.commits,
                                  .unit = "commit",
                                  .since_ms = lag->backlog.since_ms,
                                  .error = lag->error});
      ++lag;
    }
  }
}

Json lags_json(std::span<const Lag> lags, std::int64_t now_ms) {
  Json list = Json::array();
  for (const Lag& lag : lags) {
    Json& entry = list.emplace_back(Json{{"name", lag.name}, {"kind", lag.kind}, {"address", lag.address}});
    if (lag.error) {
      entry["error"] = error_json(*lag.error);
    } else {
      entry.update({{"lag_ms", lag.age_ms(now_ms)}, {"pending", lag.pending}, {"unit", lag.unit}});
    }
    if (!lag.note.empty()) {
      entry["note"] = lag.note;
    }
  }
  return list;
}

}  // namespace

std::vector<const Lag*> PipelineStatus::lags() const {
  std::vector<const Lag*> all;
  const auto add = [&](const Lag& lag) { all.push_back(&lag); };
  std::ranges::for_each(sources, add);
  for (const TargetStatus& target : targets) {
    std::ranges::for_each(target.sinks, add);
  }
  return all;
}

const RunRecord* PipelineStatus::last_failure() const {
  const auto found = std::ranges::find_if(runs, [](const RunRecord& run) { return run.error.has_value(); });
  return found == runs.end() ? nullptr : &*found;
}

std::optional<Error> PipelineStatus::first_error() const {
  const std::vector<const Lag*> all = lags();
  const auto failed = std::ranges::find_if(all, [](const Lag* lag) { return lag->error.has_value(); });
  return error || failed == all.end() ? error : (*failed)->error;
}

std::string_view PipelineStatus::state() const {
  if (!rolled_back_to.empty()) {
    return "paused";
  }
  if (!runs.empty() && runs.front().error) {
    return "failing";
  }
  if (first_error()) {
    return "unknown";
  }
  if (std::ranges::any_of(targets, [](const TargetStatus& target) { return !target.staged_run.empty(); })) {
    return "staged";
  }
  if (!has_published) {
    return "never_run";
  }
  return std::ranges::any_of(lags(), [](const Lag* lag) { return lag->pending > 0; }) ? "behind" : "up_to_date";
}

PipelineStatus measure_status(const pipeline::Environment& environment, const config::Pipeline& pipeline,
                              std::size_t runs) {
  PipelineStatus status{.name = pipeline.name, .file = pipeline.file};
  std::vector<PublishedTarget> targets;
  const auto attempt = [&](const std::function<void()>& step) {
    try {
      step();
    } catch (...) {
      environment.context.throw_if_stopped();
      status.error = status.error.value_or(current_error());
    }
  };
  attempt([&] {
    for (const config::Target& config : pipeline.targets) {
      const PublishedTarget& target = targets.emplace_back(find_published(environment, pipeline, config));
      status.targets.push_back(status_of(target));
      if (target.state) {
        status.has_published = true;
        status.rolled_back_to = std::max(status.rolled_back_to, target.state->rolled_back_to);
      }
    }
    for (const auto& source : pipeline.sources) {
      status.sources.push_back(worst_lag(environment, targets, *source));
    }
    add_sink_lags(environment, pipeline, status.targets);
  });
  if (runs > 0) {
    attempt([&] { status.runs = read_history(environment, pipeline, targets, runs); });
  }
  environment.context.throw_if_stopped();
  status.measured_ms = environment.context.clock.now_ms();
  return status;
}

bool is_paused(const pipeline::Environment& environment, const config::Pipeline& pipeline) try {
  return std::ranges::any_of(pipeline.targets, [&](const config::Target& config) {
    const PublishedTarget target = find_published(environment, pipeline, config);
    return target.state && !target.state->rolled_back_to.empty();
  });
} catch (const Error&) {
  return false;
}

RunRecord find_run(const pipeline::Environment& environment, const config::Pipeline& pipeline, const std::string& id) {
  std::vector<PublishedTarget> targets;
  for (const config::Target& config : pipeline.targets) {
    targets.push_back(find_published(environment, pipeline, config));
  }
  if (std::optional<RunRecord> record = read_published_run(targets, id)) {
    return *record;
  }
  // Most links are to recent runs.
  for (std::size_t limit = 32;; limit *= 8) {
    const std::vector<RunRecord> runs = read_history(environment, pipeline, targets, limit);
    const auto found = std::ranges::find_if(
        runs, [&](const RunRecord& run) { return run.run_id == id || std::to_string(run.started_ms) == id; });
    if (found != runs.end()) {
      return *found;
    }
    if (runs.size() < limit) {
      throw Error(ErrorKind::NotFound, "{} has no record of the run {}", pipeline.name, printable(id))
          .with_hint("A record goes some time after the snapshot that it belongs to expires.");
    }
  }
}

Json status_json(const PipelineStatus& status) {
  Json json = {{"pipeline", status.name},
               {"file", status.file},
               {"state", status.state()},
               {"measured_ms", status.measured_ms},
               {"sources", lags_json(status.sources, status.measured_ms)},
               {"targets", Json::array()},
               {"runs", Json::array()},
               {"last_failure", status.last_failure() == nullptr ? Json() : record_json(*status.last_failure())}};
  for (const TargetStatus& target : status.targets) {
    json["targets"].push_back({{"table", target.table},
                               {"exists", target.exists},
                               {"updated_ms", json_or_null(target.updated_ms)},
                               {"snapshots", target.snapshots},
                               {"data_files", json_or_null(target.data_files)},
                               {"delete_files", json_or_null(target.delete_files)},
                               {"size_bytes", json_or_null(target.size_bytes)},
                               {"staged_run", target.staged_run.empty() ? Json() : Json(target.staged_run)},
                               {"sinks", lags_json(target.sinks, status.measured_ms)}});
  }
  for (const RunRecord& run : status.runs) {
    json["runs"].push_back(record_json(run));
  }
  if (!status.rolled_back_to.empty()) {
    json["rolled_back_to"] = status.rolled_back_to;
  }
  if (status.error) {
    json["error"] = error_json(*status.error);
  }
  return json;
}

}  // namespace floeline::observability
