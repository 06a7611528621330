#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace floeline::io {

struct ByteRange {
  std::int64_t offset = 0;
  std::int64_t length = 0;
};

struct ListedFile {
  /// The location starts with the folder exactly as the caller wrote it.
  std::string location;
  std::int64_t size_bytes = 0;
  std::int64_t modified_ms = 0;
  /// Empty unless it is in an object store.
  std::string etag;
};

/// A stored file. Thread-safe.
class InputFile {
 public:
  virtual ~InputFile() = default;
  [[nodiscard]] virtual std::int64_t size() const = 0;
  /// As in ListedFile.
  [[nodiscard]] virtual std::string etag() const { return ""; }
  /// Fills `out`, or throws Corrupt if the file ends first.
  virtual void read_at(std::int64_t offset, std::span<char> out) const = 0;
  /// Says that these ranges are about to be read, once each, so that a distant store can start to fetch them.
  virtual void prefetch(std::span<const ByteRange> /*ranges*/) const {}

  /// The range as a string. It is checked against the size first, so a claimed length allocates nothing.
  [[nodiscard]] std::string read(std::int64_t offset, std::int64_t length) const;
};

/// A file being written. Destroyed before finish(), it is discarded.
class OutputFile {
 public:
  virtual ~OutputFile() = default;
  virtual void write(std::string_view bytes) = 0;
  [[nodiscard]] virtual std::int64_t size() const = 0;
  /// Returns once the file would survive a power cut.
  virtual void finish() = 0;
};

/// Where table files live. Files are written once, under fresh names, and locations are never URL-decoded.
/// Thread-safe. Errors name the location.
class Storage {
 public:
  virtual ~Storage() = default;

  /// Throws NotFound if there is no such file.
  virtual std::shared_ptr<InputFile> open(const std::string& location) = 0;
  virtual std::unique_ptr<OutputFile> create(const std::string& location) = 0;
  /// Removing a file that is not there succeeds.
  virtual void remove(const std::string& location) = 0;
  /// For a name that others may want too: the file appears whole or not at all. False if there is one already.
  virtual bool write_if_absent(const std::string& location, std::string_view bytes) = 0;
  /// Every file in the folder and below. A table needs it only to remove orphans, as some stores refuse: Unsupported.
  virtual void list(const std::string& folder, const std::function<void(const ListedFile&)>& visit) = 0;
  /// Every file whose location starts with `prefix`, which may end within a name.
  virtual void list_starting_with(const std::string& prefix, const std::function<void(const ListedFile&)>& visit);

  /// The whole file. Throws Corrupt if it is larger than `max_bytes`.
  std::string read(const std::string& location, std::int64_t max_bytes);
  void write(const std::string& location, std::string_view bytes);
};

}  // namespace floeline::io
