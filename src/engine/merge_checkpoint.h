#pragma once

#include "data/merge/saved_rows.h"
#include "data/write/write_log.h"
#include "engine/checkpoint.h"

namespace floeline::engine {

/// Checkpoints a merge in this process. Its units of work are the steps that fill the change set, and the write tasks.
/// Those that finish while the run is still short are recorded once it has become long.
class MergeCheckpoint final : public data::WriteLog {
 public:
  MergeCheckpoint(const Context& context, Checkpoint& checkpoint, data::ChangeSet& changes)
      : context_(context), checkpoint_(checkpoint), changes_(changes) {}

  /// Has `produce` add rows to the change set, or else restores those that it added in an earlier run. `name` tells the
  /// step from the run's others.
  void add_step(const std::string& name, const std::function<void()>& produce);

  std::string name_of_rows() override;
  std::optional<iceberg::FileChanges> find(const Fingerprint& task) override;
  void record(const Fingerprint& task, const iceberg::FileChanges& files) override;
  bool is_shared() override { return checkpoint_.shares_files(); }

 private:
  struct Step {
    Fingerprint unit;
    std::size_t first_split = 0;
    std::size_t end_split = 0;
    std::optional<data::SavedRows> saved;
  };

  std::optional<data::SavedRows> restore(const Fingerprint& unit);
  void save(Step& step, CheckpointStore& store);

  const Context& context_;
  Checkpoint& checkpoint_;
  data::ChangeSet& changes_;
  std::vector<Step> steps_;

  std::mutex mutex_;
  /// Kept in a short run too, so that a merge into a newer snapshot need not write them again.
  std::map<Fingerprint, iceberg::FileChanges> written_;
  std::vector<std::pair<Fingerprint, const iceberg::FileChanges*>> unrecorded_;
};

}  // namespace floeline::engine
