#include "config/sink.h"

#include <algorithm>
#include <filesystem>

#include <nlohmann/json.hpp>

#include "base/json/json.h"
#include "base/text.h"
#include "config/values.h"

namespace floeline::config {
namespace {

constexpr std::size_t kLongestTopicName = 249;
/// Of the 255 bytes, the rest are for the suffix of the index behind the alias.
constexpr std::size_t kLongestIndexName = 220;

std::int64_t count_up_to(const Node& node, std::int64_t most) {
  const std::int64_t count = count_of(node);
  if (count < 1 || count > most) {
    throw error_at(node, "'{}' must be from 1 to {}, not {}", node.key, format_count(most), count);
  }
  return count;
}

std::string topic_name_at(const Node& node, std::string name) {
  const auto is_legal = [](unsigned char c) { return std::isalnum(c) != 0 || c == '.' || c == '_' || c == '-'; };
  if (!std::ranges::all_of(name, is_legal) || name.size() > kLongestTopicName || name == "." || name == "..") {
    throw error_at(node, "'{}' cannot be the name of a topic", printable(name))
        .with_hint("Kafka takes up to {} letters, digits, dots, dashes and underscores.", kLongestTopicName);
  }
  return name;
}

/// A comma or a star would make a request reach other indexes.
std::string index_name_of(const Node& node) {
  std::string name = text_of(node);
  const auto is_forbidden = [](unsigned char c) {
    return c <= ' ' || std::isupper(c) != 0 || std::string_view(R"(\/*?"<>|,#:)").contains(static_cast<char>(c));
  };
  if (std::ranges::any_of(name, is_forbidden) || name.find_first_of("-_+.") == 0 || name.size() > kLongestIndexName) {
    throw error_at(node, "'{}' cannot be the name of an index", printable(name))
        .with_hint("Use up to {} lower-case letters, digits, dashes and underscores, starting with a letter or digit.",
                   kLongestIndexName);
  }
  return name;
}

Json json_from_yaml(const Node& node) {
  if (node.kind == Node::Kind::Scalar) {
    const std::string text = value_of(node);
    const Json literal = Json::parse(text, nullptr, false);
    return node.is_plain && (literal.is_number() || literal.is_boolean()) ? literal : Json(text);
  }
  Json json = node.kind == Node::Kind::Map ? Json::object() : node.kind == Node::Kind::List ? Json::array() : Json();
  for (const Node& item : node.items) {
    (json.is_object() ? json[item.key] : json.emplace_back()) = json_from_yaml(item);
  }
  return json;
}

std::string json_object_of(const Node& node) {
  return entries_of(node).empty() ? "{}" : dump_json(json_from_yaml(node));
}

KafkaSink read_kafka_sink(const Node& node) {
  check_keys(node, "a Kafka sink",
             {"brokers", "topic", "format", "properties", "partitions", "position_topic", "name", "columns", "start",
              "chunk_rows"});
  const Node& topic = required(node, "topic");
  KafkaSink sink{.brokers = join(some_names_of(required(node, "brokers")), ","),
                 .topic = topic_name_at(topic, text_of(topic))};
  const Node* position = node.find("position_topic");
  sink.position_topic = position != nullptr ? topic_name_at(*position, text_of(*position))
                                            : topic_name_at(topic, "floeline-position-" + sink.topic);
  if (position != nullptr && sink.position_topic == sink.topic) {
    throw error_at(*position, "'position_topic' must differ from 'topic'");
  }
  if (const Node* format = node.find("format")) {
    sink.format = static_cast<KafkaSink::Format>(choice_of(*format, {"json", "debezium"}));
  }
  if (const Node* partitions = node.find("partitions")) {
    sink.partitions = count_up_to(*partitions, 100'000);
  }
  if (const Node* properties = node.find("properties")) {
    for (const Node& property : entries_of(*properties)) {
      sink.properties[property.key] = value_of(property);
    }
  }
  return sink;
}

decltype(OpenSearchSink::auth) read_index_auth(const Node& node) {
  check_keys(node, "'auth'", {"username", "password", "api_key", "sigv4"});
  const Node* api_key = node.find("api_key");
  const Node* sigv4 = node.find("sigv4");
  if (node.items.empty() || ((api_key != nullptr || sigv4 != nullptr) && node.items.size() > 1)) {
    throw error_at(node, "'auth' takes one way to sign in").with_hint("Give username and password, api_key, or sigv4.");
  }
  if (api_key != nullptr) {
    return ApiKeyAuth{text_of(*api_key)};
  }
  if (sigv4 == nullptr) {
    return BasicAuth{.username = text_of(required(node, "username")), .password = text_of(required(node, "password"))};
  }
  SigV4Auth auth;
  if (sigv4->kind != Node::Kind::Null) {
    check_keys(*sigv4, "'sigv4'", {"region", "profile"});
  }
  for (const Node& entry : sigv4->items) {
    (entry.key == "region" ? auth.region : auth.profile) = text_of(entry);
  }
  return auth;
}

std::string cluster_url_of(const Node& node) {
  std::string url = text_of(node);
  if (!(url.starts_with("http://") || url.starts_with("https://")) || url.find_first_of("?# ") != std::string::npos) {
    throw error_at(node, "'url' is not the address of a cluster").with_hint("Write it as https://host:9200.");
  }
  if (url.contains('@')) {
    throw error_at(node, "'url' holds credentials").with_hint("Give them as auth: {{username: …, password: …}}.");
  }
  return url.erase(url.find_last_not_of('/') + 1);
}

OpenSearchSink read_opensearch_sink(const Node& node, const Pipeline& pipeline) {
  check_keys(node, "an OpenSearch sink",
             {"url", "index", "auth", "ca_bundle", "mapping", "settings", "parallel_requests", "position_index",
              "on_error", "name", "columns", "start", "chunk_rows"});
  OpenSearchSink sink{.url = cluster_url_of(required(node, "url")), .index = index_name_of(required(node, "index"))};
  if (const Node* position = node.find("position_index")) {
    sink.position_index = index_name_of(*position);
  }
  if (sink.position_index == sink.index) {
    throw error_at(node, "'position_index' must differ from 'index'");
  }
  if (const Node* auth = node.find("auth")) {
    sink.auth = read_index_auth(*auth);
  }
  if (const Node* bundle = node.find("ca_bundle")) {
    sink.ca_bundle = std::filesystem::path(pipeline.folder) / text_of(*bundle);
  }
  if (const Node* mapping = node.find("mapping")) {
    sink.mapping = json_object_of(*mapping);
  }
  if (const Node* settings = node.find("settings")) {
    sink.settings = json_object_of(*settings);
  }
  if (const Node* parallel = node.find("parallel_requests")) {
    sink.parallel_requests = static_cast<int>(count_up_to(*parallel, 32));
  }
  return sink;
}

Sink read_sink(const Node& entry, const Pipeline& pipeline) {
  if (entry.items.size() > 1 && (entry.find("kafka") != nullptr || entry.find("opensearch") != nullptr)) {
    throw error_at(entry, "A sink has one key, which is its kind")
        .with_hint("Put its settings under that key, and start each sink with a dash.");
  }
  check_keys(entry, "a sink", {"kafka", "opensearch"});
  if (entry.items.empty()) {
    throw error_at(entry, "A sink is empty").with_hint("Give it the key kafka or opensearch.");
  }
  const Node& node = entry.items.front();
  Sink sink{.place = node.place()};
  if (node.key == "kafka") {
    sink.kind = read_kafka_sink(node);
  } else {
    sink.kind = read_opensearch_sink(node, pipeline);
  }
  const Node* name = node.find("name");
  sink.name = name != nullptr ? text_of(*name) : fmt::format("{}:{}", sink.kind_name(), sink.destination());
  if (const Node* columns = node.find("columns")) {
    sink.columns = some_names_of(*columns);
  }
  if (const Node* start = node.find("start")) {
    sink.start = static_cast<Sink::Start>(choice_of(*start, {"beginning", "now"}));
  }
  if (const Node* chunk_rows = node.find("chunk_rows")) {
    sink.chunk_rows = count_up_to(*chunk_rows, INT32_MAX);
  }
  if (const Node* on_error = node.find("on_error")) {
    sink.skips_refused = choice_of(*on_error, {"fail", "skip"}) == 1;
  }
  return sink;
}

std::string server_of(const Sink& sink) {
  const auto* kafka = std::get_if<KafkaSink>(&sink.kind);
  return kafka != nullptr ? kafka->brokers : std::get<OpenSearchSink>(sink.kind).url;
}

void check_sink_is_new(const Node& node, const Sink& sink, std::span<const Sink> others) {
  for (const Sink& other : others) {
    if (server_of(other) == server_of(sink) && other.destination() == sink.destination()) {
      throw error_at(node, "The sink at {} writes to {} already", other.place, printable(sink.destination()))
          .with_hint("A topic or an index follows one table, through one sink.");
    }
    if (other.name == sink.name) {
      throw error_at(node, "The sink at {} is named {} too", other.place, printable(sink.name))
          .with_hint("Give one of them another 'name'.");
    }
  }
}

}  // namespace

std::string Sink::kind_name() const { return std::holds_alternative<KafkaSink>(kind) ? "kafka" : "opensearch"; }

const std::string& Sink::destination() const {
  const auto* kafka = std::get_if<KafkaSink>(&kind);
  return kafka != nullptr ? kafka->topic : std::get<OpenSearchSink>(kind).index;
}

std::vector<Sink> read_sinks(const Node& node, const Pipeline& pipeline) {
  std::vector<Sink> sinks;
  for (const Node& entry : items_of(node)) {
    Sink sink = read_sink(entry, pipeline);
    check_sink_is_new(entry, sink, sinks);
    for (const Target& target : pipeline.targets) {
      check_sink_is_new(entry, sink, target.sinks);
    }
    sinks.push_back(std::move(sink));
  }
  return sinks;
}

}  // namespace floeline::config
