#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include <fmt/format.h>

namespace floeline {

struct Event {
  enum class Kind : std::uint8_t { Info, Warning, Progress };

  Kind kind = Kind::Info;
  /// A sentence, or for Progress the stage's name.
  std::string text;
  /// Progress counts a stage's tasks. It starts with done = 0 and ends with done = total.
  std::int64_t done = 0;
  std::int64_t total = 0;
  /// It counts whole runs, and is shown in place of their stages.
  bool counts_runs = false;
};

/// Requests to object stores and catalogs, retries included, and the bytes of their bodies. Local files make none.
template <typename Count>
struct TrafficCounts {
  Count reads = 0;
  Count writes = 0;
  Count lists = 0;
  Count deletes = 0;
  Count catalog = 0;
  Count retries = 0;
  Count bytes_received = 0;
  Count bytes_sent = 0;
};

using Traffic = TrafficCounts<std::int64_t>;

/// The one stream behind logs, progress and counts. Thread-safe; listeners are called one at a time.
class Events {
 public:
  using Listener = std::function<void(const Event&)>;

  void listen(Listener listener);
  void emit(const Event& event);

  template <typename... Args>
  void info(fmt::format_string<Args...> text, Args&&... args) {
    emit({.kind = Event::Kind::Info, .text = fmt::format(text, std::forward<Args>(args)...)});
  }

  template <typename... Args>
  void warn(fmt::format_string<Args...> text, Args&&... args) {
    emit({.kind = Event::Kind::Warning, .text = fmt::format(text, std::forward<Args>(args)...)});
  }

  /// Bytes read from data, delete and input files. Metadata does not count.
  std::atomic<std::int64_t> data_bytes_read = 0;
  /// Lowered by work that has a cheaper way to go on if it turns out to read more than this.
  std::atomic<std::int64_t> data_bytes_limit = INT64_MAX;
  /// Before a read. If it would pass the limit, this throws Transient and puts the limit below what has been read.
  void count_data_read(std::int64_t bytes);
  [[nodiscard]] bool is_past_read_limit() const { return data_bytes_read > data_bytes_limit; }
  TrafficCounts<std::atomic<std::int64_t>> traffic;

  [[nodiscard]] Traffic traffic_since(const Traffic& earlier = {}) const;

 private:
  std::mutex mutex_;
  std::vector<Listener> listeners_;
};

}  // namespace floeline
