#include "api/workspaces.h"

#include "api/options.h"
#include "api/rows.h"
#include "cli/dispatch.h"

namespace floeline::api {
namespace {

/// The sessions in whose calls this thread is.
thread_local std::vector<const Workspaces*> entered;

app::RuntimeOptions with_engine(app::RuntimeOptions options, bool runs_on_spark) {
  options.runs_on_spark = runs_on_spark;
  return options;
}

}  // namespace

LoggedWorkspace::LoggedWorkspace(Workspaces& owner, bool runs_on_spark)
    : workspace_(with_engine(owner.options_, runs_on_spark), stream_, owner.stop_requested_, owner.host_) {
  if (!owner.on_warning_) {
    console_.emplace(clock_, stream_, owner.logs_as_json_);
  }
  stream_.add(*this);
}

LoggedWorkspace::~LoggedWorkspace() { stream_.remove(*this); }

void LoggedWorkspace::message(const Event& event, const pipeline::RunIdentity& /*run*/) {
  if (!console_ && event.kind == Event::Kind::Warning) {
    const std::scoped_lock lock(warnings_mutex_);
    warnings_.push_back(event.text);
  }
}

void LoggedWorkspace::log_failures(const pipeline::RunResult& result) {
  const auto log = [&](const std::optional<Error>& error) {
    if (console_ && error) {
      console_->show(*error, {.pipeline = result.pipeline, .id = result.run_id});
    }
  };
  log(result.error);
  std::ranges::for_each(result.sinks, log, &sinks::Report::error);
}

app::MaintenanceReporter LoggedWorkspace::maintenance_log() {
  return std::bind_front(cli::log_maintenance, std::ref(stream_));
}

Workspaces::Workspaces(const SessionOptions& options, app::Host host) try
    : options_(runtime_options_of(options)),
      logs_as_json_(app::choice_of("--log-format", options.log_format.value_or("text"), {"text", "json"}) == 1),
      on_warning_(options.on_warning),
      host_(std::move(host)),
      turns_(options_.concurrency) {
} catch (const Error& error) {
  throw_failure(error);
}

Workspaces::Turn::Turn(Workspaces& owner) : owner_(owner), is_nested_(std::ranges::contains(entered, &owner)) {
  {
    const std::scoped_lock lock(owner_.mutex_);
    if (owner_.calls_++ == 0) {
      owner_.stop_requested_ = false;
    }
  }
  if (!is_nested_) {
    owner_.turns_.acquire();
  }
  entered.push_back(&owner);
}

Workspaces::Turn::~Turn() {
  entered.pop_back();
  if (!is_nested_) {
    owner_.turns_.release();
  }
  const std::scoped_lock lock(owner_.mutex_);
  // Rows that are still being read go on.
  if (--owner_.calls_ == 0) {
    owner_.stop_requested_ = false;
  }
}

std::shared_ptr<LoggedWorkspace> Workspaces::take(Engine engine) {
  const bool runs_on_spark = engine == Engine::AsChosen && host_.open_scheduler;
  std::unique_ptr<LoggedWorkspace> taken;
  if (const std::scoped_lock lock(mutex_); !runs_on_spark && !idle_.empty()) {
    taken = std::move(idle_.back());
    idle_.pop_back();
  }
  if (taken) {
    taken->workspace_.runtime().watch_memory(true);
  } else {
    taken = std::make_unique<LoggedWorkspace>(*this, runs_on_spark);
  }
  return {taken.release(), [self = shared_from_this()](LoggedWorkspace* workspace) {
            self->give_back(std::unique_ptr<LoggedWorkspace>(workspace));
          }};
}

void Workspaces::give_back(std::unique_ptr<LoggedWorkspace> workspace) {
  // A scheduler is for one command.
  if (!workspace->workspace_.is_open() || workspace->workspace_.options.runs_on_spark) {
    return;
  }
  workspace->workspace_.runtime().watch_memory(false);
  workspace->warnings_.clear();
  const std::scoped_lock lock(mutex_);
  if (std::cmp_less_equal(idle_.size(), options_.concurrency)) {
    idle_.push_back(std::move(workspace));
  }
}

void Workspaces::tell_warnings(LoggedWorkspace& workspace) const {
  std::unique_lock lock(workspace.warnings_mutex_);
  const std::vector<std::string> warnings = std::exchange(workspace.warnings_, {});
  lock.unlock();
  try {
    std::ranges::for_each(warnings, on_warning_);
  } catch (...) {
    throw CallersException{std::current_exception()};
  }
}

std::shared_ptr<arrow::RecordBatchReader> Workspaces::read(
    const std::function<exec::RowStream(const pipeline::Environment&)>& open) {
  struct Reading {
    /// First, so that it outlasts the stream.
    std::shared_ptr<LoggedWorkspace> workspace;
    exec::BatchStream batches;
    exec::Batch operator()() { return batches(); }
  };
  return call([&](LoggedWorkspace& workspace) {
    const std::shared_ptr<LoggedWorkspace> kept = workspace.shared_from_this();
    exec::RowStream rows = open(kept->workspace().environment());
    return reader_of({.schema = rows.schema, .batches = Reading{kept, std::move(rows.batches)}});
  });
}

}  // namespace floeline::api
