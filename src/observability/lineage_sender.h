#pragma once

#include <condition_variable>
#include <deque>
#include <thread>

#include "remote/http.h"

namespace floeline::observability {

/// Posts events in order from a thread of its own, so that a slow or broken server never holds up a run.
class LineageSender {
 public:
  LineageSender(const Context& context, std::string url, remote::Headers headers);
  /// Gives what is still queued a moment to leave.
  ~LineageSender();

  /// Drops it if too many are waiting.
  void send(std::string event);

 private:
  void work();
  void post(const std::string& event);
  void warn_once(std::string_view reason);

  Events& log_;
  // Its requests are not the run's, and the event of a stopped run is still worth sending.
  Events own_events_;
  std::atomic<bool> gives_up_ = false;
  Context context_;
  remote::HttpClient client_;
  std::string url_;
  remote::Headers headers_;
  bool is_failing_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  /// The first stays until it has been posted.
  std::deque<std::string> queue_;
  std::thread worker_;
};

}  // namespace floeline::observability
