#include "iceberg/puffin/deletion_vector.h"

#include "avro/checksum.h"
#include "base/bytes.h"
#include "base/error.h"
#include "iceberg/puffin/puffin.h"

namespace floeline::iceberg {
namespace {

constexpr std::string_view kVectorMagic = "\xD1\xD3\x39\x64";
constexpr std::size_t kLengthBytes = 4;

}  // namespace

std::string serialize_deletion_vector(const PositionSet& deleted) {
  const std::string body = std::string(kVectorMagic) + deleted.serialize();
  const std::uint32_t length = std::byteswap(static_cast<std::uint32_t>(body.size()));
  return std::string(bytes_of(length)) + body + avro::big_endian_crc32(body);
}

PositionSet parse_deletion_vector(std::string_view blob) {
  constexpr std::size_t kFrameBytes = kLengthBytes + avro::kChecksumBytes;
  if (blob.size() < kFrameBytes || std::byteswap(load<std::uint32_t>(blob.data())) != blob.size() - kFrameBytes) {
    throw Error(ErrorKind::Corrupt, "The deletion vector's length does not match its {} bytes", blob.size());
  }
  const std::string_view body = blob.substr(kLengthBytes, blob.size() - kFrameBytes);
  if (!body.starts_with(kVectorMagic)) {
    throw Error(ErrorKind::Corrupt, "Not a deletion vector");
  }
  if (!blob.ends_with(avro::big_endian_crc32(body))) {
    throw Error(ErrorKind::Corrupt, "The deletion vector does not match its checksum");
  }
  return PositionSet::parse(body.substr(kVectorMagic.size()));
}

PositionSet read_deletion_vector(io::Storage& storage, const DataFile& vector) {
  const auto file = storage.open(vector.path);
  try {
    if (!vector.content_offset || !vector.content_size_bytes) {
      throw Error(ErrorKind::Corrupt, "The manifest does not say where the deletion vector lies");
    }
    PositionSet deleted = parse_deletion_vector(
        read_puffin_blob(*file, {.offset = *vector.content_offset, .length_bytes = *vector.content_size_bytes}));
    if (deleted.size() != vector.record_count) {
      throw Error(ErrorKind::Corrupt, "The deletion vector holds {} positions, but its manifest says {}",
                  deleted.size(), vector.record_count);
    }
    return deleted;
  } catch (const Error& error) {
    throw error.at(vector.path);
  }
}

struct DeletionVectorWriter::State {
  io::Storage& storage;
  std::string location;
  std::optional<PuffinWriter> puffin;
  std::vector<DataFile> vectors;
};

DeletionVectorWriter::DeletionVectorWriter(io::Storage& storage, std::string location)
    : state_(std::make_unique<State>(storage, std::move(location))) {}

DeletionVectorWriter::~DeletionVectorWriter() = default;

void DeletionVectorWriter::add(const DataFile& data_file, const PositionSet& deleted) {
  if (!state_->puffin) {
    state_->puffin.emplace(state_->storage, state_->location);
  }
  const std::string blob = serialize_deletion_vector(deleted);
  const std::int64_t offset = state_->puffin->add(
      {.type = "deletion-vector-v1",
       .fields = {kPositionId},
       .properties = {{"referenced-data-file", data_file.path}, {"cardinality", std::to_string(deleted.size())}}},
      blob);
  state_->vectors.push_back({.content = FileContent::PositionDeletes,
                             .format = FileFormat::Puffin,
                             .path = state_->location,
                             .spec_id = data_file.spec_id,
                             .partition = data_file.partition,
                             .record_count = deleted.size(),
                             .referenced_data_file = data_file.path,
                             .content_offset = offset,
                             .content_size_bytes = std::ssize(blob)});
}

std::vector<DataFile> DeletionVectorWriter::finish() {
  if (state_->puffin) {
    const std::int64_t size_bytes = state_->puffin->finish();
    state_->puffin.reset();
    for (DataFile& vector : state_->vectors) {
      vector.size_bytes = size_bytes;
    }
  }
  return std::exchange(state_->vectors, {});
}

}  // namespace floeline::iceberg
