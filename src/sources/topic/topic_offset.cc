#include "sources/topic/topic_offset.h"

#include "iceberg/metadata/schema_json.h"
#include "sources/offset.h"

namespace floeline::sources {

std::optional<TopicOffset> TopicOffset::parse(const commit::Offset* offset) {
  return parse_offset(offset, kKey, [](const Json& json) {
    return TopicOffset{.topic = json.at(kKey),
                       .cluster_id = json.at("cluster-id"),
                       .topic_id = json.at("topic-id"),
                       .next = json.at("next"),
                       .columns = json.contains("columns") ? iceberg::schema_from_json(json.at("columns")).fields
                                                           : std::vector<iceberg::Field>{},
                       .leader_epochs = json.value("leader-epochs", std::vector<std::int64_t>{}),
                       .caught_up_ms = json.value("caught-up-ms", std::int64_t{0}),
                       .debezium = json.value("debezium", DebeziumProgress{})};
  });
}

commit::Offset TopicOffset::stored() const {
  Json json = {{kKey, topic},  {"cluster-id", cluster_id},       {"topic-id", topic_id},
               {"next", next}, {"leader-epochs", leader_epochs}, {"caught-up-ms", caught_up_ms}};
  if (debezium != DebeziumProgress{}) {
    json["debezium"] = debezium;
  }
  if (!columns.empty()) {
    json["columns"] = iceberg::json_of(iceberg::Schema{.fields = columns});
  }
  return {dump_json(json)};
}

}  // namespace floeline::sources
