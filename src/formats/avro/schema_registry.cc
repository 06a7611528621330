#include "formats/avro/schema_registry.h"

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "remote/url.h"

namespace floeline::formats {
namespace {

constexpr std::size_t kMostReferences = 1000;

/// Connect's Avro converter keeps Debezium's units under a name of its own.
void adopt_connect_names(Json& node) {
  if (node.is_object() && node.contains("connect.name") && !node.contains("logicalType")) {
    node["logicalType"] = Json(node["connect.name"]);
  } else if (node.is_object() && node.contains("connect.type") && !node.contains("logicalType")) {
    node["logicalType"] = Json(node["connect.type"]);
  }
  if (node.is_structured()) {
    std::ranges::for_each(node, adopt_connect_names);
  }
}

}  // namespace

SchemaRegistry::SchemaRegistry(const Context& context, std::string url)
    : context_(context), url_(std::move(url)), client_(context, {.max_response_bytes = std::int64_t{16} << 20}) {
  while (url_.ends_with('/')) {
    url_.pop_back();
  }
}

Json SchemaRegistry::get(const std::string& path) {
  const remote::HttpResponse response = client_.send({.url = url_ + path});
  if (response.is_success()) {
    return parse_json(response.body);
  }
  // Any other 404 is a wrong URL, which must not make every record a bad one.
  if (response.status == 404 && (response.body.contains("40403") || path.starts_with("/subjects/"))) {
    return nullptr;
  }
  const bool is_transient = remote::is_transient_failure(response);
  throw Error(is_transient ? ErrorKind::Transient : ErrorKind::Config, "Cannot get {}: {}",
              remote::printable_url(url_ + path),
              response.status == 0 ? response.failure : fmt::format("HTTP {}", response.status))
      .with_hint("Check schema_registry, and the user and password in it.{}",
                 is_transient ? " Then run it again." : "");
}

Json SchemaRegistry::find(const std::string& path) {
  constexpr std::int64_t kLongestPauseMs = 400;
  // A replica of the registry may learn of a schema after the first record that has it.
  for (std::int64_t pause_ms = 100;; pause_ms *= 2) {
    Json entry = get(path);
    if (entry.is_null() && path.starts_with("/subjects/")) {
      entry = get(path + "?deleted=true");
    }
    if (!entry.is_null() || missed_.contains(path)) {
      return entry;
    }
    context_.sleep(pause_ms);
    if (pause_ms >= kLongestPauseMs) {
      missed_.insert(path);
    }
  }
}

void SchemaRegistry::add_with_references(const Json& entry, Json& schemas, std::set<std::string>& visited) {
  for (const Json& reference : entry.value("references", Json::array())) {
    const std::string path =
        fmt::format("/subjects/{}/versions/{}", remote::percent_encode(reference.at("subject").get<std::string>()),
                    reference.at("version").get<int>());
    if (visited.size() < kMostReferences && visited.insert(path).second) {
      const Json referred = find(path);
      if (referred.is_null()) {
        throw Error(ErrorKind::Corrupt, "it refers to {}, which the registry does not have", path);
      }
      add_with_references(referred, schemas, visited);
    }
  }
  // Each is a field of one record, in which the later ones can name the earlier.
  schemas.push_back(
      {{"name", fmt::format("schema{}", schemas.size())}, {"type", parse_json(entry.at("schema").get<std::string>())}});
}

avro::TypePtr SchemaRegistry::schema(std::uint32_t id) {
  const std::scoped_lock lock(mutex_);
  if (!schemas_.contains(id)) {
    try {
      const Json entry = find(fmt::format("/schemas/ids/{}", id));
      avro::TypePtr type;
      if (!entry.is_null() && entry.value("schemaType", "AVRO") == "AVRO") {
        Json schemas = Json::array();
        std::set<std::string> visited;
        add_with_references(entry, schemas, visited);
        adopt_connect_names(schemas);
        type = avro::parse_schema(dump_json({{"type", "record"}, {"name", "floeline_schemas"}, {"fields", schemas}}))
                   ->fields.back()
                   .type;
      }
      if (!entry.is_null()) {
        schemas_[id] = type;
      }
    } catch (const std::exception& failure) {
      if (const auto* error = dynamic_cast<const Error*>(&failure); error && error->kind() != ErrorKind::Corrupt) {
        throw;
      }
      throw Error(ErrorKind::Config, "Cannot read schema {} from {}: {}", id, remote::printable_url(url_),
                  printable(failure.what(), 200))
          .with_hint("Check that schema_registry names a registry with Confluent's API.");
    }
  }
  if (!schemas_.contains(id) || !schemas_[id]) {
    throw Error(ErrorKind::Corrupt, "the registry has no Avro schema with the id {}", id);
  }
  return schemas_[id];
}

}  // namespace floeline::formats
