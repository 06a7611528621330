#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include "base/bytes.h"
#include "exec/exchange/spill_file.h"

namespace floeline::exec {

/// What crosses a hash exchange. The two stages agree on what `value` holds.
struct Record {
  std::uint64_t hash = 0;
  std::string_view key;
  std::string_view value;
};

/// Groups small records by the top bits of their hash, so that each bucket can be finished alone, within the memory
/// limit and usually within the processor's cache. Whatever the budget does not hold is spilled.
class HashExchange {
  struct Lane;

 public:
  /// Adds records to the exchange. Each task uses a Writer of its own.
  class Writer {
   public:
    explicit Writer(HashExchange& exchange);
    ~Writer();
    Writer(const Writer&) = delete;
    Writer& operator=(const Writer&) = delete;

    void add(const Record& record);

   private:
    HashExchange& exchange_;
    Lane& lane_;
  };

  /// The records of one bucket, with the bytes they point into.
  struct Bucket {
    std::vector<Record> records;
    std::deque<std::string> read_back;
  };

  /// The number of buckets to use for this many records. It is a power of two.
  static std::size_t bucket_count_for(const Context& context, std::int64_t expected_records);

  HashExchange(const Context& context, std::size_t bucket_count);
  ~HashExchange();

  /// Call this after the last Writer is destroyed, and before reading.
  void finish();

  [[nodiscard]] std::size_t bucket_count() const { return buckets_.size(); }
  [[nodiscard]] std::int64_t record_count() const;
  [[nodiscard]] std::size_t mean_bucket_size() const { return record_count() / buckets_.size(); }

  /// Both give the records in no particular order, and may be called again. for_each() holds only a few at a time.
  [[nodiscard]] Bucket load(std::size_t bucket) const;
  void for_each(std::size_t bucket, const std::function<void(const Record&)>& visit) const;

 private:
  struct Chunk {
    std::string in_memory;
    SpillFile::Extent on_disk;
  };

  Lane& borrow_lane();
  void hand_over(std::size_t bucket, std::string& pending);
  std::string_view bytes_in(const Chunk& chunk, std::string& scratch) const;

  Reservation memory_;
  SpillFile spill_;
  std::size_t chunk_bytes_;
  std::mutex mutex_;
  std::vector<std::vector<Chunk>> buckets_;
  /// A lane holds a Writer's unfinished chunks. Tasks reuse lanes, so many small tasks still fill whole chunks.
  std::vector<std::unique_ptr<Lane>> lanes_;
};

/// Maps a hash to one of `count` slots, by its top bits.
inline std::size_t slot_of(std::uint64_t hash, std::size_t count) {
  return static_cast<std::size_t>((static_cast<unsigned __int128>(hash) * count) >> 64);
}

}  // namespace floeline::exec
