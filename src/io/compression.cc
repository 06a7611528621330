#include "io/compression.h"

#include <algorithm>
#include <memory>
#include <span>
#include <utility>

#define ZLIB_CONST
#include <snappy.h>
#include <zlib.h>
#include <zstd.h>

#include "base/error.h"
#include "base/text.h"

namespace floeline::io {
namespace {

Error damaged(std::string_view codec, std::string_view why) {
  return {ErrorKind::Corrupt, "The {} data is damaged: {}", codec, why};
}

Error too_large(std::int64_t max_bytes) {
  return {ErrorKind::Corrupt, "The compressed data grows past the limit of {}", format_bytes(max_bytes)};
}

// Grows with what is really produced, so that a claimed size allocates nothing.
class BoundedOutput {
 public:
  BoundedOutput(std::size_t input_bytes, std::int64_t max_bytes)
      : first_bytes_(4 * input_bytes + 256), max_bytes_(max_bytes) {}

  /// Space for more output. It reaches one byte past the limit, which shows whether the data goes on beyond it.
  std::span<char> room() {
    if (used_ == bytes_.size()) {
      bytes_.resize(std::min(std::max(first_bytes_, 2 * used_), max_bytes_ + 1));
    }
    return std::span(bytes_).subspan(used_);
  }

  void advance(std::size_t count) {
    used_ += count;
    if (used_ > max_bytes_) {
      throw too_large(static_cast<std::int64_t>(max_bytes_));
    }
  }

  std::string take() {
    bytes_.resize(used_);
    return std::move(bytes_);
  }

