#pragma once

// A pipeline file as checked values. docs/pipelines.md says what they mean.

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/error.h"
#include "catalog/catalog.h"
#include "config/sink.h"
#include "config/spark.h"

namespace floeline::exec {
struct Processor;
}

namespace floeline::sources {
class Source;
}

namespace floeline::config {

struct Node;

/// `namespace.table` or `catalog:namespace.table`.
struct TableRef {
  /// Empty for the default catalog.
  std::string catalog;
  catalog::TableName name;

  /// Throws Usage.
  static TableRef parse(std::string_view text);
  [[nodiscard]] std::string to_string() const { return (catalog.empty() ? "" : catalog + ":") + name.to_string(); }
};

enum class OnSchemaChange : std::uint8_t { Add, Fail, Ignore };
enum class OnFail : std::uint8_t { Fail, Warn, Quarantine };

/// A number of rows, or a share of them such as "10%".
struct Amount {
  double value = 0;
  bool is_percent = false;

  [[nodiscard]] double of(std::int64_t rows) const {
    return is_percent ? value / 100 * static_cast<double>(rows) : value;
  }
};

struct NotNullAudit {
  std::vector<std::string> columns;
};
struct UniqueAudit {
  std::vector<std::string> columns;
};
struct AcceptedValuesAudit {
  std::string column;
  std::vector<std::string> values;
};
struct CheckAudit {
  std::string expression;
};
struct RowCountAudit {
  std::optional<std::int64_t> min;
  std::optional<std::int64_t> max;
  std::optional<Amount> max_drop;
};
struct FreshnessAudit {
  std::string column;
  std::int64_t max_age_ms = 0;
};
/// `table` is a source's name or a table of the catalog. `to` has one column for each of `columns`.
struct ReferencesAudit {
  std::vector<std::string> columns;
  std::string table;
  std::vector<std::string> to;
};
struct SqlAudit {
  std::string sql;
};

struct Audit {
  /// As given, or made from the rule, such as "not_null(channel)". Unique within its target.
  std::string name;
  std::variant<NotNullAudit, UniqueAudit, AcceptedValuesAudit, CheckAudit, RowCountAudit, FreshnessAudit,
               ReferencesAudit, SqlAudit>
      rule;
  OnFail on_fail = OnFail::Fail;
  /// `rows: changed`
  bool changed_rows_only = false;
  std::string place;
};

/// `maintenance:`, whose keys are the flags of `floeline maintain`.
struct Maintenance {
  /// Names of steps. Empty for all.
  std::vector<std::string> only;
  std::optional<std::int64_t> top;
  std::optional<bool> manifest_per_partition;
  std::optional<std::vector<std::string>> stats_columns;
  std::optional<std::int64_t> expire_older_than_ms;
  /// Under `run --follow`, the wait between rounds.
  std::optional<std::int64_t> interval_ms;
};

struct Target {
  TableRef table;
  /// From `sql` or `sql_file`. With neither, and no processor, the pipeline has one source, which is copied.
  std::optional<std::string> sql;
  /// Where the SQL's first line is, or `python` or `cpp`.
  std::string sql_place;
  /// `module:function`
  std::optional<std::string> python;
  /// The name of a processor that is compiled into the program.
  std::optional<std::string> cpp;
  /// In place of the processor's own.
  std::optional<std::string> version;
  /// Set by whoever can load the code, with the identifier and audits that it declares.
  std::shared_ptr<const exec::Processor> processor;
  std::vector<std::string> identifier;
  /// The name of a write mode. The default depends on what the query reads.
  std::optional<std::string> write;
  std::optional<std::string> sequence_by;
  /// For a history, the columns in which a change starts a version. Empty for all.
  std::vector<std::string> track;
  /// `on_update: patch`
  bool patches = false;
  /// Whether `on_update` is given at all. Otherwise the table's own holds.
  bool names_on_update = false;
  /// None to keep them for ever.
  std::optional<std::int64_t> keep_tombstones_ms;
  OnSchemaChange on_schema_change = OnSchemaChange::Add;
  /// A `sync` target then has the query's columns in its order, and none that others added, as a table that is replaced
  /// would.
  bool has_exact_columns = false;
  std::vector<Audit> audits;
  std::optional<Amount> max_quarantine;
  /// False for `staging: none`. The default depends on what the query reads.
  std::optional<bool> staging_branch;
  std::optional<Maintenance> maintenance;
  /// False for `maintenance: false`, which turns off what is done unasked too.
  bool is_maintained = true;
  std::vector<Sink> sinks;

  // A load applies these only to a table that it creates.
  std::vector<std::string> partition_by;
  std::vector<std::string> sort_by;
  std::optional<std::vector<std::string>> stats_columns;
  iceberg::Properties properties;
  int format_version = 2;

  std::string place;

  [[nodiscard]] bool is_copy() const { return !sql && !python && !cpp && !processor; }
  /// Whether one of its audits does.
  [[nodiscard]] bool quarantines() const;
};

/// Rows of a fixture: JSON Lines made from the YAML rows, or a CSV, JSON Lines or Parquet file's absolute path.
struct FixtureRows {
  std::string json_lines;
  std::optional<std::string> file;
  /// `columns:`, for types that the rows cannot show.
  std::vector<iceberg::Field> columns;
  std::string place;

  [[nodiscard]] bool is_empty() const { return !file && json_lines.empty(); }
};

/// One run: the sources named in `given` now hold (or, for files, receive) these rows, and the others are as they were.
struct FixtureStep {
  std::vector<std::pair<std::string, FixtureRows>> given;
  /// By target table. Only the columns that the rows name are compared, in any order of rows.
  std::vector<std::pair<std::string, FixtureRows>> expect;
  /// `expect_audit_failure:` names the audit that must stop this run.
  std::optional<std::string> failing_audit;
};

/// An entry of `tests:`. It has `given` and `expect` itself, or a list of `steps` that do.
struct Fixture {
  std::string name;
  std::vector<FixtureStep> steps;
  std::string place;
};

struct Pipeline {
  // A name becomes part of branches' names.
  static constexpr std::size_t kMaxNameLength = 128;
  static bool is_allowed_in_name(unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-'; }

  /// It defaults to the file's name.
  std::string name;
  /// The file as the user named it, and its absolute folder.
  std::string file;
  std::string folder;
  std::vector<std::shared_ptr<const sources::Source>> sources;
  std::vector<Target> targets;
  std::vector<Fixture> tests;
  std::optional<Spark> spark;
  /// `spark:` as it is written, which alone shows the settings that it leaves to the project.
  std::shared_ptr<const Node> spark_keys;
  std::vector<std::string> tags;
  /// Why it cannot run. It then has as much as could be read of it, so that those that read its targets are held back.
  std::optional<Error> fault;
};

}  // namespace floeline::config
