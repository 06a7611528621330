#include "app/project/project.h"

#include <algorithm>
#include <ranges>

#include "app/project/processors.h"
#include "base/text.h"
#include "config/spark_settings.h"
#include "env/names.h"
#include "pipeline/definition/dependencies.h"
#include "pipeline/definition/folder.h"
#include "pipeline/definition/inferred_sources.h"
#include "pipeline/definition/variables.h"

namespace floeline::app {
namespace {

void infer_all_sources(const pipeline::Environment& environment, std::span<config::Pipeline> pipelines,
                       pipeline::TableResolver::Options options) {
  for (const config::Pipeline& pipeline : pipelines) {
    std::ranges::transform(pipeline.targets, std::back_inserter(options.published), &config::Target::table);
  }
  sql::Session own(environment.context);
  pipeline::TableResolver resolver(environment.catalogs, environment.session != nullptr ? *environment.session : own,
                                   std::move(options));
  for (config::Pipeline& pipeline : pipelines) {
    unless_faulty(pipeline, [&] { pipeline::infer_sources(environment.catalogs, resolver, pipeline); });
  }
}

void move_to_env(config::Catalogs& catalogs, Project& project, Purpose purpose) {
  if (purpose == Purpose::Revisit || purpose == Purpose::Watch) {
    std::erase_if(project.selected, [&](const config::Pipeline& pipeline) {
      return !pipeline.fault && !env::has_target_of(catalogs, pipeline);
    });
  }
  if (project.selected.empty()) {
    throw Error(ErrorKind::NotFound, "The environment {} has no table of these pipelines", catalogs.env())
        .with_hint("Run them with --env {} first.", catalogs.env());
  }
  env::move_to_env(catalogs, project.selected,
                   purpose == Purpose::Plan ? env::Missing::StayInProduction : env::Missing::AreMade);
  project.all = project.selected;
}

void throw_first_fault(std::span<const config::Pipeline> pipelines) {
  for (const config::Pipeline& pipeline : pipelines) {
    if (pipeline.fault) {
      throw Error(*pipeline.fault);
    }
  }
}

}  // namespace

Project settle_project(const pipeline::Environment& environment, std::vector<config::Pipeline> pipelines,
                       const pipeline::Selection& selection, Purpose purpose, const std::string& default_namespace) {
  config::Catalogs& catalogs = environment.catalogs;
  infer_all_sources(
      environment, pipelines,
      {.looks_up = purpose != Purpose::Test && purpose != Purpose::Sketch, .default_namespace = default_namespace});
  Project project{.all = purpose == Purpose::Test ? std::move(pipelines)
                                                  : pipeline::in_dependency_order(catalogs, std::move(pipelines))};
  for (const std::size_t place : pipeline::choose(catalogs, project.all, selection)) {
    project.selected.push_back(project.all[place]);
  }
  if (!catalogs.env().empty() && purpose != Purpose::Test) {
    move_to_env(catalogs, project, purpose);
  }
  if (purpose != Purpose::Run && purpose != Purpose::Watch && purpose != Purpose::Sketch) {
    throw_first_fault(project.selected);
  }
  return project;
}

Project open_project(Workspace& workspace, const ProjectOptions& options, Purpose purpose) {
  std::vector<std::string> passed_over;
  const config::Variables variables = pipeline::parse_variables(options.variables);
  std::vector<config::Pipeline> pipelines = pipeline::load_pipelines(options.path, variables, &passed_over);
  for (const std::string& name : std::views::keys(variables)) {
    if (std::ranges::none_of(pipelines, [](const config::Pipeline& one) { return one.fault.has_value(); }) &&
        !pipeline::mentions_variable(pipelines, name)) {
      throw Error(ErrorKind::Usage, "No pipeline in {} uses the variable {}", options.path, name)
          .with_hint("Check its spelling. It is ${0} in SQL, and ${{{0}}} in other values.", name);
    }
  }
  load_processors(workspace.host, pipelines, workspace.options.runs_on_spark);
  if (pipelines.size() == 1 && pipelines.front().file == options.path) {
    throw_first_fault(pipelines);
  }
  const pipeline::Environment environment = workspace.sharing_sql();
  for (const std::string& file : passed_over) {
    environment.context.events.info("Passing over {}, which does not begin with `-- table: namespace.name`", file);
  }
  if (workspace.options.runs_on_spark) {
    for (config::Pipeline& pipeline : pipelines) {
      pipeline.spark = config::spark_of(pipeline, environment.spark);
    }
  }
  return settle_project(environment, std::move(pipelines), options.selection, purpose);
}

std::vector<config::Pipeline> pipelines_to_watch(const pipeline::Environment& environment,
                                                 const ProjectOptions& options, std::vector<Error>& faults) {
  std::vector<config::Pipeline> pipelines =
      settle_project(environment, pipeline::load_pipelines(options.path, pipeline::parse_variables(options.variables)),
                     options.selection, Purpose::Watch)
          .selected;
  std::erase_if(pipelines, [&](const config::Pipeline& pipeline) {
    if (pipeline.fault) {
      faults.push_back(*pipeline.fault);
    }
    return pipeline.fault.has_value();
  });
  if (pipelines.empty()) {
    throw Error(faults.front());
  }
  return pipelines;
}

}  // namespace floeline::app
