#include "iceberg/puffin/position_set.h"

#include <algorithm>
#include <new>

#include <roaring/roaring64.h>

#include "base/error.h"

namespace floeline::iceberg {

using namespace roaring::api;

struct PositionSet::Bitmap {
  explicit Bitmap(roaring64_bitmap_t* owned) : raw(owned) {
    if (raw == nullptr) {
      throw std::bad_alloc();
    }
  }
  ~Bitmap() { roaring64_bitmap_free(raw); }
  Bitmap(const Bitmap&) = delete;
  Bitmap& operator=(const Bitmap&) = delete;

  // A new or moved-from set has no bitmap, and is empty.
  static const roaring64_bitmap_t* of(const PositionSet& set) {
    static const Bitmap empty(roaring64_bitmap_create());
    return set.bitmap_ ? set.bitmap_->raw : empty.raw;
  }
  static roaring64_bitmap_t* to_change(PositionSet& set) {
    if (!set.bitmap_) {
      set.bitmap_ = std::make_unique<Bitmap>(roaring64_bitmap_create());
    }
    return set.bitmap_->raw;
  }

  roaring64_bitmap_t* raw;
};

PositionSet::PositionSet() = default;
PositionSet::PositionSet(const PositionSet& other)
    : bitmap_(std::make_unique<Bitmap>(roaring64_bitmap_copy(Bitmap::of(other)))) {}
PositionSet::PositionSet(PositionSet&& other) noexcept = default;
PositionSet::~PositionSet() = default;

PositionSet& PositionSet::operator=(PositionSet other) noexcept {
  bitmap_.swap(other.bitmap_);
  return *this;
}

void PositionSet::add(std::span<const std::int64_t> positions) {
  for (const std::int64_t position : positions) {
    if (position < 0) {
      throw Error(ErrorKind::Corrupt, "The row position {} is negative", position);
    }
  }
  roaring64_bitmap_add_many(Bitmap::to_change(*this), positions.size(),
                            reinterpret_cast<const std::uint64_t*>(positions.data()));
}

PositionSet& PositionSet::operator|=(const PositionSet& other) {
  if (this != &other) {
    roaring64_bitmap_or_inplace(Bitmap::to_change(*this), Bitmap::of(other));
  }
  return *this;
}

PositionSet& PositionSet::operator-=(const PositionSet& other) {
  if (this == &other) {
    bitmap_.reset();
  } else {
    roaring64_bitmap_andnot_inplace(Bitmap::to_change(*this), Bitmap::of(other));
  }
  return *this;
}

std::int64_t PositionSet::size() const {
  return static_cast<std::int64_t>(roaring64_bitmap_get_cardinality(Bitmap::of(*this)));
}

bool PositionSet::empty() const { return roaring64_bitmap_is_empty(Bitmap::of(*this)); }

bool PositionSet::contains(std::int64_t position) const {
  return roaring64_bitmap_contains(Bitmap::of(*this), static_cast<std::uint64_t>(position));
}

std::int64_t PositionSet::count_between(std::int64_t begin, std::int64_t end) const {
  begin = std::max<std::int64_t>(begin, 0);
  return begin < end ? static_cast<std::int64_t>(roaring64_bitmap_range_cardinality(Bitmap::of(*this), begin, end)) : 0;
}

std::vector<std::int64_t> PositionSet::between(std::int64_t begin, std::int64_t end) const {
  std::vector<std::int64_t> positions(count_between(begin, end));
  if (!positions.empty()) {
    roaring64_iterator_t* iterator = roaring64_iterator_create(Bitmap::of(*this));
    roaring64_iterator_move_equalorlarger(iterator, std::max<std::int64_t>(begin, 0));
    roaring64_iterator_read(iterator, reinterpret_cast<std::uint64_t*>(positions.data()), positions.size());
    roaring64_iterator_free(iterator);
  }
  return positions;
}

std::string PositionSet::serialize() const {
  const Bitmap packed(roaring64_bitmap_copy(Bitmap::of(*this)));
  roaring64_bitmap_run_optimize(packed.raw);
  std::string bytes(roaring64_bitmap_portable_size_in_bytes(packed.raw), '\0');
  roaring64_bitmap_portable_serialize(packed.raw, bytes.data());
  return bytes;
}

PositionSet PositionSet::parse(std::string_view bytes) {
  const auto damaged = [](std::string_view why) {
    return Error(ErrorKind::Corrupt, "The bitmap of row positions is damaged: {}", why);
  };
  if (bytes.empty() || roaring64_bitmap_portable_deserialize_size(bytes.data(), bytes.size()) != bytes.size()) {
    throw damaged("its length is wrong");
  }
  roaring64_bitmap_t* raw = roaring64_bitmap_portable_deserialize_safe(bytes.data(), bytes.size());
  if (raw == nullptr) {
    throw damaged("its containers cannot be read");
  }
  PositionSet set;
  set.bitmap_ = std::make_unique<Bitmap>(raw);
  if (const char* reason = ""; !roaring64_bitmap_internal_validate(raw, &reason)) {
    throw damaged(reason);
  }
  if (!std::in_range<std::int64_t>(roaring64_bitmap_maximum(raw))) {
    throw damaged("it holds a negative position");
  }
  return set;
}

}  // namespace floeline::iceberg
