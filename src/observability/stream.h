#pragma once

#include "maintenance/doctor/doctor.h"
#include "pipeline/observer.h"

namespace floeline::observability {

struct PipelineStatus;

/// What the Stream knows so far of the run in progress.
struct WatchedRun {
  const config::Pipeline* pipeline = nullptr;
  std::string id;
  std::int64_t started_ms = 0;
  /// The run's sources and targets as it found them, by TableRef::to_string().
  std::map<std::string, iceberg::Table> tables;
  /// False while the run has only planned. Most rounds of --follow go no further.
  bool has_begun_work = false;
};

/// The progress of the innermost stage that is running.
struct Progress {
  std::string stage;
  std::int64_t done = 0;
  std::int64_t total = 0;
  std::int64_t elapsed_ms = 0;
  std::int64_t bytes_read = 0;
  /// Whose stage it is.
  pipeline::RunIdentity run;

  [[nodiscard]] std::int64_t bytes_per_second() const { return elapsed_ms == 0 ? 0 : bytes_read * 1000 / elapsed_ms; }
  /// The time left at the pace so far. Empty until a task has finished.
  [[nodiscard]] std::optional<std::int64_t> left_ms() const {
    return done == 0 ? std::nullopt : std::optional(elapsed_ms * (total - done) / done);
  }
};

/// A receiver of a Stream's signals, such as the console, metrics or lineage. What it throws becomes a warning.
class Outlet {
 public:
  virtual ~Outlet() = default;

  // These three are called from any thread, one at a time. They must not throw, wait or emit events.
  virtual void message(const Event& /*event*/, const pipeline::RunIdentity& /*run*/) {}
  virtual void stages_changed() {}
  /// Called once for a run, unless the run finds nothing to do.
  virtual void work_began(const WatchedRun& /*run*/) {}

  virtual void run_ended(const WatchedRun& /*run*/, const pipeline::RunResult& /*result*/) {}
  virtual void measured(const PipelineStatus& /*status*/) {}
  virtual void diagnosed(const maintenance::Diagnosis& /*diagnosis*/) {}
  virtual void maintained(const maintenance::MaintenanceResult& /*result*/) {}
};

/// The one stream behind logs, progress, metrics, lineage and history. It takes the events of every layer, adds which
/// run they belong to and how long each stage took, and hands them to its outlets. It watches one run at a time.
class Stream final : public pipeline::RunObserver {
 public:
  /// With a `parent`, it watches a run that goes on beside others, and hands its signals to the parent's outlets.
  explicit Stream(Clock& clock, Stream* parent = nullptr);
  ~Stream() override;
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  [[nodiscard]] Events& events() { return events_; }
  /// Call add() and remove() only while no work is going on.
  void add(Outlet& outlet);
  void remove(const Outlet& outlet);
  void tell(const std::function<void(Outlet&)>& signal);

  // current_run() and progress() are thread-safe. The identity is empty between runs.
  [[nodiscard]] pipeline::RunIdentity current_run() const;
  /// Of its own run, or else of the first of its children's that is in a stage.
  [[nodiscard]] std::optional<Progress> progress() const;

  pipeline::RunResult watch(const config::Pipeline& pipeline, const std::function<pipeline::RunResult()>& run) override;
  void attempt_began(const pipeline::RunIdentity& run) override;
  void table_opened(const config::TableRef& name, const iceberg::Table& table) override;
  void audit_ended(pipeline::AuditResult audit) override;

 private:
  struct OpenStage {
    Event progress;
    std::int64_t started_ms = 0;
    std::int64_t bytes_before = 0;
  };

  void take_progress(const Event& event);
  void begin_work();
  /// Adds the time since the last call to the innermost stage's duration.
  void charge_time();

  Clock& clock_;
  /// The one that has the outlets, which may be this.
  Stream& root_;
  Events events_;
  std::vector<const Stream*> children_;
  /// Makes tell() one at a time.
  std::mutex tell_mutex_;
  /// Needed because an outlet's own thread may emit a warning at any time.
  std::mutex outlets_mutex_;
  std::vector<Outlet*> outlets_;

  mutable std::mutex mutex_;
  WatchedRun run_;
  std::vector<OpenStage> open_stages_;
  std::optional<OpenStage> runs_;
  std::int64_t charged_until_ms_ = 0;
  std::vector<pipeline::StageTime> stages_;
  std::vector<pipeline::AuditResult> audits_;
};

}  // namespace floeline::observability
