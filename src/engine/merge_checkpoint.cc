#include "engine/merge_checkpoint.h"

#include <nlohmann/json.hpp>

namespace floeline::engine {

void MergeCheckpoint::add_step(const std::string& name, const std::function<void()>& produce) {
  Step step{.first_split = changes_.numbering().split_count()};
  step.unit = fingerprint(fmt::format("rows {} {}", step.first_split, name));
  step.saved = restore(step.unit);
  if (!step.saved) {
    produce();
  }
  step.end_split = changes_.numbering().split_count();
  steps_.push_back(std::move(step));
  if (checkpoint_.is_recording()) {
    checkpoint_.record([&](CheckpointStore& store) {
      for (Step& done : steps_) {
        if (!done.saved) {
          save(done, store);
        }
      }
    });
  }
}

std::optional<data::SavedRows> MergeCheckpoint::restore(const Fingerprint& unit) {
  CheckpointStore* store = checkpoint_.earlier_work();
  const std::optional<Json> result = store == nullptr ? std::nullopt : store->find(unit);
  if (!result) {
    return std::nullopt;
  }
  auto saved = result->get<data::SavedRows>();
  for (data::SavedRows::File& file : saved.files) {
    file.location = store->relocate(file.location);
  }
  data::restore_rows(changes_, store->storage(), saved);
  checkpoint_.note_reuse();
  return saved;
}

void MergeCheckpoint::save(Step& step, CheckpointStore& store) {
  step.saved = data::save_rows(context_, changes_, step.first_split, step.end_split, store.storage(), store.folder());
  CheckpointStore::Files files;
  for (const data::SavedRows::File& file : step.saved->files) {
    files.emplace(file.location, file.size_bytes);
  }
  // Another run may have recorded the step first. That is safe, since name_of_rows() tells its rows from ours.
  store.add(step.unit, *step.saved, files);
}

/// A query may give its rows in another order each time, so only saved rows are known to be the same in another run.
/// Without steps, the rows follow from the run's inputs alone, as those of a load do.
std::string MergeCheckpoint::name_of_rows() {
  std::string name;
  for (const Step& step : steps_) {
    name += step.saved ? dump_json(*step.saved) : checkpoint_.run_id();
  }
  return fingerprint(name).hex();
}

std::optional<iceberg::FileChanges> MergeCheckpoint::find(const Fingerprint& task) {
  if (const std::scoped_lock lock(mutex_); written_.contains(task)) {
    return written_.at(task);
  }
  CheckpointStore* store = checkpoint_.earlier_work();
  const std::optional<Json> result =
      store != nullptr && checkpoint_.share_files() ? store->find(task, &store->storage()) : std::nullopt;
  if (!result) {
    return std::nullopt;
  }
  checkpoint_.note_reuse();
  const std::scoped_lock lock(mutex_);
  return written_[task] = {.added = result->at("added"), .removed = result->at("removed")};
}

void MergeCheckpoint::record(const Fingerprint& task, const iceberg::FileChanges& files) {
  std::vector<std::pair<Fingerprint, const iceberg::FileChanges*>> due;
  {
    const std::scoped_lock lock(mutex_);
    unrecorded_.emplace_back(task, &(written_[task] = files));
    if (!checkpoint_.is_recording() || !checkpoint_.share_files()) {
      return;
    }
    due = std::exchange(unrecorded_, {});
  }
  // Outside the lock, since each is a round trip to an object store.
  checkpoint_.record([&](CheckpointStore& store) {
    context_.pool.for_each(due.size(), [&](std::size_t i) {
      const auto& [unit, written] = due[i];
      CheckpointStore::Files sizes;
      for (const iceberg::DataFile& file : written->added) {
        sizes.emplace(file.path, file.size_bytes);
      }
      store.add(unit, Json{{"added", written->added}, {"removed", written->removed}}, sizes);
    });
  });
}

}  // namespace floeline::engine
