#include "sinks/sink.h"

#include "sinks/kafka/kafka_sink.h"
#include "sinks/opensearch/opensearch_sink.h"

namespace floeline::sinks {

std::unique_ptr<Sink> open_sink(const Context& context, const config::Sink& config) {
  if (const auto* topic = std::get_if<config::KafkaSink>(&config.kind)) {
    return kafka_sink(context, *topic,
                      kafka::connect(context, {.brokers = topic->brokers, .properties = topic->properties},
                                     "floeline-" + topic->topic));
  }
  const auto& index = std::get<config::OpenSearchSink>(config.kind);
  return opensearch_sink(context, index, search_transport(context, index));
}

}  // namespace floeline::sinks
