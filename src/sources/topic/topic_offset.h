#pragma once

#include "commit/state.h"
#include "sources/topic/debezium/progress.h"

namespace floeline::sources {

/// How far a topic has been read.
struct TopicOffset {
  static constexpr const char* kKey = "topic";

  std::string topic;
  /// Together they tell the topic from a later one of the same name.
  std::string cluster_id;
  std::string topic_id;
  /// By partition, the first offset that has not been read.
  std::vector<std::int64_t> next;
  /// The columns of earlier records that the query names. It must bind even when a batch lacks them.
  std::vector<iceberg::Field> columns;
  /// By partition, the leader's epoch when it was read. A later epoch below `next` shows that the log was cut back.
  std::vector<std::int64_t> leader_epochs;
  /// When the topic was last read to its end, or 0 if that is not known.
  std::int64_t caught_up_ms = 0;
  DebeziumProgress debezium;

  /// Nothing for null, and for the offset of another kind of source.
  static std::optional<TopicOffset> parse(const commit::Offset* offset);
  [[nodiscard]] commit::Offset stored() const;
};

}  // namespace floeline::sources
