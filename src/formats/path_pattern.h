#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace floeline::formats {

inline bool has_wildcard(std::string_view text) { return text.find_first_of("*?[") != std::string_view::npos; }

/// What every object that the pattern matches starts with.
inline std::string fixed_prefix(const std::string& pattern) {
  return pattern.substr(0, pattern.find_first_of("*?[\\"));
}

/// Matches a path name by name, so that a walk can tell which folders are worth entering.
class PathPattern {
 public:
  /// One bit for each part that the next name may match. With none, nothing below can match.
  using State = std::uint64_t;

  /// `parts` are what stands between the slashes. There is at least one.
  explicit PathPattern(std::vector<std::string> parts);

  [[nodiscard]] State start() const { return with_skips(1); }
  /// The state within a folder. `**` follows no link, so it cannot loop.
  [[nodiscard]] State enter(State state, const std::string& folder, bool is_link = false) const;
  [[nodiscard]] bool matches_file(State state, const std::string& name) const;
  /// For a whole path, with slashes.
  [[nodiscard]] bool matches(std::string_view path) const;
  /// The one name that can match, which spares listing the folder. Null if there may be others.
  [[nodiscard]] const std::string* only_name(State state) const;

 private:
  /// Adds the parts that follow a `**`, which may match no folder at all.
  [[nodiscard]] State with_skips(State state) const;

  std::vector<std::string> parts_;
};

}  // namespace floeline::formats
