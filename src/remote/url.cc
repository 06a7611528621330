#include "remote/url.h"

#include <memory>

#include <curl/curl.h>
#include <fmt/format.h>

#include "base/text.h"

namespace floeline::remote {
namespace {

using CurlText = std::unique_ptr<char, decltype(&curl_free)>;

std::string url_part(const CURLU* url, CURLUPart which) {
  CurlText part(nullptr, curl_free);
  curl_url_get(url, which, std::out_ptr(part), 0);
  return part ? part.get() : "";
}

}  // namespace

std::string percent_encode(std::string_view text, std::string_view kept) {
  std::string encoded;
  for (const char byte : text) {
    encoded += kept.contains(byte) ? std::string{byte} : CurlText(curl_easy_escape(nullptr, &byte, 1), curl_free).get();
  }
  return encoded;
}

std::string percent_decode(std::string_view text) {
  int length = 0;
  // Given a length of 0, libcurl looks for a terminator, which a view lacks.
  const CurlText decoded(curl_easy_unescape(nullptr, std::string(text).c_str(), static_cast<int>(text.size()), &length),
                         curl_free);
  return {decoded.get(), static_cast<std::size_t>(length)};
}

UrlParts split_url(std::string_view url) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), curl_url_cleanup);
  curl_url_set(parsed.get(), CURLUPART_URL, std::string(url).c_str(), CURLU_NON_SUPPORT_SCHEME | CURLU_ALLOW_SPACE);
  const std::string scheme = url_part(parsed.get(), CURLUPART_SCHEME);
  // libcurl forgives a wrong number of slashes, and would take "api" for the host of http:///api.
  if (!url.starts_with(scheme + "://") || url.starts_with(scheme + ":///")) {
    return {};
  }
  const std::string port = url_part(parsed.get(), CURLUPART_PORT);
  return {.scheme = scheme, .host = url_part(parsed.get(), CURLUPART_HOST) + (port.empty() ? "" : ":" + port)};
}

std::string printable_url(std::string_view url) {
  const std::size_t scheme_end = url.find("://");
  const std::size_t host = scheme_end == std::string_view::npos ? 0 : scheme_end + 3;
  // The last `@` ends the password, which may hold an unencoded `@`, `/` or `?`.
  const std::size_t at = url.rfind('@');
  const std::string_view rest = url.substr(at == std::string_view::npos || at < host ? host : at + 1);
  return printable(fmt::format("{}{}", url.substr(0, host), rest.substr(0, rest.find('?'))), 400);
}

}  // namespace floeline::remote
