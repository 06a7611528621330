#include "ui/monitor.h"

#include <ranges>

#include "base/events.h"
#include "base/thread_pool.h"
#include "config/catalogs/catalogs.h"
#include "sql/session.h"

namespace floeline::ui {
namespace {

constexpr std::size_t kWorkersOfQueue = 4;
/// So that an open page keeps no server busy for more than a part of the time.
constexpr std::int64_t kRestsPerRead = 4;
constexpr std::int64_t kLongestRestMs = 60'000;
constexpr std::int64_t kForgottenAfterMs = 600'000;

/// One worker's own connections and threads, which a slow server can hold up without harm to the others.
class Reader {
 public:
  explicit Reader(const pipeline::Environment& main)
      : context_{.clock = main.context.clock,
                 .random = main.context.random,
                 .pool = pool_,
                 .memory = main.context.memory,
                 .events = events_,
                 .stop_requested = main.context.stop_requested,
                 .spill_dir = main.context.spill_dir},
        catalogs_(main.catalogs.reopened(context_)),
        environment{.context = context_, .catalogs = catalogs_, .catalog_flags = main.catalog_flags} {}

 private:
  ThreadPool pool_{2};
  Events events_;
  Context context_;
  config::Catalogs catalogs_;

 public:
  const pipeline::Environment environment;
};

}  // namespace

Monitor::~Monitor() {
  for (Queue& queue : std::views::values(queues_)) {
    queue.workers.clear();
  }
}

Answer Monitor::ask(Question question) {
  const std::scoped_lock lock(mutex_);
  const std::int64_t now_ms = environment_.context.clock.now_ms();
  forget_unasked(now_ms);
  Entry& entry = entries_[question.key];
  entry.asked_ms = now_ms;
  // A pipeline that the user has just chosen is wanted fresher than it was in the list.
  entry.due_ms -= std::max<std::int64_t>(entry.question.fresh_ms - question.fresh_ms, 0);
  if (!entry.is_pending) {
    entry.question = std::move(question);
  } else {
    entry.question.fresh_ms = question.fresh_ms;
    entry.question.is_urgent = question.is_urgent;
  }
  Queue& queue = queues_[entry.question.servers];
  if (!entry.is_pending ? now_ms >= entry.due_ms : entry.question.is_urgent && std::erase(queue.waiting, &entry) > 0) {
    enqueue(entry, queue);
  }
  Answer answer = entry.answer;
  if (queue.running.contains(&entry)) {
    answer.waiting_ms = now_ms - queue.running.at(&entry);
  } else if (entry.is_pending && queue.running.size() == kWorkersOfQueue) {
    answer.waiting_ms = now_ms - std::ranges::max(std::views::values(queue.running));
  }
  return answer;
}

void Monitor::enqueue(Entry& entry, Queue& queue) {
  entry.is_pending = true;
  queue.waiting.insert(entry.question.is_urgent ? queue.waiting.begin() : queue.waiting.end(), &entry);
  if (queue.workers.size() < std::min(kWorkersOfQueue, queue.waiting.size() + queue.running.size())) {
    queue.workers.emplace_back([this, &queue](const std::stop_token& stop) { work(queue, stop); });
  }
  has_work_.notify_all();
}

void Monitor::work(Queue& queue, const std::stop_token& stop) {
  Clock& clock = environment_.context.clock;
  std::unique_lock lock(mutex_);
  const Reader reader(environment_);
  while (has_work_.wait(lock, stop, [&] { return !queue.waiting.empty(); }) && !environment_.context.stop_requested) {
    Entry& entry = *queue.waiting.front();
    queue.waiting.pop_front();
    const std::int64_t started_ms = queue.running[&entry] = clock.now_ms();
    const auto read = entry.question.read;
    Answer answer = entry.answer;
    lock.unlock();
    try {
      answer = {.value = std::make_shared<const std::any>(read(reader.environment)), .as_of_ms = started_ms};
    } catch (...) {
      answer.error = current_error();
    }
    lock.lock();
    const std::int64_t now_ms = clock.now_ms();
    entry.answer = std::move(answer);
    entry.due_ms = now_ms + entry.question.fresh_ms +
                   (entry.answer.error ? 0 : std::min(kRestsPerRead * (now_ms - started_ms), kLongestRestMs));
    entry.is_pending = false;
    queue.running.erase(&entry);
  }
}

void Monitor::forget_unasked(std::int64_t now_ms) {
  if (now_ms - forgot_ms_ > kForgottenAfterMs) {
    forgot_ms_ = now_ms;
    std::erase_if(entries_, [&](const auto& entry) {
      return !entry.second.is_pending && now_ms - entry.second.asked_ms > kForgottenAfterMs;
    });
  }
}

}  // namespace floeline::ui
