#include "cli/project_flags.h"

namespace floeline::cli {
namespace {

/// Gives --at.
CLI::Option* add_run_options(Flags& flags, pipeline::RunOptions& options) {
  CLI::Option* full = flags.flag("--full", "Recompute sync targets whole, and publish the difference", options.full);
  flags.text("--where", "PREDICATE", "Recompute the rows of sync targets that pass it", options.where)->excludes(full);
  flags.repeated("--adopt", "HOW", "Start on a table without usable state: recompute, mirror or SOURCE=SNAPSHOT",
                 options.adopt);
  flags.flag("--replace-rules", "Make each target's sequence_by and on_update, or none, its table's",
             options.replaces_rules);
  return flags.value("--at", "TIME", "What now() is in queries and audits. By default, the present",
                     [&](Text text) { options.at_ms = app::time_ms_of("--at", text); });
}

void add_backfill(Flags& flags, pipeline::RunOptions& options, CLI::Option* follow) {
  const auto add = [&](Text name, Text help, std::int64_t pipeline::DayRange::* end) {
    return flags
        .value(name, "DATE", help,
               [&options, name, end](Text text) {
                 pipeline::DayRange range =
                     options.backfill.value_or(pipeline::DayRange{.first = INT64_MIN, .last = INT64_MAX});
                 range.*end = app::day_of(name, text);
                 if (range.last < range.first) {
                   throw Error(ErrorKind::Usage, "--to is before --from");
                 }
                 options.backfill = range;
               })
        ->excludes(follow, "--full", "--where", "--stage");
  };
  CLI::Option* from =
      add("--from", "Backfill: recompute the partitions from this day, one by one", &pipeline::DayRange::first);
  from->needs(add("--to", "The backfill's last day", &pipeline::DayRange::last)->needs(from));
}

}  // namespace

CLI::Option* add_project(Flags& flags, app::ProjectOptions& project) {
  CLI::Option* path = flags.text("PIPELINE", "", "A pipeline file, or a folder of them", project.path);
  flags
      .repeated("-s,--select", "SELECTOR", "Only these: a name, a+ and all that reads it, +a, tag:x or path:DIR",
                project.selection.select)
      ->allow_extra_args();
  flags.repeated("--exclude", "SELECTOR", "Not these", project.selection.exclude)->allow_extra_args();
  flags.repeated("--var", "NAME=VALUE", "The value of $NAME in SQL and of ${NAME} elsewhere", project.variables);
  return path;
}

void add_plan(Flags& flags, app::PlanCommand& plan) {
  add_only_project(flags, plan);
  add_run_options(flags, plan.options);
}

void add_rollback(Flags& flags, app::RollbackCommand& rollback) {
  add_only_project(flags, rollback);
  flags.text("--to", "RUN", "By default, the run before the latest", rollback.run_id);
}

void add_replay(Flags& flags, app::ReplayCommand& replay) {
  add_only_project(flags, replay);
  flags.text("--where", "PREDICATE", "Only those that pass it, over the quarantine table's columns", replay.where);
}

void add_run(Flags& flags, app::RunCommand& run) {
  add_project(flags, run.project)->required();
  CLI::Option* at = add_run_options(flags, run.options);
  CLI::Option* follow = add_follow(flags, run.follows, run.interval_ms, "1s")->excludes(at);
  CLI::Option* resync =
      flags.repeated("--resync", "SINK", "Send a sink every row again, and delete the rest", run.resync);
  flags.flag("--stage", "Stop on the audited branch, for `floeline publish` to go on from", run.options.stage)
      ->excludes(follow, resync);
  flags.flag("--resume", "Run a pipeline that a rollback has paused", run.options.resume);
  flags.repeated("--waive", "AUDIT", "Publish this once even if the audit fails, and record that", run.options.waived);
  add_backfill(flags, run.options, follow);
}

void add_status(Flags& flags, app::StatusCommand& status) {
  add_project(flags, status.project)
      ->description("A pipeline file, or a folder. By default, pipelines/ or else this one");
  flags.value("--max-lag", "DURATION", "Exit with 3 if a source or a sink is further behind", [&](Text text) {
    status.max_lag_ms =
        within(parse_duration_ms(text), 0, INT64_MAX, "--max-lag", text, "a duration such as 30m or 2h");
  });
  flags.value("--runs", "N", "How many past runs to show. By default, 5", [&](Text text) {
    status.runs = within(parse_integer(text), 1, 1000, "--runs", text, "a number from 1 to 1000");
  });
}

void add_ui(Flags& flags, ui::UiCommand& ui) {
  add_project(flags, ui.project)->description("A pipeline file, or a folder. By default, pipelines/ or else this one");
  flags.value("--port", "N", "By default 8327, or any other if that is taken", [&](Text text) {
    ui.port = static_cast<int>(within(parse_integer(text), 0, 65535, "--port", text, "a number from 0 to 65535"));
  });
}

}  // namespace floeline::cli
