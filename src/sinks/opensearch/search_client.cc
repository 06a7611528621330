#include "sinks/opensearch/search_client.h"

#include <algorithm>
#include <condition_variable>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "remote/aws/aws.h"
#include "remote/base64.h"
#include "remote/url.h"

namespace floeline::sinks {
namespace {

using remote::HttpRequest;
using remote::HttpResponse;
using Authorizer = std::function<void(HttpRequest&)>;

Authorizer with_authorization(std::string value) {
  return [value = std::move(value)](HttpRequest& request) { request.headers["authorization"] = value; };
}

Authorizer authorizer_for(const Context& context, const config::OpenSearchSink& config) {
  if (const auto* basic = std::get_if<config::BasicAuth>(&config.auth)) {
    return with_authorization("Basic " + remote::to_base64(basic->username + ":" + basic->password));
  }
  if (const auto* api_key = std::get_if<config::ApiKeyAuth>(&config.auth)) {
    // It is issued both as `id:key` and encoded.
    return with_authorization("ApiKey " +
                              (api_key->key.contains(':') ? remote::to_base64(api_key->key) : api_key->key));
  }
  const auto* sigv4 = std::get_if<config::SigV4Auth>(&config.auth);
  if (sigv4 == nullptr) {
    return nullptr;
  }
  const std::optional<std::string> region =
      sigv4->region.or_else([&] { return remote::default_aws_region(sigv4->profile); });
  if (!region) {
    throw Error(ErrorKind::Config, "Requests cannot be signed without a region")
        .with_hint("Give 'sigv4' a 'region', or set AWS_REGION.");
  }
  return [&context, credentials = remote::default_aws_credentials(context, sigv4->profile),
          scope = remote::SigningScope{.service = "es", .region = *region}](HttpRequest& request) {
    remote::sign(request, credentials(), scope, context.clock.now_ms());
  };
}

HttpResponse send_once_within(const Context& context, remote::HttpClient& client, const HttpRequest& request,
                              const Authorizer& authorize, std::int64_t limit_ms) {
  std::atomic<bool> is_late = false;
  const std::jthread alarm([&](const std::stop_token& answered) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    is_late = !std::condition_variable_any().wait_for(lock, answered, std::chrono::milliseconds(limit_ms),
                                                      [&] { return answered.stop_requested(); });
  });
  try {
    return client.send(
        request, {.authorize = authorize, .should_retry = [](const auto&) { return false; }, .cancelled = &is_late});
  } catch (const Error& error) {
    context.throw_if_stopped();
    if (error.kind() != ErrorKind::Interrupted) {
      throw;
    }
    return {.failure = fmt::format("no reply within {} ms", limit_ms)};
  }
}

Json json_in(const HttpResponse& response) {
  try {
    return parse_json(response.body);
  } catch (const Error&) {
    return nullptr;
  }
}

}  // namespace

SearchTransport search_transport(const Context& context, const config::OpenSearchSink& config) {
  constexpr std::int64_t kStallTimeoutMs = 60'000;
  auto client = std::make_shared<remote::HttpClient>(
      context, remote::HttpOptions{.stall_timeout_ms = kStallTimeoutMs, .ca_bundle = config.ca_bundle});
  return [&context, &config, client, authorize = authorizer_for(context, config)](
             HttpRequest request, std::optional<std::int64_t> limit_ms) {
    request.url.insert(0, config.url);
    return limit_ms ? send_once_within(context, *client, request, authorize, *limit_ms)
                    : client->send(request, {.authorize = authorize});
  };
}

std::string describe_search_error(const Json& error) {
  if (!error.is_object()) {
    return error.is_string() ? error.get<std::string>() : dump_json(error);
  }
  std::string text = describe_search_error(error.value("type", Json("error")));
  for (const char* key : {"reason", "caused_by"}) {
    if (error.contains(key) && !error.at(key).is_null()) {
      text += ": " + describe_search_error(error.at(key));
    }
  }
  return text;
}

SearchClient::SearchClient(const config::OpenSearchSink& config, SearchTransport transport)
    : config_(config), transport_(std::move(transport)) {}

std::optional<Json> SearchClient::call(std::string_view doing, std::string method, std::string path,
                                       std::string_view body, std::initializer_list<std::string_view> tolerated) const {
  HttpRequest request{.method = std::move(method), .url = std::move(path), .body = body};
  if (!body.empty()) {
    request.headers["content-type"] = "application/json";
  }
  const HttpResponse response = transport_(std::move(request), std::nullopt);
  Json json = json_in(response);
  // A proxy's page is no answer, whatever its status.
  if (json.is_object()) {
    if (response.is_success()) {
      return json;
    }
    const Json error = json.value("error", Json());
    if (std::ranges::contains(tolerated, std::to_string(response.status)) ||
        (error.is_object() && std::ranges::contains(tolerated, error.value("type", "")))) {
      return std::nullopt;
    }
  }
  throw failure(doing, response);
}

HttpResponse SearchClient::try_bulk(std::string path, std::string_view lines, std::int64_t limit_ms) const {
  return transport_(
      {.method = "POST", .url = std::move(path), .headers = {{"content-type", "application/x-ndjson"}}, .body = lines},
      limit_ms);
}

Error SearchClient::failure(std::string_view doing, const HttpResponse& response) const {
  const std::string lead = fmt::format("Cannot {} at {}", doing, remote::printable_url(config_.url));
  if (response.status == 0) {
    return Error(ErrorKind::Transient, "{}: {}", lead, response.failure)
        .with_hint("Check 'url' and 'ca_bundle', and that the cluster is up. Then run it again.");
  }
  const Json json = json_in(response);
  const bool has_error = json.contains("error");
  // Only the cluster's own account is quoted. Other bodies, such as that of a wrong signature, can repeat a secret.
  const std::string reason = fmt::format(
      "{}: HTTP {}{}", lead, response.status,
      has_error && response.status != 401 ? ", " + printable(describe_search_error(json.at("error")), 500) : "");
  if (remote::is_transient_failure(response)) {
    return Error(ErrorKind::Transient, "{}", reason).with_hint("Run it again once the cluster has recovered.");
  }
  const Error error(ErrorKind::Config, "{}", reason);
  if (response.status == 401 || response.status == 403) {
    return error.with_hint("Check 'auth', and its rights on {}* and {}.", config_.index, config_.position_index);
  }
  return has_error ? error.with_hint(
                         "Check the sink's 'mapping' and 'settings'. A column whose name the index refuses must be "
                         "renamed, or left out with 'columns'.")
                   : error.with_hint("Check that 'url' is that of an OpenSearch or Elasticsearch cluster.");
}

}  // namespace floeline::sinks
