#pragma once

#include <cstdint>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "base/bytes.h"

namespace floeline::formats {

/// Sixteen bytes that are compared at once.
using ByteBlock [[gnu::vector_size(16)]] = unsigned char;

/// One bit for each byte for which a comparison of blocks holds, the first byte's lowest.
inline std::uint64_t bits_of(decltype(ByteBlock{} == 0) comparison) {
#ifdef __SSE2__
  return static_cast<unsigned>(_mm_movemask_epi8(reinterpret_cast<__m128i>(comparison)));
#else
  // The product gathers one bit of each byte in the highest byte.
  const auto gather = [&](std::size_t first) {
    const auto half = load<std::uint64_t>(reinterpret_cast<const char*>(&comparison) + first);
    return ((half & 0x8040'2010'0804'0201) * 0x0101'0101'0101'0101) >> 56;
  };
  return gather(0) | (gather(8) << 8);
#endif
}

}  // namespace floeline::formats
