#pragma once

// For the source files that read and write offsets: it brings in the whole JSON library.

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"
#include "sources/kinds.h"

namespace floeline::sources {

/// What `parse` makes of the offset's JSON. Nothing if there is no offset, or it lacks `key` and so is that of another
/// kind of source. Throws Corrupt if it is damaged.
template <typename Parse>
auto parse_offset(const commit::Offset* offset, const char* key, const Parse& parse)
    -> std::optional<std::invoke_result_t<Parse, const Json&>> try {
  const Json json = offset == nullptr ? Json() : parse_json(offset->json);
  // Taking a damaged offset for none would read the source again from its start.
  if (offset != nullptr && !is_known_offset(json)) {
    throw Error(ErrorKind::Corrupt, "it is that of no kind of source");
  }
  return json.contains(key) ? std::optional(parse(json)) : std::nullopt;
} catch (const std::exception& error) {
  throw Error(ErrorKind::Corrupt, "Cannot read the offset {} in {}: {}", printable(offset->json, 200),
              commit::kStateKey, printable(error.what(), 200));
}

}  // namespace floeline::sources
