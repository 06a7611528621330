#pragma once

#include <functional>
#include <map>

#include "cluster/shuffle_file.h"
#include "cluster/wire.h"
#include "engine/bad_rows.h"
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
  WorkerContext(const Context& context, WorkerOptions equipment);

  [[nodiscard]] const Context& context() const { return context_; }
  [[nodiscard]] const WorkerOptions& equipment() const { return equipment_; }
  std::shared_ptr<io::Storage> storage(const Json& access);
  sql::Session& session();
  void release_sources() const;

  std::vector<std::string> warnings;
  /// The last one that was used, and what it was made from. Every task of a stage needs the same, and it may be large.
  std::pair<std::string, std::shared_ptr<const exec::BloomFilter>> key_filter;

 private:
  Events events_;
  Context context_;
  WorkerOptions equipment_;
  std::map<std::string, std::shared_ptr<io::Storage>> storages_;
  std::optional<sql::Session> own_session_;
};

/// What one task has at hand.
class TaskContext {
 public:
  /// `scratch` names the folder for shuffle files.
  TaskContext(WorkerContext& shop, const Json& scratch);
  ~TaskContext();
  TaskContext(const TaskContext&) = delete;
  TaskContext& operator=(const TaskContext&) = delete;

  [[nodiscard]] const Context& context() const { return worker_.context(); }
  [[nodiscard]] const WorkerOptions& equipment() const { return worker_.equipment(); }
  [[nodiscard]] std::shared_ptr<io::Storage> storage(const Json& access) const { return worker_.storage(access); }
  /// Queries take turns at it.
  [[nodiscard]] sql::Session& session() const { return worker_.session(); }
  [[nodiscard]] iceberg::Table table(const Json& json) const;
  /// The driver is given them with the result.
  [[nodiscard]] engine::BadRows& bad_rows() { return bad_rows_; }

  ShuffleFile leave(ShuffleWriter& rows);
  ShuffleFile leave(const exec::RowSource& rows, std::uint64_t bucket = 0);
  /// Notes any other file that the result names. Its record is good only while they all exist.
  void note_left(const std::string& location, std::int64_t size_bytes) { left_.emplace(location, size_bytes); }
  [[nodiscard]] const std::map<std::string, std::int64_t>& left() const { return left_; }

  [[nodiscard]] auto& last_key_filter() { return worker_.key_filter; }
  /// Those since the task began.
  [[nodiscard]] std::vector<std::string>& warnings() { return worker_.warnings; }

 private:
  WorkerContext& worker_;
  std::shared_ptr<io::Storage> scratch_;
  std::string folder_;
  engine::BadRows bad_rows_;
  std::map<std::string, std::int64_t> left_;
};

}  // namespace floeline::cluster
