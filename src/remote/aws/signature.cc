#include <array>

#include <aws/auth/auth.h>
#include <aws/crt/auth/Credentials.h>
#include <aws/crt/auth/Sigv4Signing.h>
#include <aws/crt/http/HttpRequestResponse.h>
#include <fmt/ranges.h>
#include <openssl/evp.h>

#include "base/text.h"
#include "remote/aws/presign.h"
#include "remote/aws/sdk.h"
#include "remote/url.h"

namespace floeline::remote {
namespace {

namespace crt = Aws::Crt;

crt::ByteCursor cursor_of(std::string_view text) { return aws_byte_cursor_from_array(text.data(), text.size()); }

std::string string_of(crt::ByteCursor cursor) { return {cursor.ptr, cursor.ptr + cursor.len}; }

std::string host_header(const UrlParts& url) {
  const std::string_view usual_port = url.scheme == "https" ? ":443" : ":80";
  return url.host.substr(0, url.host.size() - (url.host.ends_with(usual_port) ? usual_port.size() : 0));
}

/// Signs the request in the way that `config` says, and fills in the rest of `config`.
void sign_with(crt::Auth::AwsSigningConfig& config, HttpRequest& request, const AwsCredentials& credentials,
               const SigningScope& scope, std::int64_t now_ms) {
  start_aws_signing();
  config.SetService(crt::String(scope.service));
  config.SetRegion(crt::String(scope.region));
  config.SetSigningTimepoint(static_cast<std::uint64_t>(now_ms));
  config.SetUseDoubleUriEncode(scope.service != "s3");
  config.SetShouldNormalizeUriPath(scope.service != "s3");
  config.SetCredentials(std::make_shared<crt::Auth::Credentials>(cursor_of(credentials.access_key_id),
                                                                 cursor_of(credentials.secret_access_key),
                                                                 cursor_of(credentials.session_token), UINT64_MAX));
  request.headers["host"] = host_header(split_url(request.url));
  const auto message = std::make_shared<crt::Http::HttpRequest>();
  message->SetMethod(cursor_of(request.method));
  message->SetPath(cursor_of(request.url));
  for (const auto& [name, value] : request.headers) {
    message->AddHeader({.name = cursor_of(name), .value = cursor_of(value)});
  }

  // Given credentials rather than a provider, the signer calls back before it returns.
  int failure = AWS_ERROR_SUCCESS;
  if (!crt::Auth::Sigv4HttpRequestSigner().SignRequest(message, config,
                                                       [&](const auto&, int code) { failure = code; })) {
    failure = aws_last_error();
  }
  if (failure != AWS_ERROR_SUCCESS) {
    throw Error(ErrorKind::Config, "Cannot sign a request to {}: {}", printable_url(request.url),
                aws_error_str(failure))
        .with_hint("Check the address, the region and the AWS credentials.");
  }
  request.url = string_of(*message->GetPath());
  for (std::size_t i = 0; i < message->GetHeaderCount(); ++i) {
    const crt::Http::HttpHeader header = *message->GetHeader(i);
    request.headers.emplace(to_lower(string_of(header.name)), string_of(header.value));
  }
}

}  // namespace

void start_aws_signing() {
  static std::once_flag started;
  std::call_once(started, [] { aws_auth_library_init(aws_default_allocator()); });
}

std::string sha256_hex(std::string_view bytes) {
  std::array<unsigned char, 32> digest{};
  ensure(EVP_Digest(bytes.data(), bytes.size(), digest.data(), nullptr, EVP_sha256(), nullptr) == 1,
         "OpenSSL offers SHA-256");
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

void sign(HttpRequest& request, const AwsCredentials& credentials, const SigningScope& scope, std::int64_t now_ms) {
  const auto given_hash = request.headers.extract("x-amz-content-sha256");
  // The signer refuses a request that already has a header that it would add.
  for (const char* name : {"authorization", "x-amz-date", "x-amz-security-token"}) {
    request.headers.erase(name);
  }
  crt::Auth::AwsSigningConfig config;
  config.SetSignedBodyValue(crt::String(given_hash ? given_hash.mapped() : sha256_hex(request.body)));
  config.SetSignedBodyHeader(crt::Auth::SignedBodyHeaderType::XAmzContentSha256);
  sign_with(config, request, credentials, scope, now_ms);
}

std::string presign(const std::string& url, const AwsCredentials& credentials, const SigningScope& scope,
                    std::int64_t now_ms, std::int64_t lifetime_s) {
  crt::Auth::AwsSigningConfig config;
  config.SetSignatureType(crt::Auth::SignatureType::HttpRequestViaQueryParams);
  config.SetExpirationInSeconds(lifetime_s);
  HttpRequest request{.url = url};
  sign_with(config, request, credentials, scope, now_ms);
  return request.url;
}

}  // namespace floeline::remote
