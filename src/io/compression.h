#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace floeline::io {

/// The codecs of Avro blocks, Puffin blobs and metadata files. Deflate and Snappy are raw, with no framing.
enum class Codec : std::uint8_t { Deflate, Gzip, Snappy, Zstd };

std::string compress(Codec codec, std::string_view bytes);

/// Throws Corrupt if the bytes are damaged or would grow past `max_bytes`.
std::string decompress(Codec codec, std::string_view bytes, std::int64_t max_bytes);

/// Throws Corrupt unless the bytes grow to fill `out` exactly.
void decompress_zstd_into(std::string_view bytes, std::span<char> out);

}  // namespace floeline::io
