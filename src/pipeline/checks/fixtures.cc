#include "pipeline/checks/fixtures.h"

#include <algorithm>
#include <filesystem>

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "base/text.h"
#include "catalog/sql/sqlite_catalog.h"
#include "data/changes/row_diff.h"
#include "data/columns/arrow_types.h"
#include "data/columns/row_text.h"
#include "data/scan/table_scan.h"
#include "data/write/row_output.h"
#include "exec/batch_ops.h"
#include "exec/exchange/batch_store.h"
#include "exec/reshape.h"
#include "formats/files.h"
#include "io/local_storage.h"
#include "io/memory_storage.h"
#include "kafka/memory_topic.h"
#include "config/columns.h"
#include "pipeline/load.h"
#include "pipeline/run.h"
#include "sources/streams.h"

namespace floeline::pipeline {
namespace {

namespace fs = std::filesystem;

bool has_rows(const config::FixtureRows& rows) { return rows.file || !rows.json_lines.empty(); }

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
    for (std::size_t i = 0; i < pipeline_.sources.size(); ++i) {
      if (auto* files = std::get_if<config::FileSource>(&pipeline_.sources[i].kind)) {
        files->pattern = fmt::format("{}/*/*", i);
      } else if (auto* topic = std::get_if<config::KafkaSource>(&pipeline_.sources[i].kind)) {
        // A fixture gives rows, not envelopes or Avro.
        topic->format = config::KafkaSource::Format::Json;
        topic->starts_at_latest = false;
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
    const auto source = std::ranges::find(pipeline_.sources, name, &config::Source::name);
    const std::string subfolder = std::to_string(source - pipeline_.sources.begin());
    if (std::holds_alternative<config::KafkaSource>(source->kind)) {
      produce(topics_[name], rows);
      return;
    }
    const auto* table = std::get_if<config::TableSource>(&source->kind);
    if (table == nullptr) {
      if (has_rows(rows)) {
        write(subfolder, rows);
      }
      return;
    }
    const std::string file = has_rows(rows) ? write(subfolder, rows) : write_no_rows(table->table, rows);
    const RunResult loaded = load(environment_, {.target = {.table = table->table, .write = config::WriteMode::Sync},
                                                 .files = {file},
                                                 .columns = rows.columns});
    if (loaded.error) {
      throw loaded.error->at(rows.place);
    }
  }

  RunResult run_pipeline() {
    Streams streams(context_, false,
                    [this](const config::Source& source) { return topics_[source.name].open_consumer(); });
    return run({.context = context_, .catalogs = catalogs_, .streams = &streams}, pipeline_, {});
  }

  std::optional<std::string> difference(const std::string& table_name, const config::FixtureRows& rows) {
    constexpr std::int64_t kShownRows = 10;
    const auto name = config::TableRef::parse(table_name);
    const iceberg::Table table = catalogs_.of(name).load(name.name);
    iceberg::Schema schema = table.metadata->schema();
    exec::RowSourcePtr actual = data::scan_table(context_, table, table.metadata->head(), schema);
    exec::RowSourcePtr expected = exec::rows_of(actual->schema(), {});
    if (has_rows(rows)) {
      std::ranges::for_each(schema.fields, [](iceberg::Field& field) { field.required = false; });
      expected = exec::materialize(
          context_, "Reading files",
          *formats::open_files(context_, {write("expected", rows)}, {.target = schema.fields, .may_promote = false}));
      std::vector<int> columns;
      for (const std::string& column : expected->schema()->field_names()) {
        columns.push_back(column_index(schema, column, "expected", table_name));
      }
      actual = exec::select_columns(actual, columns);
    }
    const data::RowDiff diff =
        data::diff_rows(context_, expected, exec::materialize(context_, "Reading rows", *actual), {});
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
  void produce(kafka::MemoryTopic& topic, const config::FixtureRows& rows) const {
    if (!rows.file) {
      for (const std::string& line : split(rows.json_lines, '\n')) {
        line.empty() ? void() : topic.append(line);
      }
      return;
    }
    exec::for_each_batch(*formats::open_files(context_, {*rows.file}, {.declared = rows.columns}),
                         [&](const exec::Batch& batch) {
                           for (std::int64_t row = 0; row < batch->num_rows(); ++row) {
                             std::string record;
                             data::append_json(record, *batch, row);
                             topic.append(std::move(record));
                           }
                         });
  }

  std::string write(const std::string& subfolder, const config::FixtureRows& rows) {
    constexpr std::int64_t kMaxFixtureBytes = std::int64_t{1} << 30;
    const fs::path name = rows.file ? fs::path(*rows.file).filename() : "rows.jsonl";
    const std::string path = folder_ / subfolder / fmt::format("{:06}", ++files_written_) / name;
    io::LocalStorage storage;
    storage.write(path, rows.file ? storage.read(*rows.file, kMaxFixtureBytes) : rows.json_lines);
    return path;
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
  std::map<std::string, kafka::MemoryTopic> topics_;
  int files_written_ = 0;
};

std::optional<std::string> run_step(Sandbox& sandbox, const config::FixtureStep& step) {
  for (const auto& [source, rows] : step.given) {
    sandbox.give(source, rows);
  }
  const RunResult result = sandbox.run_pipeline();
  const bool fails_as_expected =
      step.failing_audit && result.error && result.error->kind() == ErrorKind::Audit &&
      result.error->message().contains(fmt::format("Audit {} of ", printable(*step.failing_audit)));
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
      const bool lacks_given = error.kind() == ErrorKind::NotFound && error.message().contains("Table");
      failure = error.message() + (lacks_given ? "\nA test starts with no tables: give every source its rows." : "");
      if (error.message().contains("Binder Error")) {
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
