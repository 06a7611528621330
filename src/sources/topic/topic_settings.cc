#include "sources/topic/topic_settings.h"

#include "base/text.h"
#include "config/values.h"

namespace floeline::sources {
namespace {

using config::Node;

/// Arrow's offsets have 32 bits, and a value may be spelt in twice its bytes.
constexpr std::int64_t kLargestRecordBytes = std::int64_t{768} << 20;

std::int64_t size_bytes_of(const Node& node, std::int64_t most) {
  const std::optional<std::int64_t> bytes = parse_size_bytes(text_of(node));
  if (!bytes || *bytes <= 0 || *bytes > most) {
    throw error_at(node, "'{}' cannot be {}", node.key, shown(node))
        .with_hint("Give a size such as 64MB, of at most {}.", format_bytes(most));
  }
  return *bytes;
}

void read_source_format(const Node& kafka, const Node* registry, TopicSettings& source) {
  if (const Node* format = kafka.find("format")) {
    source.format = static_cast<TopicSettings::Format>(choice_of(*format, {"json", "avro", "debezium"}));
  }
  if (registry != nullptr) {
    source.registry = text_of(*registry);
    if (!source.registry.starts_with("http://") && !source.registry.starts_with("https://")) {
      throw error_at(*registry, "'{}' must be a URL that starts with http:// or https://", registry->key);
    }
  } else if (source.format == TopicSettings::Format::Avro) {
    throw error_at(kafka, "'format: avro' needs 'schema_registry'").with_hint("Give the registry's URL.");
  }
}

}  // namespace

TopicSettings read_topic_settings(const Node& node) {
  const Node& kafka = required(node, "kafka");
  check_keys(kafka, "a Kafka source",
             {"brokers", "topic", "format", "columns", "on_error", "properties", "schema_registry", "start",
              "commit_every", "commit_bytes", "max_record_bytes"});
  // An option reads as well beside `kafka` as within it.
  const auto option = [&](std::string_view key) {
    const Node* within = kafka.find(key);
    if (within != nullptr && node.find(key) != nullptr) {
      throw error_at(*within, "'{}' is given both within 'kafka' and beside it", key).with_hint("Keep one of them.");
    }
    return within != nullptr ? within : node.find(key);
  };
  TopicSettings source{.brokers = join(some_names_of(required(kafka, "brokers")), ","),
                       .topic = text_of(required(kafka, "topic"))};
  read_source_format(kafka, option("schema_registry"), source);
  if (const Node* properties = option("properties")) {
    for (const Node& property : entries_of(*properties)) {
      source.properties[property.key] = value_of(property);
    }
  }
  if (const Node* start = option("start")) {
    source.starts_at_latest = choice_of(*start, {"earliest", "latest"}) == 1;
  }
  if (const Node* every = option("commit_every")) {
    source.commit_every_ms = duration_ms_of(*every);
  }
  if (const Node* bytes = option("commit_bytes")) {
    source.commit_bytes = size_bytes_of(*bytes, std::int64_t{64} << 30);
  }
  if (const Node* bytes = option("max_record_bytes")) {
    source.max_record_bytes = size_bytes_of(*bytes, kLargestRecordBytes);
  }
  if (const Node* columns = option("columns")) {
    source.columns = columns_of(*columns);
  }
  if (const Node* on_error = option("on_error")) {
    source.quarantine_bad_rows = choice_of(*on_error, {"fail", "quarantine"}) == 1;
  }
  return source;
}

}  // namespace floeline::sources
