#include "remote/transfers.h"

#include <algorithm>

namespace floeline::remote {
namespace {

/// Enough to keep one core busy through a slow reply.
constexpr std::int64_t kMostBytesPerFile = std::int64_t{64} << 20;

}  // namespace

void Transfers::Job::run_unless_started() {
  std::unique_lock lock(mutex_);
  std::function<void()> work = std::exchange(work_, nullptr);
  if (!work) {
    return;
  }
  is_running_ = true;
  lock.unlock();
  try {
    work();
  } catch (...) {
    failure_ = std::current_exception();
  }
  // Frees the job's buffers and memory lease before any waiter wakes.
  work = nullptr;
  lock.lock();
  is_running_ = false;
  ended_.notify_all();
}

void Transfers::Job::finish() {
  run_unless_started();
  abandon();
  if (failure_) {
    std::rethrow_exception(failure_);
  }
}

void Transfers::Job::abandon() {
  std::unique_lock lock(mutex_);
  work_ = nullptr;
  ended_.wait(lock, [&] { return !is_running_; });
}

bool Transfers::Job::has_ended() {
  const std::scoped_lock lock(mutex_);
  return !work_ && !is_running_;
}

Transfers::Transfers(const Context& context)
    : bytes_per_file_(std::min(kMostBytesPerFile,
                               context.memory.task_bytes() / 2 / static_cast<std::int64_t>(context.pool.threads()))),
      most_threads_(std::clamp<std::size_t>(context.pool.threads() * 8, 32, 128)),
      free_bytes_(context.memory.task_bytes() / 2) {}

Transfers::Lease Transfers::try_lease(std::int64_t bytes) {
  if (free_bytes_.fetch_sub(bytes) < bytes) {
    free_bytes_ += bytes;
    return nullptr;
  }
  return {this, [bytes](Transfers* self) { self->free_bytes_ += bytes; }};
}

void Transfers::start(std::shared_ptr<Job> job) {
  const std::scoped_lock lock(mutex_);
  queue_.push_back(std::move(job));
  if (queue_.size() > idle_threads_ && threads_.size() < most_threads_) {
    threads_.emplace_back([this](const std::stop_token& stop) { serve(stop); });
  }
  queued_.notify_one();
}

void Transfers::serve(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (true) {
    ++idle_threads_;
    if (!queued_.wait(lock, stop, [&] { return !queue_.empty(); })) {
      return;
    }
    --idle_threads_;
    const std::shared_ptr<Job> job = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();
    job->run_unless_started();
    lock.lock();
  }
}

}  // namespace floeline::remote
