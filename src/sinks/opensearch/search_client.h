#pragma once

// Requests to an OpenSearch or Elasticsearch cluster.

#include <optional>

#include "base/json/json.h"
#include "config/sink.h"
#include "remote/http.h"

namespace floeline::sinks {

/// Sends a request whose `url` is a path. With a time limit it is tried once, and aborted at the limit; otherwise
/// transient failures are retried. Thread-safe. The simulator supplies its own.
using SearchTransport =
    std::function<remote::HttpResponse(remote::HttpRequest request, std::optional<std::int64_t> limit_ms)>;

/// The transport over HTTP, with the sink's credentials. The arguments must outlive it.
SearchTransport search_transport(const Context& context, const config::OpenSearchSink& config);

/// Formats the `error` of a reply or an item with its causes, such as "mapper_parsing_exception: failed to parse …".
std::string describe_search_error(const Json& error);

class SearchClient {
 public:
  SearchClient(const config::OpenSearchSink& config, SearchTransport transport);

  /// Returns the reply, or nothing for one of the `tolerated` failures: a status such as "404", or a type of error. Any
  /// other failure is thrown, and `doing` describes the request in its message, such as "read the position".
  std::optional<Json> call(std::string_view doing, std::string method, std::string path, std::string_view body = "",
                           std::initializer_list<std::string_view> tolerated = {}) const;

  [[nodiscard]] remote::HttpResponse try_bulk(std::string path, std::string_view lines, std::int64_t limit_ms) const;

  [[nodiscard]] Error failure(std::string_view doing, const remote::HttpResponse& response) const;

 private:
  const config::OpenSearchSink& config_;
  SearchTransport transport_;
};

}  // namespace floeline::sinks
