#include "remote/aws/aws_reply.h"

#include <array>
#include <charconv>
#include <sstream>

#include "base/text.h"

namespace floeline::remote {
namespace {

constexpr std::array<std::pair<std::string_view, char>, 5> kXmlEntities = {
    {{"amp", '&'}, {"lt", '<'}, {"gt", '>'}, {"quot", '"'}, {"apos", '\''}}};

/// Servers escape only ASCII characters.
std::optional<char> entity_character(std::string_view name) {
  for (const auto& [known, character] : kXmlEntities) {
    if (name == known) {
      return character;
    }
  }
  if (!name.starts_with('#')) {
    return std::nullopt;
  }
  const bool is_hex = name.starts_with("#x");
  const char* end = name.data() + name.size();
  signed char code = 0;
  const auto parsed = std::from_chars(name.data() + (is_hex ? 2 : 1), end, code, is_hex ? 16 : 10);
  return parsed.ptr == end && code > 0 ? std::optional<char>(code) : std::nullopt;
}

std::string xml_unescape(std::string_view text) {
  constexpr std::size_t kLongestEntity = 8;
  std::string plain;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const std::size_t end = text[i] == '&' ? text.substr(i, kLongestEntity).find(';') : std::string_view::npos;
    const auto character = end == std::string_view::npos ? std::nullopt : entity_character(text.substr(i + 1, end - 1));
    plain += character.value_or(text[i]);
    i += character ? end : 0;
  }
  return plain;
}

}  // namespace

std::vector<std::string_view> xml_elements(std::string_view xml, std::string_view name) {
  const std::string opening = fmt::format("<{}>", name);
  const std::string closing = fmt::format("</{}>", name);
  std::vector<std::string_view> contents;
  for (std::size_t start = xml.find(opening); start != std::string_view::npos; start = xml.find(opening, start)) {
    start += opening.size();
    const std::size_t end = xml.find(closing, start);
    if (end == std::string_view::npos) {
      break;
    }
    contents.push_back(xml.substr(start, end - start));
    start = end;
  }
  return contents;
}

std::string xml_text(std::string_view xml, std::string_view name) {
  const std::vector<std::string_view> contents = xml_elements(xml, name);
  return contents.empty() ? "" : xml_unescape(contents.front());
}

std::string xml_escape(std::string_view text) {
  std::string escaped;
  for (const char character : text) {
    escaped += std::string_view("&<>").contains(character) ? fmt::format("&#{:d};", character) : std::string{character};
  }
  return escaped;
}

std::optional<std::int64_t> parse_utc_time_ms(std::string_view text) {
  std::istringstream stream{std::string(text)};
  std::chrono::sys_time<std::chrono::milliseconds> time;
  stream >> std::chrono::parse("%FT%T", time);
  return stream.fail() ? std::nullopt : std::optional(time.time_since_epoch().count());
}

std::string describe_aws_failure(const HttpResponse& response, std::initializer_list<std::string_view> secrets) {
  if (response.status == 0) {
    return response.failure;
  }
  std::string text = fmt::format("HTTP {}", response.status);
  if (const std::string code = xml_text(response.body, "Code"); !code.empty()) {
    text += fmt::format(" {}: {}", code, xml_text(response.body, "Message"));
  }
  for (const std::string_view secret : secrets) {
    for (std::size_t at = 0; !secret.empty() && (at = text.find(secret, at)) != std::string::npos; at += 3) {
      text.replace(at, secret.size(), "***");
    }
  }
  return printable(text, 400);
}

}  // namespace floeline::remote
