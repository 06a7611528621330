#include <fstream>

#include "pipeline/definition/pipeline_file.h"
#include "support/world.h"

namespace floeline::config {
namespace {

/// The sinks start on line 5.
std::vector<Sink> sinks_in(const std::string& text) {
  const test::TempFolder folder;
  std::ofstream(folder / "p.yaml") << "sources: {s: {table: a.s}}\ntargets:\n  - table: a.t\n    sinks:\n" << text;
  return pipeline::load_pipeline(folder / "p.yaml").targets.at(0).sinks;
}

TEST(SinkConfig, ReadsBothKinds) {
  const std::vector<Sink> sinks = sinks_in(R"(
    - kafka: {brokers: ["a:1", "b:2"], topic: t, format: debezium, start: now, properties: {linger.ms: 5}}
    - opensearch:
        url: https://search.example/base/
        index: i
        name: search
        columns: [a, b]
        auth: {sigv4: {region: eu-west-1}}
        settings: {number_of_shards: 2, hidden: false, codec: "1", sort: {field: [a]}}
)");
  const auto& topic = std::get<KafkaSink>(sinks.at(0).kind);
  EXPECT_EQ(sinks[0].name, "kafka:t");
  EXPECT_EQ(sinks[0].start, Sink::Start::Now);
  EXPECT_EQ(topic.brokers, "a:1,b:2");
  EXPECT_EQ(topic.position_topic, "floeline-position-t");
  EXPECT_EQ(topic.properties.at("linger.ms"), "5");
  const auto& index = std::get<OpenSearchSink>(sinks.at(1).kind);
  EXPECT_EQ(sinks[1].name, "search");
  EXPECT_EQ(index.url, "https://search.example/base");
  EXPECT_EQ(std::get<SigV4Auth>(index.auth).region, "eu-west-1");
  EXPECT_EQ(index.settings, R"({"codec":"1","hidden":false,"number_of_shards":2,"sort":{"field":["a"]}})");
}

TEST(SinkConfig, SaysWhatIsWrongAndWhere) {
  const std::string topic = "    - kafka: {brokers: b, topic: t";
  const std::string index = "    - opensearch: {url: 'http://h', index: i";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"    - kafk: {}", "Did you mean 'kafka'?"},
      {"    - {}", "A sink is empty"},
      {"    - kafka: {topic: t}", "p.yaml:5: 'brokers' is missing"},
      {topic + "}\n      start: now", "A sink has one key"},
      {topic + ", colums: [a]}", "Did you mean 'columns'?"},
      {topic + " 1}", "cannot be the name of a topic"},
      {topic + ", position_topic: t}", "must differ"},
      {topic + ", chunk_rows: 0}", "must be from 1"},
      {topic + "}\n" + topic + ", name: other}", "writes to t already"},
      {topic + "}\n    - kafka: {brokers: c, topic: t}", "another 'name'"},
      {index + "*}", "cannot be the name of an index"},
      {index + ", auth: {api_key: k, username: u}}", "one way to sign in"},
      {index + ", auth: {username: u}}", "'password' is missing"},
      {"    - opensearch: {url: 'h:9200', index: i}", "not the address of a cluster"},
      {"    - opensearch: {url: 'http://u:p@h', index: i}", "holds credentials"},
      {"sinks: []", "belongs to a target"},
  };
  for (const auto& [text, message] : cases) {
    EXPECT_TRUE(test::fails_with(ErrorKind::Config, message, [&] { sinks_in(text); })) << text;
  }
}

}  // namespace
}  // namespace floeline::config
