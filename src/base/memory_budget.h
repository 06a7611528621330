#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <utility>

namespace floeline {

/// The one memory limit, divided three ways: rows that wait between stages, which spill when their share is taken;
/// DuckDB; and the batches and indexes of the tasks that are running.
class MemoryBudget {
 public:
  /// A smaller limit still makes rows spill. It is not enforced, since the batches in flight alone could exceed it.
  static constexpr std::int64_t kSmallestEnforcedLimit = 512'000'000;

  /// With several `parts`, this is the budget of one of that many runs that share the limit.
  explicit MemoryBudget(std::int64_t limit_bytes, int parts = 1) : limit_bytes_(limit_bytes), parts_(parts) {}
  /// One of `parts` equal shares of `whole`, which must outlive it.
  MemoryBudget(const MemoryBudget& whole, int parts)
      : limit_bytes_(whole.limit_bytes_), parts_(whole.parts_ * parts), whole_(&whole) {}

  /// Half of the container's or the machine's memory.
  static std::int64_t default_limit_bytes();

  [[nodiscard]] std::int64_t limit_bytes() const { return limit_bytes_; }
  [[nodiscard]] std::int64_t buffer_bytes() const { return divided_bytes() * 2 / 5; }
  [[nodiscard]] std::int64_t sql_bytes() const { return divided_bytes() * 2 / 5; }
  [[nodiscard]] std::int64_t task_bytes() const { return divided_bytes() / 5; }

  /// How many of `cores` the limit can keep busy: a running task holds batches and a row group, which cannot spill.
  [[nodiscard]] int affordable_threads(int cores) const;
  /// How many runs, of the `wanted`, can share this budget and each have enough.
  [[nodiscard]] int affordable_runs(int wanted) const;
  /// Whether this is a share that a run would not be held to if it ran alone.
  [[nodiscard]] bool is_share() const { return whole_ != this; }

  /// Whether the process is larger than it may be, by the last look at it.
  [[nodiscard]] bool is_exceeded() const { return whole_->is_exceeded_.load(std::memory_order_relaxed); }
  void set_exceeded(bool is_exceeded) { is_exceeded_ = is_exceeded; }

 private:
  friend class Reservation;

  /// An enforced limit must leave room for the program itself and its libraries.
  [[nodiscard]] std::int64_t divided_bytes() const {
    constexpr std::int64_t kProgramBytes = 64'000'000;
    return (limit_bytes_ -
            std::clamp<std::int64_t>(limit_bytes_ - (kSmallestEnforcedLimit - kProgramBytes), 0, kProgramBytes)) /
           parts_;
  }

  std::int64_t limit_bytes_;
  int parts_;
  const MemoryBudget* whole_ = this;
  std::atomic<std::int64_t> buffered_bytes_ = 0;
  std::atomic<bool> is_exceeded_ = false;
};

/// A part of the buffers' share, returned on destruction. Thread-safe.
class Reservation {
 public:
  explicit Reservation(MemoryBudget& budget) : budget_(budget) {}
  ~Reservation() { budget_.buffered_bytes_ -= bytes_; }
  Reservation(const Reservation&) = delete;
  Reservation& operator=(const Reservation&) = delete;

  /// False when the share is used up, and the caller must spill.
  [[nodiscard]] bool try_grow(std::int64_t bytes);

 private:
  MemoryBudget& budget_;
  std::atomic<std::int64_t> bytes_ = 0;
};

}  // namespace floeline
