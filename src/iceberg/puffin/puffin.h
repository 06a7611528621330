#pragma once

#include "iceberg/metadata/metadata.h"
#include "io/storage.h"

namespace floeline::iceberg {

// Reads and writes Puffin files, Iceberg's container for blobs such as deletion vectors.

/// Larger footers are refused. A footer takes about 300 bytes for each deletion vector.
constexpr std::int64_t kMaxPuffinFooterBytes = std::int64_t{256} << 20;
/// Larger blobs are refused, before or after decompression.
constexpr std::int64_t kMaxPuffinBlobBytes = std::int64_t{1} << 30;

struct PuffinBlob {
  std::string type;
  std::vector<FieldId> fields;
  SnapshotId snapshot_id = -1;
  std::int64_t sequence_number = -1;
  std::int64_t offset = 0;
  std::int64_t length_bytes = 0;
  /// "zstd", "lz4", or empty.
  std::string codec;
  Properties properties;

  bool operator==(const PuffinBlob&) const = default;
};

/// Both throw Corrupt, or Unsupported for LZ4. The caller adds the file's name to the error.
std::vector<PuffinBlob> read_puffin_footer(const io::InputFile& file);
std::string read_puffin_blob(const io::InputFile& file, const PuffinBlob& blob);

class PuffinWriter {
 public:
  PuffinWriter(io::Storage& storage, const std::string& location);

  /// Stores the bytes as they are, and returns their offset.
  std::int64_t add(PuffinBlob blob, std::string_view bytes);
  /// Returns the file's size.
  std::int64_t finish();

 private:
  std::unique_ptr<io::OutputFile> file_;
  std::vector<PuffinBlob> blobs_;
};

}  // namespace floeline::iceberg
