#include "cli/arguments.h"

#include "app/init_command.h"
#include "app/queries/export_rows.h"
#include "app/table_address.h"
#include "base/iso_time.h"
#include "base/text.h"
#include "cli/completion.h"
#include "cli/flags.h"
#include "cli/lifecycle_flags.h"
#include "cli/maintenance_flags.h"
#include "cli/project_flags.h"
#include "env/names.h"
#include "pipeline/modes/write_mode.h"

namespace floeline::cli {
namespace {

void choose_metrics(Text text, Arguments& arguments) {
  constexpr std::string_view kForms = "emf, prometheus:PORT or prometheus:HOST:PORT";
  const std::vector<std::string> parts = split(text, ':');
  if (text == "emf") {
    arguments.logs_metrics = true;
    return;
  }
  const bool has_port = (parts.size() == 2 || (parts.size() == 3 && !parts[1].empty())) && parts[0] == "prometheus";
  app::MetricsOptions& metrics = arguments.runtime.metrics;
  metrics.prometheus_port = static_cast<int>(
      within(has_port ? parse_integer(parts.back()) : std::nullopt, 0, 65535, "--metrics", text, kForms));
  if (parts.size() == 3) {
    metrics.prometheus_host = parts[1];
  }
}

void add_common(CLI::App& app, Arguments& arguments) {
  const std::string own_group = app.option_defaults()->get_group();
  app.option_defaults()->group("FOR EVERY COMMAND");
  Flags flags(app);
  app::RuntimeOptions& runtime = arguments.runtime;
  flags.text("--config", "FILE", "Catalog settings, in place of the nearest floeline.yaml", runtime.config_file);
  flags.text("--catalog", "NAME", "The catalog of tables that name none", runtime.catalog);
  flags.value("--threads", "N", "By default, every core; past 2, one for each 250MB of the memory limit",
              [&](Text text) { runtime.threads = app::threads_of(text); });
  flags.value("--memory-limit", "SIZE", "Past it, rows spill to disk. By default, half of what there is",
              [&](Text text) { runtime.memory_limit_bytes = app::memory_limit_bytes_of(text); });
  flags.text("--spill-dir", "DIR", "Where rows spill. By default, $TMPDIR or /tmp", runtime.spill_dir);
  flags.choice("--log-format", {"text", "json"}, "The form of what goes to standard error",
               [&](std::size_t format) { arguments.logs_as_json = format == 1; });
  flags.repeated("--metrics", "emf|prometheus:PORT", "Log metrics for CloudWatch, or serve them with health checks",
                 [&](Text text) { choose_metrics(text, arguments); });
  flags.flag("--json", "Print the result as JSON", arguments.json);
  app.option_defaults()->group(own_group);
}

void add_text_options(Flags& flags, io::TextOptions& options) {
  const auto add = [&](Text key, Text type, Text help) {
    std::string name = "--" + key;
    std::ranges::replace(name, '_', '-');
    return flags.value(name, type, help, [&options, key](Text text) { options.set(key, text); })->group("TEXT FILES");
  };
  add("encoding", "NAME", "Such as Windows-1250. UTF-8, UTF-16 and Windows-1252 are recognised");
  add("separator", "CHARACTER", "A comma, semicolon, tab or | is recognised");
  add("header_line", "N", "The line that names the columns");
  add("decimal", "point|comma", "For numbers such as 1,234");
  add("date_order", "dmy|mdy", "For dates such as 01/02/2024");
  add("null_values", "TEXT", "A spelling of NULL, such as n/a. Give it once for each")->take_all();
  flags.flag("--as-is", "Skip no title or empty row, and respell nothing unasked", options.as_is)->group("TEXT FILES");
}

void add_load(Flags& flags, pipeline::LoadOptions& load) {
  config::Target& target = load.target;
  flags
      .value("TABLE", "", "namespace.table; it is created if need be",
             [&](Text text) { target.table = config::TableRef::parse(text); })
      ->required();
  flags.repeated("FILE", "", "CSV, JSON or Parquet", load.files)->required()->expected(1, -1)->allow_extra_args();
  flags.columns("--identifier", "The columns that identify a row. By default, the table's own", target.identifier);
  flags.text("--sequence-by", "COLUMN", "Among rows with one identifier, the greatest value wins", target.sequence_by);
  flags.columns("--track", "With --write history, the columns in which a change starts a version", target.track);
  flags.choice("--on-update", {"replace", "patch"}, "Whether NULL overwrites a value. By default, the table's own",
               [&](std::size_t action) {
                 target.names_on_update = true;
                 target.patches = action == 1;
               });
  flags.flag("--replace-rules", "Make this --sequence-by and --on-update, or none, the table's", load.replaces_rules);
  const std::vector<std::string_view> names = pipeline::write_mode_names();
  const std::vector<std::string> modes(names.begin(), names.end());
  flags.choice("--write", modes, "By default, upsert if there is an identifier, else append",
               [&target, modes](std::size_t mode) { target.write = modes[mode]; });
  flags.repeated("--column", "NAME:TYPE", "Declare a column's type",
                 [&](Text text) { load.format.columns.push_back(field_of(text, "--column")); });
  flags.choice("--on-error", {"fail", "quarantine"}, "What becomes of a record that cannot be read",
               [&](std::size_t action) { load.format.quarantine_bad_rows = action == 1; });
  flags.choice("--on-schema-change", {"add", "fail", "ignore"}, "What becomes of new columns and wider types",
               [&](std::size_t action) { target.on_schema_change = static_cast<config::OnSchemaChange>(action); });
  flags.value("--max-quarantine", "N|N%", "Fail past this. By default, half of 100 rows or more", [&](Text text) {
    const bool is_percent = text.ends_with('%');
    const std::int64_t amount = within(parse_integer(text.substr(0, text.size() - (is_percent ? 1 : 0))), 0, INT64_MAX,
                                       "--max-quarantine", text, "a number of rows, or a share such as 10%");
    target.max_quarantine = config::Amount{.value = static_cast<double>(amount), .is_percent = is_percent};
  });
  add_text_options(flags, load.format.text);
  flags.flag("--again", "Append files even if they were appended before", load.again);
  flags.choice("--adopt", {"mirror"}, "Skip files that were appended before the table's history was cut",
               [&](std::size_t) { load.trusts_mirror = true; });
  flags.repeated("--partition-by", "EXPR", "For a new table, such as \"month(published_at)\"", target.partition_by);
  flags.repeated("--sort-by", "EXPR", "For a new table, such as \"views desc\"", target.sort_by);
  flags.repeated("--property", "NAME=VALUE", "For a new table", [&](Text text) {
    target.properties.insert(pair_of(text, text.find('='), "--property", "NAME=VALUE"));
  });
  flags.choice("--format-version", {"2", "3"}, "For a new table",
               [&](std::size_t place) { target.format_version = static_cast<int>(place) + 2; });
}

void add_completion(Flags& flags, PrintText& script) {
  flags.choice("SHELL", kShells, "", [&](std::size_t shell) { script.text = completion_script(shell); })->required();
}

CLI::Option* add_as_of(Flags& flags, std::optional<std::string>& time) {
  return flags.value("--as-of", "TIME", "Read as it was then, in UTC unless a zone is given", [&time](Text text) {
    app::time_ms_of("--as-of", text);
    time = text;
  });
}

void add_scan(Flags& flags, app::ScanOptions& scan) {
  flags.text("TABLE", "", "namespace.table, or a metadata file", scan.table)->required();
  CLI::Option* snapshot = flags.text("--snapshot", "ID", "Read this snapshot", scan.ref);
  CLI::Option* ref = flags.text("--ref", "NAME", "Read this branch or tag", scan.ref)->excludes(snapshot);
  add_as_of(flags, scan.ref)->excludes(snapshot, ref);
  flags.columns("--columns", "Only these columns", scan.columns);
  flags.text("--where", "PREDICATE", "Only rows that pass it", scan.where);
  flags.flag("--lineage", "Add _row_id and _last_updated_sequence_number", scan.with_lineage);
  add_path_mapping(flags, scan.mappings);
}

void add_changes(Flags& flags, app::ChangesOptions& changes) {
  flags.text("TABLE", "", "namespace.table, or a metadata file", changes.table)->required();
  flags.text("--from", "SNAPSHOT", "Changes after this snapshot, branch, tag or time. By default, all", changes.from);
  flags.text("--to", "SNAPSHOT", "Changes up to this one. By default, main", changes.to);
  flags.columns("--identifier", "The columns by which updates pair. By default, the table's own", changes.identifier);
  add_path_mapping(flags, changes.mappings);
}

void add_sql(Flags& flags, app::SqlOptions& sql) {
  flags.text("QUERY", "", "One SELECT in DuckDB's dialect, over tables named as namespace.table", sql.query)
      ->required();
  flags.repeated("--with", "NAME=TABLE[@REF]",
                 "Name a table at a branch, tag, snapshot or time, or its changes as @FROM..TO", sql.scope.with);
  add_as_of(flags, sql.scope.as_of);
}

class Parser {
 public:
  Parser() {
    app_.set_version_flag("--version", "floeline " FLOELINE_VERSION);
    app_.require_subcommand(0, 1);
    app_.footer("Start with: floeline init my-project");
    add<InitCommand>("init", "Write a small working project", "my-project", [](Flags& flags, InitCommand& init) {
      flags.text("DIR", "", "By default, this folder", init.folder);
    });
    add_engine(add_env(add<pipeline::LoadOptions>("load", "Publish files into a table",
                                                  "raw.videos day-1.csv --identifier video_id", add_load)));
    add_engine(
        add_env(add<app::RunCommand>("run", "Bring a pipeline's targets up to its sources", "pipelines/", add_run)));
    add_env(add<app::StatusCommand>("status", "Show lag, recent runs and the last failure", "pipelines/ --max-lag 2h",
                                    add_status));
    add_env(add<app::PublishCommand>("publish", "Publish what run --stage left on its branches",
                                     "pipelines/channels.yaml", add_only_project));
    add_env(add<app::RollbackCommand>("rollback", "Return a pipeline to an earlier run, and pause it",
                                      "pipelines/channels.yaml", add_rollback));
    add_env(add<app::ReplayCommand>("replay", "Try quarantined records again", "pipelines/videos.yaml", add_replay));
    add_env(add<app::PlanCommand>("plan", "Show what run would read, and why", "pipelines/channels.yaml", add_plan));
    add_env(add<app::VerifyCommand>("verify", "Recompute a pipeline's targets and compare", "pipelines/channels.yaml",
                                    add_only_project));
    add<app::TestCommand>("test", "Run a pipeline's given/expect fixtures", "pipelines/", add_only_project);
    add_env(add<app::DiffCommand>("diff", "Show how an environment's tables differ from production's",
                                  "pipelines/ --env dev", add_only_project));
    add_row_output(add_env(
        add<app::SqlOptions>("sql", "Query the catalog's tables", "\"SELECT count(*) FROM raw.videos\"", add_sql)));
    add_row_output(add_env(add<app::ScanOptions>("scan", "Print a table's rows",
                                                 "raw.videos --where \"views > 1000\" -o popular.csv", add_scan)));
    add_row_output(add<app::ChangesOptions>("changes", "Print a table's net changes",
                                            "raw.videos --from 3051729675574597004", add_changes));
    add_row_output(add<app::HistoryOptions>(
        "history", "Print a table's snapshots", "raw.videos", [](Flags& flags, app::HistoryOptions& history) {
          flags.text("TABLE", "", "namespace.table, or a metadata file", history.table)->required();
        }));
    add<lifecycle::AlterCommand>("alter", "Change a table's columns, layout or name",
                                 "raw.videos --rename-column views=view_count", add_alter);
    add<lifecycle::EraseCommand>("erase", "Remove rows from every file and table that holds them",
                                 "raw.users --where \"id = 7\" --downstream pipelines/ --yes", add_erase);
    add_env(add<lifecycle::DropCommand>("drop", "Drop a table, and all that Floeline keeps for it",
                                        "raw.videos --purge --yes", add_drop));
    add_engine(add<app::MaintainCommand>("maintain", "Compact tables, and keep their metadata small",
                                         "raw.videos --dry-run", add_maintain));
    add<app::DoctorCommand>("doctor", "Show a table's health, and what would mend it", "raw.videos", add_doctor);
    add<app::RelocateCommand>(
        "relocate", "Make a warehouse that was copied or moved whole where it now is", "",
        [](Flags& flags, app::RelocateCommand& relocate) {
          flags.repeated("TABLE", "", "Also copy in this table, which lies elsewhere", relocate.tables)
              ->expected(0, -1)
              ->allow_extra_args();
        });
    add_env(
        add<ui::UiCommand>("ui", "Serve a read-only page of pipelines, runs and table health", "pipelines/", add_ui));
    add<PrintText>("schema", "Print the JSON Schema of pipeline files, for editors", "> pipeline.schema.json",
                   [](Flags&, PrintText& schema) { schema.text = app::pipeline_schema(); });
    add<PrintText>("completion", "Print a script that completes commands in a shell", "bash > floeline.bash",
                   add_completion);
    add_common(app_, arguments_);
  }

