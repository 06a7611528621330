#pragma once

#include <string>
#include <string_view>

namespace floeline::remote {

/// Leaves only RFC 3986's unreserved characters, and those in `kept`, as they are.
std::string percent_encode(std::string_view text, std::string_view kept = "");

/// Leaves a `%` that starts no escape as it is.
std::string percent_decode(std::string_view text);

struct UrlParts {
  std::string scheme;
  /// With the port, if the URL gives one.
  std::string host;
};

/// The start of `scheme://user@host/path?query`, as libcurl reads it. Both parts are empty if it is not such a URL.
UrlParts split_url(std::string_view url);

/// The URL for a message: without its user, password and query, which may be secret.
std::string printable_url(std::string_view url);

}  // namespace floeline::remote
