#include "sources/topic/fetcher.h"

#include <algorithm>
#include <ranges>

namespace floeline::sources {
namespace {

/// Decoding and writing a record take several times its size, so past this nothing else should be going on.
constexpr std::int64_t kGiantChunkBytes = std::int64_t{32} << 20;

}  // namespace

bool has_reached(const kafka::Offsets& offsets, const kafka::Offsets& goal) {
  return std::ranges::all_of(std::views::zip(offsets, goal),
                             [](const auto& pair) { return std::get<0>(pair) >= std::get<1>(pair); });
}

Fetcher::Fetcher(kafka::Consumer& consumer, Terms terms)
    : consumer_(consumer),
      terms_(std::move(terms)),
      batch_{.end = terms_.from},
      room_bytes_(terms_.batch_bytes),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

std::optional<RecordBatch> Fetcher::take(std::chrono::milliseconds wait) {
  std::unique_lock lock(mutex_);
  is_wanted_ = !ready_;
  changed_.notify_all();
  changed_.wait_for(lock, wait, [&] { return ready_ || failure_; });
  if (failure_ && !ready_) {
    throw Error(*failure_);
  }
  return std::exchange(ready_, std::nullopt);
}

void Fetcher::decode_with(std::shared_ptr<const formats::RecordLayout> layout) {
  const std::scoped_lock lock(mutex_);
  layout_ = std::move(layout);
}

void Fetcher::run(const std::stop_token& stop) {
  try {
    consumer_.seek(terms_.from);
    while (!stop.stop_requested()) {
      batch_.is_full = bytes_ >= std::min(room_bytes_, most_bytes_.load());
      const bool is_at_goal = has_reached(batch_.end, terms_.goal);
      std::unique_lock lock(mutex_);
      if (is_wanted_ && (batch_.is_full || is_at_goal) && room_bytes_ > 0) {
        hand_over();
      } else if (is_wanted_ && room_bytes_ == 0) {
        // One poll at least, so that the batch is not handed over empty while records wait.
        room_bytes_ = terms_.batch_bytes;
        is_resting_ = false;
        lock.unlock();
        poll();
      } else if (batch_.is_full || (is_at_goal && terms_.stops_at_goal)) {
        is_resting_ = true;
        changed_.wait(lock, stop, [&] { return is_wanted_; });
      } else {
        lock.unlock();
        poll();
      }
    }
  } catch (...) {
    const std::scoped_lock lock(mutex_);
    failure_ = current_error();
    is_resting_ = true;
    changed_.notify_all();
  }
}

void Fetcher::poll() {
  const auto pass = [&](int partition, std::int64_t offset) {
    progress_ += offset > batch_.end.at(partition) ? 1 : 0;
    batch_.end[partition] = std::max(batch_.end[partition], offset);
  };
  const auto add = [&](const kafka::Record& record) {
    if (record.offset < batch_.end.at(record.partition)) {
      // librdkafka follows a log that was cut short, and would hand over other records under the same offsets.
      throw Error(ErrorKind::Transient, "Partition {} went back from offset {} to {}", record.partition,
                  batch_.end[record.partition], record.offset)
          .with_hint("The broker has lost records. Run it again.");
    }
    if (batch_.chunks.empty() || batch_.chunks.back().is_full()) {
      batch_.chunks.emplace_back();
    }
    formats::RecordChunk& chunk = batch_.chunks.back();
    bytes_ -= chunk.memory_bytes();
    chunk.add(record);
    bytes_ += chunk.memory_bytes();
    pass(record.partition, record.offset + 1);
    if (chunk.memory_bytes() >= kGiantChunkBytes) {
      room_bytes_ = bytes_;
    } else if (chunk.is_full()) {
      decode_last_chunk();
    }
  };
  consumer_.poll(add, pass);
}

void Fetcher::decode_last_chunk() {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const formats::RecordLayout> layout = layout_;
  lock.unlock();
  if (layout) {
    batch_.chunks.back().decoded = layout->decode(batch_.chunks.back(), {});
  }
}

void Fetcher::hand_over() {
  const bool holds_giant = !batch_.chunks.empty() && batch_.chunks.back().memory_bytes() >= kGiantChunkBytes;
  ready_ = std::exchange(batch_, {.end = batch_.end});
  bytes_ = 0;
  room_bytes_ = holds_giant ? 0 : terms_.batch_bytes;
  is_wanted_ = false;
  is_resting_ = false;
  changed_.notify_all();
}

}  // namespace floeline::sources
