#include "pipeline/checks/fixtures.h"

#include <algorithm>
#include <filesystem>

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "base/text.h"
#include "catalog/sql/sqlite_catalog.h"
#include "config/columns.h"
#include "data/columns/arrow_types.h"
#include "data/columns/row_text.h"
#include "data/write/row_output.h"
#include "exec/reshape.h"
#include "io/local_storage.h"
#include "io/memory_storage.h"
#include "pipeline/definition/dependencies.h"
#include "pipeline/load.h"
#include "pipeline/observer.h"
#include "pipeline/run.h"

namespace floeline::pipeline {
namespace {

namespace fs = std::filesystem;

/// Notes the audits that stop a run.
class FailedAudits final : public RunObserver {
 public:
  RunResult watch(const config::Pipeline& /*pipeline*/, const std::function<RunResult()>& run) override {
    return run();
  }
  void attempt_began(const RunIdentity& /*run*/) override { names.clear(); }
  void table_opened(const config::TableRef& /*name*/, const iceberg::Table& /*table*/) override {}

  void audit_ended(AuditResult audit) override {
    if (audit.outcome == "failed") {
      names.push_back(std::move(audit.name));
    }
  }

  std::vector<std::string> names;
};

/// A pipeline with its own catalogs, and its own folder for the files that it is given.
class Sandbox {
 public:
  Sandbox(const Context& context, config::Pipeline pipeline)
      : context_(context),
        pipeline_(std::move(pipeline)),
        folder_(fs::absolute(context.spill_dir) / ("floeline-test-" + context.random.uuid())),
        catalogs_("default", [&context](const std::string& name) {
          return catalog::open_sqlite_catalog(context, {.name = name, .path = ":memory:", .warehouse = "memory://test"},
                                              std::make_shared<io::MemoryStorage>());
        }) {
    pipeline_.folder = folder_;
    for (sources::SourcePtr& source : pipeline_.sources) {
      if (source->table() == nullptr) {
        const sources::StandIn stand_in = source->stand_in(context, folder_ / std::to_string(givers_.size()));
        givers_[source->name] = stand_in.give;
        source = stand_in.source;
      }
    }
  }

  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;

  ~Sandbox() {
    std::error_code ignored;
    fs::remove_all(folder_, ignored);
  }

  void give(const std::string& name, const config::FixtureRows& rows) {
    const sources::Source* source = find_source(pipeline_, name);
    if (source == nullptr) {
      throw Error(ErrorKind::Config, "{}: The pipeline does not read {}", rows.place, printable(name));
    }
    const config::TableRef* table = source->table();
    if (table == nullptr) {
      givers_.at(name)(rows);
      return;
    }
    const std::string file = rows.is_empty() ? write_no_rows(*table, rows) : write(rows);
    const RunResult loaded =
        load(environment_,
             {.target = {.table = *table, .write = "sync"}, .files = {file}, .format = {.columns = rows.columns}});
    if (loaded.error) {
      throw loaded.error->at(rows.place);
    }
  }

  RunResult run_pipeline(RunObserver& observer) {
    return run({.context = context_, .catalogs = catalogs_, .observer = &observer}, pipeline_, {});
  }

  /// Whether a source's table has yet to be given.
  bool lacks_tables() {
    return std::ranges::any_of(pipeline_.sources, [&](const sources::SourcePtr& source) {
      return source->table() != nullptr && !catalogs_.of(*source->table()).find(source->table()->name);
    });
  }

