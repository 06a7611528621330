#pragma once

#include "io/lookahead.h"
#include "remote/s3/s3_client.h"

namespace floeline::remote {

/// Amazon S3 and the stores that speak its API.
class S3Storage final : public io::DistantStorage {
 public:
  S3Storage(const Context& context, const StorageOptions& options);
  ~S3Storage() override;
  S3Storage(const S3Storage&) = delete;
  S3Storage& operator=(const S3Storage&) = delete;

  /// One request gives the size, and with it a small file whole, a Parquet or Puffin file's end, or another's start.
  std::shared_ptr<io::InputFile> open(const std::string& location) override;
  void open_soon(const std::string& location) override;
  std::unique_ptr<io::OutputFile> create(const std::string& location) override;
  void remove(const std::string& location) override;
  bool write_if_absent(const std::string& location, std::string_view bytes) override;
  void list(const std::string& folder, const std::function<void(const io::ListedFile&)>& visit) override;
  void list_starting_with(const std::string& prefix, const std::function<void(const io::ListedFile&)>& visit) override;

 private:
  struct EarlyOpen;

  /// Null unless open_soon() was called for the file.
  std::unique_ptr<EarlyOpen> take_early_open(const std::string& location);

  std::shared_ptr<S3Client> client_;
  bool may_list_and_remove_;

  std::mutex mutex_;
  /// Oldest first.
  std::deque<std::unique_ptr<EarlyOpen>> early_opens_;
};

}  // namespace floeline::remote
