#include "catalog/rest/rest_reply.h"

#include "base/text.h"
#include "catalog/common.h"

namespace floeline::catalog {
namespace {

Json json_or_null(std::string_view text) {
  try {
    return parse_json(text);
  } catch (const Error&) {
    return {};
  }
}

std::string first_text_in(const Json& json, std::initializer_list<const char*> keys) {
  for (const char* key : keys) {
    if (const auto found = json.find(key); found != json.end() && found->is_string()) {
      return found->get<std::string>();
    }
  }
  return "";
}

std::string aws_error_type(const remote::HttpResponse& response) {
  const auto header = response.headers.find("x-amzn-errortype");
  return header == response.headers.end() ? "" : header->second.substr(0, header->second.find(':'));
}

}  // namespace

RestReply::RestReply(remote::HttpResponse response, std::span<const std::string> secrets)
    : status(response.status), is_throttled(is_throttling(response)) {
  if (is_success()) {
    body = std::move(response.body);
    return;
  }
  if (status == 0) {
    message = without_secrets(response.failure, secrets);
    return;
  }
  // Iceberg nests its errors. OAuth2 and the gateways of AWS do not.
  const Json json = json_or_null(response.body);
  const Json& error = json.contains("error") && json.at("error").is_object() ? json.at("error") : json;
  const std::string type = first_text_in(error, {"type", "error", "__type"});
  error_type = without_secrets(type.empty() ? aws_error_type(response) : type, secrets);
  const std::string words = without_secrets(first_text_in(error, {"message", "Message", "error_description"}), secrets);
  message = fmt::format("HTTP {}{}{}{}{}", status, error_type.empty() ? "" : " ", error_type, words.empty() ? "" : ": ",
                        words);
}

iceberg::JsonObject RestReply::object(const char* what) const {
  Json json = json_or_null(body);
  if (!json.is_object()) {
    throw Error(ErrorKind::Corrupt, "Expected a JSON object for {}", what);
  }
  return {std::move(json), what};
}

bool is_throttling(const remote::HttpResponse& response) {
  return response.status == 429 || (response.status == 400 && aws_error_type(response) == "ThrottlingException");
}

}  // namespace floeline::catalog
