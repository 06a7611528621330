#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "data/merge/saved_rows.h"
#include "data/write/write_log.h"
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

/// The finished work of one target in one run. Once the run has become long, it is recorded under the table's location,
/// at paths that a rerun can compute without listing. Failing to record costs only the ability to resume.
class Checkpoint final : public data::WriteLog {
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

  /// The latest intent that an earlier run left here, unless it is a day old.
  std::optional<RunInputs> unfinished();
  /// True if it is the unfinished one, whose work is then reused. Without `may_reuse`, it starts afresh.
  bool begin(RunInputs intent, bool may_reuse);

  void add_rows(data::ChangeSet& changes, const std::string& step, const std::function<void()>& produce);

  std::string name_of_rows() override;
  std::optional<iceberg::FileChanges> find(const Fingerprint& task) override;
  void record(const Fingerprint& task, const iceberg::FileChanges& files) override;
  bool is_shared() override;

  std::string shared_folder();
  bool share_files();
  void note_reuse() { has_reused_ = is_resuming_; }
  [[nodiscard]] std::size_t parallelism() const { return intent_.threads; }

  /// Call it before publishing. Recorded files may be published by only one run, since after a rollback and an expiry
  /// they could be deleted under a second. False if another has claimed them.
  [[nodiscard]] bool claim_files();
  /// Once the run is published, removes the saved rows.
  void clear();

  [[nodiscard]] bool has_reused_work() const { return has_reused_; }

 private:
  struct Step {
    std::string record_name;
    std::size_t first_split = 0;
    std::size_t end_split = 0;
    std::optional<data::SavedRows> saved;
  };

  [[nodiscard]] std::string intent_location(int number) const;
  [[nodiscard]] std::string work_location(std::string_view name) const;
  /// Nothing if it is absent or cannot be read.
  [[nodiscard]] std::optional<std::string> read(const std::string& location) const;
  /// Whether work is to be recorded. The first time it is, this stores the intent.
  bool is_long();
  void try_to_record(const std::function<void()>& write);
  void store_intent();

  const Context& context_;
  std::shared_ptr<io::Storage> storage_;
  std::string folder_;
  std::string run_id_;
  std::string data_folder_;
  std::int64_t started_ms_;

  /// How many intents are stored, and the last of them.
  std::optional<int> intent_count_;
  std::string latest_text_;
  RunInputs intent_;
  /// Names the work after the stored intent's hash. Empty until there is one.
  std::string work_folder_;
  bool is_resuming_ = false;
  std::atomic<bool> is_recording_ = true;
  std::atomic<bool> has_reused_ = false;
  std::vector<Step> steps_;

  std::mutex mutex_;
  std::map<Fingerprint, iceberg::FileChanges> written_;
  std::vector<std::pair<Fingerprint, const iceberg::FileChanges*>> unrecorded_;
  bool shares_files_ = false;
  /// By this run or another. Files are then neither recorded nor reused.
  bool files_are_claimed_ = false;
};

}  // namespace floeline::engine
