#include "catalog/rest/rest_auth.h"

#include <algorithm>

#include "base/text.h"
#include "catalog/common.h"
#include "catalog/rest/aws_service.h"
#include "catalog/rest/rest_reply.h"
#include "remote/aws/sts.h"
#include "remote/base64.h"
#include "remote/url.h"

namespace floeline::catalog {
namespace {

constexpr std::int64_t kLongestTokenMarginMs = 60'000;

// A secret that was read from a file often ends in a line break.
std::string header_value(std::string_view text, std::string_view setting) {
  text = trim(text);
  if (std::ranges::any_of(text, [](unsigned char c) { return c < ' ' || c == 0x7F; })) {
    throw Error(ErrorKind::Config, "'{}' holds a control character, which a header cannot carry", printable(setting));
  }
  return std::string(text);
}

bool is_signed(const iceberg::Properties& properties) {
  const std::string flag = to_lower(property_of(properties, "rest.sigv4-enabled"));
  if (!flag.empty() && flag != "true" && flag != "false") {
    throw Error(ErrorKind::Config, "'rest.sigv4-enabled' must be true or false");
  }
  return flag == "true";
}

remote::AwsCredentialSource callers_credentials(const Context& context, const iceberg::Properties& properties) {
  std::vector<std::string> groups = {"rest", "glue", "client"};
  // Only S3 Tables signs with the `s3.*` keys. For other catalogs those are often meant for storage alone.
  if (property_of(properties, "type") == "s3tables") {
    groups.emplace_back("s3");
  }
  for (const std::string& group : groups) {
    remote::AwsCredentials given{header_value(property_of(properties, group + ".access-key-id"), group),
                                 property_of(properties, group + ".secret-access-key"),
                                 header_value(property_of(properties, group + ".session-token"), group)};
    if (given.access_key_id.empty() != given.secret_access_key.empty()) {
      throw Error(ErrorKind::Config, "'{0}.access-key-id' and '{0}.secret-access-key' must be set together", group);
    }
    if (!given.access_key_id.empty()) {
      return [given] { return given; };
    }
  }
  return remote::default_aws_credentials(context, aws_profile(properties));
}

remote::AwsCredentialSource signing_credentials(const Context& context, const iceberg::Properties& properties) {
  remote::AwsRole role{.arn = signing_property(
                           properties, {"glue.role-arn", "client.role-arn", "client.assume-role.arn"}, "s3.role-arn"),
                       .external_id = property_of(properties, "client.assume-role.external-id"),
                       .region = signing_region(properties)};
  if (std::string name = signing_property(
          properties, {"glue.role-session-name", "client.role-session-name", "client.assume-role.session-name"},
          "s3.role-session-name");
      !name.empty()) {
    role.session_name = std::move(name);
  }
  remote::AwsCredentialSource caller = callers_credentials(context, properties);
  return role.arn.empty() ? caller : remote::assumed_role_credentials(context, role, caller);
}

}  // namespace

remote::Headers configured_headers(const iceberg::Properties& properties) {
  constexpr std::string_view kPrefix = "header.";
  remote::Headers headers;
  for (const auto& [key, value] : properties) {
    if (!key.starts_with(kPrefix) || trim(value).empty()) {
      continue;
    }
    const std::string name = to_lower(key.substr(kPrefix.size()));
    if (name.empty() || name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") != std::string::npos) {
      throw Error(ErrorKind::Config, "'{}' does not name a header", printable(key));
    }
    headers[name] = header_value(value, key);
  }
  return headers;
}

RestAuth::RestAuth(const Context& context, const iceberg::Properties& properties,
                   const remote::HttpOptions& http_options)
    : context_(context), http_(context, http_options) {
  const std::string type = to_lower(first_property_of(properties, {"auth.type", "rest.auth.type"}));
  if (type == "basic") {
    basic_ = remote::to_base64(
        fmt::format("{}:{}", first_property_of(properties, {"auth.basic.username", "rest.auth.basic.username"}),
                    first_property_of(properties, {"auth.basic.password", "rest.auth.basic.password"})));
  } else if (type.empty() || type == "oauth2" || type == "legacyoauth2" || type == "sigv4") {
    token_ = header_value(property_of(properties, "token"), "token");
    was_given_token_ = !token_.empty();
    if (const bool is_nested = properties.contains("auth.oauth2.client-secret");
        is_nested || properties.contains("credential")) {
      oauth_ = oauth_client(properties, is_nested);
    }
  } else if (type != "noop" && type != "none") {
    throw Error(ErrorKind::Unsupported, "Authentication of type '{}' is not supported", printable(type))
        .with_hint("Set 'auth.type' to oauth2 or basic, or give a 'token'.");
  }
  if (is_signed(properties) || type == "sigv4") {
    const std::string service = property_of(properties, "rest.signing-name");
    scope_ = {.service = service.empty() ? "execute-api" : service, .region = signing_region(properties)};
    aws_credentials_ = signing_credentials(context, properties);
  }
}

// PyIceberg has two spellings. The one nested under `auth` sends the secret in a header, and the other in the form.
RestAuth::OAuthClient RestAuth::oauth_client(const iceberg::Properties& properties, bool is_nested) {
  OAuthClient client{.form = "grant_type=client_credentials",
                     .credential_setting = is_nested ? "auth.oauth2" : "credential",
                     .url_setting = is_nested ? "auth.oauth2.token_url" : "oauth2-server-uri"};
  const auto add = [&](std::string_view key, const std::string& value) {
    client.form += value.empty() ? "" : fmt::format("&{}={}", key, remote::percent_encode(value));
  };
  const std::string uri = property_of(properties, "uri");
  client.url = first_property_of(properties, {"auth.oauth2.token-url", "oauth2-server-uri"});
  if (client.url.empty()) {
    client.url = iceberg::join_location(uri, "v1/oauth/tokens");
  }
  // The catalog's headers may hold secrets, which are not for another host.
  if (remote::split_url(client.url).host == remote::split_url(uri).host) {
    client.headers = configured_headers(properties);
  }
  client.headers["content-type"] = "application/x-www-form-urlencoded";
  if (is_nested) {
    const std::string secret(trim(property_of(properties, "auth.oauth2.client-secret")));
    client.secrets = {secret, remote::to_base64(property_of(properties, "auth.oauth2.client-id") + ":" + secret)};
    client.headers["authorization"] = "Basic " + client.secrets.back();
    add("scope", property_of(properties, "auth.oauth2.scope"));
  } else {
    const std::string credential(trim(property_of(properties, "credential")));
    const std::size_t colon = credential.find(':');
    client.secrets = {colon == std::string::npos ? credential : credential.substr(colon + 1)};
    add("client_id", colon == std::string::npos ? "" : credential.substr(0, colon));
    add("client_secret", client.secrets.front());
    add("scope", properties.contains("scope") ? property_of(properties, "scope") : "catalog");
  }
  add("audience", property_of(properties, "audience"));
  add("resource", property_of(properties, "resource"));
  for (const auto& [name, value] : configured_headers(properties)) {
    client.secrets.push_back(value);
  }
  return client;
}

void RestAuth::fetch_token() {
  const std::int64_t asked_ms = context_.clock.now_ms();
  const RestReply reply(
      http_.send({.method = "POST", .url = oauth_->url, .headers = oauth_->headers, .body = oauth_->form},
                 {.tries = &context_.events.traffic.catalog}),
      oauth_->secrets);
  const auto failure = [&](ErrorKind kind, std::string_view reason) {
    return Error(kind, "Cannot get a token from {}: {}", remote::printable_url(oauth_->url), reason)
        .with_hint("Check the catalog's '{}', and that the server is running.", oauth_->url_setting);
  };
  if (reply.status == 400 || reply.status == 401 || reply.status == 403) {
    throw failure(ErrorKind::Config, reply.message)
        .with_hint("Check the catalog's '{}', and its 'scope'.", oauth_->credential_setting);
  }
  if (!reply.is_success()) {
    throw failure(reply.is_transient() ? ErrorKind::Transient : ErrorKind::Config, reply.message);
  }
  try {
    iceberg::JsonObject grant = reply.object("a token");
    token_ = header_value(grant.text("access_token"), "access_token");
    // Some servers write the number as a string.
    const Json lifetime = grant.take("expires_in");
    const auto seconds = parse_integer(lifetime.is_string() ? lifetime.get<std::string>() : dump_json(lifetime));
    const std::int64_t lifetime_ms = std::clamp<std::int64_t>(seconds.value_or(INT32_MAX), 0, INT32_MAX) * 1000;
    expires_at_ms_ = asked_ms + lifetime_ms;
    renew_at_ms_ = expires_at_ms_ - std::min(lifetime_ms / 2, kLongestTokenMarginMs);
  } catch (const Error& error) {
    throw failure(ErrorKind::Config, error.message());
  }
}

std::string RestAuth::current_token() {
  const std::scoped_lock lock(mutex_);
  if (oauth_ && (token_.empty() || context_.clock.now_ms() >= renew_at_ms_)) {
    try {
      fetch_token();
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Transient || token_.empty() || context_.clock.now_ms() >= expires_at_ms_) {
        throw;
      }
      renew_at_ms_ = expires_at_ms_;
    }
  }
  return token_;
}

