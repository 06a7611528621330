#pragma once

#include "simulation/memory_kafka.h"
#include "simulation/memory_search.h"
#include "simulation/model.h"
#include "sinks/sink.h"

namespace floeline::simulation {

/// A topic and an index in memory, for the production sinks of one table. It checks the promises at each write to them.
class Destinations {
 public:
  /// Throws for a snapshot that was never main.
  using RowsAt = std::function<Rows(std::optional<iceberg::SnapshotId>)>;

  Destinations(Clock& clock, const test::Faults& faults, RowsAt rows_at);
  Destinations(const Destinations&) = delete;
  Destinations& operator=(const Destinations&) = delete;

  static config::Sink topic_sink(config::KafkaSink::Format format, std::int64_t chunk_rows);
  static config::Sink index_sink(std::int64_t chunk_rows);
  sinks::Opener opener();

  /// The topic folded by key, and what a search of the index finds.
  [[nodiscard]] Rows topic_rows() const;
  [[nodiscard]] Rows index_rows() const;

  /// Throws the first promise that a write broke. Thrown at the time, it would pass through the code under test.
  void stop_on_violation() const;

  MemoryKafka kafka;
  MemorySearch search;
  /// A process connects once, and again each time that it has lost the sink to a rival.
  std::function<void()> on_connect = [] {};

 private:
  void check_transaction(std::span<const MemoryKafka::Record> records);
  void check_record(const MemoryKafka::Record& record);
  void check_index();
  void expect_rows(const Rows& found, const sinks::Position& position, std::string_view promise);
  void expect(bool holds, std::string_view promise);

  RowsAt rows_at_;
  std::map<std::string, Row> folded_;
  std::optional<sinks::Move> move_;
  std::set<std::string> keys_of_move_;
  std::optional<Violation> violation_;
};

}  // namespace floeline::simulation
