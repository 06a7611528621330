#include "observability/lineage_sender.h"

#include "remote/url.h"

namespace floeline::observability {
namespace {

constexpr std::size_t kMostQueuedEvents = 1000;
constexpr std::chrono::seconds kWaitAtExit{2};

}  // namespace

LineageSender::LineageSender(const Context& context, std::string url, remote::Headers headers)
    : log_(context.events),
      context_{.clock = context.clock,
               .random = context.random,
               .pool = context.pool,
               .memory = context.memory,
               .events = own_events_,
               .stop_requested = gives_up_},
      client_(context_, {.stall_timeout_ms = 5'000, .max_response_bytes = 1 << 20}),
      url_(std::move(url)),
      headers_(std::move(headers)),
      worker_([this] { work(); }) {}

LineageSender::~LineageSender() {
  std::unique_lock lock(mutex_);
  const bool is_flushed = changed_.wait_for(lock, kWaitAtExit, [this] { return queue_.empty(); });
  gives_up_ = true;
  lock.unlock();
  changed_.notify_all();
  worker_.join();
  if (!is_flushed) {
    warn_once("it did not answer in time");
  }
}

void LineageSender::send(std::string event) {
  const std::scoped_lock lock(mutex_);
  if (queue_.size() < kMostQueuedEvents) {
    queue_.push_back(std::move(event));
    changed_.notify_all();
  }
}

void LineageSender::work() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [this] { return gives_up_ || !queue_.empty(); });
    if (gives_up_) {
      return;
    }
    const std::string event = queue_.front();
    lock.unlock();
    post(event);
    lock.lock();
    queue_.pop_front();
    changed_.notify_all();
  }
}

void LineageSender::post(const std::string& event) {
  const auto is_worth_retrying = [](const remote::HttpResponse& response) {
    return !response.was_not_sent && response.earlier_tries < 2 && remote::is_transient_failure(response);
  };
  try {
    const remote::HttpResponse response = client_.send(
        {.method = "POST", .url = url_, .headers = headers_, .body = event}, {.should_retry = is_worth_retrying});
    if (response.is_success()) {
      is_failing_ = false;
    } else {
      warn_once(response.status == 0 ? response.failure : fmt::format("it answered {}", response.status));
    }
  } catch (...) {
    if (!gives_up_) {
      warn_once(current_error().message());
    }
  }
}

void LineageSender::warn_once(std::string_view reason) {
  if (!std::exchange(is_failing_, true)) {
    log_.warn("Lineage is not reaching {}, which does not affect the run: {}", remote::printable_url(url_), reason);
  }
}

}  // namespace floeline::observability
