#include "remote/s3/s3_client.h"

#include <algorithm>

#include "base/text.h"
#include "remote/aws/aws_reply.h"
#include "remote/base64.h"
#include "remote/digests.h"
#include "remote/url.h"

namespace floeline::remote {
namespace {

using Action = StoreAction;

constexpr std::string_view kHostCharacters = "abcdefghijklmnopqrstuvwxyz0123456789-";

bool consists_of(std::string_view text, std::string_view characters) {
  return !text.empty() && text.find_first_not_of(characters) == std::string_view::npos;
}

bool is_any_of(std::string_view code, std::initializer_list<std::string_view> codes) {
  return std::ranges::contains(codes, code);
}

/// S3 may answer a POST with 200 and then report an error in the body. Other successful bodies are users' data, so they
/// are not searched for one.
bool has_failed(const S3Request& request, const HttpResponse& response) {
  return !response.is_success() ||
         (request.method == "POST" && (response.body.contains("<Error>") || trim(response.body).empty()));
}

std::string error_code(const S3Request& request, const HttpResponse& response) {
  return has_failed(request, response) ? parse_xml(response.body).text_of("Code") : "";
}

bool is_transient(const S3Request& request, const HttpResponse& response) {
  const std::string code = error_code(request, response);
  return is_transient_failure(response) || (response.is_success() && has_failed(request, response) && code.empty()) ||
         is_any_of(code, {"InternalError", "SlowDown", "ServiceUnavailable", "RequestTimeout", "IncompleteBody",
                          "OperationAborted", "ConditionalRequestConflict", "KMS.ThrottlingException"});
}

/// InvalidAccessKeyId counts too, because MinIO forgets the key of an expired session.
bool says_expired(std::string_view code) {
  return is_any_of(code, {"ExpiredToken", "TokenRefreshRequired", "InvalidToken", "InvalidAccessKeyId"});
}

/// The bucket's region if the response says that it is not `tried`, or else "".
std::string other_region(const HttpResponse& response, const std::string& tried) {
  std::string region = header_of(response, "x-amz-bucket-region");
  region = region.empty() ? parse_xml(response.body).text_of("Region") : region;
  const bool may_be_misdirected = response.status / 100 == 3 || response.status == 400;
  return may_be_misdirected && region != tried && consists_of(region, kHostCharacters) ? region : "";
}

std::string_view s3_permission(Action action) {
  switch (action) {
    case Action::Read:
      return "s3:GetObject";
    case Action::Write:
      return "s3:PutObject";
    case Action::List:
      return "s3:ListBucket";
    case Action::Remove:
      return "s3:DeleteObject";
  }
  std::unreachable();
}

}  // namespace

S3Client::S3Client(const Context& context, const StorageOptions& options)
    : context_(context),
      settings_(read_s3_settings(options)),
      may_list_(options.may_list_and_remove),
      vended_credentials_(options.vended_credentials),
      shared_(SharedConnections::of(context)),
      http_(shared_->http(settings_.http)),
      own_credentials_(shared_->default_credentials(settings_.profile)) {
  if (settings_.credentials) {
    own_credentials_ = [fixed = *settings_.credentials] { return fixed; };
  }
  if (options.signer) {
    signer_.emplace(context, *shared_, *options.signer);
  }
  if (settings_.role) {
    own_credentials_ = assumed_role_credentials(context, *settings_.role, own_credentials_);
  }
}

std::string S3Client::region_of(const std::string& bucket) {
  const std::scoped_lock lock(mutex_);
  return learnt_regions_.try_emplace(bucket, settings_.region.value_or("us-east-1")).first->second;
}

bool S3Client::learn_region(const std::string& bucket, const std::string& tried, const HttpResponse& response) {
  const std::string region = other_region(response, tried);
  if (region.empty() || settings_.region) {
    return false;
  }
  const std::scoped_lock lock(mutex_);
  learnt_regions_[bucket] = region;
  return true;
}

std::string S3Client::bucket_url(const std::string& bucket, const std::string& region) const {
  std::string url = settings_.endpoint.empty() ? aws_endpoint("s3", region) : settings_.endpoint;
  // A dot in the bucket's name would not match the certificate.
  if (settings_.is_virtual_hosted.value_or(settings_.endpoint.empty()) && consists_of(bucket, kHostCharacters)) {
    const std::string host = split_url(url).host;
    const bool is_address = host.starts_with('[') || consists_of(host, "0123456789.:");
    if (!is_address) {
      return url.insert(url.find("://") + 3, bucket + ".");
    }
  }
  return fmt::format("{}/{}", url, bucket);
}

S3Client::Identity S3Client::identity_for(const BucketObject& object, bool was_refused) const {
  if (auto vended = vended_credentials_ ? vended_credentials_(object.location, was_refused) : std::nullopt) {
    return {.credentials = {vended->key_id, vended->secret, vended->token}, .is_vended = true};
  }
  if (signer_) {
    return {.is_signed_remotely = true};
  }
  return {.credentials = settings_.is_anonymous ? AwsCredentials() : own_credentials_()};
}

HttpResponse S3Client::send(const BucketObject& object, S3Request request) {
  // S3 checks the body against one of them, so damage on the way is caught. Signers leave the body unsigned.
  std::optional<std::string> sha256;
  std::optional<std::string> md5;
  const std::string path = request.action == Action::List ? "" : percent_encode(object.key, "/");
  constexpr int kMostRounds = 3;
  int sent_tries = 0;
  bool was_refused = false;
  for (int round = 1;; ++round) {
    const std::string region = region_of(object.bucket);
    Identity identity;
    const auto authorize = [&](HttpRequest& sent) {
      identity = identity_for(object, std::exchange(was_refused, false));
      if (identity.is_signed_remotely) {
        md5 = md5 ? md5 : to_base64(request.body.empty() ? "" : md5_of(request.body));
        if (!md5->empty()) {
          sent.headers["content-md5"] = *md5;
        }
        signer_->sign(sent, region, {.cancelled = request.cancelled, .is_cleanup = request.is_cleanup});
        // Only so that messages blank it.
        const auto token = sent.headers.find("x-amz-security-token");
        identity.credentials.session_token = token == sent.headers.end() ? "" : token->second;
        return;
      }
      sha256 = sha256 ? sha256 : sha256_hex(request.body);
      sent.headers["x-amz-content-sha256"] = *sha256;
      if (!identity.credentials.access_key_id.empty()) {
        sign(sent, identity.credentials, {.service = "s3", .region = region}, context_.clock.now_ms());
      }
    };
    const std::string url = fmt::format("{}/{}{}{}", bucket_url(object.bucket, region), path,
                                        request.query.empty() ? "" : "?", request.query);
    HttpResponse response =
        http_.send({.method = request.method, .url = url, .headers = request.headers, .body = request.body},
                   {.authorize = authorize,
                    .should_retry = [&](const HttpResponse& reply) { return is_transient(request, reply); },
                    .tries = &counter_of(request.action, context_.events),
                    .cancelled = request.cancelled,
                    .is_cleanup = request.is_cleanup});
    sent_tries = response.earlier_tries += sent_tries;
    const std::string code = error_code(request, response);
    if (!has_failed(request, response) ||
        (std::ranges::contains(request.expected, response.status) && code != "NoSuchBucket")) {
      return response;
    }
    // The reply to a HEAD has no body to say why.
    was_refused = identity.is_vended && (says_expired(code) || (request.method == "HEAD" && response.status == 400));
    if (round == kMostRounds || !(learn_region(object.bucket, region, response) || was_refused)) {
      if (request.may_be_missing && code == "AccessDenied") {
        throw_if_missing(object, request, response);
      }
      throw explain(object, request, response, region, identity);
    }
    ++context_.events.traffic.retries;
  }
}

void S3Client::throw_if_missing(const BucketObject& object, const S3Request& request, const HttpResponse& refusal) {
  // AWS names the permission that is lacking, except to callers from another organisation.
  const std::string message = parse_xml(refusal.body).text_of("Message");
  const bool names_listing = message.contains("s3:ListBucket");
  if (!names_listing && (message.contains("s3:GetObject") || message.contains("kms:"))) {
    return;
  }
  std::unique_lock lock(mutex_);
  const bool may_list = may_list_ && !names_listing && !unlistable_buckets_.contains(object.bucket);
  lock.unlock();
  const std::string location = printable(object.location, 1200);
  if (may_list) {
    try {
      // A key sorts before all others that start with it. A policy may allow listing only below some prefix.
      const std::string query = "encoding-type=url&list-type=2&max-keys=1&prefix=" + percent_encode(object.key);
      const XmlElement page =
          parse_xml(send(object, {.action = Action::List, .query = query, .cancelled = request.cancelled}).body);
      std::string first = page.text_of("Key");
      if (page.text_of("EncodingType") == "url") {
        std::ranges::replace(first, '+', ' ');
        first = percent_decode(first);
      }
      if (first == object.key || page.children.empty() || page.children.front().name != "ListBucketResult") {
        return;
      }
      throw Error(ErrorKind::NotFound, "Cannot open {}: no such file", location);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Config && error.kind() != ErrorKind::Unsupported) {
        throw;
      }
      lock.lock();
      unlistable_buckets_.insert(object.bucket);
    }
  }
  throw Error(ErrorKind::NotFound, "Cannot open {}: no such file, or reading it is forbidden", location)
      .with_hint("Without s3:ListBucket, S3 answers alike to both. If the file is there, allow s3:GetObject on it.");
}

