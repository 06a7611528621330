#pragma once

// What S3 and STS reply: flat XML with no attributes on the elements that matter.

#include <vector>

#include "remote/aws/aws.h"

namespace floeline::remote {

/// The content of each `<name>` element, still escaped.
std::vector<std::string_view> xml_elements(std::string_view xml, std::string_view name);

/// The text of the first `<name>` element, or "" if there is none.
std::string xml_text(std::string_view xml, std::string_view name);

std::string xml_escape(std::string_view text);

/// "2027-01-15T08:00:00.123Z" as milliseconds since the epoch.
std::optional<std::int64_t> parse_utc_time_ms(std::string_view text);

/// "403 AccessDenied: …", or why no reply came. A server may quote the request, so `secrets` are blanked.
std::string describe_aws_failure(const HttpResponse& response, std::initializer_list<std::string_view> secrets);

}  // namespace floeline::remote
