#pragma once

#include "config/yaml.h"
#include "sources/source.h"

namespace floeline::sources {

/// How one kind of source is written in a pipeline file.
struct SourceKind {
  /// For messages, such as "a file source".
  std::string_view description;
  /// All that its map may have. The first tells it from the other kinds.
  std::vector<std::string_view> keys;
  /// Each of its stored offsets has one of these keys, and those of no other kind do.
  std::vector<std::string_view> offset_keys;
  /// Reads a map whose keys have been checked. `folder` is the pipeline file's.
  SourcePtr (*read)(const config::Node& node, const std::string& folder);
};

/// An entry of `sources:`, of whichever kind its keys show. Throws Config with the file and line.
SourcePtr read_source(const config::Node& node, const std::string& folder);

/// Whether the offset is that of any kind of source.
bool is_known_offset(const Json& offset);

}  // namespace floeline::sources
