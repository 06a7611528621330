#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "formats/found_file.h"
#include "io/storage.h"

namespace floeline::formats {

/// The bytes of an input file as it was listed, on disk or in an object store. Opening and reading throw Transient if
/// it has since been removed, cut or replaced. What it has gained is not seen.
class FileAccess {
 public:
  /// `storage` serves a URL, and outlives it. `path` is where a local file is, if not at its location.
  FileAccess(FoundFile file, io::Storage* storage, std::string path = "");

  [[nodiscard]] const FoundFile& found() const { return file_; }
  [[nodiscard]] const std::string& location() const { return file_.location; }
  [[nodiscard]] bool is_remote() const { return is_url(file_.location); }
  /// Whether opening it fetches all of it.
  [[nodiscard]] bool is_small_object() const;
  /// Thread-safe.
  [[nodiscard]] bool is_held() const { return is_held_; }

  /// Thread-safe. It must outlive the result.
  [[nodiscard]] std::shared_ptr<io::InputFile> open() const;
  /// Between these two, open() gives one open file again and again, which spares requests.
  void hold();
  void release();

 private:
  class Input;

  /// What tells a local file from another at its path, and from its own later content.
  struct Version {
    std::uint64_t inode = 0;
    std::int64_t size = 0;
    std::int64_t modified_ns = 0;
  };

  [[nodiscard]] std::shared_ptr<io::InputFile> open_unchanged() const;
  void check_local_version() const;

  FoundFile file_;
  io::Storage* storage_;
  std::string path_;
  std::shared_ptr<io::InputFile> held_;
  std::atomic<bool> is_held_ = false;
  mutable std::mutex mutex_;
  mutable std::optional<Version> first_seen_;
};

}  // namespace floeline::formats
