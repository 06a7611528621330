#pragma once

#include <mutex>

#include "iceberg/metadata/metadata.h"
#include "remote/aws/aws.h"

namespace floeline::catalog {

/// Proves to a REST catalog who is asking: with a bearer token, OAuth2's client credentials or a password, and with a
/// signature if the properties ask for one. Thread-safe.
class RestAuth {
 public:
  /// Throws Config or Unsupported. It makes no request.
  RestAuth(const Context& context, const iceberg::Properties& properties, const remote::HttpOptions& http_options);

  /// Call it last, since a signature covers the whole request. It fetches a token if need be, unless the table has its
  /// own `table_token`. Gives the secrets that it put in the request.
  std::vector<std::string> authorize(remote::HttpRequest& request, const std::string& table_token);

  /// Forgets the token if it is among `refused`. False if there is no way to get another.
  bool renew(std::span<const std::string> refused);

  /// Names the settings to check when the catalog does not accept them.
  [[nodiscard]] std::string hint() const;

 private:
  struct OAuthClient {
    std::string url;
    remote::Headers headers;
    std::string form;
    std::vector<std::string> secrets;
    /// For hints.
    std::string_view credential_setting;
    std::string_view url_setting;
  };

  static OAuthClient oauth_client(const iceberg::Properties& properties, bool is_nested);
  std::string current_token();
  void fetch_token();

  const Context& context_;
  remote::HttpClient http_;
  std::optional<OAuthClient> oauth_;
  /// The user and the password, encoded.
  std::string basic_;
  remote::AwsCredentialSource aws_credentials_;
  remote::SigningScope scope_;

  std::mutex mutex_;
  std::string token_;
  std::int64_t renew_at_ms_ = INT64_MAX;
  std::int64_t expires_at_ms_ = INT64_MAX;
  bool was_given_token_ = false;
};

/// The `header.*` properties. An empty one is left out. Throws Config for one that HTTP cannot carry.
remote::Headers configured_headers(const iceberg::Properties& properties);

}  // namespace floeline::catalog
