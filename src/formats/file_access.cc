#include "formats/file_access.h"

#include <fcntl.h>

#include "base/file_descriptor.h"
#include "formats/find_files.h"
#include "io/memory_storage.h"

namespace floeline::formats {
namespace {

Error changed(const std::string& location, std::string_view how) {
  return Error(ErrorKind::Transient, "{} {} after the run began", location, how)
      .with_hint("Run it again once the file is complete. Write files elsewhere, then move them into place.");
}

class FileOnDisk final : public io::InputFile {
 public:
  explicit FileOnDisk(const std::string& path) : file_(path, O_RDONLY | O_NONBLOCK) {}

  [[nodiscard]] std::int64_t size() const override { return file_.size(); }
  void read_at(std::int64_t offset, std::span<char> out) const override { file_.read_at(offset, out); }

 private:
  FileDescriptor file_;
};

}  // namespace

class FileAccess::Input final : public io::InputFile {
 public:
  explicit Input(const FileAccess& access) : access_(access), file_(access.open_unchanged()) {}

  [[nodiscard]] std::int64_t size() const override { return access_.file_.size; }
  void prefetch(std::span<const io::ByteRange> ranges) const override { file_->prefetch(ranges); }

  void read_at(std::int64_t offset, std::span<char> out) const override {
    try {
      file_->read_at(offset, out);
    } catch (const Error& error) {
      // Storage takes a file that changes for a damaged one. Opening it again tells the two apart.
      if (error.kind() == ErrorKind::Corrupt || error.kind() == ErrorKind::NotFound) {
        std::ignore = access_.open_unchanged();
      }
      throw;
    }
  }

 private:
  const FileAccess& access_;
  std::shared_ptr<io::InputFile> file_;
};

FileAccess::FileAccess(FoundFile file, io::Storage* storage, std::string path)
    : file_(std::move(file)), storage_(storage), path_(std::move(path)) {
  ensure(storage_ != nullptr || !is_remote(), "a URL comes with its storage");
}

bool FileAccess::is_small_object() const {
  constexpr std::int64_t kMostBytes = std::int64_t{1} << 20;
  return is_remote() && file_.size <= kMostBytes;
}

std::shared_ptr<io::InputFile> FileAccess::open() const {
  if (held_) {
    return held_;
  }
  if (is_small_object()) {
    return io::memory_file(file_.size == 0 ? "" : Input(*this).read(0, file_.size));
  }
  return std::make_shared<Input>(*this);
}

void FileAccess::hold() {
  held_ = open();
  is_held_ = true;
}

void FileAccess::release() {
  is_held_ = false;
  held_.reset();
}

void FileAccess::check_local_version() const {
  const FoundFile now = local_file(path_.empty() ? file_.location : path_);
  const std::scoped_lock lock(mutex_);
  if (!first_seen_) {
    first_seen_ = {.inode = now.inode, .size = now.size, .modified_ns = now.modified_ns};
  }
  // The passes over a file must agree. A file that is being appended to may show its new time before its new size.
  if (now.inode != first_seen_->inode || now.size < first_seen_->size ||
      (now.size == first_seen_->size && now.modified_ns != first_seen_->modified_ns && !is_open_for_writing(now))) {
    throw changed(file_.location, "changed");
  }
}

std::shared_ptr<io::InputFile> FileAccess::open_unchanged() const {
  std::shared_ptr<io::InputFile> file;
  try {
    if (is_remote()) {
      file = storage_->open(file_.location);
    } else {
      file = std::make_shared<FileOnDisk>(path_.empty() ? file_.location : path_);
      check_local_version();
    }
  } catch (const Error& error) {
    throw error.kind() == ErrorKind::NotFound ? changed(file_.location, "was removed") : error;
  }
  if (file->size() < file_.size || (!file_.etag.empty() && file->etag() != file_.etag)) {
    throw changed(file_.location, "changed");
  }
  return file;
}

}  // namespace floeline::formats
