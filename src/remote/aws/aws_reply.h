#pragma once

// Reads the XML in which S3 and STS reply.

#include <vector>

#include "remote/aws/aws.h"

namespace floeline::remote {

struct XmlElement {
  std::string name;
  /// Unescaped. Empty if the element has children.
  std::string text;
  std::vector<XmlElement> children;

  /// The text of the first element below this one that has the name, at any depth. "" if there is none.
  [[nodiscard]] std::string text_of(std::string_view wanted) const;
};

/// The document, whose child is its root element. It has no child if the text is not XML.
XmlElement parse_xml(const std::string& xml);

/// "2027-01-15T08:00:00.123Z" as milliseconds since the epoch.
std::optional<std::int64_t> parse_utc_time_ms(std::string_view text);

/// "403 AccessDenied: …", or why no reply came. A server may quote the request, so `secrets` are blanked.
std::string describe_aws_failure(const HttpResponse& response, std::initializer_list<std::string_view> secrets);

}  // namespace floeline::remote
