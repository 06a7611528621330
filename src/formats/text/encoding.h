#pragma once

#include "base/events.h"
#include "formats/text/text_window.h"
#include "io/text_options.h"

namespace floeline::formats {

/// For TextLocation. Unless the options name one or the first bytes show one, it is UTF-8, or with a warning
/// Windows-1252 if the file has no UTF-8 and reads as Western European text in that.
std::string find_encoding(Events& events, const TextLocation& location, const io::TextOptions& options);

}  // namespace floeline::formats
