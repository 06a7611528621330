#pragma once

// Tells which file in the ledger, if any, each file that is there is.

#include "sources/files/file_changes.h"

namespace floeline::sources {

/// A file that has not been written for this long is no longer changing.
constexpr std::int64_t kQuietMs = 5'000;

inline bool is_local(const formats::FoundFile& file) { return !file.location.contains("://"); }
inline std::int64_t age_ms(const Context& context, const formats::FoundFile& file) {
  return context.clock.now_ms() - (file.modified_ns / 1'000'000);
}

/// Throws Transient if a local file has been written since it was listed, unless it `has_only_grown`. An object's ETag
/// is checked as it is read.
void refuse_if_changed(const formats::FoundFile& file, const std::function<bool()>& has_only_grown);

/// A file whose path, size or time is new.
struct Candidate {
  formats::FoundFile file;
  std::string path;
  /// The file that was at its path, or that it was before it moved to folders with other values.
  Take* at_path = nullptr;
  std::string hash;
  /// The file that it is, as it was or grown.
  Take* continues = nullptr;
  /// A released list has its hash, and another file here has its bytes.
  bool is_released_copy = false;
};

struct FileMatches {
  /// In the order in which they apply.
  std::vector<Candidate> candidates;
  std::int64_t unchanged_count = 0;
  /// Only if they are to be taken again.
  std::vector<std::pair<const Take*, formats::FoundFile>> unchanged;
  /// Under OnRewrite::Replace, those that have had no bytes for a while.
  std::vector<Take*> replaced_by_nothing;
  /// By place in the ledger, for the last take of each file.
  std::vector<bool> is_there;
};

FileMatches match_files(const Context& context, FileLedger& ledger, const FileFinder& find, const TakeRules& rules,
                        io::Storage& storage);

}  // namespace floeline::sources
