#include "catalog/common.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "remote/url.h"

namespace floeline::catalog {

CommitResult conflicted(const TableName& name, std::string_view reason) {
  return {CommitResult::Outcome::Conflicted, fmt::format("{}: {}", printable(name.to_string(), 200), reason)};
}

CommitResult unknown_outcome(const TableName& name, std::string_view reason) {
  return {CommitResult::Outcome::Unknown, conflicted(name, reason).reason};
}

Error name_taken(const TableName& name) {
  return Error(ErrorKind::Usage, "The name {} is taken", printable(name.to_string(), 200))
      .with_hint("Choose another, or drop what has it.");
}

std::string action_on(std::string_view verb, const TableName& name) {
  return fmt::format("{} {}", verb, printable(name.to_string(), 200));
}

void check_new_name(const TableName& name) {
  if (TableName::parse(name.to_string()) != name) {
    throw Error(ErrorKind::Usage, "The table's own name, '{}', holds a dot", printable(name.table));
  }
}

std::string subfolder(std::string_view folder, std::string_view name) {
  std::string escaped;
  // Other clients parse locations as URLs, in which these two characters would end the path.
  for (const char c : name) {
    escaped += c == '#' || c == '?' ? fmt::format("%{:02X}", c) : std::string(1, c);
  }
  return iceberg::join_location(folder, escaped);
}

std::string property_of(const iceberg::Properties& properties, std::string_view name) {
  const auto found = properties.find(name);
  return found == properties.end() ? "" : found->second;
}

std::string first_property_of(const iceberg::Properties& properties, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    if (std::string value = property_of(properties, name); !value.empty()) {
      return value;
    }
  }
  return "";
}

std::string without_secrets(std::string message, std::span<const std::string> secrets) {
  constexpr std::string_view kMask = "***";
  constexpr std::size_t kSearchedBytes = 64 << 10;
  // A very short secret is not masked, since the gaps in ordinary words would reveal it.
  constexpr std::size_t kShortestSecret = 4;
  std::vector<std::string> spellings;
  for (const std::string& secret : secrets) {
    if (secret.size() >= kShortestSecret) {
      spellings.insert(spellings.end(), {secret, remote::percent_encode(secret)});
    }
  }
  // The longest first, since one may hold another.
  std::ranges::sort(spellings, std::greater(), &std::string::size);
  message.resize(std::min(message.size(), kSearchedBytes));
  for (const std::string& spelling : spellings) {
    for (std::size_t at = message.find(spelling); at != std::string::npos; at = message.find(spelling, at + 1)) {
      message.replace(at, spelling.size(), kMask);
    }
  }
  std::ranges::replace_if(message, [](char c) { return c == '\n' || c == '\t'; }, ' ');
  return printable(trim(message), 400);
}

}  // namespace floeline::catalog
