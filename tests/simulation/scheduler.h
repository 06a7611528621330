#pragma once

#include <algorithm>
#include <atomic>
#include <deque>
#include <functional>
#include <optional>
#include <semaphore>
#include <thread>
#include <vector>

#include "base/clock.h"
#include "base/random.h"

namespace floeline::simulation {

/// Moves one millisecond at each reading. A sleep takes no real time.
class SimulatedClock final : public Clock {
 public:
  std::int64_t now_ms() override { return ++now_ms_; }
  void sleep(std::chrono::milliseconds duration) override {
    const std::int64_t end_ms = now_ms_ + duration.count();
    if (on_sleep) {
      on_sleep(end_ms);
    }
    move_to(end_ms);
  }

  [[nodiscard]] std::int64_t last_reading_ms() const { return now_ms_; }
  void move_to(std::int64_t time_ms) { now_ms_ = std::max<std::int64_t>(now_ms_, time_ms); }

  std::function<void(std::int64_t end_ms)> on_sleep;

 private:
  std::atomic<std::int64_t> now_ms_ = 1'800'000'000'000;
};

/// Runs actors on threads of their own, but only one at a time, so that a seed decides how their steps interleave.
class Scheduler {
 public:
  Scheduler(Random& random, SimulatedClock& clock) : random_(random), clock_(clock) {}

  /// Returns when all have ended. They must not throw.
  void run(const std::vector<std::function<void()>>& actors) {
    turns_.clear();
    turns_.resize(actors.size());
    clock_.on_sleep = [this](std::int64_t end_ms) { sleep_until(end_ms); };
    {
      std::vector<std::jthread> threads;
      for (std::size_t i = 0; i < actors.size(); ++i) {
        unfinished_.push_back(i);
        threads.emplace_back([this, i, &actors] {
          turns_[i].signal.acquire();
          actors[i]();
          std::erase(unfinished_, i);
          pass_turn();
        });
      }
      pass_turn();
    }
    clock_.on_sleep = nullptr;
    current_.reset();
  }

  /// None outside run().
  [[nodiscard]] std::optional<std::size_t> current() const { return current_; }

  /// Lets any actor that is awake, perhaps the caller, go next.
  void yield() {
    Turn& own = turns_[*current_];
    pass_turn();
    own.signal.acquire();
  }

  /// For scripted histories: the turn goes round the actors that are awake, rather than to one at random.
  bool goes_in_order = false;

 private:
  /// For this much of an actor's sleep the others stand still, so that it takes live rivals for dead. After that they
  /// work while it sleeps, since no back-off can outwait a rival that stalls for just as long.
  static constexpr std::int64_t kMostStallMs = 60'000;

  struct Turn {
    std::binary_semaphore signal{0};
    std::int64_t slept_ms = 0;
    std::int64_t wakes_ms = 0;
  };

  void sleep_until(std::int64_t end_ms) {
    Turn& own = turns_[*current_];
    own.slept_ms += end_ms - clock_.last_reading_ms();
    if (own.slept_ms > kMostStallMs) {
      own.wakes_ms = end_ms;
      yield();
    }
  }

  void pass_turn() {
    if (unfinished_.empty()) {
      return;
    }
    const auto wakes_ms = [this](std::size_t actor) { return turns_[actor].wakes_ms; };
    clock_.move_to(wakes_ms(std::ranges::min(unfinished_, {}, wakes_ms)));
    std::vector<std::size_t> awake = unfinished_;
    std::erase_if(awake, [&](std::size_t actor) { return wakes_ms(actor) > clock_.last_reading_ms(); });
    const auto up_to_current = std::ranges::count_if(awake, [&](std::size_t actor) { return actor <= current_; });
    current_ = awake[goes_in_order ? up_to_current % awake.size() : random_.below(awake.size())];
    turns_[*current_].signal.release();
  }

  Random& random_;
  SimulatedClock& clock_;
  std::deque<Turn> turns_;
  std::vector<std::size_t> unfinished_;
  std::optional<std::size_t> current_;
};

}  // namespace floeline::simulation
