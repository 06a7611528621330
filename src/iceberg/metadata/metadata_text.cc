#include "iceberg/metadata/metadata_text.h"

#include <nlohmann/json.hpp>

#include "iceberg/metadata/metadata_json.h"
#include "io/compression.h"

namespace floeline::iceberg {

std::string metadata_text(std::string bytes) {
  return bytes.starts_with("\x1F\x8B") ? io::decompress(io::Codec::Gzip, bytes, kMaxMetadataBytes) : std::move(bytes);
}

bool is_view_metadata(io::Storage& storage, const std::string& location) try {
  return parse_json(metadata_text(storage.read(location, kMaxMetadataBytes))).contains("view-uuid");
} catch (const Error& error) {
  if (error.kind() != ErrorKind::Corrupt) {
    throw;
  }
  return false;
}

}  // namespace floeline::iceberg