  Arguments parse(std::span<const char* const> words) {
    if (words.size() > 1 && words[1] == kCompleteCommand) {
      return {.command = PrintText{complete(app_, words.subspan(2))}};
    }
    try {
      app_.parse(static_cast<int>(words.size()), words.data());
    } catch (const CLI::CallForVersion& version) {
      return {.command = PrintText{fmt::format("{}\n", version.what())}};
    } catch (const CLI::CallForHelp&) {
      return {.command = PrintText{app_.help()}};
    } catch (const CLI::ParseError& error) {
      throw usage_error(error, words);
    }
    if (app_.get_subcommands().empty()) {
      throw Error(ErrorKind::Usage, "No command was given")
          .with_hint("The commands are {}. See floeline --help.", join(names_));
    }
    if (arguments_.output_file && !has_format_) {
      arguments_.format = app::format_of(*arguments_.output_file);
    } else if (arguments_.json && !has_format_) {
      arguments_.format = data::RowFormat::JsonLines;
    }
    if (auto* changes = std::get_if<app::ChangesOptions>(&arguments_.command)) {
      changes->sorts = arguments_.format == data::RowFormat::Table;
    }
    return std::move(arguments_);
  }

 private:
  template <typename Options>
  CLI::App& add(Text name, Text summary, Text example, void (*add_flags)(Flags&, Options&)) {
    CLI::App& command = *app_.add_subcommand(name, summary);
    command.footer(fmt::format("Example: floeline {} {}", name, example));
    const auto options = std::make_shared<Options>();
    Flags flags(command);
    add_flags(flags, *options);
    add_common(command, arguments_);
    command.callback([this, options] { arguments_.command = std::move(*options); });
    names_.push_back(name);
    return command;
  }

