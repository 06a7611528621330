#include "api/options.h"

#include <ranges>

#include "api/rows.h"
#include "base/text.h"
#include "config/audits.h"
#include "env/names.h"
#include "pipeline/modes/write_mode.h"

namespace floeline::api {
namespace {

constexpr const char* kUnplacedQuery = "query:1";

using Option = std::pair<std::string_view, bool>;

void allow_only_one(std::initializer_list<Option> options) {
  std::vector<std::string> given;
  for (const auto& [name, is_given] : options) {
    if (is_given) {
      given.emplace_back(name);
    }
  }
  if (given.size() > 1) {
    throw Error(ErrorKind::Usage, "{} excludes {}", given[0], given[1]).with_hint("Leave one of them out.");
  }
}

std::vector<std::string> assignments_of(const Pairs& pairs) {
  std::vector<std::string> assignments;
  for (const auto& [name, value] : pairs) {
    if (name.contains('=')) {
      throw Error(ErrorKind::Usage, "The name '{}' holds an equals sign", printable(name));
    }
    assignments.push_back(fmt::format("{}={}", name, value));
  }
  return assignments;
}

std::vector<iceberg::Field> fields_of(const Pairs& columns) {
  std::vector<iceberg::Field> fields;
  for (const auto& [name, type] : columns) {
    fields.push_back({.name = name, .type = iceberg::parse_type(type)});
  }
  return fields;
}

int format_version_of(int version) {
  return static_cast<int>(app::choice_of("--format-version", std::to_string(version), {"2", "3"})) + 2;
}

}  // namespace

app::RuntimeOptions runtime_options_of(const SessionOptions& options) {
  if (options.env) {
    env::check_name(*options.env);
  }
  app::within(options.concurrency, 1, 1024, "concurrency", std::to_string(options.concurrency),
              "a number from 1 to 1024");
  return {.threads = options.threads.transform([](int count) { return app::threads_of(std::to_string(count)); }),
          .memory_limit_bytes = options.memory_limit.transform(app::memory_limit_bytes_of),
          .spill_dir = options.spill_dir,
          .config_file = options.config,
          .catalog = options.catalog.value_or(""),
          .env = options.env.value_or(""),
          .concurrency = options.concurrency};
}

app::ProjectOptions project_of(const Pipelines& pipelines) {
  return {.path = pipelines.path,
          .selection = {.select = pipelines.select, .exclude = pipelines.exclude},
          .variables = assignments_of(pipelines.variables)};
}

pipeline::RunOptions run_options_of(const PlanOptions& options) {
  allow_only_one({{"--full", options.full}, {"--where", options.where.has_value()}});
  return {.full = options.full,
          .where = options.where,
          .adopt = options.adopt,
          .replaces_rules = options.replace_rules,
          .at_ms = options.at.transform(std::bind_front(app::time_ms_of, "--at"))};
}

app::RunCommand run_command_of(const Pipelines& pipelines, const RunOptions& options) {
  const Option follow{"--follow", options.follow};
  const Option stage{"--stage", options.stage};
  const Option backfill{"--from", options.from_date || options.to_date};
  allow_only_one({follow, stage, backfill});
  allow_only_one({follow, {"--at", options.at.has_value()}});
  allow_only_one({stage, {"--resync", !options.resync.empty()}});
  allow_only_one({backfill, {"--full", options.full}, {"--where", options.where.has_value()}});
  pipeline::RunOptions run = run_options_of({.full = options.full,
                                             .where = options.where,
                                             .adopt = options.adopt,
                                             .replace_rules = options.replace_rules,
                                             .at = options.at});
  run.stage = options.stage;
  run.resume = options.resume;
  run.waived = options.waive;
  if (backfill.second) {
    if (!options.from_date || !options.to_date) {
      throw Error(ErrorKind::Usage, "A backfill needs both --from and --to");
    }
    run.backfill = {.first = app::day_of("--from", *options.from_date), .last = app::day_of("--to", *options.to_date)};
    if (run.backfill->last < run.backfill->first) {
      throw Error(ErrorKind::Usage, "--to is before --from");
    }
  }
  return {.project = project_of(pipelines), .options = run, .resync = options.resync, .follows = options.follow};
}

config::Target target_of(const std::string& table, const TableOptions& options) {
  config::Target target{.table = config::TableRef::parse(table),
                        .identifier = options.identifier,
                        .on_schema_change = static_cast<config::OnSchemaChange>(app::choice_of(
                            "--on-schema-change", options.on_schema_change.value_or("add"), {"add", "fail", "ignore"})),
                        .partition_by = options.partition_by,
                        .sort_by = options.sort_by,
                        .properties = {options.properties.begin(), options.properties.end()},
                        .format_version = format_version_of(options.format_version.value_or(2))};
  config::add_declared_audits(target.audits, options.audits, table);
  return target;
}

config::Pipeline pipeline_of(const std::string& table, const std::string& select, const SyncOptions& options) {
  config::Target target = target_of(table, options.table);
  target.sql = select;
  target.place = target.sql_place = options.place.value_or(kUnplacedQuery);
  target.write = "sync";
  target.has_exact_columns = options.replace;
  std::string name = options.pipeline.value_or(target.table.name.table).substr(0, config::Pipeline::kMaxNameLength);
  std::ranges::replace_if(name, std::not_fn(config::Pipeline::is_allowed_in_name), '_');
  return {.name = std::move(name), .targets = {std::move(target)}};
}

app::WriteCommand write_command_of(const std::string& table, const std::string& select, const WriteOptions& options) {
  config::Target target = target_of(table, options.table);
  target.sql = select;
  target.place = target.sql_place = options.query.place.value_or(kUnplacedQuery);
  target.has_exact_columns = options.overwrite;
  return {.target = std::move(target),
          .scope = scope_of(options.query),
          .overwrites = options.overwrite,
          .key = options.key,
          .merge = options.merge,
          .remove = options.remove};
}

pipeline::LoadOptions load_options_of(const std::string& table, const LoadOptions& options) {
  pipeline::LoadOptions load{
      .target = target_of(table, options.table), .again = options.again, .replaces_rules = options.replace_rules};
  config::Target& target = load.target;
  if (options.write) {
    const std::vector<std::string_view> modes = pipeline::write_mode_names();
    app::choice_of("--write", *options.write, {modes.begin(), modes.end()});
  }
  target.write = options.write;
  target.sequence_by = options.sequence_by;
  target.track = options.track;
  target.names_on_update = options.on_update.has_value();
  target.patches = app::choice_of("--on-update", options.on_update.value_or("replace"), {"replace", "patch"}) == 1;
  load.format.columns = fields_of(options.columns);
  load.format.quarantine_bad_rows =
      app::choice_of("--on-error", options.on_error.value_or("fail"), {"fail", "quarantine"}) == 1;
  for (const auto& [key, value] : options.text) {
    app::choice_of("A text option", key,
                   {"encoding", "separator", "header_line", "decimal", "date_order", "null_values"});
    load.format.text.set(key, value);
  }
  return load;
}

app::QueryScope scope_of(const QueryOptions& options) {
  if (options.as_of) {
    app::time_ms_of("--as-of", *options.as_of);
  }
  app::QueryScope scope{.with = assignments_of(options.with),
                        .as_of = options.as_of,
                        .default_namespace = options.default_namespace.value_or("")};
  for (const auto& [name, table] : options.rows) {
    scope.rows[name] = source_of(table, printable(name));
  }
  return scope;
}

app::ScanOptions scan_options_of(const std::string& table, const ScanOptions& options) {
  allow_only_one({{"--snapshot", options.snapshot.has_value()},
                  {"--ref", options.ref.has_value()},
                  {"--as-of", options.as_of.has_value()}});
  if (options.as_of) {
    app::time_ms_of("--as-of", *options.as_of);
  }
  return {.table = table,
          .ref = options.snapshot ? options.snapshot
                 : options.ref    ? options.ref
                                  : options.as_of,
          .columns = options.columns,
          .where = options.where};
}

app::MaintainCommand maintain_command_of(const std::string& table, const MaintainOptions& options) {
  app::MaintainCommand command{.tables = {config::TableRef::parse(table)}, .where = options.where};
  if (!options.only.empty()) {
    command.options.steps = {std::from_range, options.only | std::views::transform(maintenance::parse_step)};
  }
  command.options.expire_older_than_ms = options.expire_older_than.transform(app::age_ms_of);
  command.options.is_dry_run = options.dry_run;
  return command;
}

lifecycle::AlterCommand alter_command_of(const std::string& table, const AlterOptions& options) {
  using enum lifecycle::Consent;
  return {.table = config::TableRef::parse(table),
          .columns = {.renamed = options.rename_columns,
                      .dropped = options.drop_columns,
                      .added = fields_of(options.add_columns),
                      .retyped = fields_of(options.retype),
                      .identifier = options.identifier},
          .partition_by = options.partition_by,
          .sort_by = options.sort_by,
          .properties = {options.properties.begin(), options.properties.end()},
          .removed_properties = options.remove_properties,
          .format_version = options.format_version.transform(format_version_of),
          .rename_to = options.rename_to.transform(config::TableRef::parse),
          .consent = options.dry_run ? DryRun
                     : options.yes   ? Given
                                     : None};
}

}  // namespace floeline::api
