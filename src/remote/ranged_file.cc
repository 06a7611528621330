#include "remote/ranged_file.h"

#include <algorithm>
#include <map>

namespace floeline::remote {
namespace {

using io::ByteRange;

constexpr std::int64_t kSmallestChunkBytes = std::int64_t{256} << 10;
constexpr std::int64_t kLargestChunkBytes = std::int64_t{4} << 20;

std::int64_t end_of(const ByteRange& range) { return range.offset + range.length; }

/// The bytes of one request.
struct Chunk {
  ByteRange range;
  /// The bytes that will be read, without the gaps between the joined ranges.
  std::int64_t unread_bytes = 0;
  /// How far through its column the reader is when it needs this chunk, from 0 to 1.
  double turn = 0;
  int announcement = 0;
  Transfers::Lease lease;
  std::string bytes;
  std::shared_ptr<Transfers::Job> job;
};

/// `ranges` are in order and do not overlap.
std::vector<Chunk> plan_chunks(const std::vector<ByteRange>& ranges, std::int64_t chunk_bytes,
                               std::int64_t longest_gap_bytes) {
  std::vector<Chunk> chunks;
  for (const ByteRange& range : ranges) {
    const std::int64_t pieces = (range.length + chunk_bytes - 1) / chunk_bytes;
    const std::int64_t piece_bytes = (range.length + pieces - 1) / pieces;
    for (std::int64_t done = 0; done < range.length; done += piece_bytes) {
      const ByteRange piece{range.offset + done, std::min(piece_bytes, range.length - done)};
      if (chunks.empty() || piece.offset - end_of(chunks.back().range) > longest_gap_bytes ||
          end_of(piece) - chunks.back().range.offset > chunk_bytes) {
        chunks.push_back({.range = piece, .turn = 1});
      }
      Chunk& chunk = chunks.back();
      chunk.range.length = end_of(piece) - chunk.range.offset;
      chunk.unread_bytes += piece.length;
      chunk.turn = std::min(chunk.turn, static_cast<double>(done) / static_cast<double>(range.length));
    }
  }
  return chunks;
}

class RangedFile final : public io::InputFile {
 public:
  RangedFile(std::shared_ptr<Transfers> transfers, RangeSource source)
      : transfers_(std::move(transfers)),
        source_(std::move(source)),
        held_{source_.held_offset, std::ssize(source_.held)},
        chunk_bytes_(std::clamp(transfers_->bytes_per_file() / 8, kSmallestChunkBytes, kLargestChunkBytes)) {}
  RangedFile(const RangedFile&) = delete;
  RangedFile& operator=(const RangedFile&) = delete;

  ~RangedFile() override {
    cancelled_ = true;
    for (const auto& [offset, chunk] : chunks_) {
      chunk->job->abandon();
    }
  }

  [[nodiscard]] std::int64_t size() const override { return source_.size_bytes; }
  [[nodiscard]] std::string etag() const override { return source_.etag; }

  void prefetch(std::span<const ByteRange> ranges) const override {
    const std::scoped_lock lock(mutex_);
    ++announcements_;
    for (auto next = chunks_.begin(); next != chunks_.end();) {
      const std::shared_ptr<Chunk> chunk = (next++)->second;
      if (chunk->announcement < announcements_ - 1) {
        chunk->job->abandon();
        forget(*chunk);
      }
    }
    plan({ranges.begin(), ranges.end()});
  }

  void read_at(std::int64_t offset, std::span<char> out) const override {
    if (offset < 0 || offset > size() - std::ssize(out)) {
      throw Error(ErrorKind::Corrupt, "The file has no {} bytes at offset {}", out.size(), offset);
    }
    while (!out.empty()) {
      const std::size_t count = read_some(offset, out);
      offset += static_cast<std::int64_t>(count);
      out = out.subspan(count);
    }
  }

 private:
  std::size_t read_some(std::int64_t offset, std::span<char> out) const {
    if (offset >= held_.offset && offset < end_of(held_)) {
      return source_.held.copy(out.data(), out.size(), offset - held_.offset);
    }
    std::unique_lock lock(mutex_);
    if (first_chunk_from(offset) == chunks_.end() || first_chunk_from(offset)->first > offset) {
      plan({{offset, std::ssize(out)}});
    }
    const std::shared_ptr<Chunk> chunk = first_chunk_from(offset)->second;
    lock.unlock();
    try {
      chunk->job->finish();
    } catch (...) {
      lock.lock();
      forget(*chunk);
      throw;
    }
    // Another thread's announcement may have dropped the chunk before it was fetched.
    const std::size_t count =
        chunk->bytes.empty() ? 0 : chunk->bytes.copy(out.data(), out.size(), offset - chunk->range.offset);
    lock.lock();
    chunk->unread_bytes -= static_cast<std::int64_t>(count);
    if (chunk->unread_bytes <= 0) {
      forget(*chunk);
    }
    start_more();
    return count;
  }

