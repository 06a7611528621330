#include "pipeline/definition/pipeline_file.h"

#include "base/text.h"
#include "pipeline/definition/folder.h"
#include "sources/files/files_source.h"
#include "sources/table/table_source.h"
#include "support/fresh_home.h"

namespace floeline::config {
namespace {

using test::fails_with;
using ::testing::ElementsAre;

using pipeline::load_pipeline;
using pipeline::load_pipelines;

class PipelineFile : public test::InFreshHome {
 protected:
  static Pipeline load(std::string_view text) {
    write("p.yaml", text);
    return load_pipeline("p.yaml");
  }
};

/// What follows it starts on line 4, within the target.
const std::string kCopy = "sources: {s: {table: a.s}}\ntargets:\n  - table: a.t\n";

TEST_F(PipelineFile, ReadsEveryKey) {
  const Pipeline pipeline = load(R"yaml(name: videos
sources:
  v: {table: "lake:raw.videos", mode: full, identifier: id}
  f: {files: "in/*.csv", columns: {price: "decimal(9,2)"}, on_error: quarantine}
targets:
  - table: out.videos
    sql: |
      SELECT '${NOT_EXPANDED}'
    identifier: [a, b]
    write: upsert
    sequence_by: at
    on_schema_change: ignore
    max_quarantine: 2.5%
    staging: none
    partition_by: [bucket(16, a), "month(at)"]
    sort_by: a
    stats_columns: []
    properties: {owner: me}
    format_version: 3
    audits:
      - not_null: a
        on_fail: quarantine
        rows: changed
      - unique: [a, b]
      - accepted_values: {column: a, values: [01, ""]}
      - check: a > 0
        on_fail: warn
      - row_count: {min: 1, max_drop: 10}
      - freshness: {column: at, max_age: 2h}
      - references: {columns: a, table: v}
      - sql: SELECT 1
      - {name: sql, sql: SELECT 2}
)yaml");
  EXPECT_EQ(pipeline.name, "videos");
  EXPECT_EQ(pipeline.folder, here_);
  const auto& table = dynamic_cast<const sources::TableSource&>(*pipeline.sources[0]).settings;
  EXPECT_EQ(table.table.catalog, "lake");
  EXPECT_TRUE(table.is_read_whole);
  EXPECT_THAT(table.identifier, ElementsAre("id"));
  const auto& files = dynamic_cast<const sources::FilesSource&>(*pipeline.sources[1]).settings.format;
  EXPECT_EQ(files.columns[0].type.scale, 2);
  EXPECT_TRUE(files.quarantine_bad_rows);

  const Target& target = pipeline.targets[0];
  EXPECT_EQ(target.sql, "SELECT '${NOT_EXPANDED}'\n");
  EXPECT_EQ(target.sql_place, "p.yaml:8");
  EXPECT_EQ(target.write, "upsert");
  EXPECT_EQ(target.on_schema_change, OnSchemaChange::Ignore);
  EXPECT_EQ(target.max_quarantine->of(200), 5);
  EXPECT_EQ(target.staging_branch, false);
  EXPECT_THAT(target.partition_by, ElementsAre("bucket(16, a)", "month(at)"));
  EXPECT_EQ(target.stats_columns, std::vector<std::string>());
  EXPECT_EQ(target.properties.at("owner"), "me");
  EXPECT_EQ(target.format_version, 3);

  std::vector<std::string> names;
  for (const Audit& audit : target.audits) {
    names.push_back(audit.name);
  }
  EXPECT_EQ(join(names, " "),
            "not_null(a) unique(a, b) accepted_values(a) check(a > 0) row_count freshness(at) references(a) sql_2 sql");
  EXPECT_EQ(target.audits[0].on_fail, OnFail::Quarantine);
  EXPECT_TRUE(target.audits[0].changed_rows_only);
  EXPECT_THAT(std::get<AcceptedValuesAudit>(target.audits[2].rule).values, ElementsAre("01", ""));
  EXPECT_EQ(target.audits[3].on_fail, OnFail::Warn);
  EXPECT_EQ(std::get<FreshnessAudit>(target.audits[5].rule).max_age_ms, 7'200'000);
  EXPECT_THAT(std::get<ReferencesAudit>(target.audits[6].rule).to, ElementsAre("a"));
}

TEST_F(PipelineFile, RefusesMistakesWithTheirLine) {
  std::string bomb = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n";
  for (int i = 1; i < 20; ++i) {
    bomb += fmt::format("a{0}: &a{0} [*a{1}, *a{1}, *a{1}, *a{1}, *a{1}, *a{1}, *a{1}, *a{1}]\n", i, i - 1);
  }
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "p.yaml is empty"},
      {"# nothing\n", "p.yaml is empty"},
      {"- a\n", "Expected a pipeline"},
      {std::string("\xFF\xFEn\0a", 5), "not valid UTF-16"},
      {kCopy + "---\n" + kCopy, "p.yaml:4: A second YAML document"},
      {kCopy + "\twrite: sync\n", "p.yaml:4: This line is indented with a tab"},
      {kCopy + "    sql: \"SELECT 1\n", "Not valid YAML"},
      {kCopy + "    sql: !include q.sql\n", "p.yaml:4: YAML tags"},
      {bomb, "Aliases expand"},
      {"a: &a [*a]", "inside the value"},
      {"a: " + std::string(100'000, '[') + std::string(100'000, ']'), "nested more than 64"},
      {kCopy + "    table: a.u\n", "p.yaml:4: The key 'table' is given twice"},
      {kCopy + "    identifer: id\n", "p.yaml:4: Unknown key 'identifer'"},
      {kCopy + "    identifer: id\n", "Did you mean 'identifier'?"},
      {kCopy + "    identifier: {a: b}\n", "p.yaml:4: 'identifier' must be a single value, but it is a map"},
      {kCopy + "    identifier: [a, a]\n", "lists 'a' twice"},
      {kCopy + "    write:\n    sql: x\n", "p.yaml:4: 'write' must be a single value, but it is empty"},
      {kCopy + "    write: upsrt\n", "Did you mean 'upsert'?"},
      {kCopy + "    write: upsert\n", "p.yaml:4: 'write: upsert' needs an identifier"},
      {kCopy + "    sequence_by: at\n", "'sequence_by' needs an identifier"},
      {kCopy + "    sql: x\n    sql_file: y\n", "p.yaml:5: A target has both"},
      {kCopy + "    sql_file: gone.sql\n", "p.yaml:4: Cannot open gone.sql"},
      {kCopy + "    format_version: 1\n", "must be 2 or 3"},
      {kCopy + "    max_quarantine: 101%\n", "from 0% to 100%"},
      {kCopy + "    write: ${FLOELINE_UNSET}\n", "p.yaml:4: The environment variable FLOELINE_UNSET is not set"},
      {kCopy + "    write: ${OPEN\n", "never closed"},
      {kCopy + "  - table: a.t\n", "p.yaml:4: a.t is a target twice"},
      {kCopy + "  - table: a.s\n", "both a target and the source 's'"},
      {kCopy + "  - table: bare\n", "p.yaml:4: "},
      {kCopy + "  - sql: x\n", "p.yaml:4: 'table' is missing"},
      {kCopy + "    audits: [{unique: a, on_fail: quarantine}]\n", "cannot quarantine"},
      {kCopy + "    audits: [{unique: a, not_null: a}]\n", "has both"},
      {kCopy + "    audits: [{name: a}]\n", "no rule"},
      {kCopy + "    audits: [{name: a, sql: x}, {name: a, sql: y}]\n", "Two audits"},
      {kCopy + "    audits: [{row_count: {min: 2, max: 1}}]\n", "can never pass"},
      {kCopy + "    audits: [{freshness: {column: a, max_age: 5}}]\n", "Give a duration"},
      {kCopy + "    audits: [{references: {columns: a, table: s, to: [a, b]}}]\n", "one column for each"},
      {kCopy + "name: a/b\n", "cannot be named"},
      {kCopy + "tests: [{given: {z: []}, expect: []}]\n", "no source 'z'"},
      {kCopy + "tests: [{given: {s: []}}]\n", "expects nothing"},
      {kCopy + "tests: [{expect: [1]}]\n", "A row must be a map"},
      {kCopy + "tests: [{expect_audit_failure: z}]\n", "no audit 'z'"},
      {kCopy + "  - table: a.u\ntests: [{expect: []}]\n", "several targets"},
      {"sources: {s: {table: a.s}, r: {table: a.r}}\ntargets: [{table: a.t}]", "copies the only source"},
      {"sources: {s: {table: a.s}, S: {table: a.r}}", "only in case"},
      {"sources: {Previous: {table: a.s}}", "cannot be named"},
      {"sources: {s: {table: a.s, files: x}}", "one of 'table', 'files' and 'kafka'"},
      {"sources: {s: {files: x, mode: full}}", "Unknown key 'mode' in a file source"},
      {"sources:\n  s: {files: x, columns: {a: strng}}", "p.yaml:2: "},
      {"sources: {s: {files: x, columns: {a: decimal(9,2)}}}", "put quotes around a type"},
  };
  for (const auto& [text, message] : cases) {
    EXPECT_TRUE(fails_with(ErrorKind::Config, message, [&] { load(text); })) << printable(text, 200);
  }
}

TEST_F(PipelineFile, RefusesMistakesInStreams) {
  const std::string topic = "sources: {s: {kafka: {brokers: b, topic: t";
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {kCopy + "    on_update: patch", "needs an identifier"},
           {kCopy + "    keep_tombstones: 7d", "needs 'sequence_by'"},
           {topic + ", format: avro}}}", "needs 'schema_registry'"},
           {topic + ", max_record_bytes: 2GB}}}", "at most 768"},
           {topic + ", start: latest}, start: earliest}}", "both within 'kafka' and beside it"}}) {
    EXPECT_TRUE(fails_with(ErrorKind::Config, message, [&] { load(text); })) << text;
  }
}

