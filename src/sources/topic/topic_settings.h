#pragma once

#include <functional>

#include "config/yaml.h"
#include "iceberg/types/schema.h"
#include "kafka/consumer.h"

namespace floeline::sources {

/// The keys of a `kafka:` source.
struct TopicSettings {
  enum class Format : std::uint8_t { Json, Avro, Debezium };

  std::string brokers;
  std::string topic;
  Format format = Format::Json;
  /// For librdkafka. They and the registry's URL may hold secrets.
  std::map<std::string, std::string> properties;
  std::string registry;
  bool starts_at_latest = false;
  /// A batch ends at whichever comes first.
  std::int64_t commit_every_ms = 10'000;
  std::int64_t commit_bytes = std::int64_t{256} << 20;
  std::int64_t max_record_bytes = std::int64_t{256} << 20;
  std::vector<iceberg::Field> columns;
  bool quarantine_bad_rows = false;
  /// If set, it takes the place of the brokers, as in tests.
  std::function<std::unique_ptr<kafka::Consumer>()> open_consumer;

  [[nodiscard]] bool is_debezium() const { return format == Format::Debezium; }
};

TopicSettings read_topic_settings(const config::Node& node);

}  // namespace floeline::sources
