#pragma once

// Helpers for reading and writing metadata JSON. Include this sparingly: it brings in the whole JSON library.

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/json/json.h"
#include "iceberg/metadata/metadata.h"

namespace floeline::iceberg {

/// Reads a JSON object by removing each key that it reads, so that the unknown keys remain. A null counts as absent.
/// Throws Corrupt, naming the key, for a missing value, a wrong type, or a number out of range.
class JsonObject {
 public:
  /// `what` names the object in error messages, such as "a snapshot".
  JsonObject(Json json, const char* what);

  [[nodiscard]] bool has(const char* key) const;
  /// Removes the key and returns its value, or null if it is absent.
  Json take(const char* key);

  std::string text(const char* key);
  std::string text_or_empty(const char* key);
  bool boolean(const char* key);
  std::int64_t integer(const char* key, std::int64_t least = INT64_MIN, std::int64_t greatest = INT64_MAX);
  std::optional<std::int64_t> optional_integer(const char* key, std::int64_t least = INT64_MIN,
                                               std::int64_t greatest = INT64_MAX);
  /// Reads the id of a field, schema, spec or sort order. Its limit leaves room to assign the next id.
  int id(const char* key) { return static_cast<int>(integer(key, 0, kMaxFieldId)); }
  std::optional<int> optional_id(const char* key) { return optional_integer(key, 0, kMaxFieldId); }
  /// An id that a writer made unsigned is read as the signed one with the same bits.
  SnapshotId snapshot_id(const char* key);

  /// Each of these returns an empty collection if the key is absent.
  Json::array_t array(const char* key);
  Json::object_t object(const char* key);
  std::vector<std::string> texts(const char* key);
  std::vector<FieldId> ids(const char* key);
  Properties properties(const char* key);

  /// The keys that were not read, as the JSON text that `other_keys` holds. Empty if there are none.
  [[nodiscard]] std::string rest() const { return json_.empty() ? "" : dump_json(json_); }

  [[nodiscard]] Error wrong(const char* key, std::string_view expected) const;

 private:
  Json json_;
  const char* what_;
};

/// The number, if it is a whole one within the range.
std::optional<std::int64_t> integer_within(const Json& json, std::int64_t least, std::int64_t greatest);

/// Starts a JSON object for writing, from the unknown keys that JsonObject::rest() preserved.
inline Json object_with(const std::string& other_keys) {
  return other_keys.empty() ? Json::object() : parse_json(other_keys);
}

}  // namespace floeline::iceberg
