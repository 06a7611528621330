#include "catalog/rest/rest_client.h"

#include <algorithm>

#include "base/text.h"
#include "catalog/common.h"
#include "remote/url.h"

namespace floeline::catalog {
namespace {

constexpr const char* kDelegationHeader = "x-iceberg-access-delegation";

bool is_web_address(std::string_view uri) {
  const remote::UrlParts parts = remote::split_url(uri);
  return (parts.scheme == "http" || parts.scheme == "https") && !parts.host.empty() &&
         std::ranges::none_of(uri, [](unsigned char c) { return c <= ' ' || c == '?' || c == '#' || c == '@'; });
}

RestCatalogOptions checked(RestCatalogOptions options) {
  if (!is_web_address(property_of(options.properties, "uri"))) {
    throw Error(ErrorKind::Config, "'uri' must be an http:// or https:// address, with no password or query")
        .with_hint("Write it as https://catalog.example.com/api, and give secrets as 'credential' or 'token'.");
  }
  return options;
}

remote::HttpOptions http_options_of(const iceberg::Properties& properties) {
  if (properties.contains("ssl.client.cert")) {
    throw Error(ErrorKind::Unsupported, "'ssl.client.cert' is not supported")
        .with_hint("Give a 'credential' or a 'token'.");
  }
  return {.ca_bundle = property_of(properties, "ssl.cabundle")};
}

// In lower case. Nothing if the properties leave it to us.
std::optional<std::string> given_delegation(const iceberg::Properties& properties) {
  const auto found = std::ranges::find_if(properties, [](const auto& property) {
    return to_lower(property.first) == std::string("header.") + kDelegationHeader;
  });
  return found == properties.end() ? std::nullopt : std::optional(to_lower(trim(found->second)));
}

// "none" is PyIceberg's word, which is not in the protocol.
bool is_delegation_off(const iceberg::Properties& properties) {
  const std::optional<std::string> given = given_delegation(properties);
  return given && (given->empty() || *given == "none");
}

remote::Headers request_headers(const iceberg::Properties& properties) {
  remote::Headers headers = configured_headers(properties);
  headers.try_emplace("accept", "application/json");
  headers.try_emplace(kDelegationHeader, "vended-credentials,remote-signing");
  if (is_delegation_off(properties)) {
    headers.erase(kDelegationHeader);
  }
  return headers;
}

void add_header_secrets(const iceberg::Properties& properties, std::vector<std::string>& secrets) {
  for (const auto& [name, value] : configured_headers(properties)) {
    secrets.insert(secrets.end(), {value, value.substr(value.rfind(' ') + 1)});
  }
}

// A server gives its prefix as it goes in a path. An ARN is one segment, though it holds a slash.
std::string prefix_in_path(std::string_view prefix) {
  return prefix.starts_with("arn:") ? remote::percent_encode(prefix) : remote::percent_encode(prefix, "/%:@,=");
}

// A UUID of version 7: the time, then random bits.
std::string idempotency_key(std::int64_t now_ms, Random& random) {
  return fmt::format("{:08x}-{:04x}-7{}", now_ms >> 16, now_ms & 0xFFFF, random.uuid().substr(15));
}

}  // namespace

std::optional<std::int64_t> parse_iso_duration_ms(std::string_view text) {
  if (!text.starts_with('P')) {
    return std::nullopt;
  }
  text.remove_prefix(1);
  std::int64_t seconds = 0;
  for (const auto& [unit, unit_seconds] : {std::pair{'D', 86'400}, {'T', 0}, {'H', 3'600}, {'M', 60}, {'S', 1}}) {
    if (unit == 'T') {
      if (!text.empty() && !text.starts_with('T')) {
        return std::nullopt;
      }
      text.remove_prefix(text.empty() ? 0 : 1);
    } else if (const std::size_t end = text.find(unit); end != std::string_view::npos) {
      const auto count = parse_integer(text.substr(0, std::min(end, text.find('.'))));
      if (!count || *count < 0 || *count > INT32_MAX) {
        return std::nullopt;
      }
      seconds += *count * unit_seconds;
      text.remove_prefix(end + 1);
    }
  }
  return text.empty() ? std::optional(seconds * 1000) : std::nullopt;
}

RestClient::RestClient(const Context& context, RestCatalogOptions options, std::string default_prefix)
    : context_(context),
      options_(checked(std::move(options))),
      default_prefix_(std::move(default_prefix)),
      headers_(request_headers(options_.properties)),
      http_(context, http_options_of(options_.properties)),
      auth_(context, options_.properties, http_options_of(options_.properties)) {}

const RestClient::Configuration& RestClient::configuration() {
  const std::scoped_lock lock(mutex_);
  if (configuration_) {
    return *configuration_;
  }
  std::string url = iceberg::join_location(property_of(options_.properties, "uri"), "v1/config");
  if (const std::string warehouse = property_of(options_.properties, "warehouse"); !warehouse.empty()) {
    url += "?warehouse=" + remote::percent_encode(warehouse);
  }
  constexpr std::string_view kAction = "read the configuration";
  const RestReply reply = exchange({.url = url, .headers = headers_}, "", INT64_MAX);
  if (reply.status == 400 || reply.status == 404) {
    throw failure(reply, kAction).with_hint("Check the catalog's 'warehouse', and its 'uri', which ends before /v1.");
  }
  if (!reply.is_success()) {
    throw failure(reply, kAction);
  }
  try {
    return configuration_.emplace(read_configuration(reply));
  } catch (const Error& error) {
    throw misread(error, kAction);
  }
}

RestClient::Configuration RestClient::read_configuration(const RestReply& reply) const {
  iceberg::JsonObject object = reply.object("a configuration");
  Configuration read{.properties = object.properties("overrides")};
  read.properties.insert(options_.properties.begin(), options_.properties.end());
  read.properties.merge(object.properties("defaults"));
  read.headers = request_headers(read.properties);

  const std::string uri = property_of(read.properties, "uri");
  if (!is_web_address(uri) ||
      (property_of(options_.properties, "uri").starts_with("https:") && !uri.starts_with("https:"))) {
    throw Error(ErrorKind::Config, "It sends its clients to {}, which is not a safe address",
                remote::printable_url(uri));
  }
  const std::string prefix =
      read.properties.contains("prefix") ? property_of(read.properties, "prefix") : default_prefix_;
  read.root = iceberg::join_location(uri, "v1/" + prefix_in_path(prefix));
  if (const std::vector<std::string> endpoints = object.texts("endpoints"); !endpoints.empty()) {
    read.endpoints.emplace(endpoints.begin(), endpoints.end());
  }
  read.key_lifetime_ms = parse_iso_duration_ms(object.text_or_empty("idempotency-key-lifetime")).value_or(0);
  return read;
}

RestReply RestClient::exchange(const remote::HttpRequest& request, const std::string& token,
                               std::int64_t resend_until_ms) {
  std::vector<std::string> secrets;
  std::string table_token = token;
  // Tries that the server may have acted on. Each counts from when it is sent until it is known to have been refused.
  int open_tries = 0;
  const auto was_turned_away = [](const remote::HttpResponse& response) {
    return response.was_not_sent || is_throttling(response);
  };
  bool is_last_try_counted = false;
  const remote::HttpPolicy policy{
      .authorize =
          [&](remote::HttpRequest& attempt) {
            secrets = auth_.authorize(attempt, table_token);
            ++open_tries;
            is_last_try_counted = true;
          },
      .should_retry =
          [&](const remote::HttpResponse& response) {
            if (was_turned_away(response)) {
              --open_tries;
              is_last_try_counted = false;
              return true;
            }
            const bool is_invited = response.status == 503 && response.headers.contains("retry-after");
            return is_invited || (remote::is_transient_failure(response) && context_.clock.now_ms() < resend_until_ms);
          },
      .tries = &context_.events.traffic.catalog};

  for (int renewals = 0;; ++renewals) {
    remote::HttpResponse response;
    try {
      response = http_.send(request, policy);
    } catch (const Error& error) {
      if (open_tries == 0 || resend_until_ms == INT64_MAX) {
        throw;
      }
      response.failure = error.message();
    }
    const bool is_refusal =
        response.status / 100 == 3 || response.status == 501 || (response.status / 100 == 4 && response.status != 408);
    open_tries -= is_last_try_counted && (is_refusal || response.was_not_sent) ? 1 : 0;
    // 419 is Iceberg's status for a token that has expired.
    if ((response.status == 401 || response.status == 419) && renewals < 2 &&
        (!std::exchange(table_token, "").empty() || auth_.renew(secrets))) {
      continue;
    }
    add_header_secrets(options_.properties, secrets);
    RestReply reply(std::move(response), secrets);
    reply.is_in_doubt = !reply.is_success() && open_tries > 0;
    return reply;
  }
}

RestReply RestClient::send(const RestRequest& request) {
  const Configuration& server = configuration();
  remote::HttpRequest http{.url = iceberg::join_location(server.root, request.path), .headers = server.headers};
  std::int64_t resend_until_ms = request.is_repeatable ? INT64_MAX : INT64_MIN;
  if (request.is_delete) {
    http.method = "DELETE";
  } else if (!request.body.empty()) {
    http.method = "POST";
    http.body = request.body;
    http.headers["content-type"] = "application/json";
    if (server.key_lifetime_ms > 0) {
      const std::int64_t now_ms = context_.clock.now_ms();
      http.headers["idempotency-key"] = idempotency_key(now_ms, context_.random);
      // Only half of the key's lifetime is used, so that the last retry arrives before the key expires.
      resend_until_ms = std::max(resend_until_ms, now_ms + (server.key_lifetime_ms / 2));
    }
  }
  const bool was_signing_refused = refuses_signing_;
  if (was_signing_refused) {
    http.headers[kDelegationHeader] = "vended-credentials";
  }
  RestReply reply = exchange(http, request.token, resend_until_ms);
  // Where Polaris cannot vend credentials it chooses signing, and then refuses that, before it does anything.
  if (reply.status == 400 && reply.message.contains("Unsupported access delegation mode") && !was_signing_refused &&
      !reply.is_in_doubt && !given_delegation(server.properties)) {
    refuses_signing_ = true;
    return send(request);
  }
  return reply;
}

std::vector<std::string> RestClient::authorize(remote::HttpRequest& request, const std::string& table_token) {
  request.headers.merge(configured_headers(properties()));
  std::vector<std::string> secrets = auth_.authorize(request, table_token);
  add_header_secrets(options_.properties, secrets);
  return secrets;
}

std::string RestClient::given_property(std::string_view name) const { return property_of(options_.properties, name); }

std::vector<Json> RestClient::list(const std::string& path, const char* key, bool may_be_hidden) {
  const std::string action = fmt::format("list {}", printable(path, 200));
  std::vector<Json> items;
  std::set<std::string> tokens;
  // An empty token asks for the first page. The last page gives an empty token too, which ends the loop.
  for (std::string token; tokens.insert(token).second;) {
    const RestReply reply = send(
        {.path = fmt::format("{}{}pageToken={}", path, path.contains('?') ? '&' : '?', remote::percent_encode(token))});
    if (reply.status == 404 || (reply.status == 403 && may_be_hidden)) {
      return items;
    }
    if (!reply.is_success()) {
      throw failure(reply, action);
    }
    try {
      iceberg::JsonObject page = reply.object("a list");
      std::ranges::move(page.array(key), std::back_inserter(items));
      token = page.text_or_empty("next-page-token");
    } catch (const Error& error) {
      throw misread(error, action);
    }
    if (token.empty()) {
      return items;
    }
  }
  throw misread(Error(ErrorKind::Corrupt, "Its pages go round in a circle"), action);
}

bool RestClient::takes_delegated_access() { return !is_delegation_off(properties()); }

std::optional<bool> RestClient::offers(std::string_view endpoint) {
  return configuration().endpoints.transform([&](const auto& endpoints) { return endpoints.contains(endpoint); });
}

std::string RestClient::encode_namespace(std::span<const std::string> levels) {
  const std::string separator = remote::percent_decode(property_of(properties(), "namespace-separator"));
  return remote::percent_encode(join(levels, separator.empty() ? "\x1F" : separator));
}

std::string RestClient::namespace_path(const TableName& name) {
  return "namespaces/" + encode_namespace(split(name.name_space, '.'));
}

std::string RestClient::table_path(const TableName& name) {
  return fmt::format("{}/tables/{}", namespace_path(name), remote::percent_encode(name.table));
}

Error RestClient::failure(const RestReply& reply, std::string_view action) const {
  const Error error(reply.is_transient() && reply.status != 501 ? ErrorKind::Transient : ErrorKind::Config,
                    "Cannot {} in the catalog '{}' at {}: {}", action, printable(options_.name),
                    remote::printable_url(property_of(options_.properties, "uri")), reply.message);
  if (reply.status == 0) {
    return error.with_hint("{}",
                           reply.message.contains("certificate")
                               ? "Check the catalog's 'uri', or set 'ssl.cabundle' to its authority's certificate."
                               : "Check the catalog's 'uri', and that the server is running.");
  }
  if (reply.status == 401 || reply.status == 403 || reply.status == 419) {
    return error.with_hint("{}", auth_.hint());
  }
  if (reply.status / 100 == 3) {
    return error.with_hint("Redirects are not followed. Set the catalog's 'uri' to the address that serves it.");
  }
  return error.with_hint("{}", error.kind() == ErrorKind::Transient
                                   ? "Run it again. If it lasts, check the server's log and the catalog's 'uri'."
                                   : "The server's log may say more.");
}

Error RestClient::misread(const Error& error, std::string_view action) const {
  const Error placed = error.at(fmt::format("Cannot {} in the catalog '{}'", action, printable(options_.name)));
  return error.hint().empty() ? placed.with_hint("Check that its 'uri' is that of an Iceberg REST catalog.") : placed;
}

}  // namespace floeline::catalog
