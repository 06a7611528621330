#pragma once

#include "sources/source.h"
#include "sources/topic/topic_settings.h"

namespace floeline::sources {

class TopicFeed;

/// A Kafka topic of JSON, Avro or Debezium records.
class TopicSource final : public Source {
 public:
  TopicSource(std::string name, TopicSettings settings, std::string place = "")
      : Source(
            {.kind = "kafka", .unit = "record", .gives_batches = true, .is_stream = true, .copies_without_sql = true},
            std::move(name), std::move(place)),
        settings(std::move(settings)) {}

  [[nodiscard]] std::string address() const override { return settings.topic; }
  [[nodiscard]] std::vector<Dataset> lineage() const override;
  [[nodiscard]] std::unique_ptr<Input> open(ReadContext& reading, TargetInfoPtr target, Use use) const override;
  [[nodiscard]] Backlog backlog(ReadContext& reading, const StoredTarget& target,
                                const commit::Offset* offset) const override;
  [[nodiscard]] bool orders_by_position(const config::Target& target, const sql::Query& query) const override;
  [[nodiscard]] std::expected<RestoredOffset, std::string> restore(ReadContext& reading, const StoredTarget& target,
                                                                   const commit::Offset& offset) const override;
  [[nodiscard]] StandIn stand_in(const Context& context, const std::string& folder) const override;

  const TopicSettings settings;

 private:
  /// The one that `streams` keeps for this source.
  TopicFeed& feed(const ReadContext& reading, Streams& streams) const;
};

}  // namespace floeline::sources
