#pragma once

// The options of a Session and of its calls. Unless a comment says otherwise, each is the command-line flag of its
// name, and text is written as for that flag. Later releases may add members at the end.

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <arrow/table.h>

#include "floeline/processor.h"
#include "floeline/results.h"

namespace floeline {

using Names = std::vector<std::string>;
/// In order, such as the names and types of columns.
using Pairs = std::vector<std::pair<std::string, std::string>>;

struct SessionOptions {
  std::optional<std::string> config = {};
  std::optional<std::string> catalog = {};
  std::optional<std::string> env = {};
  std::optional<int> threads = {};
  std::optional<std::string> memory_limit = {};
  std::optional<std::string> spill_dir = {};
  std::optional<std::string> log_format = {};
  /// How many calls may work at once, each with that share of the memory limit. Further ones wait.
  int concurrency = 1;
  /// If set, nothing is logged. It is given a call's warnings, on the caller's thread, as the call succeeds.
  std::function<void(const std::string&)> on_warning = {};
  /// What `cpp:` can name.
  std::vector<Processor> processors = {};
};

/// A pipeline file or a folder, and which of its pipelines are meant.
struct Pipelines {
  Pipelines(std::string path) : path(std::move(path)) {}  // NOLINT(*-explicit-*): most calls give only a path.
  Pipelines(const char* path) : path(path) {}             // NOLINT(*-explicit-*)

  std::string path;
  Names select;
  Names exclude;
  /// --var
  Pairs variables;
};

struct PlanOptions {
  bool full = false;
  std::optional<std::string> where = {};
  Names adopt = {};
  bool replace_rules = false;
  std::optional<std::string> at = {};
};

struct RunOptions {
  bool full = false;
  std::optional<std::string> where = {};
  Names adopt = {};
  bool replace_rules = false;
  std::optional<std::string> at = {};
  bool stage = false;
  bool resume = false;
  bool follow = false;
  Names waive = {};
  Names resync = {};
  std::optional<std::string> from_date = {};
  std::optional<std::string> to_date = {};
  /// Given each pipeline's result as it comes. What it throws ends the call.
  std::function<void(const Result&)> on_result = {};
};

/// The keys of a pipeline's target that have these names.
struct TableOptions {
  Names identifier = {};
  Names partition_by = {};
  Names sort_by = {};
  Pairs properties = {};
  std::optional<int> format_version = {};
  std::optional<std::string> on_schema_change = {};
  /// Each in YAML, such as "not_null: [channel]".
  Names audits = {};
};

struct LoadOptions {
  TableOptions table = {};
  std::optional<std::string> write = {};
  std::optional<std::string> sequence_by = {};
  std::optional<std::string> on_update = {};
  bool replace_rules = false;
  Names track = {};
  /// --column
  Pairs columns = {};
  std::optional<std::string> on_error = {};
  bool again = false;
  /// The flags for text files, such as {"separator", ";"} or {"date_order", "dmy"}.
  Pairs text = {};
};

struct QueryOptions {
  /// The caller's own rows, by the names that the query gives them.
  std::map<std::string, std::shared_ptr<arrow::Table>> rows = {};
  /// --with
  Pairs with = {};
  std::optional<std::string> as_of = {};
  /// Where a table is that the query names without a namespace.
  std::optional<std::string> default_namespace = {};
  /// "file:line" of the query's first line, for errors.
  std::optional<std::string> place = {};
};

struct SyncOptions {
  TableOptions table = {};
  /// The name of the pipeline that owns the table. By default it is the table's own.
  std::optional<std::string> pipeline = {};
  /// These two are as in QueryOptions.
  std::optional<std::string> default_namespace = {};
  std::optional<std::string> place = {};
  bool full = false;
  /// Takes over a table that holds other rows, or other columns, as CREATE OR REPLACE would.
  bool replace = false;
};

/// With none of `overwrite`, `key` and `remove`, the rows are appended.
struct WriteOptions {
  TableOptions table = {};
  QueryOptions query = {};
  /// The rows take the place of all the stored ones, and the table gets their columns.
  bool overwrite = false;
  /// The rows take the place of the stored ones that have their values in these columns. NULL matches nothing.
  Names key = {};
  /// With `key`: a SELECT over `incoming`, which is the rows, and `stored`, which is those that they match. Its result
  /// takes the place of the latter.
  std::optional<std::string> merge = {};
  /// A SELECT of the stored rows to remove, which the main one may read as `removed`.
  std::optional<std::string> remove = {};
};

struct ViewOptions {
  /// By default, the view's own.
  std::optional<std::string> default_namespace = {};
  /// As in QueryOptions.
  std::optional<std::string> place = {};
};

struct ScanOptions {
  std::optional<std::string> snapshot = {};
  std::optional<std::string> ref = {};
  std::optional<std::string> as_of = {};
  Names columns = {};
  std::optional<std::string> where = {};
};

struct ChangesOptions {
  std::optional<std::string> from_snapshot = {};
  std::optional<std::string> to_snapshot = {};
  Names identifier = {};
};

struct MaintainOptions {
  Names only = {};
  std::optional<std::string> where = {};
  std::optional<std::string> expire_older_than = {};
  bool dry_run = false;
};

struct AlterOptions {
  Pairs rename_columns = {};
  Pairs add_columns = {};
  Names drop_columns = {};
  Pairs retype = {};
  std::optional<Names> identifier = {};
  std::optional<Names> partition_by = {};
  std::optional<Names> sort_by = {};
  Pairs properties = {};
  Names remove_properties = {};
  std::optional<int> format_version = {};
  std::optional<std::string> rename_to = {};
  bool yes = false;
  bool dry_run = false;
};

struct DropOptions {
  bool purge = false;
  bool dry_run = false;
};

struct EraseOptions {
  Names downstream = {};
  Names waive = {};
  bool dry_run = false;
};

}  // namespace floeline
