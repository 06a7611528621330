#include "sources/topic/topic_source.h"

#include <arrow/record_batch.h>

#include "base/text.h"
#include "data/columns/row_text.h"
#include "kafka/memory_topic.h"
#include "sources/kinds.h"
#include "sources/topic/topic_input.h"
#include "sources/topic/topic_keys.h"

namespace floeline::sources {
namespace {

SourcePtr read_topic_source(const config::Node& node, const std::string& /*folder*/) {
  return std::make_shared<TopicSource>(node.key, read_topic_settings(node), node.place());
}

void produce(const Context& context, kafka::MemoryTopic& topic, const config::FixtureRows& rows) {
  if (!rows.file) {
    for (const std::string& line : split(rows.json_lines, '\n')) {
      line.empty() ? void() : topic.append(line);
    }
    return;
  }
  exec::for_each_batch(*formats::open_files(context, {*rows.file}, {.declared = rows.columns}),
                       [&](const exec::Batch& batch) {
                         for (std::int64_t row = 0; row < batch->num_rows(); ++row) {
                           std::string record;
                           data::append_json(record, *batch, row);
                           topic.append(std::move(record));
                         }
                       });
}

}  // namespace

SourceKind topic_kind() {
  return {"a Kafka source",
          {"kafka", "columns", "on_error", "properties", "schema_registry", "start", "commit_every", "commit_bytes",
           "max_record_bytes"},
          {TopicOffset::kKey},
          read_topic_source};
}

TopicFeed& TopicSource::feed(const ReadContext& reading, Streams& streams) const {
  TopicSettings own = settings;
  std::string group = "floeline-" + reading.pipeline;
  // Production's group shows production's lag.
  if (const std::string& env = reading.catalogs.env(); !env.empty()) {
    const auto named = own.properties.extract("group.id");
    group = fmt::format("{}.{}", named ? named.mapped() : group, env);
  }
  // The feed may outlive both this and the run.
  const auto connect = [&context = reading.context, settings = std::move(own), place = place, group] {
    try {
      return settings.open_consumer
                 ? settings.open_consumer()
                 : kafka::open_consumer(context, {.brokers = settings.brokers, .properties = settings.properties},
                                        settings.topic, group);
    } catch (const Error& error) {
      throw error.at(place);
    }
  };
  return static_cast<TopicFeed&>(streams.feed(reading.pipeline, name, [&] {
    return std::make_unique<TopicFeed>(reading.context, settings, connect, streams.follows());
  }));
}

std::vector<Dataset> TopicSource::lineage() const {
  return {{"kafka://" + split(settings.brokers, ',').front(), settings.topic}};
}

std::unique_ptr<Input> TopicSource::open(ReadContext& reading, TargetInfoPtr target, Use /*use*/) const {
  return open_topic_input(reading, *this, feed(reading, reading.streams), std::move(target));
}

Backlog TopicSource::backlog(ReadContext& reading, const StoredTarget& /*target*/, const commit::Offset* offset) const {
  // A follower's own feed is busy with its next batch.
  Streams own;
  TopicFeed& idle = feed(reading, own);
  const std::optional<TopicOffset> since = TopicOffset::parse(offset);
  if (const auto reason = since ? idle.why_unreadable(*since) : std::nullopt) {
    throw Error(ErrorKind::Config, "{}", *reason).with_hint("A run says how to go on.");
  }
  const TopicBacklog waiting = idle.backlog(since ? idle.extended(*since) : idle.start(true));
  return {.pending = waiting.records, .since_ms = waiting.since_ms};
}

bool TopicSource::orders_by_position(const config::Target& target, const sql::Query& query) const {
  return target.sequence_by && is_made_from_position(query, *target.sequence_by);
}

std::expected<RestoredOffset, std::string> TopicSource::restore(ReadContext& reading, const StoredTarget& /*target*/,
                                                                const commit::Offset& offset) const {
  const std::optional<TopicOffset> old = TopicOffset::parse(&offset);
  if (const auto reason = old ? feed(reading, reading.streams).why_unreadable(*old) : std::nullopt) {
    return std::unexpected(fmt::format("it could not go on from its old offsets, since {}", *reason));
  }
  return RestoredOffset{offset};
}

StandIn TopicSource::stand_in(const Context& context, const std::string& /*folder*/) const {
  const auto topic = std::make_shared<kafka::MemoryTopic>();
  TopicSettings in_memory = settings;
  // A test gives rows, not envelopes or Avro.
  in_memory.format = TopicSettings::Format::Json;
  in_memory.starts_at_latest = false;
  in_memory.open_consumer = [topic] { return topic->open_consumer(); };
  return {.source = std::make_shared<TopicSource>(name, std::move(in_memory), place),
          .give = [&context, topic](const config::FixtureRows& rows) { produce(context, *topic, rows); }};
}

}  // namespace floeline::sources
