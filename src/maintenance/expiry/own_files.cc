#include "maintenance/expiry/own_files.h"

#include <algorithm>
#include <regex>

#include "base/bytes.h"
#include "base/error.h"
#include "base/hash.h"
#include "maintenance/locations.h"

namespace floeline::maintenance {

bool is_written_by_floeline(io::Storage& storage, const io::ListedFile& file, std::string_view relative) try {
  constexpr std::int64_t kEndBytes = 64 << 10;
  static const std::regex kData(R"(00000-0-[0-9a-f-]{36}-\d{5}(-deletes)?\.parquet)");
  if (relative.starts_with(kOwnFolder)) {
    relative.remove_prefix(kOwnFolder.size());
    return relative.starts_with("runs/") || relative.starts_with("tasks/") || relative.starts_with("index/");
  }
  const std::int64_t length = std::min(file.size_bytes, kEndBytes);
  if (relative.starts_with("metadata/") && relative.ends_with(".avro")) {
    // Its sync marker, which ends the header and each block.
    const Fingerprint marker = fingerprint(file.location);
    const std::shared_ptr<io::InputFile> stored = storage.open(file.location);
    return stored->read(0, length).contains(bytes_of(marker)) ||
           stored->read(file.size_bytes - length, length).contains(bytes_of(marker));
  }
  if (!relative.starts_with("data/") || !std::regex_match(std::string(file_name_of(relative)), kData)) {
    return false;
  }
  // Early versions of Spark name their first task's files alike.
  const std::string end = storage.open(file.location)->read(file.size_bytes - length, length);
  return end.contains("parquet-cpp") || !end.ends_with("PAR1") || length <= 4;
} catch (const Error& error) {
  if (error.kind() != ErrorKind::NotFound) {
    throw;
  }
  return false;
}

}  // namespace floeline::maintenance
