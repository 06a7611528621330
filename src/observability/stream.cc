#include "observability/stream.h"

#include <algorithm>
#include <ranges>

namespace floeline::observability {
namespace {

/// The name under which time outside any stage is counted.
constexpr std::string_view kPlanning = "Planning";

pipeline::RunIdentity identity_of(const WatchedRun& run) {
  return {.pipeline = run.pipeline == nullptr ? "" : run.pipeline->name, .id = run.id, .time_ms = run.started_ms};
}

}  // namespace

Stream::Stream(Clock& clock, Stream* parent) : clock_(clock), root_(parent == nullptr ? *this : *parent) {
  events_.listen([this](const Event& event) {
    if (event.kind == Event::Kind::Progress) {
      take_progress(event);
      return;
    }
    const std::scoped_lock lock(root_.outlets_mutex_);
    for (Outlet* outlet : root_.outlets_) {
      outlet->message(event, current_run());
    }
  });
  if (parent != nullptr) {
    const std::scoped_lock lock(root_.mutex_);
    root_.children_.push_back(this);
  }
}

Stream::~Stream() {
  const std::scoped_lock lock(root_.mutex_);
  std::erase(root_.children_, this);
}

void Stream::add(Outlet& outlet) {
  const std::scoped_lock lock(outlets_mutex_);
  outlets_.push_back(&outlet);
}

void Stream::remove(const Outlet& outlet) {
  const std::scoped_lock lock(outlets_mutex_);
  std::erase(outlets_, &outlet);
}

void Stream::tell(const std::function<void(Outlet&)>& signal) {
  const std::scoped_lock lock(root_.tell_mutex_);
  for (Outlet* outlet : root_.outlets_) {
    try {
      signal(*outlet);
    } catch (...) {
      if (const Error error = current_error(); error.kind() != ErrorKind::Interrupted) {
        events_.warn("A signal was lost, which does not affect the work: {}", error.message());
      }
    }
  }
}

pipeline::RunIdentity Stream::current_run() const {
  const std::scoped_lock lock(mutex_);
  return identity_of(run_);
}

std::optional<Progress> Stream::progress() const {
  const std::scoped_lock lock(mutex_);
  if (open_stages_.empty() && !runs_) {
    for (const Stream* child : children_) {
      if (std::optional<Progress> found = child->progress()) {
        return found;
      }
    }
    return std::nullopt;
  }
  const OpenStage& stage = runs_ ? *runs_ : open_stages_.back();
  return Progress{.stage = stage.progress.text,
                  .done = stage.progress.done,
                  .total = stage.progress.total,
                  .elapsed_ms = clock_.now_ms() - stage.started_ms,
                  .bytes_read = events_.data_bytes_read - stage.bytes_before,
                  .run = identity_of(run_)};
}

void Stream::charge_time() {
  const std::int64_t now_ms = clock_.now_ms();
  const std::string_view name = open_stages_.empty() ? kPlanning : open_stages_.back().progress.text;
  auto stage = std::ranges::find(stages_, name, &pipeline::StageTime::name);
  if (stage == stages_.end()) {
    stage = stages_.insert(stage, {.name = std::string(name)});
  }
  stage->duration_ms += std::max<std::int64_t>(now_ms - std::exchange(charged_until_ms_, now_ms), 0);
  // Stages are listed in the order in which they end, so that a commit follows the writing and audits nested in it.
  if (name != kPlanning) {
    std::rotate(stage, stage + 1, stages_.end());
  }
}

void Stream::take_progress(const Event& event) {
  {
    const std::scoped_lock lock(mutex_);
    if (event.counts_runs) {
      runs_ = runs_.value_or(OpenStage{event, clock_.now_ms(), events_.data_bytes_read});
      runs_->progress = event;
      if (event.done == event.total) {
        runs_.reset();
      }
      return;
    }
    const auto innermost_first = std::views::reverse(open_stages_);
    const auto stage = std::ranges::find_if(innermost_first, [&](const OpenStage& open) {
      return open.progress.text == event.text && open.progress.total == event.total;
    });
    if (event.done > 0 && event.done < event.total) {
      if (stage != innermost_first.end()) {
        stage->progress.done = event.done;
      }
      return;
    }
    charge_time();
    if (event.done < event.total) {
      open_stages_.push_back({event, charged_until_ms_, events_.data_bytes_read});
    } else if (stage != innermost_first.end()) {
      open_stages_.erase(std::prev(stage.base()));
    }
  }
  begin_work();
  const std::scoped_lock lock(root_.outlets_mutex_);
  for (Outlet* outlet : root_.outlets_) {
    outlet->stages_changed();
  }
}

void Stream::begin_work() {
  std::unique_lock lock(mutex_);
  if (run_.pipeline == nullptr || std::exchange(run_.has_begun_work, true)) {
    return;
  }
  const WatchedRun run = run_;
  lock.unlock();
  const std::scoped_lock outlets_lock(root_.outlets_mutex_);
  for (Outlet* outlet : root_.outlets_) {
    outlet->work_began(run);
  }
}

pipeline::RunResult Stream::watch(const config::Pipeline& pipeline, const std::function<pipeline::RunResult()>& run) {
  const auto reset_to = [this](const config::Pipeline* next) {
    const std::scoped_lock lock(mutex_);
    charged_until_ms_ = clock_.now_ms();
    run_ = {.pipeline = next, .started_ms = charged_until_ms_};
    stages_.clear();
    audits_.clear();
  };
  reset_to(&pipeline);
  pipeline::RunResult result;
  try {
    result = run();
  } catch (...) {
    result = {.pipeline = pipeline.name, .run_id = current_run().id, .error = current_error()};
  }
  {
    const std::scoped_lock lock(mutex_);
    charge_time();
    run_.id = result.run_id;
    result.started_ms = run_.started_ms;
    result.duration_ms = charged_until_ms_ - run_.started_ms;
    result.stages = stages_;
    result.audits = audits_;
  }
  if (result.is_news()) {
    begin_work();
  }
  tell([&](Outlet& outlet) { outlet.run_ended(run_, result); });
  reset_to(nullptr);
  return result;
}

void Stream::attempt_began(const pipeline::RunIdentity& run) {
  const std::scoped_lock lock(mutex_);
  run_.id = run.id;
}

void Stream::table_opened(const config::TableRef& name, const iceberg::Table& table) {
  const std::scoped_lock lock(mutex_);
  if (run_.pipeline != nullptr) {
    run_.tables.insert_or_assign(name.to_string(), table);
  }
}

void Stream::audit_ended(pipeline::AuditResult audit) {
  const std::scoped_lock lock(mutex_);
  const auto earlier = std::ranges::find_if(audits_, [&](const pipeline::AuditResult& other) {
    return other.table == audit.table && other.name == audit.name;
  });
  if (earlier == audits_.end()) {
    audits_.push_back(std::move(audit));
  } else if (audit.failing_rows > 0 || earlier->outcome != "quarantined") {
    // A later result replaces the earlier, unless it found nothing only because the rows were already quarantined.
    *earlier = std::move(audit);
  }
}

}  // namespace floeline::observability
