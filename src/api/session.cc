#include "floeline/session.h"

#include "api/options.h"
#include "api/processors.h"
#include "api/results.h"
#include "api/rows.h"
#include "api/workspaces.h"
#include "app/project/status_command.h"
#include "app/queries/catalog_commands.h"
#include "app/queries/history_command.h"
#include "app/queries/write_command.h"
#include "cli/views/lifecycle_views.h"
#include "cli/views/maintenance_views.h"
#include "env/drop.h"

namespace floeline {
namespace {

using api::LoggedWorkspace;
using api::Workspaces;
using enum Workspaces::Engine;

app::Host native_host(const std::vector<Processor>& processors) {
  return {.compiled = api::loaded(processors),
          .load_python = [](const std::string& reference, const std::string&, bool) -> app::LoadedProcessor {
            throw Error(ErrorKind::Unsupported, "A C++ program cannot run the Python processor {}", reference)
                .with_hint("Run this pipeline with the floeline command, or from Python.");
          }};
}

/// Runs a command that reports runs, and gives the kind of the failure that matters most. That failure is thrown.
template <typename Command>
Result last_run_of(LoggedWorkspace& workspace, const Command& command,
                   const std::function<void(const Result&)>& on_result = {}) {
  Result last;
  std::map<ErrorKind, std::pair<Error, Result>> failures;
  const auto report = [&](const pipeline::RunResult& result) {
    workspace.log_failures(result);
    last = api::public_form(result);
    if (const std::optional<Error> failure = result.failure()) {
      failures.try_emplace(failure->kind(), *failure, last);
    }
    try {
      on_result ? on_result(last) : void();
    } catch (...) {
      throw Workspaces::CallersException{std::current_exception()};
    }
  };
  if (const std::optional<ErrorKind> worst = command(report)) {
    const auto& [error, result] = failures.at(*worst);
    api::throw_failure(error, result);
  }
  return last;
}

/// For a load or a write.
Result finish(LoggedWorkspace& workspace, const config::Target& target, const pipeline::RunResult& result) {
  return last_run_of(workspace, [&](const app::RunReporter& report) {
    report(result);
    app::keep_up_after(workspace.environment(), target, result, workspace.maintenance_log());
    return result.failure().transform(&Error::kind);
  });
}

template <typename Command, typename Reported>
auto each_report(Workspaces& workspaces, void (*run)(app::Workspace&, const Command&, const app::Reporter<Reported>&),
                 const std::invocable auto& command) {
  return workspaces.call([&](LoggedWorkspace& workspace) {
    std::vector<decltype(api::public_form(std::declval<Reported>()))> reports;
    run(workspace.workspace(), command(), [&](const Reported& report) { reports.push_back(api::public_form(report)); });
    return reports;
  });
}

template <typename Command>
Result each_run(Workspaces& workspaces,
                std::optional<ErrorKind> (*run)(app::Workspace&, const Command&, const app::RunReporter&),
                const Pipelines& pipelines, Command command) {
  return workspaces.call([&](LoggedWorkspace& workspace) {
    command.project = api::project_of(pipelines);
    return last_run_of(workspace, [&](const auto& report) { return run(workspace.workspace(), command, report); });
  });
}

lifecycle::Consent consent_unless(bool is_dry_run) {
  return is_dry_run ? lifecycle::Consent::DryRun : lifecycle::Consent::Given;
}

}  // namespace

Session::Session(const SessionOptions& options)
    : Session(std::make_shared<Workspaces>(options, native_host(options.processors))) {}

void Session::stop() const { workspaces_->stop_requested() = true; }

Result Session::run(const Pipelines& pipelines, const RunOptions& options) const {
  return workspaces_->call(
      [&](LoggedWorkspace& workspace) {
        const app::RunCommand command = api::run_command_of(pipelines, options);
        return last_run_of(
            workspace,
            [&](const auto& report) {
              return app::run(workspace.workspace(), command, report, workspace.maintenance_log());
            },
            options.on_result);
      },
      AsChosen);
}

std::vector<Plan> Session::plan(const Pipelines& pipelines, const PlanOptions& options) const {
  return each_report(*workspaces_, app::plan,
                     [&] { return app::PlanCommand{api::project_of(pipelines), api::run_options_of(options)}; });
}

std::vector<Comparison> Session::verify(const Pipelines& pipelines) const {
  return each_report(*workspaces_, app::verify, [&] { return app::VerifyCommand{api::project_of(pipelines)}; });
}

std::vector<TestResult> Session::test(const Pipelines& pipelines) const {
  return each_report(*workspaces_, app::test, [&] { return app::TestCommand{api::project_of(pipelines)}; });
}

std::vector<Comparison> Session::diff(const Pipelines& pipelines) const {
  return each_report(*workspaces_, app::diff, [&] { return app::DiffCommand{api::project_of(pipelines)}; });
}

std::vector<Status> Session::status(const Pipelines& pipelines) const {
  return workspaces_->call([&](LoggedWorkspace& workspace) {
    std::vector<Status> statuses;
    const std::optional<Error> failure =
        app::report_status(workspace.environment(), {.project = api::project_of(pipelines)},
                           [&](const auto& status) { statuses.push_back(api::public_form(status)); });
    return failure ? throw Error(*failure) : statuses;
  });
}

Result Session::publish(const Pipelines& pipelines) const {
  return each_run(*workspaces_, app::publish, pipelines, {});
}

Result Session::rollback(const Pipelines& pipelines, const std::optional<std::string>& to) const {
  return each_run(*workspaces_, app::rollback, pipelines, {.run_id = to});
}

Result Session::replay(const Pipelines& pipelines, const std::optional<std::string>& where) const {
  return each_run(*workspaces_, app::replay, pipelines, {.where = where});
}

Result Session::load(const std::string& table, const Names& files, const LoadOptions& options) const {
  return workspaces_->call(
      [&](LoggedWorkspace& workspace) {
        if (files.empty()) {
          throw Error(ErrorKind::Usage, "There is no file to load");
        }
        pipeline::LoadOptions load = api::load_options_of(table, options);
        load.files = files;
        return finish(workspace, load.target, pipeline::load(workspace.environment(), load));
      },
      AsChosen);
}

Result Session::load(const std::string& table, const Rows& rows, const LoadOptions& options) const {
  const auto saved = workspaces_->call([&](LoggedWorkspace& workspace) {
    return std::make_unique<api::SavedRows>(workspace.environment().context, api::stream_of(rows));
  });
  return load(table, Names{saved->file()}, options);
}

Result Session::sync(const std::string& table, const std::string& select, const SyncOptions& options) const {
  return workspaces_->call(
      [&](LoggedWorkspace& workspace) {
        const pipeline::Environment environment = workspace.environment();
        const app::Project project = app::settle_project(environment, {api::pipeline_of(table, select, options)}, {},
                                                         app::Purpose::Run, options.default_namespace.value_or(""));
        const app::RunCommand command{
            .options = {.full = options.full, .adopt = options.replace ? Names{"recompute"} : Names{}}};
        return last_run_of(workspace, [&](const auto& report) {
          return app::run_project(environment, command, project, report, workspace.maintenance_log());
        });
      },
      AsChosen);
}

Result Session::write(const std::string& table, const std::string& select, const WriteOptions& options) const {
  return workspaces_->call([&](LoggedWorkspace& workspace) {
    const app::WriteCommand command = api::write_command_of(table, select, options);
    return finish(workspace, command.target, app::write(workspace.environment(), command));
  });
}

void Session::create_view(const std::string& name, const std::string& select, const ViewOptions& options) const {
  workspaces_->call([&](LoggedWorkspace& workspace) {
    app::create_view(workspace.environment(), config::TableRef::parse(name), select,
                     options.default_namespace.value_or(""), options.place.value_or(""));
    return std::monostate();
  });
}

Rows Session::sql(const std::string& select, const QueryOptions& options) const {
  return workspaces_->read([&](const auto& environment) {
    return app::query(environment,
                      {.query = select, .scope = api::scope_of(options), .place = options.place.value_or("")});
  });
}

Rows Session::scan(const std::string& table, const ScanOptions& options) const {
  return workspaces_->read(
      [&](const auto& environment) { return app::scan(environment, api::scan_options_of(table, options)); });
}

Rows Session::changes(const std::string& table, const ChangesOptions& options) const {
  return workspaces_->read([&](const auto& environment) {
    return app::changes(
        environment,
        {.table = table, .from = options.from_snapshot, .to = options.to_snapshot, .identifier = options.identifier});
  });
}

Rows Session::history(const std::string& table) const {
  return workspaces_->read([&](const auto& environment) { return app::history(environment, {.table = table}); });
}

std::vector<Relation> Session::tables(const std::optional<std::string>& name_space) const {
  return workspaces_->call([&](LoggedWorkspace& workspace) {
    std::vector<Relation> relations;
    for (app::ListedTable& listed : app::list_tables(workspace.environment(), name_space)) {
      relations.push_back({.name = std::move(listed.name), .is_view = listed.is_view});
    }
    return relations;
  });
}

bool Session::has_views(const std::string& name) const {
  return workspaces_->call([&](LoggedWorkspace& workspace) {
    return workspace.environment().catalogs.of(config::TableRef::parse(name)).views() != nullptr;
  });
}

std::optional<std::string> Session::view_query(const std::string& name) const {
  return workspaces_->call([&](LoggedWorkspace& workspace) {
    return app::find_view(workspace.environment(), config::TableRef::parse(name)).and_then(&iceberg::View::sql);
  });
}

Comments Session::comments(const std::string& table) const {
  return workspaces_->call([&](LoggedWorkspace& workspace) {
    const app::Comments comments = app::comments_of(workspace.environment(), config::TableRef::parse(table));
    return Comments{comments.table, comments.columns};
  });
}

void Session::set_comments(const std::string& table, const Comments& comments) const {
  workspaces_->call([&](LoggedWorkspace& workspace) {
    app::set_comments(workspace.environment(), config::TableRef::parse(table), {comments.table, comments.columns});
    return std::monostate();
  });
}

Report Session::maintain(const std::string& table, const MaintainOptions& options) const {
  return workspaces_->call(
      [&](LoggedWorkspace& workspace) {
        maintenance::MaintenanceResult result;
        app::maintain_tables(workspace.environment(), api::maintain_command_of(table, options),
                             [&](const auto& reported) { result = reported; });
        return result.error ? throw Error(*result.error) : api::report_of(cli::as_json(result));
      },
      AsChosen);
}

Report Session::alter(const std::string& table, const AlterOptions& options) const {
  return workspaces_->call([&](LoggedWorkspace& workspace) {
    const lifecycle::Report report = lifecycle::alter(workspace.environment(), api::alter_command_of(table, options));
    if (!report.is_done && !options.dry_run) {
      throw Error(ErrorKind::Usage, "Nothing was changed, as that cannot be undone").with_hint("To go ahead, set yes.");
    }
    return api::report_of(cli::as_json(report));
  });
}

Report Session::drop(const std::string& table, const DropOptions& options) const {
  return workspaces_->call([&](LoggedWorkspace& workspace) {
    return api::report_of(
        cli::as_json(env::drop_table_or_env(workspace.environment(), {.table = config::TableRef::parse(table),
                                                                      .purges = options.purge,
                                                                      .consent = consent_unless(options.dry_run)})));
  });
}

Report Session::drop_env(const DropOptions& options) const {
  return workspaces_->call([&](LoggedWorkspace& workspace) {
    return api::report_of(
        cli::as_json(env::drop_table_or_env(workspace.environment(), {.consent = consent_unless(options.dry_run)})));
  });
}

Report Session::erase(const std::string& table, const std::string& where, const EraseOptions& options) const {
  return workspaces_->call([&](LoggedWorkspace& workspace) {
    return api::report_of(
        cli::as_json(app::erase(workspace.workspace(), {.table = config::TableRef::parse(table),
                                                        .where = where,
                                                        .downstream = options.downstream,
                                                        .waived = options.waive,
                                                        .consent = consent_unless(options.dry_run)})));
  });
}

}  // namespace floeline