TEST_F(PipelineFile, TakesWindowsFilesAliasesAndVariables) {
  set("FLOELINE_SPACE", "raw");
  write("q.sql", "\xEF\xBB\xBFSELECT 1\r\n");
  const Pipeline pipeline = load(
      "\xEF\xBB\xBF---\r\nsources:\r\n  s:\r\n    table: ${FLOELINE_SPACE}.${FLOELINE_UNSET:-s}\r\ntargets:\r\n"
      "  - &first {table: a.t, sql_file: q.sql, identifier: \"$${id}\"}\r\n  - {<<: *first, table: a.u}\r\n");
  EXPECT_EQ(pipeline.name, "p");
  EXPECT_EQ(dynamic_cast<const sources::TableSource&>(*pipeline.sources[0]).settings.table.to_string(), "raw.s");
  EXPECT_EQ(pipeline.targets[1].table.to_string(), "a.u");
  EXPECT_EQ(pipeline.targets[1].sql, "SELECT 1\n");
  EXPECT_EQ(pipeline.targets[1].sql_place, "q.sql:1");
  EXPECT_THAT(pipeline.targets[1].identifier, ElementsAre("${id}"));
}

TEST_F(PipelineFile, FixturesKeepTheSpellingOfValues) {
  const Pipeline pipeline = load(kCopy + R"(tests:
  - name: one
    given:
      s:
        - {a: 1.10, b: "1", c: 007, d: true, e: yes, f: null, g: NULL, h: , i: [-1e5, {j: "\"\n"}], null: +1}
    expect: []
  - steps:
      - given: {s: in.csv}
      - expect: {a.t: {rows: [{a: 1}], columns: {a: int}}}
)");
  const FixtureStep& step = pipeline.tests[0].steps[0];
  EXPECT_EQ(step.given[0].second.json_lines,
            R"({"a":1.10,"b":"1","c":"007","d":true,"e":"yes","f":null,"g":"NULL","h":null,)"
            R"("i":[-1e5,{"j":"\"\n"}],"null":"+1"})"
            "\n");
  EXPECT_EQ(step.expect[0].first, "a.t");
  EXPECT_EQ(pipeline.tests[1].steps[0].given[0].second.file, here_ + "/in.csv");
  EXPECT_EQ(pipeline.tests[1].steps[1].expect[0].second.columns[0].type.id, iceberg::TypeId::Int);
}

TEST_F(PipelineFile, LoadsAFolder) {
  EXPECT_TRUE(fails_with(ErrorKind::Config, "no pipeline", [] { load_pipelines("."); }));
  write("b.yml", kCopy);
  write("a/c.yaml", kCopy);
  write("floeline.yaml", "");
  write("staging.yaml", "catalog: {}");
  write(".github/ci.yaml", "on: push");
  const std::vector<Pipeline> pipelines = load_pipelines(".");
  ASSERT_EQ(pipelines.size(), 2);
  EXPECT_EQ(pipelines[0].name, "c");
  write("a/b.yaml", kCopy);
  EXPECT_TRUE(fails_with(ErrorKind::Config, "both named 'b'", [] { load_pipelines("."); }));
}

}  // namespace
}  // namespace floeline::config
