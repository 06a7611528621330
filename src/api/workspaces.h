#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <semaphore>

#include "api/results.h"
#include "app/maintain_command.h"
#include "app/workspace.h"
#include "cli/console.h"
#include "floeline/options.h"

namespace floeline::api {

class Workspaces;

/// A workspace with its log, for one call at a time.
class LoggedWorkspace final : public observability::Outlet, public std::enable_shared_from_this<LoggedWorkspace> {
 public:
  LoggedWorkspace(Workspaces& owner, bool runs_on_spark);
  ~LoggedWorkspace() override;

  void message(const Event& event, const pipeline::RunIdentity& run) override;
  /// Logs a run's failures, since the call throws only one.
  void log_failures(const pipeline::RunResult& result);
  [[nodiscard]] app::MaintenanceReporter maintenance_log();

  [[nodiscard]] app::Workspace& workspace() { return workspace_; }
  [[nodiscard]] pipeline::Environment environment() { return workspace_.sharing_sql(); }

 private:
  friend class Workspaces;

  SystemClock clock_;
  observability::Stream stream_{clock_};
  std::optional<cli::Console> console_;
  std::mutex warnings_mutex_;
  std::vector<std::string> warnings_;
  app::Workspace workspace_;
};

/// The state of a Session: a workspace for each call in progress, kept for the next.
class Workspaces : public std::enable_shared_from_this<Workspaces> {
 public:
  /// With the host's scheduler, the calls that can run on Spark do.
  Workspaces(const SessionOptions& options, app::Host host);

  enum class Engine : std::uint8_t { Local, AsChosen };

  /// Gives what `action` gives for a workspace, and throws what it throws as a Failure.
  template <typename Action>
  auto call(const Action& action, Engine engine = Engine::Local) {
    const Turn turn(*this);
    try {
      const std::shared_ptr<LoggedWorkspace> workspace = take(engine);
      auto result = action(*workspace);
      tell_warnings(*workspace);
      return result;
    } catch (const Failure&) {
      throw;
    } catch (const CallersException& callers) {
      std::rethrow_exception(callers.thrown);
    } catch (...) {
      throw_failure(current_error());
    }
  }

  /// The same for rows, which keep their workspace until they end.
  std::shared_ptr<arrow::RecordBatchReader> read(
      const std::function<exec::RowStream(const pipeline::Environment&)>& open);

  /// Carries what a caller's own callback has thrown through to the caller.
  struct CallersException {
    std::exception_ptr thrown;
  };

  [[nodiscard]] std::atomic<bool>& stop_requested() { return stop_requested_; }

 private:
  friend class LoggedWorkspace;

  /// One of the `concurrency` calls. A call from within another, as from its callback, shares that one's.
  class Turn {
   public:
    explicit Turn(Workspaces& owner);
    ~Turn();
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;

   private:
    Workspaces& owner_;
    bool is_nested_;
  };

  /// It goes back when the last copy of the pointer does.
  std::shared_ptr<LoggedWorkspace> take(Engine engine);
  void give_back(std::unique_ptr<LoggedWorkspace> workspace);
  void tell_warnings(LoggedWorkspace& workspace) const;

  app::RuntimeOptions options_;
  bool logs_as_json_;
  std::function<void(const std::string&)> on_warning_;
  app::Host host_;
  std::atomic<bool> stop_requested_ = false;
  std::counting_semaphore<> turns_;
  std::mutex mutex_;
  int calls_ = 0;
  std::vector<std::unique_ptr<LoggedWorkspace>> idle_;
};

}  // namespace floeline::api
