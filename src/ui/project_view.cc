#include "ui/project_view.h"

#include <filesystem>
#include <ranges>
#include <set>

#include <nlohmann/json.hpp>

#include "base/json/json_optional.h"
#include "base/text.h"
#include "config/catalogs/catalogs.h"
#include "env/names.h"
#include "observability/status.h"
#include "observability/times.h"
#include "pipeline/definition/folder.h"
#include "pipeline/definition/variables.h"
#include "sources/source.h"
#include "ui/table_view.h"

namespace floeline::ui {
namespace {

using observability::Lag;
using observability::PipelineStatus;
using PipelinePtr = std::shared_ptr<const config::Pipeline>;

constexpr std::size_t kRunsShown = 20;
constexpr std::int64_t kFreshMs = 2000;
/// A long list is read less often, so that the load on its catalog does not grow with it.
constexpr std::int64_t kFreshMsForEachPipeline = 100;
constexpr std::int64_t kSlowlyChangingMs = 15'000;
/// After this long without an answer, a lag is no longer taken to be what it was.
constexpr std::int64_t kPatienceMs = 5000;

/// Without `asks_catalogs`, a view is taken for a table.
std::vector<PipelinePtr> read_pipelines(const pipeline::Environment& environment, const app::ProjectOptions& options,
                                        bool asks_catalogs) {
  app::Project project = app::settle_project(
      environment, pipeline::load_pipelines(options.path, pipeline::parse_variables(options.variables)),
      options.selection, asks_catalogs ? app::Purpose::Watch : app::Purpose::Sketch);
  std::vector<PipelinePtr> pipelines;
  for (config::Pipeline& pipeline : project.selected) {
    pipelines.push_back(std::make_shared<const config::Pipeline>(std::move(pipeline)));
  }
  return pipelines;
}

config::Pipeline without_sources_and_sinks(config::Pipeline pipeline) {
  pipeline.sources.clear();
  for (config::Target& target : pipeline.targets) {
    target.sinks.clear();
  }
  return pipeline;
}

/// Throws if not even the targets can be read, so that the earlier answer stays.
PipelineStatus measured(const pipeline::Environment& environment, const config::Pipeline& part, std::size_t runs) {
  PipelineStatus status = observability::measure_status(environment, part, runs);
  return status.error && status.targets.size() < part.targets.size() ? throw Error(*status.error) : status;
}

std::optional<Error> trouble_with(const Answer& answer, const std::string& server) {
  if (answer.waiting_ms < kPatienceMs) {
    return answer.error;
  }
  return Error(ErrorKind::Transient, "There has been no answer for {} from {}",
               observability::format_duration(answer.waiting_ms), server);
}

std::string server_of(const config::Sink& sink) {
  const auto* kafka = std::get_if<config::KafkaSink>(&sink.kind);
  return kafka != nullptr ? kafka->brokers : std::get<config::OpenSearchSink>(sink.kind).url;
}

Json answer_json(const Answer& answer) {
  const Json* value = answer.as<Json>();
  return {{"value", value == nullptr ? Json() : *value},
          {"as_of_ms", json_or_null(answer.as_of_ms)},
          {"waiting_ms", answer.waiting_ms},
          {"error", answer.error ? observability::error_json(*answer.error) : Json()}};
}

}  // namespace

ProjectView::ProjectView(const pipeline::Environment& environment, app::ProjectOptions options)
    : environment_(environment),
      options_(std::move(options)),
      first_(read_pipelines(environment, options_, /*asks_catalogs=*/!environment.catalogs.env().empty())),
      monitor_(environment) {
  if (std::ranges::all_of(first_, [](const PipelinePtr& pipeline) { return pipeline->fault.has_value(); })) {
    throw Error(first_.front()->fault.value());
  }
}

std::string ProjectView::catalog_of(const config::TableRef& table) const {
  return split(environment_.catalogs.key_of(table), ':').front();
}

std::string ProjectView::name_of(const config::TableRef& table) const {
  return catalog_of(table) == catalog_of({}) ? table.name.to_string() : table.to_string();
}

std::string ProjectView::catalogs_of(const config::Pipeline& pipeline) const {
  std::set<std::string> names;
  for (const config::Target& target : pipeline.targets) {
    names.insert(catalog_of(target.table));
  }
  return join(std::vector(std::from_range, names));
}

/// The files alone give the list. What the catalogs add to that is taken once it is there.
ProjectView::Definitions ProjectView::definitions() {
  const auto ask = [&](const std::string& key, bool asks_catalogs) {
    return monitor_.ask(
        {.key = key, .servers = key, .fresh_ms = kFreshMs, .read = [this, asks_catalogs](const auto& own) {
           return read_pipelines(own, options_, asks_catalogs);
         }});
  };
  const Answer settled = ask("definitions", true);
  // Only the catalog knows which tables an environment has.
  const Answer sketched = environment_.catalogs.env().empty() ? ask("files", false) : settled;
  std::map<std::string, PipelinePtr> by_name;
  for (const PipelinePtr& pipeline : settled.value ? *settled.as<Pipelines>() : Pipelines()) {
    by_name[pipeline->name] = pipeline;
  }
  Definitions definitions;
  if (sketched.error) {
    definitions.faults.push_back(*sketched.error);
  }
  for (const PipelinePtr& sketch : sketched.value ? *sketched.as<Pipelines>() : first_) {
    const PipelinePtr& better = by_name[sketch->name];
    if (sketch->fault) {
      definitions.faults.push_back(*sketch->fault);
    } else {
      definitions.pipelines.push_back(better && !better->fault ? better : sketch);
    }
  }
  return definitions;
}

/// It is read in parts: the targets with what shares their catalog, then each other source, and each sink.
Json ProjectView::status_of(const PipelinePtr& pipeline, std::int64_t fresh_ms, bool is_chosen) {
  const std::string catalogs = catalogs_of(*pipeline);
  const auto is_near = [&](const sources::SourcePtr& source) {
    return source->table() != nullptr && catalog_of(*source->table()) == catalogs;
  };
  const auto ask = [&](const std::string& part, const std::string& server, std::size_t runs,
                       const std::function<void(config::Pipeline&)>& add) {
    return monitor_.ask({.key = fmt::format("pipeline {} {}", pipeline->name, part),
                         .servers = fmt::format("{} {}", catalogs, server),
                         .fresh_ms = fresh_ms,
                         .is_urgent = is_chosen,
                         .read = [pipeline, runs, add](const auto& own) {
                           config::Pipeline part = without_sources_and_sinks(*pipeline);
                           add(part);
                           return measured(own, part, runs);
                         }});
  };
  const std::vector near(std::from_range, pipeline->sources | std::views::filter(is_near));
  const Answer own = ask("", "", kRunsShown, [near](config::Pipeline& part) { part.sources = near; });
  const PipelineStatus known = own.value ? *own.as<PipelineStatus>() : PipelineStatus();

  PipelineStatus status = known;
  status.name = pipeline->name;
  status.file = pipeline->file;
  status.measured_ms = environment_.context.clock.now_ms();
  status.error = trouble_with(own, "the catalog " + catalogs + " or its storage").or_else([&] { return known.error; });
  std::optional<std::int64_t> as_of_ms = own.as_of_ms;
  bool is_whole = own.value != nullptr;
  const auto lag_in = [&](const Answer& answer, Lag lag) {
    const std::vector<const Lag*> lags = answer.value ? answer.as<PipelineStatus>()->lags() : std::vector<const Lag*>();
    const auto found = std::ranges::find(lags, lag.name, &Lag::name);
    const std::optional<Error> trouble = &answer == &own ? std::nullopt : trouble_with(answer, lag.address);
    if (found != lags.end() && !trouble) {
      // A lag that is unknown has no age, however long it took to fail.
      as_of_ms = (*found)->error ? as_of_ms : std::min(as_of_ms, answer.as_of_ms);
      const std::string address = lag.address;
      lag = **found;
      lag.address = address;
    } else {
      lag.error = trouble;
      lag.note = trouble ? "" : "not measured yet";
      is_whole &= trouble.has_value();
    }
    return lag;
  };

  status.sources.clear();
  for (const sources::SourcePtr& source : pipeline->sources) {
    const config::TableRef* table = source->table();
    const Lag blank{.name = source->name,
                    .kind = std::string(source->traits.kind),
                    .address = table != nullptr ? name_of(*table) : source->address()};
    const auto add = [source](config::Pipeline& part) { part.sources = {source}; };
    const std::string server = table != nullptr ? catalog_of(*table) : source->lineage().front().name_space;
    status.sources.push_back(is_near(source) ? lag_in(own, blank)
                                             : lag_in(ask("source " + source->name, server, 0, add), blank));
  }
  status.targets.resize(pipeline->targets.size());
  for (const auto& [place, target] : std::views::enumerate(pipeline->targets)) {
    status.targets[place].table = name_of(target.table);
    for (const config::Sink& sink : target.sinks) {
      const auto add = [place, sink](config::Pipeline& part) { part.targets[place].sinks = {sink}; };
      status.targets[place].sinks.push_back(
          lag_in(ask("sink " + sink.name, server_of(sink), 0, add),
                 {.name = sink.name, .kind = sink.kind_name(), .address = sink.destination()}));
    }
  }

  const std::string_view state = status.state();
  if (!is_chosen) {
    status.runs.resize(std::min<std::size_t>(status.runs.size(), 1));
  }
  Json json = observability::status_json(status);
  json.erase("last_failure");
  json.update({{"as_of_ms", json_or_null(as_of_ms)}, {"tags", pipeline->tags}, {"is_read", own.value != nullptr}});
  if (!is_whole && (state == "up_to_date" || (state == "never_run" && !own.value))) {
    json["state"] = "measuring";
  }
  // Only a run that was held back has no id.
  if (state == "failing" && status.runs.front().run_id.empty()) {
    json["state"] = "held_back";
  }
  for (Json& run : json["runs"]) {
    run.erase("targets");
    run.erase("audits");
  }
  return json;
}

Json ProjectView::status(const std::string& chosen) {
  const std::filesystem::path place = std::filesystem::weakly_canonical(std::filesystem::absolute(options_.path));
  const Definitions found = definitions();
  Json json = {{"project", (place.parent_path().filename() / place.filename()).native()},
               {"env", environment_.catalogs.env()},
               {"now_ms", environment_.context.clock.now_ms()},
               {"pipelines", Json::array()},
               {"faults", Json::array()}};
  const std::int64_t listed_ms = kFreshMs + (kFreshMsForEachPipeline * std::ssize(found.pipelines));
  for (const PipelinePtr& pipeline : found.pipelines) {
    const bool is_chosen = pipeline->name == chosen;
    json["pipelines"].push_back(status_of(pipeline, is_chosen ? kFreshMs : listed_ms, is_chosen));
  }
  std::ranges::transform(found.faults, std::back_inserter(json["faults"]), observability::error_json);
  return json;
}

Json ProjectView::run(const std::string& pipeline, const std::string& id) {
  const Pipelines pipelines = definitions().pipelines;
  const auto found = std::ranges::find(pipelines, pipeline, &config::Pipeline::name);
  if (found == pipelines.end()) {
    throw Error(ErrorKind::NotFound, "There is no pipeline {} here", printable(pipeline));
  }
  return answer_json(monitor_.ask({.key = fmt::format("run {} {}", pipeline, id),
                                   .servers = catalogs_of(**found) + " runs",
                                   .fresh_ms = kSlowlyChangingMs,
                                   .read = [pipeline = *found, id](const auto& own) {
                                     return observability::record_json(observability::find_run(own, *pipeline, id));
                                   }}));
}

Json ProjectView::table(const std::string& name) {
  const config::TableRef table = config::TableRef::parse(name);
  const auto is_it = [&](const config::TableRef* other) {
    return other != nullptr && name_of(*other) == name_of(table);
  };
  const auto uses_it = [&](const PipelinePtr& pipeline) {
    return std::ranges::any_of(pipeline->sources, is_it, &sources::Source::table) ||
           std::ranges::any_of(pipeline->targets, [&](const config::Target& target) { return is_it(&target.table); });
  };
  if (std::ranges::none_of(definitions().pipelines, uses_it)) {
    throw Error(ErrorKind::NotFound, "No pipeline here reads or writes {}", printable(name));
  }
  const auto ask = [&](std::string_view part, Json (*read)(const pipeline::Environment&, const config::TableRef&)) {
    return answer_json(monitor_.ask({.key = fmt::format("{} {}", part, name_of(table)),
                                     .servers = catalog_of(table) + " tables",
                                     .fresh_ms = kSlowlyChangingMs,
                                     .is_urgent = true,
                                     .read = [table, read](const auto& own) { return read(own, table); }}));
  };
  return {{"health", ask("health", health_of)},
          {"history", ask("history", history_of)},
          {"quarantine", ask("quarantine", quarantine_of)}};
}

Json ProjectView::environments() {
  const auto read = [](const pipeline::Environment& own) {
    Json list = Json::array();
    for (const auto& [name, tables] : env::environments_in(own.catalogs.get(""))) {
      list.push_back(
          {{"name", name},
           {"tables", std::vector(std::from_range, tables | std::views::transform(&catalog::TableName::to_string))}});
    }
    return list;
  };
  Json json = answer_json(
      monitor_.ask({.key = "environments", .servers = "environments", .fresh_ms = kSlowlyChangingMs, .read = read}));
  json["path"] = shell_word(options_.path);
  json["flags"] = environment_.catalog_flags;
  return json;
}

}  // namespace floeline::ui
