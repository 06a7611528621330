#pragma once

#include <string>
#include <string_view>

namespace floeline::remote {

/// The standard alphabet of RFC 4648, with padding.
std::string to_base64(std::string_view bytes);

}  // namespace floeline::remote
