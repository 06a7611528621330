#include <algorithm>
#include <array>

#include <fmt/chrono.h>
#include <fmt/ranges.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>

#include "base/text.h"
#include "remote/aws/presign.h"
#include "remote/url.h"

namespace floeline::remote {
namespace {

using Digest = std::array<unsigned char, 32>;

std::string hex_of(const Digest& digest) { return fmt::format("{:02x}", fmt::join(digest, "")); }

Digest hmac_of(std::string_view key, std::string_view text) {
  Digest digest{};
  ensure(HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
              reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data(), nullptr) != nullptr,
         "OpenSSL offers HMAC");
  return digest;
}

std::string canonical_path(std::string_view path, std::string_view service) {
  if (service == "s3") {
    return path.empty() ? "/" : std::string(path);
  }
  std::vector<std::string> segments;
  for (const std::string& segment : split(path, '/')) {
    if (segment == ".." && !segments.empty()) {
      segments.pop_back();
    } else if (!segment.empty() && segment != "." && segment != "..") {
      segments.push_back(percent_encode(segment));
    }
  }
  return fmt::format("/{}{}", join(segments, "/"), path.ends_with('/') && !segments.empty() ? "/" : "");
}

std::string canonical_query(std::string_view query) {
  const auto respell = [](std::string_view text) { return percent_encode(percent_decode(text)); };
  std::vector<std::pair<std::string, std::string>> parameters;
  for (const std::string& parameter : split(query, '&')) {
    if (!parameter.empty()) {
      const std::size_t equals = parameter.find('=');
      parameters.emplace_back(respell(parameter.substr(0, equals)),
                              equals == std::string::npos ? "" : respell(parameter.substr(equals + 1)));
    }
  }
  std::ranges::sort(parameters);
  std::string text;
  for (const auto& [name, value] : parameters) {
    text += fmt::format("{}{}={}", text.empty() ? "" : "&", name, value);
  }
  return text;
}

std::string with_single_spaces(std::string_view value) {
  std::string text(trim(value));
  std::ranges::replace(text, '\t', ' ');
  const auto repeated = std::ranges::unique(text, [](char left, char right) { return left == ' ' && right == ' '; });
  text.erase(repeated.begin(), repeated.end());
  return text;
}

std::string_view host_header(const UrlParts& url) {
  const std::string_view usual_port = url.scheme == "https" ? ":443" : ":80";
  return url.host.substr(0, url.host.size() - (url.host.ends_with(usual_port) ? usual_port.size() : 0));
}

std::string signing_time(std::int64_t now_ms) {
  return fmt::format("{:%Y%m%dT%H%M%SZ}", std::chrono::sys_seconds(std::chrono::seconds(now_ms / 1000)));
}

std::string scope_text(const SigningScope& scope, const std::string& time) {
  return fmt::format("{}/{}/{}/aws4_request", time.substr(0, 8), scope.region, scope.service);
}

std::string signature_of(const std::string& canonical_request, const AwsCredentials& credentials,
                         const SigningScope& scope, const std::string& time) {
  std::string key = "AWS4" + credentials.secret_access_key;
  for (const std::string& part : {time.substr(0, 8), scope.region, scope.service, std::string("aws4_request")}) {
    key.assign_range(hmac_of(key, part));
  }
  return hex_of(hmac_of(
      key, fmt::format("AWS4-HMAC-SHA256\n{}\n{}\n{}", time, scope_text(scope, time), sha256_hex(canonical_request))));
}

}  // namespace

std::string sha256_hex(std::string_view bytes) {
  Digest digest{};
  ensure(EVP_Digest(bytes.data(), bytes.size(), digest.data(), nullptr, EVP_sha256(), nullptr) == 1,
         "OpenSSL offers SHA-256");
  return hex_of(digest);
}

void sign(HttpRequest& request, const AwsCredentials& credentials, const SigningScope& scope, std::int64_t now_ms) {
  const UrlParts url = split_url(request.url);
  const std::string time = signing_time(now_ms);
  Headers& headers = request.headers;
  headers.erase("authorization");
  headers.erase("x-amz-security-token");
  headers["host"] = host_header(url);
  headers["x-amz-date"] = time;
  if (!headers.contains("x-amz-content-sha256")) {
    headers["x-amz-content-sha256"] = sha256_hex(request.body);
  }
  if (!credentials.session_token.empty()) {
    headers["x-amz-security-token"] = credentials.session_token;
  }

  std::vector<std::string> names;
  std::string header_lines;
  for (const auto& [name, value] : headers) {
    // A proxy may change it.
    if (name != "user-agent") {
      names.push_back(name);
      header_lines += fmt::format("{}:{}\n", name, with_single_spaces(value));
    }
  }
  const std::string canonical_request =
      fmt::format("{}\n{}\n{}\n{}\n{}\n{}", request.method, canonical_path(url.path, scope.service),
                  canonical_query(url.query), header_lines, join(names, ";"), headers["x-amz-content-sha256"]);

  headers["authorization"] =
      fmt::format("AWS4-HMAC-SHA256 Credential={}/{}, SignedHeaders={}, Signature={}", credentials.access_key_id,
                  scope_text(scope, time), join(names, ";"), signature_of(canonical_request, credentials, scope, time));
}

std::string presign(const std::string& url, const AwsCredentials& credentials, const SigningScope& scope,
                    std::int64_t now_ms, std::int64_t lifetime_s) {
  const std::string time = signing_time(now_ms);
  std::string unsigned_url = fmt::format(
      "{}&X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Credential={}&X-Amz-Date={}&X-Amz-Expires={}&X-Amz-SignedHeaders=host",
      url, percent_encode(credentials.access_key_id + "/" + scope_text(scope, time)), time, lifetime_s);
  if (!credentials.session_token.empty()) {
    unsigned_url += "&X-Amz-Security-Token=" + percent_encode(credentials.session_token);
  }
  const UrlParts parts = split_url(unsigned_url);
  const std::string canonical_request =
      fmt::format("GET\n{}\n{}\nhost:{}\n\nhost\n{}", canonical_path(parts.path, scope.service),
                  canonical_query(parts.query), host_header(parts), sha256_hex(""));
  return unsigned_url + "&X-Amz-Signature=" + signature_of(canonical_request, credentials, scope, time);
}

}  // namespace floeline::remote
