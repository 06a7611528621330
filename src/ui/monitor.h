#pragma once

#include <any>
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <thread>

#include "pipeline/environment.h"

namespace floeline::ui {

/// Something to be read from catalogs, stores, topics or indexes.
struct Question {
  /// Tells it from all others.
  std::string key;
  /// The servers that it depends on. Only questions with the same ones ever wait for each other.
  std::string servers;
  /// An answer is kept at least this long, and longer if it was slow to come.
  std::int64_t fresh_ms = 0;
  /// It goes before those that are waiting.
  bool is_urgent = false;
  std::function<std::any(const pipeline::Environment&)> read;
};

struct Answer {
  /// The latest that could be read. Null if there is none yet.
  std::shared_ptr<const std::any> value;
  /// When the reading of that began.
  std::optional<std::int64_t> as_of_ms;
  /// Why the latest try failed, if it did.
  std::optional<Error> error;
  /// How long its servers have now been silent.
  std::int64_t waiting_ms = 0;

  template <typename Value>
  [[nodiscard]] const Value* as() const {
    return std::any_cast<Value>(value.get());
  }
};

/// Reads in the background, and only what is asked for, so that a request never waits for a server. Thread-safe.
class Monitor {
 public:
  /// `environment` must outlive it.
  explicit Monitor(const pipeline::Environment& environment) : environment_(environment) {}
  ~Monitor();

  /// Gives what is known now, and starts to read again if that is old.
  Answer ask(Question question);

 private:
  struct Entry {
    Question question;
    Answer answer;
    std::int64_t asked_ms = 0;
    std::int64_t due_ms = 0;
    bool is_pending = false;
  };

  /// The questions for one set of servers.
  struct Queue {
    std::deque<Entry*> waiting;
    /// With when each began.
    std::map<const Entry*, std::int64_t> running;
    std::vector<std::jthread> workers;
  };

  void enqueue(Entry& entry, Queue& queue);
  void work(Queue& queue, const std::stop_token& stop);
  void forget_unasked(std::int64_t now_ms);

  const pipeline::Environment& environment_;
  std::mutex mutex_;
  std::condition_variable_any has_work_;
  std::map<std::string, Entry> entries_;
  std::map<std::string, Queue> queues_;
  std::int64_t forgot_ms_ = 0;
};

}  // namespace floeline::ui
