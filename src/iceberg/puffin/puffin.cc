#include "iceberg/puffin/puffin.h"

#include "base/bytes.h"
#include "base/error.h"
#include "base/text.h"
#include "iceberg/metadata/json_object.h"
#include "io/compression.h"

namespace floeline::iceberg {
namespace {

constexpr std::string_view kPuffinMagic = "PFA1";
constexpr std::int64_t kMagicBytes = kPuffinMagic.size();
/// After the footer's payload come its size, the flags and the magic.
constexpr std::int64_t kTailBytes = 12;

PuffinBlob parse_blob(JsonObject object) {
  PuffinBlob blob{.type = object.text("type"),
                  .snapshot_id = object.integer("snapshot-id"),
                  .sequence_number = object.integer("sequence-number"),
                  .offset = object.integer("offset"),
                  .length_bytes = object.integer("length"),
                  .codec = object.text_or_empty("compression-codec"),
                  .properties = object.properties("properties")};
  // Unlike a table's own field ids, these may be reserved ones.
  for (const Json& field : object.array("fields")) {
    const auto id = integer_within(field, INT32_MIN, INT32_MAX);
    if (!id) {
      throw object.wrong("fields", "a list of field ids");
    }
    blob.fields.push_back(static_cast<FieldId>(*id));
  }
  return blob;
}

std::vector<PuffinBlob> parse_blobs(std::string_view payload) {
  std::vector<PuffinBlob> blobs;
  for (Json& blob : JsonObject(parse_json(payload), "the Puffin footer").array("blobs")) {
    blobs.push_back(parse_blob({std::move(blob), "a Puffin blob"}));
  }
  return blobs;
}

}  // namespace

std::vector<PuffinBlob> read_puffin_footer(const io::InputFile& file) {
  const std::int64_t tail_offset = file.size() - kTailBytes;
  if (tail_offset < 2 * kMagicBytes || file.read(0, kMagicBytes) != kPuffinMagic) {
    throw Error(ErrorKind::Corrupt, "Not a Puffin file");
  }
  const std::string tail = file.read(tail_offset, kTailBytes);
  if (!tail.ends_with(kPuffinMagic)) {
    throw Error(ErrorKind::Corrupt, "The Puffin file is cut short: it has no footer");
  }
  const std::int64_t payload_bytes = load<std::uint32_t>(tail.data());
  if (payload_bytes > kMaxPuffinFooterBytes) {
    throw Error(ErrorKind::Corrupt, "The Puffin footer claims {}, past the limit of {}", format_bytes(payload_bytes),
                format_bytes(kMaxPuffinFooterBytes));
  }
  const std::int64_t footer_offset = tail_offset - payload_bytes - kMagicBytes;
  const std::string footer = file.read(footer_offset, kMagicBytes + payload_bytes);
  if (!footer.starts_with(kPuffinMagic)) {
    throw Error(ErrorKind::Corrupt, "The Puffin footer does not start where its size says");
  }
  if (const auto flags = load<std::uint32_t>(tail.data() + 4); flags != 0) {
    throw Error(ErrorKind::Unsupported, "The Puffin footer is compressed, or has unknown flags ({:#x})", flags);
  }
  std::vector<PuffinBlob> blobs = parse_blobs(std::string_view(footer).substr(kMagicBytes));
  for (const PuffinBlob& blob : blobs) {
    if (blob.offset < kMagicBytes || blob.length_bytes < 0 || blob.length_bytes > footer_offset - blob.offset) {
      throw Error(ErrorKind::Corrupt, "The Puffin footer places a blob of {} bytes at offset {}, outside the blobs",
                  blob.length_bytes, blob.offset);
    }
  }
  return blobs;
}

std::string read_puffin_blob(const io::InputFile& file, const PuffinBlob& blob) {
  if (blob.length_bytes > kMaxPuffinBlobBytes) {
    throw Error(ErrorKind::Corrupt, "A Puffin blob claims {}, past the limit of {}", format_bytes(blob.length_bytes),
                format_bytes(kMaxPuffinBlobBytes));
  }
  if (blob.codec.empty()) {
    return file.read(blob.offset, blob.length_bytes);
  }
  if (blob.codec == "zstd") {
    return io::decompress(io::Codec::Zstd, file.read(blob.offset, blob.length_bytes), kMaxPuffinBlobBytes);
  }
  throw Error(ErrorKind::Unsupported, "The Puffin codec '{}' is not supported", printable(blob.codec));
}

PuffinWriter::PuffinWriter(io::Storage& storage, const std::string& location) : file_(storage.create(location)) {
  file_->write(kPuffinMagic);
}

std::int64_t PuffinWriter::add(PuffinBlob blob, std::string_view bytes) {
  blob.offset = file_->size();
  blob.length_bytes = std::ssize(bytes);
  file_->write(bytes);
  return blobs_.emplace_back(std::move(blob)).offset;
}

std::int64_t PuffinWriter::finish() {
  Json footer;
  footer["properties"]["created-by"] = "Floeline";
  Json& blobs = footer["blobs"] = Json::array();
  for (const PuffinBlob& blob : blobs_) {
    Json& json = blobs.emplace_back();
    json["type"] = blob.type;
    json["fields"] = blob.fields;
    json["snapshot-id"] = blob.snapshot_id;
    json["sequence-number"] = blob.sequence_number;
    json["offset"] = blob.offset;
    json["length"] = blob.length_bytes;
    if (!blob.codec.empty()) {
      json["compression-codec"] = blob.codec;
    }
    for (const auto& [name, value] : blob.properties) {
      json["properties"][name] = value;
    }
  }
  const std::string payload = dump_json(footer);
  const std::uint32_t flags = 0;
  file_->write(fmt::format("{}{}{}{}{}", kPuffinMagic, payload, bytes_of(static_cast<std::uint32_t>(payload.size())),
                           bytes_of(flags), kPuffinMagic));
  const std::int64_t size_bytes = file_->size();
  file_->finish();
  return size_bytes;
}

}  // namespace floeline::iceberg
