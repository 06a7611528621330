#include "formats/find_files.h"

#include <algorithm>
#include <array>
#include <csignal>

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/file_descriptor.h"
#include "base/hash.h"
#include "base/text.h"
#include "formats/path_pattern.h"
#include "io/local_storage.h"
#include "remote/locations.h"

namespace floeline::formats {
namespace {

using Visit = std::function<void(FoundFile)>;

constexpr unsigned kWantedStatus = STATX_TYPE | STATX_SIZE | STATX_MTIME | STATX_INO | STATX_BTIME;

std::int64_t nanoseconds_of(const statx_timestamp& time) {
  constexpr std::int64_t kBillion = 1'000'000'000;
  constexpr std::int64_t kMostSeconds = INT64_MAX / kBillion - 1;
  return (std::clamp<std::int64_t>(time.tv_sec, -kMostSeconds, kMostSeconds) * kBillion) + time.tv_nsec;
}

FoundFile found_file(std::string location, std::string name, const struct statx& status) {
  // An inode's number alone is soon given to another file.
  const bool is_known = (status.stx_mask & STATX_INO) != 0 && (status.stx_mask & STATX_BTIME) != 0;
  const std::int64_t born_ns = nanoseconds_of(status.stx_btime);
  return {.location = std::move(location),
          .name = std::move(name),
          .size = static_cast<std::int64_t>(status.stx_size),
          .modified_ns = nanoseconds_of(status.stx_mtime),
          .inode = is_known && born_ns != 0 ? fingerprint(bytes_of(born_ns), status.stx_ino).low | 1 : 0};
}

/// Whether errno says that a name leads nowhere, as when its file has just been removed.
bool leads_nowhere() { return errno == ENOENT || errno == ENOTDIR || errno == ELOOP || errno == ESTALE; }

std::string with_slash(const std::string& path) { return path.empty() || path.ends_with('/') ? path : path + "/"; }

class FolderWalk {
 public:
  /// Both paths are empty, or end with a slash.
  struct Folder {
    std::string location;
    std::string name;
    PathPattern::State state = 0;
  };

  FolderWalk(const Context& context, const PathPattern& pattern, const Visit& visit)
      : context_(context), pattern_(pattern), visit_(visit) {}

  void walk(const Folder& folder) {
    if (const std::string* name = pattern_.only_name(folder.state)) {
      if (pattern_.matches_file(folder.state, *name)) {
        visit_files(folder, AT_FDCWD, folder.location, {name, 1});
      } else {
        walk({folder.location + *name + "/", folder.name + *name + "/", pattern_.enter(folder.state, *name)});
      }
      return;
    }
    const std::vector<Folder> below = list(folder);
    context_.pool.for_each(below.size(), [&](std::size_t i) { walk(below[i]); });
  }

 private:
  /// Visits the folder's files, and gives the folders to enter. One that cannot be listed is an error, or its files
  /// would be skipped silently.
  std::vector<Folder> list(const Folder& folder) {
    constexpr std::size_t kNamesAtOnce = 16'384;
    const std::string path = folder.location.empty() ? "." : folder.location;
    const std::unique_ptr<DIR, int (*)(DIR*)> entries(::opendir(path.c_str()), ::closedir);
    std::vector<Folder> below;
    std::vector<std::string> names;
    while (entries) {
      errno = 0;
      const dirent* entry = ::readdir(entries.get());  // NOLINT(concurrency-mt-unsafe): the stream is this thread's
      if (entry == nullptr) {
        break;
      }
      std::string name = entry->d_name;
      if (entry->d_type != DT_REG && name != "." && name != "..") {
        if (const auto state = pattern_.enter(folder.state, name, is_link(::dirfd(entries.get()), *entry))) {
          below.push_back({folder.location + name + "/", folder.name + name + "/", state});
        }
      }
      if (entry->d_type != DT_DIR && pattern_.matches_file(folder.state, name)) {
        names.push_back(std::move(name));
      }
      if (names.size() == kNamesAtOnce) {
        visit_files(folder, ::dirfd(entries.get()), "", std::exchange(names, {}));
      }
    }
    if (errno != 0 && !leads_nowhere()) {
      throw file_error("list", path);
    }
    if (entries) {
      visit_files(folder, ::dirfd(entries.get()), "", names);
    }
    return below;
  }

