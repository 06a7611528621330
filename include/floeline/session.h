#pragma once

// Floeline as a library. It needs C++20.

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <arrow/record_batch.h>

#include "floeline/options.h"
#include "floeline/results.h"

namespace floeline {

namespace api {
class Workspaces;
}

/// A stream of rows, which can be read once. It may outlive its Session.
using Rows = std::shared_ptr<arrow::RecordBatchReader>;

/// The commands as calls, with catalogs that stay open in between. Any thread may call, and a copy is the same session.
/// Calls throw Failure. It installs no signal handler.
class [[gnu::visibility("default")]] Session {
 public:
  explicit Session(const SessionOptions& options = {});
  /// For Floeline's own Python package.
  explicit Session(std::shared_ptr<api::Workspaces> workspaces) : workspaces_(std::move(workspaces)) {}

  /// Ends the calls that are in progress, which throw TransientError. It is safe in a signal handler.
  void stop() const;

  // Pipelines.

  /// Gives the last result. A pipeline that fails holds back only those that read it, and is thrown at the end.
  Result run(const Pipelines& pipelines, const RunOptions& options = {}) const;
  std::vector<Plan> plan(const Pipelines& pipelines, const PlanOptions& options = {}) const;
  std::vector<Comparison> verify(const Pipelines& pipelines) const;
  std::vector<TestResult> test(const Pipelines& pipelines) const;
  /// For a session with an `env`.
  std::vector<Comparison> diff(const Pipelines& pipelines) const;
  std::vector<Status> status(const Pipelines& pipelines) const;
  Result publish(const Pipelines& pipelines) const;
  Result rollback(const Pipelines& pipelines, const std::optional<std::string>& to = {}) const;
  Result replay(const Pipelines& pipelines, const std::optional<std::string>& where = {}) const;

  // Writing.

  Result load(const std::string& table, const Names& files, const LoadOptions& options = {}) const;
  /// The rows go by way of a temporary Parquet file in the spill folder.
  Result load(const std::string& table, const Rows& rows, const LoadOptions& options = {}) const;
  /// Makes the table equal to the SELECT, from what has changed since the last call: a pipeline with no file.
  Result sync(const std::string& table, const std::string& select, const SyncOptions& options = {}) const;
  /// One change to the table, with the rows of the SELECT, in one commit.
  Result write(const std::string& table, const std::string& select, const WriteOptions& options = {}) const;
  /// Stores an Iceberg view, in place of any of that name.
  void create_view(const std::string& name, const std::string& select, const ViewOptions& options = {}) const;

  // Reading.

  Rows sql(const std::string& select, const QueryOptions& options = {}) const;
  Rows scan(const std::string& table, const ScanOptions& options = {}) const;
  Rows changes(const std::string& table, const ChangesOptions& options = {}) const;
  Rows history(const std::string& table) const;
  /// The tables and views of `[catalog:]namespace`, or of the whole default catalog.
  std::vector<Relation> tables(const std::optional<std::string>& name_space = {}) const;
  /// Whether the catalog of that name could store a view.
  bool has_views(const std::string& name) const;
  /// The SELECT of a view, unless it has none in DuckDB's dialect.
  std::optional<std::string> view_query(const std::string& name) const;
  Comments comments(const std::string& table) const;

  // Tables. The call stands for the --yes of `drop` and `erase`.

  /// What is left out stays as it is.
  void set_comments(const std::string& table, const Comments& comments) const;
  Report maintain(const std::string& table, const MaintainOptions& options = {}) const;
  Report alter(const std::string& table, const AlterOptions& options) const;
  /// Also for a view.
  Report drop(const std::string& table, const DropOptions& options = {}) const;
  /// Drops the tables of the session's `env`.
  Report drop_env(const DropOptions& options = {}) const;
  Report erase(const std::string& table, const std::string& where, const EraseOptions& options = {}) const;

 private:
  std::shared_ptr<api::Workspaces> workspaces_;
};

}  // namespace floeline