std::vector<std::string> RestAuth::authorize(remote::HttpRequest& request, const std::string& table_token) {
  const std::string token = table_token.empty() ? current_token() : header_value(table_token, "token");
  std::vector<std::string> secrets = {token, basic_};
  if (!token.empty() || !basic_.empty()) {
    request.headers["authorization"] = token.empty() ? "Basic " + basic_ : "Bearer " + token;
  }
  if (aws_credentials_) {
    // SigV4 needs the Authorization header, so a token moves to the header that Iceberg's other clients use for it.
    if (auto header = request.headers.extract("authorization")) {
      request.headers["original-authorization"] = header.mapped();
    }
    const remote::AwsCredentials credentials = aws_credentials_();
    secrets.insert(secrets.end(), {credentials.secret_access_key, credentials.session_token});
    remote::sign(request, credentials, scope_, context_.clock.now_ms());
  }
  return secrets;
}

bool RestAuth::renew(std::span<const std::string> refused) {
  const std::scoped_lock lock(mutex_);
  if (oauth_ && std::ranges::contains(refused, token_)) {
    token_.clear();
  }
  return oauth_.has_value();
}

std::string RestAuth::hint() const {
  if (aws_credentials_) {
    return fmt::format(
        "Check the AWS credentials ('client.access-key-id' and 'client.secret-access-key', or those of the "
        "environment), that they may use {} in {}, and this machine's clock.",
        printable(scope_.service), printable(scope_.region));
  }
  if (oauth_) {
    return fmt::format("Check that the catalog's '{}' and 'scope' allow this.", oauth_->credential_setting);
  }
  if (!basic_.empty()) {
    return "Check the catalog's 'auth.basic', and what that user may do.";
  }
  return was_given_token_ ? "Check that the catalog's 'token' is right, has not expired, and allows this."
                          : "Set the catalog's 'credential' or 'token', or 'rest.sigv4-enabled' for AWS.";
}

}  // namespace floeline::catalog
