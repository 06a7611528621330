#include "io/read_cache.h"

#include <algorithm>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "io/wrapped_storage.h"

namespace floeline::io {

struct ReadCache::Contents {
  /// A file's location, and an offset in it.
  using Place = std::pair<std::string, std::int64_t>;

  /// Whether kept ranges, one after another, cover this one. If so, `out` has its bytes, unless it is null.
  bool read(const std::string& location, ByteRange range, char* out) {
    const std::scoped_lock lock(mutex);
    for (std::int64_t done = 0; done < range.length;) {
      auto kept = ranges.upper_bound({location, range.offset + done});
      if (kept == ranges.begin() || (--kept)->first.first != location) {
        return false;
      }
      const std::int64_t start = range.offset + done - kept->first.second;
      const std::int64_t count = std::min(range.length - done, std::ssize(kept->second) - start);
      if (count <= 0) {
        return false;
      }
      if (out != nullptr) {
        kept->second.copy(out + done, count, start);
      }
      done += count;
    }
    return true;
  }

  void add(const Place& place, std::span<const char> bytes) {
    // One long read must not push out all the rest.
    if (std::ssize(bytes) > capacity_bytes / 4) {
      return;
    }
    std::string copy(bytes.begin(), bytes.end());
    const std::scoped_lock lock(mutex);
    const auto [kept, is_new] = ranges.try_emplace(place);
    if (is_new) {
      by_age.push_back(place);
    }
    held_bytes += std::ssize(copy) - std::ssize(kept->second);
    kept->second = std::move(copy);
    for (; held_bytes > capacity_bytes; by_age.pop_front()) {
      held_bytes -= std::ssize(ranges.extract(by_age.front()).mapped());
    }
  }

  std::optional<std::int64_t> size_of(const std::string& location) {
    const std::scoped_lock lock(mutex);
    return sizes.contains(location) ? std::optional(sizes.at(location)) : std::nullopt;
  }

  void set_size(const std::string& location, std::int64_t size) {
    constexpr std::size_t kMostFiles = 100'000;
    const std::scoped_lock lock(mutex);
    if (sizes.size() < kMostFiles) {
      sizes[location] = size;
    }
  }

  std::int64_t capacity_bytes = 0;
  std::mutex mutex;
  std::map<Place, std::string> ranges;
  std::deque<Place> by_age;
  std::int64_t held_bytes = 0;
  std::map<std::string, std::int64_t> sizes;
};

namespace {

/// The file itself is opened only for what the cache lacks.
class CachedFile final : public InputFile {
 public:
  CachedFile(std::shared_ptr<ReadCache::Contents> contents, std::shared_ptr<Storage> storage, std::string location)
      : contents_(std::move(contents)), storage_(std::move(storage)), location_(std::move(location)) {
    if (!contents_->size_of(location_)) {
      file();
    }
  }

  [[nodiscard]] std::int64_t size() const override {
    if (const std::optional<std::int64_t> known = contents_->size_of(location_)) {
      return *known;
    }
    const std::int64_t size = file().size();
    contents_->set_size(location_, size);
    return size;
  }

  void read_at(std::int64_t offset, std::span<char> out) const override {
    if (!contents_->read(location_, {offset, std::ssize(out)}, out.data())) {
      file().read_at(offset, out);
      contents_->add({location_, offset}, out);
    }
  }

  void prefetch(std::span<const ByteRange> ranges) const override {
    std::vector<ByteRange> lacking(ranges.begin(), ranges.end());
    std::erase_if(lacking, [&](ByteRange range) { return contents_->read(location_, range, nullptr); });
    if (!lacking.empty()) {
      file().prefetch(lacking);
    }
  }

 private:
  const InputFile& file() const {
    const std::scoped_lock lock(mutex_);
    if (!file_) {
      file_ = storage_->open(location_);
    }
    return *file_;
  }

  std::shared_ptr<ReadCache::Contents> contents_;
  std::shared_ptr<Storage> storage_;
  std::string location_;
  mutable std::mutex mutex_;
  mutable std::shared_ptr<InputFile> file_;
};

class CachedStorage final : public WrappedStorage {
 public:
  CachedStorage(std::shared_ptr<ReadCache::Contents> contents, std::shared_ptr<Storage> storage)
      : WrappedStorage(std::move(storage)), contents_(std::move(contents)) {}

  std::shared_ptr<InputFile> open(const std::string& location) override {
    return std::make_shared<CachedFile>(contents_, inner, location);
  }

  void open_soon(const std::string& location) override {
    if (!contents_->size_of(location)) {
      WrappedStorage::open_soon(location);
    }
  }

 private:
  std::shared_ptr<ReadCache::Contents> contents_;
};

}  // namespace

ReadCache::ReadCache(std::int64_t capacity_bytes) : contents_(std::make_shared<Contents>(capacity_bytes)) {}

std::shared_ptr<Storage> ReadCache::over(std::shared_ptr<Storage> storage) const {
  return std::make_shared<CachedStorage>(contents_, std::move(storage));
}

}  // namespace floeline::io
