#include "engine/checkpoint.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/text.h"

namespace floeline::engine {
namespace {

constexpr int kJournalVersion = 1;
/// Well within the three days for which orphan files are kept.
constexpr std::int64_t kMaxIntentAgeMs = std::int64_t{24} * 60 * 60 * 1000;
constexpr std::int64_t kMaxRecordBytes = std::int64_t{1} << 30;
constexpr const char* kClaim = "claim";

/// Nothing if the text is not what `parse` expects. The work is then just done again.
template <typename Parse>
auto parse_record(const std::optional<std::string>& text, const Parse& parse)
    -> std::optional<std::invoke_result_t<Parse, Json>> {
  try {
    if (const Json json = text ? parse_json(*text) : Json(); text && json.at("version") == kJournalVersion) {
      return parse(json);
    }
    return std::nullopt;
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

std::string record_text(Json json) {
  json["version"] = kJournalVersion;
  return dump_json(json);
}

/// Whatever goes wrong with storage, apart from being asked to stop.
std::optional<Error> failure_of(const std::function<void()>& action) {
  try {
    action();
    return std::nullopt;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::Interrupted || error.kind() == ErrorKind::Internal) {
      throw;
    }
    return error;
  }
}

std::string folder_for(const iceberg::TableMetadata& metadata, const Checkpoint::Key& run) {
  const std::string key = fmt::format("{} {} {} {} {}", run.previous_run_id, metadata.format_version,
                                      metadata.default_spec_id, metadata.default_sort_order_id, run.logic);
  // A table that is still to be created may be declared otherwise next time, under the same ids.
  std::string layout;
  for (const iceberg::PartitionField& field : metadata.spec().fields) {
    layout += fmt::format(" {}({})", field.transform.to_string(), field.source_id);
  }
  return fmt::format("{}/_floeline/runs/{}-{}", metadata.location, run.pipeline,
                     fingerprint(key + layout + join(run.sort_by)).hex().substr(0, 16));
}

}  // namespace

Checkpoint::Checkpoint(const Context& context, const iceberg::Table& home, Key key)
    : context_(context),
      storage_(home.storage),
      folder_(folder_for(*home.metadata, key)),
      run_id_(std::move(key.run_id)),
      data_folder_(home.metadata->data_location("")),
      started_ms_(context.clock.now_ms()) {}

std::string Checkpoint::intent_location(int number) const { return fmt::format("{}/intent-{}.json", folder_, number); }

std::string Checkpoint::work_location(std::string_view name) const { return fmt::format("{}/{}", work_folder_, name); }

std::optional<std::string> Checkpoint::read(const std::string& location) const {
  std::optional<std::string> text;
  failure_of([&] { text = storage_->read(location, kMaxRecordBytes); });
  return text;
}

std::optional<RunInputs> Checkpoint::unfinished() {
  if (!intent_count_) {
    for (intent_count_ = 0; const auto text = read(intent_location(*intent_count_)); ++*intent_count_) {
      latest_text_ = *text;
    }
  }
  const auto intent =
      parse_record(*intent_count_ == 0 ? std::nullopt : std::optional(latest_text_), [](const Json& json) {
        return RunInputs{.time_ms = json.at("time-ms"),
                         .threads = json.at("threads"),
                         .offsets = json.at("offsets"),
                         .plan = json.at("plan")};
      });
  return intent && context_.clock.now_ms() - intent->time_ms < kMaxIntentAgeMs ? intent : std::nullopt;
}

bool Checkpoint::begin(RunInputs intent, bool may_reuse) {
  intent_ = std::move(intent);
  is_resuming_ = may_reuse && unfinished() == intent_;
  if (is_resuming_) {
    work_folder_ = fmt::format("{}/{}", folder_, fingerprint(latest_text_).hex());
    files_are_claimed_ = read(work_location(kClaim)).has_value();
  }
  return is_resuming_;
}

void Checkpoint::store_intent() {
  const std::string text = record_text({{"run-id", run_id_},
                                        {"time-ms", intent_.time_ms},
                                        {"threads", intent_.threads},
                                        {"offsets", intent_.offsets},
                                        {"plan", intent_.plan}});
  int number = intent_count_.value_or(0);
  while (!storage_->write_if_absent(intent_location(number), text)) {
    ++number;
  }
  intent_count_ = number + 1;
  work_folder_ = fmt::format("{}/{}", folder_, fingerprint(text).hex());
}

void Checkpoint::try_to_record(const std::function<void()>& write) {
  if (const std::optional<Error> failure = failure_of(write); failure && is_recording_.exchange(false)) {
    context_.events.warn("Could not record this run's work, so a rerun would repeat it: {}", failure->message());
  }
}

bool Checkpoint::is_long() {
  if (is_recording_ && work_folder_.empty() &&
      context_.clock.now_ms() - started_ms_ >= context_.tuning.checkpoint_after_ms) {
    try_to_record([&] { store_intent(); });
  }
  return is_recording_ && !work_folder_.empty();
}

void Checkpoint::add_rows(data::ChangeSet& changes, const std::string& step, const std::function<void()>& produce) {
  const std::size_t first_split = changes.numbering().split_count();
  if (first_split == 0) {
    // A run may give up one change set for another.
    steps_.clear();
  }
  const std::string name = fmt::format("rows-{}-{}.json", first_split, fingerprint(step).hex());
  const auto saved = parse_record(is_resuming_ ? read(work_location(name)) : std::nullopt, [&](const Json& json) {
    auto rows = json.get<data::SavedRows>();
    // In a copy of the project, the record names the original's files.
    for (data::SavedRows::File& file : rows.files) {
      file.location = work_location(file.location.substr(file.location.rfind('/') + 1));
    }
    return rows;
  });
  if (saved) {
    has_reused_ = true;
    data::restore_rows(changes, *storage_, *saved);
  } else {
    produce();
  }
  steps_.push_back({.record_name = name,
                    .first_split = first_split,
                    .end_split = changes.numbering().split_count(),
                    .saved = saved});
  if (!is_long()) {
    return;
  }
  try_to_record([&] {
    for (Step& done : steps_) {
      if (!done.saved) {
        done.saved = data::save_rows(context_, changes, done.first_split, done.end_split, *storage_, work_folder_);
        // If a rival got there first, nobody will ask for files written from our rows, which have another name.
        storage_->write_if_absent(work_location(done.record_name), record_text(*done.saved));
      }
    }
  });
}

/// Without steps, the rows follow from the intent alone, as those of a load do.
std::string Checkpoint::name_of_rows() {
  std::string name;
  for (const Step& step : steps_) {
    name += step.saved ? dump_json(*step.saved) : run_id_;
  }
  return fingerprint(name).hex();
}

std::optional<iceberg::FileChanges> Checkpoint::find(const Fingerprint& task) {
  if (const std::scoped_lock lock(mutex_); written_.contains(task)) {
    return written_.at(task);
  }
  if (!is_resuming_ || files_are_claimed_) {
    return std::nullopt;
  }
  auto files = parse_record(read(work_location(fmt::format("files-{}.json", task.hex()))), [](const Json& json) {
    return iceberg::FileChanges{.added = json.at("added"), .removed = json.at("removed")};
  });
  const auto is_whole = [&](const iceberg::DataFile& file) {
    std::int64_t size = -1;
    failure_of([&] { size = storage_->open(file.path)->size(); });
    return size == file.size_bytes;
  };
  // Those of a project's original must not be published in its copy.
  const auto is_here = [&](const iceberg::DataFile& file) { return file.path.starts_with(data_folder_); };
  if (!files || !std::ranges::all_of(files->added, is_here) || !std::ranges::all_of(files->removed, is_here) ||
      !std::ranges::all_of(files->added, is_whole)) {
    return std::nullopt;
  }
  const std::scoped_lock lock(mutex_);
  has_reused_ = shares_files_ = true;
  return written_[task] = std::move(*files);
}

void Checkpoint::record(const Fingerprint& task, const iceberg::FileChanges& files) {
  std::vector<std::pair<Fingerprint, const iceberg::FileChanges*>> due;
  {
    const std::scoped_lock lock(mutex_);
    unrecorded_.emplace_back(task, &(written_[task] = files));
    if (files_are_claimed_ || !is_long()) {
      return;
    }
    shares_files_ = true;
    due = std::exchange(unrecorded_, {});
  }
  // Each is a round trip to an object store, which other tasks must not queue behind.
  try_to_record([&] {
    context_.pool.for_each(due.size(), [&](std::size_t i) {
      const auto& [name, written] = due[i];
      storage_->write_if_absent(work_location(fmt::format("files-{}.json", name.hex())),
                                record_text({{"added", written->added}, {"removed", written->removed}}));
    });
  });
}

bool Checkpoint::is_shared() {
  const std::scoped_lock lock(mutex_);
  return shares_files_;
}

std::string Checkpoint::shared_folder() {
  if (is_recording_ && work_folder_.empty()) {
    try_to_record([&] { store_intent(); });
  }
  return work_folder_;
}

bool Checkpoint::share_files() {
  shares_files_ |= !files_are_claimed_;
  return !files_are_claimed_;
}

bool Checkpoint::claim_files() {
  if (!shares_files_ || files_are_claimed_) {
    return true;
  }
  return files_are_claimed_ = storage_->write_if_absent(work_location(kClaim), run_id_);
}

void Checkpoint::clear() {
  if (work_folder_.empty()) {
    return;
  }
  // What is left over is an orphan like any other.
  failure_of([&] {
    storage_->remove(intent_location(*intent_count_ - 1));
    for (const Step& step : steps_) {
      storage_->remove(work_location(step.record_name));
      for (const data::SavedRows::File& file : step.saved.value_or(data::SavedRows{}).files) {
        storage_->remove(file.location);
      }
    }
  });
}

}  // namespace floeline::engine
