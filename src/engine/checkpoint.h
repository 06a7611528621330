#pragma once

#include <atomic>

#include "engine/checkpoint_store.h"
#include "iceberg/metadata/table.h"

namespace floeline::engine {

/// What a run reads. A rerun with the same inputs can reuse its work.
struct RunInputs {
  std::int64_t time_ms = 0;
  std::size_t threads = 1;
  /// Where each table source ends, as JSON text. It is only stored and compared.
  std::string offsets;
  /// A fingerprint of whatever else decides the target's rows.
  std::string plan;

  bool operator==(const RunInputs&) const = default;
};

/// What lets a rerun resume one target: the run's inputs, and a store of the work finished for them. Both are under the
/// table's location, at paths that a rerun can compute without listing. Failing to record costs only the ability to
/// resume.
class Checkpoint {
 public:
  /// Runs find each other's work only if all of this but `run_id` is the same, and the table's layout too.
  struct Key {
    std::string pipeline;
    /// This run's.
    std::string run_id;
    /// The run that the pipeline last published in the target, or empty.
    std::string previous_run_id;
    /// Any text that changes when the target's query, columns or rules do.
    std::string logic;
    /// The declared sort order, which a table that is still to be created does not show.
    std::vector<std::string> sort_by;
  };

  /// `home` is the target, or the table that it will be once it is created.
  Checkpoint(const Context& context, const iceberg::Table& home, Key key);

  // For the run, in this order.

  /// The latest inputs that an earlier run recorded, unless they are a day old.
  std::optional<RunInputs> unfinished();
  /// True if these are the unfinished inputs, whose work is then reused. Without `may_reuse`, it starts afresh.
  bool begin(RunInputs inputs, bool may_reuse);
  /// How many ways the first run divided its work.
  [[nodiscard]] std::size_t parallelism() const { return inputs_.threads; }
  /// Call it before publishing. Recorded table files may be published by only one run, since after a rollback and an
  /// expiry they could be deleted under a second. False if another has claimed them.
  [[nodiscard]] bool claim_files();
  /// Once the run is published, removes its records and scratch files. The claim stays.
  void clear();
  [[nodiscard]] bool has_reused_work() const { return has_reused_; }

  // For the engines. These are thread-safe.

  [[nodiscard]] const std::string& run_id() const { return run_id_; }
  /// The work of earlier runs. Null unless this one resumes.
  [[nodiscard]] CheckpointStore* earlier_work() { return is_resuming_ ? &*work_ : nullptr; }
  void note_reuse() { has_reused_ = is_resuming_; }

  /// Whether the run has lasted long enough for recording to pay, and recording has not failed.
  [[nodiscard]] bool is_recording();
  /// Starts recording however short the run is, and gives the folder of its work. Empty if that failed.
  std::string start_recording();
  /// Only while it is recording. If `write` fails, it warns and stops recording.
  void record(const std::function<void(CheckpointStore&)>& write);

  /// Call it before recording or reusing table files. False if they have been claimed, and so neither may be done.
  [[nodiscard]] bool share_files();
  /// Whether another run may know of the table files, which then must not be deleted.
  [[nodiscard]] bool shares_files() const { return shares_files_; }

 private:
  void open_work();
  [[nodiscard]] std::string claim_location() const;
  void try_to_record(const std::function<void()>& write);

  const Context& context_;
  std::shared_ptr<io::Storage> storage_;
  /// Holds the inputs of each run that has the key, by number.
  CheckpointStore runs_;
  std::string run_id_;
  std::int64_t started_ms_;

  std::optional<int> run_count_;
  RunInputs inputs_;
  /// As JSON text: the last inputs in `runs_`, with their run's id. Empty if there are none that can be read.
  std::string latest_;
  std::mutex mutex_;
  /// Set once the inputs are stored.
  std::optional<CheckpointStore> work_;
  bool is_resuming_ = false;
  std::atomic<bool> has_failed_ = false;
  std::atomic<bool> has_reused_ = false;
  std::atomic<bool> shares_files_ = false;
  /// By this run or another.
  bool files_are_claimed_ = false;
};

}  // namespace floeline::engine