 private:
  std::size_t first_bytes_;
  std::size_t max_bytes_;
  std::size_t used_ = 0;
  std::string bytes_;
};

int window_bits(Codec codec) { return codec == Codec::Gzip ? MAX_WBITS + 16 : -MAX_WBITS; }

// One call of deflate or inflate, whose counts have 32 bits. It consumes from `input`.
template <typename Step>
int zlib_step(z_stream& stream, std::string_view& input, BoundedOutput& output, const Step& step) {
  constexpr std::size_t kStepBytes = std::size_t{1} << 30;
  const std::span<char> room = output.room();
  const std::size_t in_bytes = std::min(input.size(), kStepBytes);
  const std::size_t out_bytes = std::min(room.size(), kStepBytes);
  stream.next_in = reinterpret_cast<const Bytef*>(input.data());
  stream.avail_in = in_bytes;
  stream.next_out = reinterpret_cast<Bytef*>(room.data());
  stream.avail_out = out_bytes;
  const int status = step(in_bytes == input.size());
  input.remove_prefix(in_bytes - stream.avail_in);
  output.advance(out_bytes - stream.avail_out);
  return status;
}

std::string compress_zlib(Codec codec, std::string_view bytes) {
  z_stream stream{};
  ensure(deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, window_bits(codec), 8, Z_DEFAULT_STRATEGY) == Z_OK,
         "zlib starts");
  const std::unique_ptr<z_stream, int (*)(z_stream*)> end(&stream, deflateEnd);
  BoundedOutput output(bytes.size() / 16, INT64_MAX);
  int status = Z_OK;
  while (status == Z_OK) {
    status =
        zlib_step(stream, bytes, output, [&](bool last) { return deflate(&stream, last ? Z_FINISH : Z_NO_FLUSH); });
  }
  ensure(status == Z_STREAM_END, "zlib compresses any bytes");
  return output.take();
}

std::string decompress_zlib(Codec codec, std::string_view bytes, std::int64_t max_bytes) {
  z_stream stream{};
  ensure(inflateInit2(&stream, window_bits(codec)) == Z_OK, "zlib starts");
  const std::unique_ptr<z_stream, int (*)(z_stream*)> end(&stream, inflateEnd);
  BoundedOutput output(bytes.size(), max_bytes);
  while (true) {
    const int status = zlib_step(stream, bytes, output, [&](bool) { return inflate(&stream, Z_NO_FLUSH); });
    if (status == Z_STREAM_END) {
      // Python's Avro writers leave part of a checksum after raw data. A gzip file may have several members.
      if (codec == Codec::Deflate || bytes.empty()) {
        return output.take();
      }
      inflateReset(&stream);
    } else if (status != Z_OK) {
      throw damaged(codec == Codec::Gzip ? "gzip" : "deflate", stream.msg != nullptr ? stream.msg : "it ends early");
    }
  }
}

// A thread keeps its contexts, since making one takes longer than a page of an index does.
std::string compress_zstd(std::string_view bytes) {
  thread_local const std::unique_ptr<ZSTD_CCtx, std::size_t (*)(ZSTD_CCtx*)> context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  ensure(context != nullptr, "zstd starts");
  std::string out(ZSTD_compressBound(bytes.size()), '\0');
  const std::size_t size =
      ZSTD_compressCCtx(context.get(), out.data(), out.size(), bytes.data(), bytes.size(), ZSTD_CLEVEL_DEFAULT);
  ensure(ZSTD_isError(size) == 0, "zstd compresses any bytes");
  out.resize(size);
  return out;
}

ZSTD_DCtx* zstd_decompressor() {
  thread_local const std::unique_ptr<ZSTD_DCtx, std::size_t (*)(ZSTD_DCtx*)> context(ZSTD_createDCtx(), ZSTD_freeDCtx);
  ensure(context != nullptr, "zstd starts");
  ZSTD_DCtx_reset(context.get(), ZSTD_reset_session_only);
  return context.get();
}

std::string decompress_zstd(std::string_view bytes, std::int64_t max_bytes) {
  ZSTD_DCtx* context = zstd_decompressor();
  BoundedOutput output(bytes.size(), max_bytes);
  ZSTD_inBuffer in{bytes.data(), bytes.size(), 0};
  while (true) {
    const std::span<char> room = output.room();
    ZSTD_outBuffer out{room.data(), room.size(), 0};
    const std::size_t pending = ZSTD_decompressStream(context, &out, &in);
    if (ZSTD_isError(pending) != 0) {
      throw damaged("zstd", ZSTD_getErrorName(pending));
    }
    output.advance(out.pos);
    if (in.pos == in.size && pending == 0) {
      return output.take();
    }
    if (in.pos == in.size && out.pos < out.size) {
      throw damaged("zstd", "it ends early");
    }
  }
}

std::string compress_snappy(std::string_view bytes) {
  ensure(bytes.size() <= UINT32_MAX, "a Snappy block is under 4 GB");
  std::string out;
  snappy::Compress(bytes.data(), bytes.size(), &out);
  return out;
}

std::string decompress_snappy(std::string_view bytes, std::int64_t max_bytes) {
  // At best three bytes of Snappy stand for 64.
  constexpr std::size_t kGreatestRatio = 22;
  std::size_t size = 0;
  if (!snappy::GetUncompressedLength(bytes.data(), bytes.size(), &size) || size / kGreatestRatio > bytes.size()) {
    throw damaged("Snappy", "its stated length is impossible");
  }
  if (std::cmp_greater(size, max_bytes)) {
    throw too_large(max_bytes);
  }
  std::string out(size, '\0');
  if (!snappy::RawUncompress(bytes.data(), bytes.size(), out.data())) {
    throw damaged("Snappy", "it does not decode");
  }
  return out;
}

}  // namespace

std::string compress(Codec codec, std::string_view bytes) {
  if (codec == Codec::Snappy) {
    return compress_snappy(bytes);
  }
  return codec == Codec::Zstd ? compress_zstd(bytes) : compress_zlib(codec, bytes);
}

std::string decompress(Codec codec, std::string_view bytes, std::int64_t max_bytes) {
  max_bytes = std::max<std::int64_t>(max_bytes, 0);
  if (codec == Codec::Snappy) {
    return decompress_snappy(bytes, max_bytes);
  }
  return codec == Codec::Zstd ? decompress_zstd(bytes, max_bytes) : decompress_zlib(codec, bytes, max_bytes);
}

void decompress_zstd_into(std::string_view bytes, std::span<char> out) {
  const std::size_t size = ZSTD_decompressDCtx(zstd_decompressor(), out.data(), out.size(), bytes.data(), bytes.size());
  if (size != out.size()) {
    throw damaged("zstd", ZSTD_isError(size) != 0 ? ZSTD_getErrorName(size) : "it ends early");
  }
}

}  // namespace floeline::io
