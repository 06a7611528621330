#include <algorithm>
#include <filesystem>
#include <set>

#include <fcntl.h>
#include <fnmatch.h>

#include "base/file_descriptor.h"
#include "base/text.h"
#include "formats/files.h"

namespace floeline::formats {
namespace {

namespace fs = std::filesystem;

/// Empty if the path is no folder. A folder that cannot be listed is an error, or its files would be skipped silently.
std::vector<fs::directory_entry> entries_of(const fs::path& folder) {
  const fs::path listed = folder.empty() ? "." : folder;
  return fs::is_directory(listed) ? std::vector(fs::directory_iterator(listed), {})
                                  : std::vector<fs::directory_entry>();
}

/// `**` follows no link, so it cannot loop.
void add_folders_below(const fs::path& folder, std::set<std::string>& folders) {
  if (!folders.insert(folder).second) {
    return;
  }
  for (const fs::directory_entry& entry : entries_of(folder)) {
    if (!entry.path().filename().string().starts_with('.') && !entry.is_symlink() && entry.is_directory()) {
      add_folders_below(folder / entry.path().filename(), folders);
    }
  }
}

void add_matches(const fs::path& folder, const std::string& part, std::set<std::string>& matches) {
  if (part == "**") {
    add_folders_below(folder, matches);
  } else if (part == "..") {
    // Resolved, so that a file has one name in messages, in `_file` and in quarantine.
    if (fs::is_directory(folder / part)) {
      matches.insert(fs::canonical(folder / part));
    }
  } else if (part.find_first_of("*?[") == std::string::npos) {
    matches.insert(folder / part);
  } else {
    for (const fs::directory_entry& entry : entries_of(folder)) {
      const fs::path name = entry.path().filename();
      if (name == part || ::fnmatch(part.c_str(), name.c_str(), FNM_PERIOD) == 0) {
        matches.insert(folder / name);
      }
    }
  }
}

std::vector<std::string> match(const std::string& folder, const std::string& pattern) {
  std::vector<std::string> parts = split(pattern, '/');
  std::erase_if(parts, [](const std::string& part) { return part.empty() || part == "."; });
  if (!parts.empty() && parts.back() == "**") {
    parts.emplace_back("*");
  }
  std::set<std::string> paths = {pattern.starts_with('/') ? "/" : folder};
  for (const std::string& part : parts) {
    for (const std::string& path : std::exchange(paths, {})) {
      add_matches(path, part, paths);
    }
  }
  std::erase_if(paths, [](const std::string& path) { return !fs::is_regular_file(path); });
  return {paths.begin(), paths.end()};
}

}  // namespace

std::vector<std::string> find_files(const std::string& folder, const std::string& pattern) {
  try {
    return match(folder, pattern);
  } catch (const fs::filesystem_error& error) {
    errno = error.code().value();
    throw file_error("list", error.path1().native());
  }
}

Fingerprint content_fingerprint(ThreadPool& pool, const std::string& path) {
  // Tables store the fingerprints of loaded files, so the size of a piece must never change.
  constexpr std::int64_t kPieceBytes = std::int64_t{8} << 20;
  constexpr std::int64_t kReadBytes = std::int64_t{256} << 10;
  // Opening a pipe would otherwise wait for a writer.
  const FileDescriptor file(path, O_RDONLY | O_NONBLOCK);
  const std::int64_t size = file.size();
  std::vector<Fingerprint> pieces((size + kPieceBytes - 1) / kPieceBytes);
  pool.for_each(pieces.size(), [&](std::size_t piece) {
    const std::int64_t begin = static_cast<std::int64_t>(piece) * kPieceBytes;
    const std::int64_t end = std::min(begin + kPieceBytes, size);
    Fingerprinter fingerprinter;
    std::string bytes;
    for (std::int64_t offset = begin; offset < end; offset += kReadBytes) {
      bytes.resize(std::min(kReadBytes, end - offset));
      file.read_at(offset, bytes);
      fingerprinter.add(bytes);
    }
    pieces[piece] = fingerprinter.result();
  });
  if (pieces.size() == 1) {
    return pieces.front();
  }
  Fingerprinter all;
  std::ranges::for_each(pieces, [&](const Fingerprint& piece) { all.add(piece.hex()); });
  return all.result();
}

}  // namespace floeline::formats
