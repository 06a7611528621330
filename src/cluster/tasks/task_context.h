#pragma once

#include <functional>
#include <map>

#include "cluster/tasks/shuffle_file.h"
#include "cluster/tasks/wire.h"
#include "engine/bad_rows.h"
#include "engine/checkpoint_store.h"
#include "exec/exchange/bloom_filter.h"
#include "exec/processor.h"
#include "sql/session.h"

namespace floeline::cluster {

class TaskContext;

/// From a task's description to its result. It may run more than once, so it leaves only files with fresh names.
using TaskKind = Json (*)(TaskContext&, const Json&);

/// What a process gives the tasks that it runs.
struct WorkerOptions {
  std::map<std::string, TaskKind> kinds;
  std::function<std::shared_ptr<const exec::Processor>(const std::string& key)> find_processor;
  /// For tables whose storage cannot be described, as in memory.
  std::shared_ptr<io::Storage> other_storage;
  /// If null, the worker opens one when it is first needed.
  sql::Session* session = nullptr;
};

/// What a worker keeps from one task to the next, because opening it takes longer than a small task.
class WorkerContext {
 public:
  /// It has events of its own, so that a task's warnings and counts can go back to the driver.
  WorkerContext(const Context& context, WorkerOptions options);

  [[nodiscard]] const Context& context() const { return context_; }
  [[nodiscard]] const WorkerOptions& options() const { return options_; }
  std::shared_ptr<io::Storage> storage(const Json& access);
  sql::Session& session();
  void release_sources() const;

  // Of the task that is running.
  std::vector<std::string> warnings;
  std::atomic<bool> has_lost_rows = false;

  /// The last key filter and its fingerprint. Every task of a stage needs the same one, and it may be large.
  std::pair<std::string, std::shared_ptr<const exec::BloomFilter>> key_filter;

 private:
  Events events_;
  Context context_;
  WorkerOptions options_;
  std::map<std::string, std::shared_ptr<io::Storage>> storages_;
  std::optional<sql::Session> own_session_;
};

/// What one task works with.
class TaskContext {
 public:
  /// `scratch` describes the folder for its shuffle files.
  TaskContext(WorkerContext& worker, const Json& scratch);
  ~TaskContext();
  TaskContext(const TaskContext&) = delete;
  TaskContext& operator=(const TaskContext&) = delete;

  [[nodiscard]] const Context& context() const { return worker_.context(); }
  [[nodiscard]] const WorkerOptions& options() const { return worker_.options(); }
  [[nodiscard]] std::shared_ptr<io::Storage> storage(const Json& access) const { return worker_.storage(access); }
  [[nodiscard]] ShuffleStorage shuffle_storage(const Json& access) const {
    return {.storage = storage(access), .is_lost = &worker_.has_lost_rows};
  }
  /// It runs one query at a time.
  [[nodiscard]] sql::Session& session() const { return worker_.session(); }
  [[nodiscard]] iceberg::Table table(const Json& json) const;
  /// They go to the driver with the result.
  [[nodiscard]] engine::BadRows& bad_rows() { return bad_rows_; }

  /// The folder of its shuffle files and its record.
  [[nodiscard]] engine::CheckpointStore& scratch() { return scratch_; }
  ShuffleFile save(ShuffleWriter& rows);
  ShuffleFile save(const exec::RowSource& rows, std::uint64_t bucket = 0);
  /// Notes a table file that the result names. A rerun reuses the result only if all its files still exist.
  void note_file(const std::string& location, std::int64_t size_bytes) { files_.emplace(location, size_bytes); }
  [[nodiscard]] const engine::CheckpointStore::Files& files() const { return files_; }

  [[nodiscard]] auto& last_key_filter() { return worker_.key_filter; }
  /// Those since the task began.
  [[nodiscard]] std::vector<std::string>& warnings() { return worker_.warnings; }

 private:
  WorkerContext& worker_;
  engine::CheckpointStore scratch_;
  engine::BadRows bad_rows_;
  engine::CheckpointStore::Files files_;
};

}  // namespace floeline::cluster
