#pragma once

#include <condition_variable>
#include <deque>
#include <thread>

#include "remote/http.h"

namespace floeline::observability {

/// Posts lineage events in order from its own thread, so that a slow or broken server never holds up a run.
class LineageSender {
 public:
  LineageSender(const Context& context, std::string url, remote::Headers headers);
  /// Waits briefly for the queued events to be sent.
  ~LineageSender();

  /// Queues the event, or drops it if too many are waiting.
  void send(std::string event);

 private:
  void work();
  void post(const std::string& event);
  void warn_once(std::string_view reason);

  Events& log_;
  // The sender has its own context, so that its requests are not counted as the run's, and outlast a stop of the run.
  Events own_events_;
  std::atomic<bool> gives_up_ = false;
  Context context_;
  remote::HttpClient client_;
  std::string url_;
  remote::Headers headers_;
  bool is_failing_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  /// The first event stays in the queue until it has been posted.
  std::deque<std::string> queue_;
  std::thread worker_;
};

}  // namespace floeline::observability
