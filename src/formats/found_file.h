#pragma once

#include <cstdint>
#include <string>

namespace floeline::formats {

/// An input file as a listing showed it, and the part of it that is to be read.
struct FoundFile {
  /// A path or a URL. Messages and `_file` show it.
  std::string location;
  /// The path as the pattern spells it: relative if the pattern is. Its `key=value` folders are columns.
  std::string name;
  /// What the file has gained beyond this is not read.
  std::int64_t size = 0;
  std::int64_t modified_ns = 0;
  /// Empty unless it is in an object store.
  std::string etag;
  /// Stands for a local file's inode and time of birth, which a rename keeps. 0 if either is unknown.
  std::uint64_t inode = 0;
  /// The records that the file had when it was this long are left out.
  std::int64_t begin = 0;
  /// The value of kTakeColumn in its rows.
  std::int64_t take = 0;
};

/// Whether the location, or a pattern, starts with a scheme such as `s3://`.
inline bool is_url(std::string_view location) {
  const std::size_t end = location.find("://");
  return end != std::string_view::npos && location.find('/') > end;
}

}  // namespace floeline::formats
