#include "sources/kinds.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "config/values.h"

namespace floeline::sources {

// Every kind of source. Each function is defined beside its Source.
// clang-format off
#define FLOELINE_SOURCE_KINDS(KIND) \
  KIND(table_kind) \
  KIND(files_kind) \
  KIND(topic_kind)
// clang-format on

#define FLOELINE_DECLARE(function) SourceKind function();
#define FLOELINE_CALL(function) function(),
FLOELINE_SOURCE_KINDS(FLOELINE_DECLARE)

namespace {

std::vector<SourceKind> source_kinds() { return {FLOELINE_SOURCE_KINDS(FLOELINE_CALL)}; }

}  // namespace

bool is_known_offset(const Json& offset) {
  return std::ranges::any_of(source_kinds(), [&](const SourceKind& kind) {
    return std::ranges::any_of(kind.offset_keys, [&](std::string_view key) { return offset.contains(key); });
  });
}

SourcePtr read_source(const config::Node& node, const std::string& folder) {
  const std::vector<SourceKind> kinds = source_kinds();
  const auto is_named = [&](const SourceKind& kind) { return node.find(kind.keys.front()) != nullptr; };
  if (std::ranges::count_if(kinds, is_named) == 1) {
    const SourceKind& kind = *std::ranges::find_if(kinds, is_named);
    config::check_keys(node, kind.description, kind.keys);
    return kind.read(node, folder);
  }
  std::vector<std::string_view> keys;
  std::vector<std::string> names;
  for (const SourceKind& kind : kinds) {
    names.push_back(fmt::format("'{}'", kind.keys.front()));
    std::ranges::copy_if(kind.keys, std::back_inserter(keys),
                         [&](std::string_view key) { return !std::ranges::contains(keys, key); });
  }
  config::check_keys(node, "a source", keys);
  throw config::error_at(node, "The source '{}' needs one of {} and {}", printable(node.key),
                         join(std::span(names).first(names.size() - 1)), names.back());
}

}  // namespace floeline::sources
