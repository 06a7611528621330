#pragma once

#include <condition_variable>
#include <thread>

#include "formats/records/record_layout.h"

namespace floeline::sources {

/// The records of a topic between two sets of offsets.
struct RecordBatch {
  std::vector<formats::RecordChunk> chunks;
  kafka::Offsets end;
  /// It ended for want of room, so more records may be waiting.
  bool is_full = false;
  /// What the topic held once the batch was made.
  kafka::Extent extent;
};

/// A thread that fetches and decodes the next batch while the last is written, and rests when that batch is full.
class Fetcher {
 public:
  struct Terms {
    kafka::Offsets from;
    /// No batch is handed over before it is full or has come this far.
    kafka::Offsets goal;
    bool stops_at_goal = false;
    std::int64_t batch_bytes = 0;
  };

  /// The consumer must outlive it.
  Fetcher(kafka::Consumer& consumer, Terms terms);

  /// The next batch, or nothing if it is not complete within that time. Throws what the thread has failed on.
  std::optional<RecordBatch> take(std::chrono::milliseconds wait);
  /// From now on, records are decoded as they arrive. Null stops that.
  void decode_with(std::shared_ptr<const formats::RecordLayout> layout);
  void shrink_batches_to(std::int64_t bytes) { most_bytes_ = bytes; }

  /// Whether take() would neither wait nor gain by waiting.
  [[nodiscard]] bool is_resting() const { return is_resting_; }
  /// Rises with every record and gap.
  [[nodiscard]] std::int64_t progress() const { return progress_; }

 private:
  void run(const std::stop_token& stop);
  void poll();
  void decode_last_chunk();
  void hand_over();

  kafka::Consumer& consumer_;
  Terms terms_;
  /// The thread's own.
  RecordBatch batch_;
  std::int64_t bytes_ = 0;
  /// None while a giant record is being written.
  std::int64_t room_bytes_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  bool is_wanted_ = false;
  std::optional<RecordBatch> ready_;
  std::optional<Error> failure_;
  std::shared_ptr<const formats::RecordLayout> layout_;
  std::atomic<std::int64_t> most_bytes_ = INT64_MAX;
  std::atomic<bool> is_resting_ = false;
  std::atomic<std::int64_t> progress_ = 0;
  std::jthread thread_;
};

/// Whether `offsets` are at or past `goal` in every partition that both have.
bool has_reached(const kafka::Offsets& offsets, const kafka::Offsets& goal);

}  // namespace floeline::sources
