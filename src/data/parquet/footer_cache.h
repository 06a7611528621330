#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <string>

namespace parquet {
class FileMetaData;
}

namespace floeline::data {

/// The footers of the last few files opened, since a file is opened for each of its splits, and often twice for one.
/// Thread-safe.
class FooterCache {
 public:
  using Footer = std::shared_ptr<parquet::FileMetaData>;

  class Slot {
   public:
    /// Calls `read` unless an earlier call has succeeded.
    Footer get(const std::function<Footer()>& read);

   private:
    std::mutex mutex_;
    Footer footer_;
  };

  explicit FooterCache(std::size_t most_files) : most_files_(most_files) {}

  std::shared_ptr<Slot> slot_of(const std::string& path);

 private:
  std::size_t most_files_;
  std::mutex mutex_;
  /// The one that was asked for longest ago is first.
  std::deque<std::pair<std::string, std::shared_ptr<Slot>>> slots_;
};

}  // namespace floeline::data