  using Chunks = std::map<std::int64_t, std::shared_ptr<Chunk>>;

  /// The first chunk that ends after `offset`.
  [[nodiscard]] Chunks::iterator first_chunk_from(std::int64_t offset) const {
    const auto next = chunks_.upper_bound(offset);
    return next != chunks_.begin() && end_of(std::prev(next)->second->range) > offset ? std::prev(next) : next;
  }

  /// Plans chunks for the parts of the ranges that are neither held nor planned yet. The ranges may come from a damaged
  /// footer.
  void plan(std::vector<ByteRange> ranges) const {
    std::ranges::sort(ranges, {}, &ByteRange::offset);
    std::int64_t next = held_.offset == 0 ? held_.length : 0;
    const std::int64_t limit = held_.offset == 0 ? size() : held_.offset;
    std::vector<ByteRange> wanted;
    std::vector<Chunk> planned;
    const auto close_run = [&] {
      std::ranges::move(plan_chunks(std::exchange(wanted, {}), chunk_bytes_, source_.longest_gap_bytes),
                        std::back_inserter(planned));
    };
    auto known = first_chunk_from(next);
    for (const ByteRange& range : ranges) {
      if (range.offset < 0 || range.offset >= limit || range.length <= 0) {
        continue;
      }
      const std::int64_t end = range.offset + std::min(range.length, limit - range.offset);
      for (next = std::max(next, range.offset); next < end;) {
        if (known != chunks_.end() && known->first <= next) {
          // The run of wanted ranges ends here, so that no new chunk overlaps an existing one.
          close_run();
          next = std::max(next, end_of((known++)->second->range));
        } else {
          wanted.push_back({next, (known == chunks_.end() ? end : std::min(end, known->first)) - next});
          next = end_of(wanted.back());
        }
      }
    }
    close_run();
    std::ranges::stable_sort(planned, {}, &Chunk::turn);
    for (Chunk& chunk : planned) {
      add(std::make_shared<Chunk>(std::move(chunk)));
    }
    start_more();
  }

  void add(const std::shared_ptr<Chunk>& chunk) const {
    chunk->announcement = announcements_;
    chunk->job = std::make_shared<Transfers::Job>(
        [this, &target = *chunk] { target.bytes = source_.fetch(target.range, cancelled_); });
    chunks_.emplace(chunk->range.offset, chunk);
    waiting_.push_back(chunk);
  }

  void start_more() const {
    for (; !waiting_.empty(); waiting_.pop_front()) {
      const std::shared_ptr<Chunk> chunk = waiting_.front().lock();
      if (!chunk || chunk->job->has_ended()) {
        continue;
      }
      if (ahead_bytes_ + chunk->range.length > transfers_->bytes_per_file()) {
        return;
      }
      chunk->lease = transfers_->try_lease(chunk->range.length);
      if (!chunk->lease) {
        return;
      }
      ahead_bytes_ += chunk->range.length;
      transfers_->start(chunk->job);
    }
  }

  /// The chunk's transfer must have ended.
  void forget(Chunk& chunk) const {
    ahead_bytes_ -= std::exchange(chunk.lease, nullptr) ? chunk.range.length : 0;
    if (const auto found = chunks_.find(chunk.range.offset); found != chunks_.end() && found->second.get() == &chunk) {
      chunks_.erase(found);
    }
  }

  std::shared_ptr<Transfers> transfers_;
  RangeSource source_;
  ByteRange held_;
  std::int64_t chunk_bytes_;
  std::atomic<bool> cancelled_ = false;

  mutable std::mutex mutex_;
  /// By offset. They do not overlap.
  mutable Chunks chunks_;
  /// Those not yet started, in the order in which they will be needed.
  mutable std::deque<std::weak_ptr<Chunk>> waiting_;
  mutable std::int64_t ahead_bytes_ = 0;
  mutable int announcements_ = 0;
};

}  // namespace

std::shared_ptr<io::InputFile> ranged_file(std::shared_ptr<Transfers> transfers, RangeSource source) {
  return std::make_shared<RangedFile>(std::move(transfers), std::move(source));
}

}  // namespace floeline::remote
