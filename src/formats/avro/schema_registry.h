#pragma once

#include <set>

#include "avro/schema.h"
#include "base/json/json.h"
#include "remote/http.h"

namespace floeline::formats {

/// Avro schemas by id, from a registry with Confluent's API. Each is fetched once. Thread-safe.
class SchemaRegistry {
 public:
  /// The URL may hold a user and a password.
  SchemaRegistry(const Context& context, std::string url);

  /// Throws Corrupt if the registry has no Avro schema with that id, which is the record's fault.
  avro::TypePtr schema(std::uint32_t id);

 private:
  /// Null if the registry says that there is no such schema.
  Json get(const std::string& path);
  /// Like get(), but retries for a moment, and also looks among soft-deleted schemas.
  Json find(const std::string& path);
  void add_with_references(const Json& entry, Json& schemas, std::set<std::string>& visited);

  const Context& context_;
  std::string url_;
  remote::HttpClient client_;
  std::mutex mutex_;
  std::map<std::uint32_t, avro::TypePtr> schemas_;
  /// The paths that stayed missing through the retries, and are not waited for again.
  std::set<std::string> missed_;
};

}  // namespace floeline::formats
