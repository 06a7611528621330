#pragma once

// For the few source files that read and write metadata: it brings in the whole JSON library.

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/json/json.h"
#include "iceberg/metadata/metadata.h"

namespace floeline::iceberg {

/// Reads a JSON object by taking its keys out, so that what is left is what is not modelled. A null counts as absent.
/// Throws Corrupt, naming the key, for a missing value, another type, or a number out of range.
class JsonObject {
 public:
  /// `what` is for messages, such as "a snapshot".
  JsonObject(Json json, const char* what);

  [[nodiscard]] bool has(const char* key) const;
  /// Null if absent.
  Json take(const char* key);

  std::string text(const char* key);
  std::string text_or_empty(const char* key);
  bool boolean(const char* key);
  std::int64_t integer(const char* key, std::int64_t least = INT64_MIN, std::int64_t greatest = INT64_MAX);
  std::optional<std::int64_t> optional_integer(const char* key, std::int64_t least = INT64_MIN,
                                               std::int64_t greatest = INT64_MAX);
  /// The id of a field, schema, spec or order. There is always room for a next one.
  int id(const char* key) { return static_cast<int>(integer(key, 0, kMaxFieldId)); }
  std::optional<int> optional_id(const char* key) { return optional_integer(key, 0, kMaxFieldId); }
  /// An id that a writer made unsigned is read as the signed one with the same bits.
  SnapshotId snapshot_id(const char* key);

  /// These are empty if the key is absent.
  Json::array_t array(const char* key);
  Json::object_t object(const char* key);
  std::vector<std::string> texts(const char* key);
  std::vector<FieldId> ids(const char* key);
  Properties properties(const char* key);

  /// The keys not taken, as `other_keys` holds them.
  [[nodiscard]] std::string rest() const { return json_.empty() ? "" : dump_json(json_); }

  [[nodiscard]] Error wrong(const char* key, std::string_view expected) const;

 private:
  Json json_;
  const char* what_;
};

/// The number, if it is a whole one within the range.
std::optional<std::int64_t> integer_within(const Json& json, std::int64_t least, std::int64_t greatest);

/// An object to write into, which starts with the keys that were not modelled.
inline Json object_with(const std::string& other_keys) {
  return other_keys.empty() ? Json::object() : parse_json(other_keys);
}

}  // namespace floeline::iceberg
