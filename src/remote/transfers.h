#pragma once

#include <memory>

#include "base/context.h"

namespace floeline::remote {

/// Runs transfers in the background, on threads of its own, which mostly wait, and within a share of the memory limit.
/// Thread-safe.
class Transfers {
 public:
  /// Memory for a transfer, returned when the last copy is gone.
  using Lease = std::shared_ptr<void>;

  /// One transfer. It runs at most once: on a thread of the pool, or on the first that needs its result.
  class Job {
   public:
    explicit Job(std::function<void()> work) : work_(std::move(work)) {}

    /// Runs it here unless it has started, waits for its end, and throws what it threw.
    void finish();
    /// Keeps it from starting, or waits for its end.
    void abandon();
    [[nodiscard]] bool has_ended();

   private:
    friend class Transfers;

    void run_unless_started();

    std::mutex mutex_;
    std::condition_variable ended_;
    std::function<void()> work_;
    bool is_running_ = false;
    std::exception_ptr failure_;
  };

  explicit Transfers(const Context& context);

  /// The memory that one file may use for prefetched bytes, or for parts that are not uploaded yet.
  [[nodiscard]] std::int64_t bytes_per_file() const { return bytes_per_file_; }

  /// Null when the share is used up. The transfer then waits until it is needed, and runs on the caller's thread.
  Lease try_lease(std::int64_t bytes);

  void start(std::shared_ptr<Job> job);

 private:
  void serve(const std::stop_token& stop);

  std::int64_t bytes_per_file_;
  std::size_t most_threads_;
  std::atomic<std::int64_t> free_bytes_;

  std::mutex mutex_;
  std::condition_variable_any queued_;
  std::deque<std::shared_ptr<Job>> queue_;
  std::size_t idle_threads_ = 0;
  std::vector<std::jthread> threads_;
};

}  // namespace floeline::remote
