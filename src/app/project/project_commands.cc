#include "app/project/project_commands.h"

#include <algorithm>

#include "app/project/processors.h"
#include "base/text.h"
#include "env/names.h"
#include "pipeline/checks/fixtures.h"
#include "pipeline/definition/folder.h"
#include "pipeline/plan/planned_tables.h"
#include "pipeline/publish/publish_staged.h"
#include "pipeline/publish/rollback.h"
#include "pipeline/replay/replay.h"

namespace floeline::app {
namespace {

std::optional<ErrorKind> for_each_pipeline(
    Workspace& workspace, std::span<const config::Pipeline> pipelines,
    const std::function<pipeline::RunResult(const pipeline::Environment&, const config::Pipeline&)>& run,
    const RunReporter& report) {
  const pipeline::Environment& environment = workspace.environment();
  std::optional<ErrorKind> of_sinks;
  for (const config::Pipeline& pipeline : pipelines) {
    const pipeline::RunResult result = pipeline::watched(environment, pipeline, [&] {
      return pipeline::Delivery(environment, pipeline).around([&] { return run(environment, pipeline); });
    });
    report(result);
    const std::optional<ErrorKind> failure = result.failure().transform(&Error::kind);
    if (result.error) {
      return failure;
    }
    of_sinks = of_sinks ? of_sinks : failure;
  }
  return of_sinks;
}

}  // namespace

void plan(Workspace& workspace, const PlanCommand& command, const Reporter<PlanReport>& report) {
  const Project project = open_project(workspace, command.project, Purpose::Plan);
  const pipeline::Environment environment = workspace.sharing_sql();
  pipeline::PlannedTables planned;
  for (const config::Pipeline& pipeline : project.selected) {
    PlanReport planning{
        .pipeline = pipeline.name,
        .targets = pipeline::explain(environment, pipeline, command.options, project.selected, planned)};
    for (std::size_t i = 0; i < pipeline.targets.size() && !environment.catalogs.env().empty(); ++i) {
      // It was planned as production's table, which is what it would start from.
      if (const config::TableRef& table = pipeline.targets[i].table;
          environment.catalogs.of(table).abilities(table.name).is_read_only) {
        planning.targets[i].table = env::in_env(environment.catalogs, table).to_string();
      }
    }
    report(planning);
  }
}

bool VerifyReport::differs() const {
  return std::ranges::any_of(targets,
                             [](const pipeline::Verification& target) { return target.differences.total() > 0; });
}

void verify(Workspace& workspace, const VerifyCommand& command, const Reporter<VerifyReport>& report) {
  for (const config::Pipeline& pipeline : open_project(workspace, command.project, Purpose::Revisit).selected) {
    report({.pipeline = pipeline.name, .targets = pipeline::verify(workspace.sharing_sql(), pipeline)});
  }
}

void test(Workspace& workspace, const TestCommand& command, const Reporter<TestReport>& report) {
  const Project project = open_project(workspace, command.project, Purpose::Test);
  if (std::ranges::all_of(project.selected, [](const config::Pipeline& pipeline) { return pipeline.tests.empty(); })) {
    throw Error(ErrorKind::Usage, "{} has no tests", command.project.path)
        .with_hint("Add a list of given and expect under tests: in a pipeline file.");
  }
  for (const config::Pipeline& pipeline : project.selected) {
    for (const config::Fixture& fixture : pipeline.tests) {
      report({.pipeline = pipeline.name,
              .name = fixture.name,
              .failure = pipeline::run_fixture(workspace.environment().context, pipeline, fixture)});
    }
  }
}

void diff(Workspace& workspace, const DiffCommand& command, const Reporter<DiffReport>& report) {
  if (workspace.options.env.empty()) {
    throw Error(ErrorKind::Usage, "diff compares an environment with production, so it needs --env");
  }
  for (const config::Pipeline& pipeline : open_project(workspace, command.project, Purpose::Revisit).selected) {
    report({.pipeline = pipeline.name,
            .env = workspace.options.env,
            .targets = env::diff(workspace.environment(), pipeline)});
  }
}

std::optional<ErrorKind> publish(Workspace& workspace, const PublishCommand& command, const RunReporter& report) {
  return for_each_pipeline(workspace, open_project(workspace, command.project, Purpose::Revisit).selected,
                           pipeline::publish_staged, report);
}

std::optional<ErrorKind> rollback(Workspace& workspace, const RollbackCommand& command, const RunReporter& report) {
  const Project project = open_project(workspace, command.project, Purpose::Revisit);
  if (project.selected.size() != 1) {
    throw Error(ErrorKind::Usage, "{} holds {}, and rollback takes one", command.project.path,
                format_count(std::ssize(project.selected), "pipeline"))
        .with_hint("Name its file. Pipelines that read its targets follow at their next run.");
  }
  return for_each_pipeline(workspace, project.selected, std::bind_back(pipeline::rollback, command.run_id), report);
}

std::optional<ErrorKind> replay(Workspace& workspace, const ReplayCommand& command, const RunReporter& report) {
  return for_each_pipeline(workspace, open_project(workspace, command.project, Purpose::Revisit).selected,
                           std::bind_back(pipeline::replay, command.where), report);
}

lifecycle::EraseReport erase(Workspace& workspace, const lifecycle::EraseCommand& command) {
  std::vector<config::Pipeline> pipelines;
  for (const std::string& path : command.downstream) {
    pipelines.append_range(pipeline::load_pipelines(path));
  }
  load_processors(workspace.host, pipelines, /*runs_on_spark=*/false);
  if (!pipelines.empty()) {
    pipelines = settle_project(workspace.environment(), std::move(pipelines), {}, Purpose::Revisit).selected;
  }
  lifecycle::EraseReport report = lifecycle::erase(workspace.environment(), command, pipelines);
  // Nothing in production says what an environment has read.
  std::vector<Error> refusals;
  note_failure(refusals, [&] {
    for (const auto& [name, tables] : env::environments_in(workspace.environment().catalogs.of(command.table))) {
      report.is_complete = false;
      report.beyond_reach.push_back(
          fmt::format("Any copy in the environment {0}, until `floeline drop --env {0} --yes`.", printable(name)));
    }
  });
  for (const Error& refusal : refusals) {
    report.beyond_reach.push_back(
        fmt::format("Any copy in an environment, as those cannot be listed: {}.", refusal.message()));
  }
  return report;
}

}  // namespace floeline::app