Error S3Client::explain(const BucketObject& object, const S3Request& request, const HttpResponse& response,
                        const std::string& region, const Identity& identity) const {
  const std::string code = error_code(request, response);
  const std::string location = printable(object.location, 1200);
  const auto failure = [&](ErrorKind kind) {
    return Error(
        kind, "Cannot {} {} at {}: {}", verb_of(request.action), location,
        printable_url(bucket_url(object.bucket, region)),
        describe_aws_failure(response, {identity.credentials.secret_access_key, identity.credentials.session_token}));
  };
  const std::string_view own_source =
      settings_.is_anonymous  ? "s3.anonymous, under which no credentials are sent"
      : settings_.credentials ? "the catalog's s3.access-key-id, s3.secret-access-key and s3.session-token"
                              : "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_SESSION_TOKEN, or AWS_PROFILE";
  const std::string_view catalogs_source =
      identity.is_vended ? "the credentials that the catalog vends" : "the credentials with which the catalog signs";
  const std::string_view source = identity.is_vended || identity.is_signed_remotely ? catalogs_source : own_source;

  if (response.status == 0) {
    return failure(ErrorKind::Transient)
        .with_hint("Check s3.endpoint (or AWS_ENDPOINT_URL), s3.region and the network{}, then run it again.",
                   response.failure.contains("SSL") ? ", and name a private authority in AWS_CA_BUNDLE" : "");
  }
  if (is_transient(request, response) || code == "NoSuchUpload") {
    return failure(ErrorKind::Transient).with_hint("The store is busy or failing. Run it again.");
  }
  if (const std::string actual = other_region(response, region); !actual.empty()) {
    return failure(ErrorKind::Config).with_hint("Set s3.region (or AWS_REGION) to {}, not {}.", actual, region);
  }
  if (code == "NoSuchBucket") {
    return failure(ErrorKind::Config)
        .with_hint("Create the bucket {}, or check the catalog's warehouse and s3.endpoint.", object.bucket);
  }
  if (response.status == 404 && request.action == Action::Read) {
    return {ErrorKind::NotFound, "Cannot open {}: no such file", location};
  }
  if (code == "RequestTimeTooSkewed") {
    return failure(ErrorKind::Config).with_hint("Set this machine's clock.");
  }
  if (says_expired(code) || code == "SignatureDoesNotMatch") {
    return failure(ErrorKind::Config).with_hint("Check {}.", source);
  }
  if (response.status == 403) {
    return failure(ErrorKind::Config)
        .with_hint("This needs {}. Check {}, and what they are allowed.", s3_permission(request.action), source);
  }
  if (response.status == 405 || response.status == 501) {
    return failure(ErrorKind::Unsupported).with_hint("The store at s3.endpoint does not offer this.");
  }
  return failure(ErrorKind::Config).with_hint("Check s3.endpoint, s3.region and s3.path-style-access.");
}

}  // namespace floeline::remote
