#include "engine/checkpoint.h"

#include <nlohmann/json.hpp>

#include "base/text.h"

namespace floeline::engine {
namespace {

/// Well within the three days for which orphan files are kept.
constexpr std::int64_t kMaxInputsAgeMs = std::int64_t{24} * 60 * 60 * 1000;

std::string folder_for(const iceberg::TableMetadata& metadata, const Checkpoint::Key& key) {
  std::string text = fmt::format("{} {} {} {} {}", key.previous_run_id, metadata.format_version,
                                 metadata.default_spec_id, metadata.default_sort_order_id, key.logic);
  // A table that is still to be created may be declared otherwise next time, under the same ids.
  for (const iceberg::PartitionField& field : metadata.spec().fields) {
    text += fmt::format(" {}({})", field.transform.to_string(), field.source_id);
  }
  return fmt::format("{}/_floeline/runs/{}-{}", metadata.location, key.pipeline,
                     fingerprint(text + join(key.sort_by)).hex().substr(0, 16));
}

Fingerprint inputs_of_run(int number) { return fingerprint(fmt::format("inputs {}", number)); }

}  // namespace

Checkpoint::Checkpoint(const Context& context, const iceberg::Table& home, Key key)
    : context_(context),
      storage_(home.storage),
      runs_(context, home.storage, folder_for(*home.metadata, key)),
      run_id_(std::move(key.run_id)),
      started_ms_(context.clock.now_ms()) {}

std::optional<RunInputs> Checkpoint::unfinished() {
  if (!run_count_) {
    int count = 0;
    while (runs_.contains(inputs_of_run(count))) {
      ++count;
    }
    run_count_ = count;
    if (const std::optional<Json> found = count == 0 ? std::nullopt : runs_.find(inputs_of_run(count - 1))) {
      latest_ = dump_json(*found);
    }
  }
  if (latest_.empty()) {
    return std::nullopt;
  }
  const Json json = parse_json(latest_);
  const RunInputs inputs{.time_ms = json.at("time-ms"),
                         .threads = json.at("threads"),
                         .offsets = json.at("offsets"),
                         .plan = json.at("plan")};
  return context_.clock.now_ms() - inputs.time_ms < kMaxInputsAgeMs ? std::optional(inputs) : std::nullopt;
}

bool Checkpoint::begin(RunInputs inputs, bool may_reuse) {
  inputs_ = std::move(inputs);
  is_resuming_ = may_reuse && unfinished() == inputs_;
  if (is_resuming_) {
    open_work();
    files_are_claimed_ = !failure_of([&] { storage_->open(claim_location()); });
  }
  return is_resuming_;
}

void Checkpoint::open_work() {
  work_.emplace(context_, storage_, fmt::format("{}/{}", runs_.folder(), fingerprint(latest_).hex()));
}

/// Outside the work's folder, which clear() empties.
std::string Checkpoint::claim_location() const {
  return fmt::format("{}/claim-{}", runs_.folder(), fingerprint(latest_).hex());
}

bool Checkpoint::is_recording() {
  const bool is_due = is_resuming_ || context_.clock.now_ms() - started_ms_ >= context_.tuning.checkpoint_after_ms;
  return is_due && !start_recording().empty() && !has_failed_;
}

std::string Checkpoint::start_recording() {
  const std::scoped_lock lock(mutex_);
  if (!work_ && !has_failed_) {
    try_to_record([&] {
      const Json json = {{"run-id", run_id_},
                         {"time-ms", inputs_.time_ms},
                         {"threads", inputs_.threads},
                         {"offsets", inputs_.offsets},
                         {"plan", inputs_.plan}};
      int number = run_count_.value_or(0);
      while (!runs_.add(inputs_of_run(number), json)) {
        ++number;
      }
      run_count_ = number + 1;
      latest_ = dump_json(json);
      open_work();
    });
  }
  return work_ ? work_->folder() : "";
}

void Checkpoint::record(const std::function<void(CheckpointStore&)>& write) {
  try_to_record([&] { write(*work_); });
}

void Checkpoint::try_to_record(const std::function<void()>& write) {
  if (const std::optional<Error> failure = failure_of(write); failure && !has_failed_.exchange(true)) {
    context_.events.warn("Could not record this run's work, so a rerun would repeat it: {}", failure->message());
  }
}

bool Checkpoint::share_files() {
  if (!files_are_claimed_) {
    shares_files_ = true;
  }
  return !files_are_claimed_;
}

bool Checkpoint::claim_files() {
  if (!shares_files_ || files_are_claimed_) {
    return true;
  }
  return files_are_claimed_ = storage_->write_if_absent(claim_location(), run_id_);
}

void Checkpoint::clear() {
  if (work_) {
    runs_.remove(inputs_of_run(*run_count_ - 1));
    work_->clear();
  }
}

}  // namespace floeline::engine
