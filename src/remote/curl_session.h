#pragma once

#include "remote/http.h"

namespace floeline::remote {

/// One libcurl handle, which keeps its connections open between requests. For one thread at a time.
class CurlSession {
 public:
  struct Terms {
    const HttpOptions& options;
    std::int64_t stall_timeout_ms = 0;
    /// Whether a large body waits for `100 Continue`. That costs a round trip, but a refusal is not lost in a reset.
    bool asks_before_sending = false;
    /// Asked at least once a second.
    std::function<bool()> should_stop;
  };

  struct Outcome {
    HttpResponse response;
    /// A retry would fail in the same way, as with a certificate that is not trusted.
    bool is_hopeless = false;
    std::int64_t duration_ms = 0;
    std::int64_t bytes_sent = 0;
    std::int64_t bytes_received = 0;
  };

  CurlSession();

  /// Sends the request at most once.
  Outcome perform(const HttpRequest& request, const Terms& terms);

 private:
  std::unique_ptr<void, void (*)(void*)> handle_;
};

}  // namespace floeline::remote