  std::optional<std::string> difference(const std::string& table_name, const config::FixtureRows& rows) {
    constexpr std::int64_t kShownRows = 10;
    engine::Engine& engine = *environment_.engine;
    const auto name = config::TableRef::parse(table_name);
    const iceberg::Table table = catalogs_.of(name).load(name.name);
    iceberg::Schema schema = table.metadata->schema();
    exec::RowSourcePtr actual = engine.scan(table, table.metadata->head(), schema, {}, std::nullopt);
    exec::RowSourcePtr expected = exec::rows_of(actual->schema(), {});
    if (!rows.is_empty()) {
      std::ranges::for_each(schema.fields, [](iceberg::Field& field) { field.required = false; });
      expected = engine.keep("Reading files", formats::open_files(context_, {write(rows)},
                                                                  {.target = schema.fields, .may_promote = false}));
      std::vector<int> columns;
      for (const std::string& column : expected->schema()->field_names()) {
        columns.push_back(config::column_index(schema, column, "expected", table_name));
      }
      actual = exec::select_columns(actual, columns);
    }
    const data::RowDiff diff = engine.diff(expected, engine.keep("Reading rows", actual), {});
    if (diff.counts.total() == 0) {
      return std::nullopt;
    }
    std::string text = fmt::format("{}: {} is not as expected.", rows.place, table_name);
    const auto show = [&](std::string_view what, std::int64_t count, const exec::RowSourcePtr& side) {
      if (count > 0) {
        const exec::Batch sample = exec::head(*exec::first_columns(side, actual->schema()->num_fields()), kShownRows);
        text += fmt::format("\n{} {}:\n{}", format_count(count, "row"), what, data::format_table(*sample, "  "));
      }
    };
    show("missing", diff.counts.deleted, diff.removed);
    show("not expected", diff.counts.inserted, diff.added);
    return text;
  }

 private:
  [[nodiscard]] std::string write(const config::FixtureRows& rows) const {
    return sources::write_fixture_file(folder_ / "tables", rows);
  }

  /// As Parquet, which has columns even then.
  std::string write_no_rows(const config::TableRef& name, const config::FixtureRows& rows) {
    const std::optional<iceberg::Table> table = catalogs_.of(name).find(name.name);
    if (!table && rows.columns.empty()) {
      throw Error(ErrorKind::Config, "{}: without rows, {} needs its columns: {{rows: [], columns: {{id: long}}}}",
                  rows.place, name.to_string());
    }
    const std::string path = folder_ / fmt::format("empty-{}.parquet", ++files_written_);
    const auto file = io::LocalStorage().create(path);
    const exec::SchemaPtr schema = data::to_arrow(table ? table->metadata->schema().fields : rows.columns);
    data::open_row_output(data::RowFormat::Parquet, schema, *file)->finish();
    file->finish();
    return path;
  }

  const Context& context_;
  config::Pipeline pipeline_;
  fs::path folder_;
  config::Catalogs catalogs_;
  Environment environment_{.context = context_, .catalogs = catalogs_};
  /// By name, for the sources that have stand-ins.
  std::map<std::string, std::function<void(const config::FixtureRows&)>> givers_;
  int files_written_ = 0;
};

std::optional<std::string> run_step(Sandbox& sandbox, const config::FixtureStep& step) {
  for (const auto& [source, rows] : step.given) {
    sandbox.give(source, rows);
  }
  FailedAudits failed;
  const RunResult result = sandbox.run_pipeline(failed);
  const bool fails_as_expected = step.failing_audit && result.error && result.error->kind() == ErrorKind::Audit &&
                                 std::ranges::contains(failed.names, *step.failing_audit);
  if (result.error && !fails_as_expected) {
    throw Error(*result.error);
  }
  if (step.failing_audit && !fails_as_expected) {
    return fmt::format("The audit {} should have stopped the run, but it passed.", *step.failing_audit);
  }
  for (const auto& [table, rows] : step.expect) {
    if (auto difference = sandbox.difference(table, rows)) {
      return difference;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> run_fixture(const Context& context, const config::Pipeline& pipeline,
                                       const config::Fixture& fixture) {
  Sandbox sandbox(context, pipeline);
  for (std::size_t i = 0; i < fixture.steps.size(); ++i) {
    std::optional<std::string> failure;
    try {
      failure = run_step(sandbox, fixture.steps[i]);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::Interrupted || error.kind() == ErrorKind::Transient) {
        throw;
      }
      const bool lacks_given = error.kind() == ErrorKind::NotFound && sandbox.lacks_tables();
      failure = error.message() + (lacks_given ? "\nA test starts with no tables: give every source its rows." : "");
      if (error.cause() == ErrorCause::QueryDoesNotBind) {
        *failure += "\nIf the given rows lack a column, or suggest the wrong type, declare it under columns:.";
      }
    }
    if (failure) {
      return fixture.steps.size() == 1 ? *failure : fmt::format("Step {}: {}", i + 1, *failure);
    }
  }
  return std::nullopt;
}

}  // namespace floeline::pipeline
