#pragma once

#include <deque>
#include <set>

#include "cluster/scheduler.h"
#include "cluster/tasks/shuffle_file.h"
#include "engine/engine.h"

namespace floeline::cluster {

/// The driver's side of one run: it sizes stages, has their tasks run, and keeps track of what they leave.
class Cluster {
 public:
  /// The folder of one client's shuffle files and records. It is chosen when first used.
  struct Scratch {
    engine::Client client;
    std::shared_ptr<io::Storage> storage;
    std::string folder;
    /// Whether a rerun chooses the same folder. Tasks then checkpoint their results there.
    bool is_shared = false;
  };

  struct Stage {
    std::string name;
    const char* kind = nullptr;
    std::size_t task_count = 0;
    std::function<Json(std::size_t task)> describe;
    /// Set if its tasks leave files of this table, and no shuffle files.
    const iceberg::Table* writes_to = nullptr;
  };

  Cluster(const Context& context, Scheduler& scheduler, config::Spark settings,
          std::function<std::shared_ptr<io::Storage>()> open_scratch);
  /// Removes what no rerun would find.
  ~Cluster();
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;

  [[nodiscard]] const Context& context() const { return context_; }
  [[nodiscard]] const config::Spark& settings() const { return settings_; }
  data::IndexNotes& index_notes() { return index_notes_; }
  [[nodiscard]] std::size_t slots();
  /// The rows in one full task for each slot.
  [[nodiscard]] std::int64_t rows_at_once() { return static_cast<std::int64_t>(slots()) * settings_.rows_per_task; }
  /// Fewer are not worth a task of their own.
  [[nodiscard]] std::int64_t least_rows_per_task() const { return (settings_.rows_per_task + 31) / 32; }
  /// At least one, and the same in a rerun on a cluster of another size.
  [[nodiscard]] std::size_t task_count(std::int64_t rows);

  /// As bundle_starts(), with one bundle for each task. `rows` holds each item's count.
  [[nodiscard]] std::vector<std::size_t> divide(std::span<const std::int64_t> rows);

  void work_for(engine::Client client) { current_ = &scratches_.emplace_back(std::move(client)); }
  [[nodiscard]] Scratch& scratch();
  void return_to(Scratch& space) { current_ = &space; }
  /// An empty index, for the current scratch folder.
  [[nodiscard]] ShuffleFiles shuffle_files(exec::SchemaPtr schema) {
    return {context_, {.storage = scratch().storage, .is_lost = &has_lost_rows_}, std::move(schema)};
  }

  /// The tasks' results, in order. Throws the first failure.
  std::vector<Json> run(const Stage& stage);
  /// A task for each share of the rows, which it finds under "rows" in a copy of `terms`.
  std::vector<Json> run_over(const std::string& name, const char* kind, const exec::RowSource& rows, const Json& terms);
  /// Gives the result's schema, and the results of the tasks that kept its rows.
  std::pair<exec::SchemaPtr, std::vector<Json>> call_with_frames(const exec::Processor& processor,
                                                                 std::span<const exec::RowSourcePtr> inputs,
                                                                 const Json& keeping_terms);

  /// Hands over the rows that tasks have set aside since the last call.
  void collect_bad_rows(engine::BadRows& bad_rows);
  /// Whether a shuffle file was found gone or damaged, as when another run that shared it has finished.
  [[nodiscard]] bool has_lost_rows() const { return has_lost_rows_; }
  /// Removes all that tasks have left, apart from table files.
  void clear();

 private:
  [[nodiscard]] std::vector<Json> shares_of(const exec::RowSource& rows);
  [[nodiscard]] Json task_for(const char* kind, Json body);
  std::vector<Json> accept(std::span<const std::string> results);
  void remove(Scratch& space) const;

  const Context& context_;
  Scheduler& scheduler_;
  config::Spark settings_;
  std::function<std::shared_ptr<io::Storage>()> open_scratch_;
  std::optional<std::size_t> slots_;
  std::deque<Scratch> scratches_;
  Scratch* current_ = nullptr;
  std::atomic<bool> has_lost_rows_ = false;
  data::IndexNotes index_notes_;
  std::set<std::string> warnings_;
  std::vector<std::pair<exec::RowSourcePtr, std::string>> bad_rows_;
};

/// Where each bundle of consecutive items starts, then their count. Every bundle but the last weighs at least `least`.
std::vector<std::size_t> bundle_starts(std::span<const std::int64_t> weights, std::int64_t least);

}  // namespace floeline::cluster
