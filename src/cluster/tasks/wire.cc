#include "cluster/tasks/wire.h"

#include "base/text.h"
#include "iceberg/metadata/metadata_json.h"
#include "remote/storage_factory.h"

namespace floeline::cluster {
namespace {

void erase_secrets(Json& json) {
  if (json.is_object()) {
    json.erase("secret");
  }
  if (json.is_structured()) {
    for (Json& child : json) {
      erase_secrets(child);
    }
  }
}

template <typename Counts>
auto counts_in(Counts& traffic) {
  return std::array{&traffic.reads,   &traffic.writes,  &traffic.lists,          &traffic.deletes,
                    &traffic.catalog, &traffic.retries, &traffic.bytes_received, &traffic.bytes_sent};
}

}  // namespace

std::string encode(const Json& json) {
  std::string bytes;
  Json::to_cbor(json, bytes);
  return bytes;
}

Json decode(std::string_view bytes) try { return Json::from_cbor(bytes); } catch (const Json::exception& error) {
  throw Error(ErrorKind::Corrupt, "A task or its result is damaged: {}", printable(error.what(), 200));
}

Fingerprint task_fingerprint(const Json& task) {
  Json plain = task;
  erase_secrets(plain);
  return fingerprint(encode(plain));
}

Json table_access(const iceberg::Table& table) {
  return remote::storage_access(*table.storage, table.metadata->location + "/");
}

Json table_to_json(const iceberg::Table& table) {
  const iceberg::TableMetadata& whole = *table.metadata;
  iceberg::TableMetadata layout{.format_version = whole.format_version,
                                .uuid = "00000000-0000-0000-0000-000000000000",
                                .location = whole.location,
                                .last_column_id = whole.last_column_id,
                                .schemas = whole.schemas,
                                .current_schema_id = whole.current_schema_id,
                                .specs = whole.specs,
                                .default_spec_id = whole.default_spec_id,
                                .last_partition_id = whole.last_partition_id,
                                .sort_orders = whole.sort_orders,
                                .default_sort_order_id = whole.default_sort_order_id,
                                .properties = whole.properties};
  std::erase_if(layout.properties, [](const auto& entry) {
    return entry.first == "floeline.state" || entry.first.starts_with("floeline.staged.");
  });
  return {{"name", table.name}, {"metadata", iceberg::serialize_metadata(layout)}, {"secret", table_access(table)}};
}

Json error_to_json(const Error& error) {
  return {{"kind", error.kind()}, {"message", error.message()}, {"hint", error.hint()}};
}

Error error_from_json(const Json& json) {
  return Error(json.at("kind").get<ErrorKind>(), "{}", json.at("message").get<std::string>())
      .with_hint("{}", json.at("hint").get<std::string>());
}

Json traffic_to_json(const Traffic& traffic) {
  Json json = Json::array();
  for (const std::int64_t* count : counts_in(traffic)) {
    json.push_back(*count);
  }
  return json;
}

void add_traffic(Events& events, const Json& traffic) {
  for (std::size_t i = 0; auto* count : counts_in(events.traffic)) {
    *count += traffic.at(i++).get<std::int64_t>();
  }
}

}  // namespace floeline::cluster