  CLI::App& add_env(CLI::App& command) {
    Flags(command).value("--env", "NAME",
                         "Use that environment's tables, in the namespaces NAME_*, and write no others",
                         [this](Text name) { env::check_name(arguments_.runtime.env = name); });
    return command;
  }

  void add_engine(CLI::App& command) {
    Flags(command).choice("--engine", {"local", "spark"}, "Where the stages run. By default, in this process",
                          [this](std::size_t engine) { arguments_.runtime.runs_on_spark = engine == 1; });
  }

  void add_row_output(CLI::App& command) {
    Flags flags(command);
    flags.choice("--format", {"table", "csv", "jsonl"}, "By default, table", [this](std::size_t format) {
      arguments_.format = static_cast<data::RowFormat>(format);
      has_format_ = true;
    });
    flags.text("-o,--output", "FILE", "Write to a .parquet, .csv or .jsonl file", arguments_.output_file);
  }

  Error usage_error(const CLI::ParseError& error, std::span<const char* const> words) const {
    const auto commands = app_.get_subcommands();
    if (commands.empty() && words.size() > 1 && *words[1] != '-') {
      return Error(ErrorKind::Usage, "There is no command '{}'", printable(words[1]))
          .with_hint("{}", suggest(words[1], names_));
    }
    return Error(ErrorKind::Usage, "{}", printable(error.what(), 400))
        .with_hint("See floeline {}--help.", commands.empty() ? "" : commands.front()->get_name() + " ");
  }

  CLI::App app_{"Floeline keeps Iceberg tables equal to your queries, reading only what changed.", "floeline"};
  Arguments arguments_;
  std::vector<std::string> names_;
  bool has_format_ = false;
};

}  // namespace

Arguments parse_arguments(std::span<const char* const> words) { return Parser().parse(words); }

}  // namespace floeline::cli