  static bool is_link(int folder, const dirent& entry) {
    struct stat status{};
    return entry.d_type == DT_LNK ||
           (entry.d_type == DT_UNKNOWN && ::fstatat(folder, entry.d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISLNK(status.st_mode));
  }

  /// `path` leads from the descriptor to the folder.
  void visit_files(const Folder& folder, int descriptor, const std::string& path, std::span<const std::string> names) {
    constexpr std::size_t kNamesInTask = 512;
    context_.throw_if_stopped();
    context_.pool.for_each((names.size() + kNamesInTask - 1) / kNamesInTask, [&](std::size_t task) {
      const std::span rest = names.subspan(task * kNamesInTask);
      std::vector<FoundFile> files;
      for (const std::string& name : rest.first(std::min(rest.size(), kNamesInTask))) {
        struct statx status{};
        if (::statx(descriptor, (path + name).c_str(), 0, kWantedStatus, &status) != 0) {
          if (!leads_nowhere()) {
            throw file_error("list", folder.location + name);
          }
        } else if (S_ISREG(status.stx_mode)) {
          files.push_back(found_file(folder.location + name, folder.name + name, status));
        }
      }
      const std::scoped_lock lock(visiting_);
      for (FoundFile& file : files) {
        visit_(std::move(file));
      }
    });
  }

  const Context& context_;
  const PathPattern& pattern_;
  const Visit& visit_;
  std::mutex visiting_;
};

void find_local_files(const Context& context, const std::string& folder, const std::string& pattern,
                      const Visit& visit) {
  std::vector<std::string> parts = split(pattern, '/');
  std::erase_if(parts, [](const std::string& part) { return part.empty() || part == "."; });
  const bool is_absolute = pattern.starts_with('/');
  FolderWalk::Folder root{.location = is_absolute ? "/" : with_slash(folder), .name = is_absolute ? "/" : ""};
  if (const auto last = std::ranges::find_last(parts, ".."); !last.empty()) {
    // Resolved, so that a file has one location in messages, in `_file` and in quarantine.
    const std::string way = join(std::span(parts.begin(), last.begin() + 1), "/") + "/";
    const std::unique_ptr<char, void (*)(void*)> resolved(::realpath((root.location + way).c_str(), nullptr), ::free);
    if (!resolved && has_wildcard(way)) {
      throw Error(ErrorKind::Config, "The pattern {} has .. after a wildcard", printable(pattern))
          .with_hint("Give the folder's path without it.");
    }
    if (!resolved && !leads_nowhere()) {
      throw file_error("list", root.location + way);
    }
    if (!resolved) {
      return;
    }
    root = {.location = with_slash(resolved.get()), .name = root.name + way};
    parts.erase(parts.begin(), last.begin() + 1);
  }
  for (; parts.size() > 1 && !has_wildcard(parts.front()); parts.erase(parts.begin())) {
    root.location += parts.front() + "/";
    root.name += parts.front() + "/";
  }
  if (!parts.empty()) {
    const PathPattern rest(std::move(parts));
    root.state = rest.start();
    FolderWalk(context, rest, visit).walk(root);
  }
}

void find_objects(const Context& context, io::Storage& storage, const std::string& pattern, const Visit& visit) {
  remote::refuse_sas_token(pattern);
  const std::string prefix = fixed_prefix(pattern);
  const std::size_t root_length = prefix.rfind('/') + 1;
  if (root_length <= pattern.find("://") + 3) {
    throw Error(ErrorKind::Config, "The pattern {} does not name one bucket and files in it", printable(pattern))
        .with_hint("Write it as s3://bucket/folder/*.csv.");
  }
  std::vector<std::string> parts = split(pattern.substr(root_length), '/');
  std::erase_if(parts, [](const std::string& part) { return part.empty() || part == "."; });
  if (parts.empty()) {
    return;
  }
  const PathPattern rest(std::move(parts));
  storage.list_starting_with(prefix, [&](const io::ListedFile& file) {
    context.throw_if_stopped();
    if (rest.matches(std::string_view(file.location).substr(root_length))) {
      visit({.location = file.location,
             .name = file.location,
             .size = file.size_bytes,
             .modified_ns = file.modified_ms * 1'000'000,
             .etag = file.etag});
    }
  });
}

/// These refuse a lease for reasons of their own, with the code that elsewhere means a writer.
bool is_on_network(int descriptor) {
  constexpr std::array<std::uint32_t, 3> kKinds = {NFS_SUPER_MAGIC, /*CIFS*/ 0xFF53'4D42, /*SMB2*/ 0xFE53'4D42};
  struct statfs system{};
  return ::fstatfs(descriptor, &system) != 0 ||
         std::ranges::contains(kKinds, static_cast<std::uint32_t>(system.f_type));
}

}  // namespace

void find_files(const Context& context, io::Storage& storage, const std::string& folder, const std::string& pattern,
                const Visit& visit) {
  if (pattern.starts_with("file://")) {
    find_local_files(context, folder, io::local_path(pattern), visit);
  } else if (is_url(pattern)) {
    find_objects(context, storage, pattern, visit);
  } else {
    find_local_files(context, folder, pattern, visit);
  }
}

FoundFile local_file(const std::string& path) {
  struct statx status{};
  if (::statx(AT_FDCWD, path.c_str(), 0, kWantedStatus, &status) != 0) {
    throw file_error("open", path);
  }
  if (S_ISDIR(status.stx_mode)) {
    errno = EISDIR;
    throw file_error("read", path);
  }
  if (!S_ISREG(status.stx_mode)) {
    throw Error(ErrorKind::Input, "{} is a pipe or a device, which cannot be read twice", path)
        .with_hint("Save its content to a file, and give that.");
  }
  return found_file(path, path, status);
}

bool is_open_for_writing(const FoundFile& file) {
  const int descriptor = is_url(file.location) ? -1 : ::open(file.location.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  if (descriptor < 0) {
    return false;
  }
  // A writer that comes during the lease sends its holder a signal, and the usual one would end this process.
  bool has_writer = false;
  if (::fcntl(descriptor, F_SETSIG, SIGURG) == 0) {
    has_writer = ::fcntl(descriptor, F_SETLEASE, F_RDLCK) != 0 && errno == EAGAIN && !is_on_network(descriptor);
    ::fcntl(descriptor, F_SETLEASE, F_UNLCK);
  }
  ::close(descriptor);
  return has_writer;
}

}  // namespace floeline::formats
