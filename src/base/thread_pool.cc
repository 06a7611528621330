#include "base/thread_pool.h"

#include <algorithm>
#include <exception>

#include <sched.h>

#include "base/control_group.h"

namespace floeline {
namespace {

template <typename Action>
std::exception_ptr failure_of(const Action& action) {
  try {
    action();
    return nullptr;
  } catch (...) {
    return std::current_exception();
  }
}

}  // namespace

struct ThreadPool::Loop {
  const std::function<void(std::size_t)>* body;
  std::size_t count;
  std::size_t started = 0;
  std::size_t running = 0;
  std::size_t failed_index = 0;
  std::exception_ptr failure;

  [[nodiscard]] bool has_work() const { return started < count && !failure; }
};

ThreadPool::ThreadPool(int threads) : threads_(std::max(threads, 1)), free_cores_(threads - 1) {
  // The caller counts as one thread. Each thread has a spare, which runs on its core during lend_core_during().
  for (int i = 1; threads > 1 && i < 2 * threads; ++i) {
    workers_.emplace_back([this] { serve(); });
  }
}

ThreadPool::~ThreadPool() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
}

int ThreadPool::available_cores() {
  cpu_set_t allowed;
  const int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
  return std::min(cores, read_control_group_limits().cores);
}

void ThreadPool::for_each(std::size_t count, const std::function<void(std::size_t)>& body) {
  Loop loop{.body = &body, .count = count};
  std::unique_lock lock(mutex_);
  if (count > 1) {
    open_loops_.push_back(&loop);
    changed_.notify_all();
  }
  for (work_on(loop, lock); loop.running > 0; work_on(loop, lock)) {
    free_core();
    changed_.wait(lock, [&] { return loop.running == 0 || (loop.has_work() && free_cores_ > 0); });
    --free_cores_;
  }
  if (loop.failure) {
    std::rethrow_exception(loop.failure);
  }
}

void ThreadPool::free_core() {
  ++free_cores_;
  changed_.notify_all();
}

void ThreadPool::lend_core_during(const std::function<void()>& wait) {
  std::unique_lock lock(mutex_);
  free_core();
  lock.unlock();
  const std::exception_ptr failure = failure_of(wait);
  lock.lock();
  --free_cores_;
  if (failure) {
    std::rethrow_exception(failure);
  }
}

void ThreadPool::serve() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return stopping_ || (!open_loops_.empty() && free_cores_ > 0); });
    if (stopping_) {
      return;
    }
    --free_cores_;
    // The outermost loop is served first, since a task that waits for help with its own loop would let yet another task
    // start.
    work_on(*open_loops_.front(), lock);
    free_core();
  }
}

// While more threads run than there are cores, this one takes no new task, unless no other thread is working on the
// loop.
void ThreadPool::work_on(Loop& loop, std::unique_lock<std::mutex>& lock) {
  while (loop.has_work() && (free_cores_ >= 0 || loop.running == 0)) {
    const std::size_t index = loop.started++;
    ++loop.running;
    lock.unlock();
    const std::exception_ptr failure = failure_of([&] { (*loop.body)(index); });
    lock.lock();
    --loop.running;
    if (failure && (!loop.failure || index < loop.failed_index)) {
      loop.failure = failure;
      loop.failed_index = index;
    }
  }
  if (!loop.has_work()) {
    std::erase(open_loops_, &loop);
  }
}

}  // namespace floeline
