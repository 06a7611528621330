#include "remote/s3/s3_settings.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/text.h"
#include "remote/url.h"

namespace floeline::remote {
namespace {

using Properties = decltype(StorageOptions::properties);
using PropertyNames = std::initializer_list<std::string_view>;

constexpr auto kStorageProperties = std::to_array<std::string_view>({"client.access-key-id",
                                                                     "client.assume-role.arn",
                                                                     "client.assume-role.external-id",
                                                                     "client.assume-role.session-name",
                                                                     "client.profile-name",
                                                                     "client.region",
                                                                     "client.role-arn",
                                                                     "client.role-session-name",
                                                                     "client.secret-access-key",
                                                                     "client.session-token",
                                                                     "s3.access-key-id",
                                                                     "s3.acl",
                                                                     "s3.anonymous",
                                                                     "s3.connect-timeout",
                                                                     "s3.endpoint",
                                                                     "s3.force-virtual-addressing",
                                                                     "s3.path-style-access",
                                                                     "s3.profile-name",
                                                                     "s3.proxy-uri",
                                                                     "s3.region",
                                                                     "s3.request-timeout",
                                                                     "s3.role-arn",
                                                                     "s3.role-session-name",
                                                                     "s3.secret-access-key",
                                                                     "s3.session-token",
                                                                     "s3.sse.key",
                                                                     "s3.sse.type",
                                                                     "s3.write.storage-class"});

/// The value of the first of these properties that is set and not empty.
std::optional<std::string> first_property(const Properties& properties, PropertyNames names) {
  for (const std::string_view name : names) {
    ensure(is_storage_property(name), "every storage property is listed");
    if (const auto found = properties.find(name); found != properties.end() && !found->second.empty()) {
      return found->second;
    }
  }
  return std::nullopt;
}

std::optional<bool> flag_property(const Properties& properties, std::string_view name) {
  return first_property(properties, {name}).transform([&](const std::string& value) {
    if (!equals_ignoring_case(value, "true") && !equals_ignoring_case(value, "false")) {
      throw Error(ErrorKind::Config, "{} is '{}'", name, printable(value)).with_hint("Set it to true or false.");
    }
    return equals_ignoring_case(value, "true");
  });
}

std::optional<std::int64_t> timeout_property_ms(const Properties& properties, std::string_view name) {
  return first_property(properties, {name}).transform([&](const std::string& value) {
    double seconds = 0;
    const char* end = value.data() + value.size();
    const bool is_sound =
        std::from_chars(value.data(), end, seconds).ptr == end && seconds >= 0.001 && seconds <= 86'400;
    if (!is_sound) {
      throw Error(ErrorKind::Config, "{} is '{}'", name, printable(value))
          .with_hint("Set it to a number of seconds, up to 86400.");
    }
    return static_cast<std::int64_t>(seconds * 1000);
  });
}

std::string checked_endpoint(const Properties& properties) {
  const auto given = first_property(properties, {"s3.endpoint"});
  std::string endpoint = given.value_or(configured_aws_endpoint("s3").value_or(""));
  if (endpoint.empty()) {
    return endpoint;
  }
  const UrlParts url = split_url(endpoint);
  if ((url.scheme != "http" && url.scheme != "https") || url.host.empty() ||
      endpoint.find_first_of("@?# \t\r\n") != std::string::npos) {
    throw Error(ErrorKind::Config, "The S3 endpoint '{}' is not a plain http:// or https:// address",
                printable_url(endpoint))
        .with_hint("Set {} to one such as https://minio.example.com:9000, with no user or query.",
                   given ? "s3.endpoint" : "AWS_ENDPOINT_URL_S3 or AWS_ENDPOINT_URL");
  }
  endpoint.erase(endpoint.find_last_not_of('/') + 1);
  return endpoint;
}

/// The key, the secret and the token all come from `s3.*` or all from `client.*`, since a mixture would not work.
std::optional<AwsCredentials> fixed_credentials(const Properties& properties) {
  for (const std::string family : {"s3", "client"}) {
    const auto key = first_property(properties, {family + ".access-key-id"});
    const auto secret = first_property(properties, {family + ".secret-access-key"});
    if (key && secret) {
      return AwsCredentials{*key, *secret, first_property(properties, {family + ".session-token"}).value_or("")};
    }
    if (key || secret) {
      throw Error(ErrorKind::Config, "Only one of {0}.access-key-id and {0}.secret-access-key is set", family)
          .with_hint("Set both, or neither to take credentials from the environment.");
    }
  }
  return std::nullopt;
}

Headers write_headers(const Properties& properties) {
  Headers headers;
  const std::string encryption = to_lower(first_property(properties, {"s3.sse.type"}).value_or("none"));
  if (encryption == "s3") {
    headers["x-amz-server-side-encryption"] = "AES256";
  } else if (encryption == "kms" || encryption == "dsse-kms") {
    headers["x-amz-server-side-encryption"] = encryption == "kms" ? "aws:kms" : "aws:kms:dsse";
    if (const auto key = first_property(properties, {"s3.sse.key"})) {
      headers["x-amz-server-side-encryption-aws-kms-key-id"] = *key;
    }
  } else if (encryption != "none") {
    throw Error(ErrorKind::Config, "s3.sse.type is '{}'", printable(encryption))
        .with_hint("Floeline supports none, s3, kms and dsse-kms.");
  }
  if (const auto storage_class = first_property(properties, {"s3.write.storage-class"})) {
    headers["x-amz-storage-class"] = *storage_class;
  }
  if (const auto access = first_property(properties, {"s3.acl"})) {
    headers["x-amz-acl"] = *access;
  }
  return headers;
}

}  // namespace

bool is_storage_property(std::string_view name) { return std::ranges::contains(kStorageProperties, name); }

S3Settings read_s3_settings(const StorageOptions& options) {
  const Properties& properties = options.properties;
  S3Settings settings{.endpoint = checked_endpoint(properties),
                      .region = first_property(properties, {"s3.region", "client.region"}),
                      .is_virtual_hosted = flag_property(properties, "s3.force-virtual-addressing"),
                      .is_anonymous = flag_property(properties, "s3.anonymous").value_or(false),
                      .credentials = fixed_credentials(properties),
                      .profile = first_property(properties, {"s3.profile-name", "client.profile-name"}),
                      .write_headers = write_headers(properties)};
  if (!settings.region) {
    settings.region = default_aws_region(settings.profile);
  }
  if (const auto is_path_style = flag_property(properties, "s3.path-style-access"); !settings.is_virtual_hosted) {
    settings.is_virtual_hosted = is_path_style.transform(std::logical_not());
  }

  HttpOptions& http = settings.http;
  http.connect_timeout_ms = timeout_property_ms(properties, "s3.connect-timeout").value_or(http.connect_timeout_ms);
  http.stall_timeout_ms = timeout_property_ms(properties, "s3.request-timeout").value_or(http.stall_timeout_ms);
  http.proxy = first_property(properties, {"s3.proxy-uri"}).value_or("");

  if (const auto arn = first_property(properties, {"s3.role-arn", "client.role-arn", "client.assume-role.arn"})) {
    const auto session_name = first_property(
        properties, {"s3.role-session-name", "client.role-session-name", "client.assume-role.session-name"});
    settings.role = {.arn = *arn,
                     .session_name = session_name.value_or("floeline"),
                     .external_id = first_property(properties, {"client.assume-role.external-id"}).value_or(""),
                     .region = settings.region.value_or("us-east-1")};
  }
  return settings;
}

}  // namespace floeline::remote
