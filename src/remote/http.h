#pragma once

#include <map>
#include <memory>

#include "base/context.h"

namespace floeline::remote {

/// Names are in lower case.
using Headers = std::map<std::string, std::string>;

struct HttpRequest {
  std::string method = "GET";
  /// Sent as it is: already encoded, and never normalised.
  std::string url;
  Headers headers;
  std::string_view body;
};

struct HttpResponse {
  /// 0 if no whole response came. `failure` then says why.
  int status = 0;
  Headers headers;
  std::string body;
  std::string failure;
  /// No connection was made, so the server cannot have acted on the request.
  bool was_not_sent = false;
  /// How many earlier tries may have reached the server.
  int earlier_tries = 0;

  [[nodiscard]] bool is_success() const { return status / 100 == 2; }
};

struct HttpOptions {
  std::int64_t connect_timeout_ms = 3'000;
  /// A transfer ends when no byte has moved for this long.
  std::int64_t stall_timeout_ms = 30'000;
  std::int64_t max_response_bytes = std::int64_t{1} << 30;
  /// A file of certificate authorities, in place of the system's.
  std::string ca_bundle;
  /// In place of the one that `https_proxy` and its like name.
  std::string proxy;

  auto operator<=>(const HttpOptions&) const = default;
};

struct HttpPolicy {
  /// Called before each try, to add fresh credentials or a signature.
  std::function<void(HttpRequest&)> authorize;
  /// By default, is_transient_failure().
  std::function<bool(const HttpResponse&)> should_retry;
  /// Counts each try. One of `Events::traffic`.
  std::atomic<std::int64_t>* tries = nullptr;
  /// Set from another thread, it ends the request as a stop does.
  const std::atomic<bool>* cancelled = nullptr;
  /// For cleanup, such as aborting an upload: a few brief tries, made even after a request to stop.
  bool is_cleanup = false;
};

/// No whole response, or 408, 429, 500, 502, 503 or 504.
bool is_transient_failure(const HttpResponse& response);

/// HTTP over pooled connections. It follows no redirect, which could take credentials elsewhere. Thread-safe.
class HttpClient {
 public:
  HttpClient(const Context& context, HttpOptions options);
  ~HttpClient();

  /// Retries with jittered backoff, honouring Retry-After, and gives the last response whatever it is. A server that
  /// has never answered is given up within seconds; one that has, only after a minute. Throws Interrupted when asked to
  /// stop.
  HttpResponse send(const HttpRequest& request, const HttpPolicy& policy = {});

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace floeline::remote
