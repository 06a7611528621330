#pragma once

#include <condition_variable>
#include <deque>

#include "kafka/consumer.h"

namespace floeline::kafka {

/// A topic of one partition that needs no broker, for fixtures and tests. Thread-safe.
class MemoryTopic {
 public:
  void append(std::optional<std::string> value, std::int64_t timestamp_ms = 0);
  /// The topic must outlive the consumer.
  [[nodiscard]] std::unique_ptr<Consumer> open_consumer();

 private:
  class Reader;

  struct Entry {
    std::optional<std::string> value;
    std::int64_t timestamp_ms;
  };

  std::mutex mutex_;
  std::condition_variable grown_;
  std::deque<Entry> entries_;
};

}  // namespace floeline::kafka
