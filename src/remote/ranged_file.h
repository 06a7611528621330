#pragma once

#include "io/storage.h"
#include "remote/transfers.h"

namespace floeline::remote {

/// A file that is reached by range requests.
struct RangeSource {
  std::int64_t size_bytes = 0;
  /// The bytes that the first request gave along with the size: the file's start or its end.
  std::int64_t held_offset = 0;
  std::string held;
  /// Gives exactly the range. It is called from several threads, and should throw once `cancelled` is set.
  std::function<std::string(io::ByteRange range, const std::atomic<bool>& cancelled)> fetch;
  std::string etag;
  /// Ranges this close are fetched together. By default, reading through the gap takes less time than a request.
  std::int64_t longest_gap_bytes = std::int64_t{256} << 10;
};

/// Ranges that a reader says it will need are joined where they are close, cut into chunks, and prefetched in parallel
/// as memory allows. They are assumed to be read side by side, as columns are. A chunk is freed once it is read, or
/// after two more such hints.
std::shared_ptr<io::InputFile> ranged_file(std::shared_ptr<Transfers> transfers, RangeSource source);

}  // namespace floeline::remote
