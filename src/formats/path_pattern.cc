#include "formats/path_pattern.h"

#include <algorithm>
#include <array>
#include <bit>

#include <fnmatch.h>

#include "base/error.h"
#include "base/text.h"

namespace floeline::formats {
namespace {

/// What Hadoop, Databricks, Delta Lake and Office leave beside the data.
bool is_marker(std::string_view name, std::string_view part) {
  constexpr std::array<std::string_view, 5> kNames = {"_SUCCESS", "_temporary", "_metadata", "_common_metadata",
                                                      "_delta_log"};
  constexpr std::array<std::string_view, 3> kPrefixes = {"_committed_", "_started_", "~$"};
  return std::ranges::contains(kNames, name) || std::ranges::any_of(kPrefixes, [&](std::string_view prefix) {
           return name.starts_with(prefix) && !part.starts_with(prefix);
         });
}

/// A download or a copy that gets its real name once it is whole.
bool is_temporary(std::string_view name, std::string_view part) {
  constexpr std::array<std::string_view, 6> kSuffixes = {".crdownload", ".part",     ".partial",
                                                         ".tmp",        ".filepart", "._COPYING_"};
  return std::ranges::any_of(
      kSuffixes, [&](std::string_view suffix) { return name.ends_with(suffix) && !part.ends_with(suffix); });
}

bool matches_wildcards(const std::string& name, const std::string& part) {
  return has_wildcard(part) && ::fnmatch(part.c_str(), name.c_str(), FNM_PERIOD) == 0 && !is_marker(name, part);
}

}  // namespace

PathPattern::PathPattern(std::vector<std::string> parts) : parts_(std::move(parts)) {
  constexpr std::size_t kMostParts = 60;
  if (parts_.size() > kMostParts) {
    throw Error(ErrorKind::Config, "A pattern of files has more than {} folders after its first wildcard", kMostParts)
        .with_hint("Use ** for any number of folders.");
  }
  if (parts_.back() == "**") {
    parts_.emplace_back("*");
  }
}

PathPattern::State PathPattern::with_skips(State state) const {
  for (std::size_t i = 0; i < parts_.size(); ++i) {
    if ((state >> i & 1) != 0 && parts_[i] == "**") {
      state |= State{2} << i;
    }
  }
  return state;
}

PathPattern::State PathPattern::enter(State state, const std::string& folder, bool is_link) const {
  State within = 0;
  for (std::size_t i = 0; i + 1 < parts_.size(); ++i) {
    if ((state >> i & 1) == 0) {
      continue;
    }
    if (parts_[i] == "**") {
      within |= !is_link && matches_wildcards(folder, parts_[i]) ? State{1} << i : 0;
    } else if (folder == parts_[i] || matches_wildcards(folder, parts_[i])) {
      within |= State{2} << i;
    }
  }
  return with_skips(within);
}

bool PathPattern::matches_file(State state, const std::string& name) const {
  const std::string& last = parts_.back();
  return (state >> (parts_.size() - 1) & 1) != 0 &&
         (name == last || (matches_wildcards(name, last) && !is_temporary(name, last)));
}

bool PathPattern::matches(std::string_view path) const {
  const std::vector<std::string> names = split(path, '/');
  State state = start();
  for (std::size_t i = 0; i + 1 < names.size(); ++i) {
    state = enter(state, names[i]);
  }
  return !names.empty() && matches_file(state, names.back());
}

const std::string* PathPattern::only_name(State state) const {
  const std::string& first = parts_[std::countr_zero(state)];
  return std::has_single_bit(state) && !has_wildcard(first) ? &first : nullptr;
}

}  // namespace floeline::formats
