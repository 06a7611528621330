#pragma once

#include <expected>

#include "formats/avro/schema_registry.h"
#include "formats/avro/typed_json.h"
#include "formats/debezium/debezium.h"
#include "formats/files.h"
#include "formats/json/json_parser.h"
#include "kafka/consumer.h"

namespace floeline::formats {

/// How the records of a topic become rows.
struct RecordOptions {
  enum class Format : std::uint8_t { Json, Avro, Debezium };
  /// What a record with no value does.
  enum class Tombstone : std::uint8_t { Deletes, IsSkipped, IsBad };

  std::string topic;
  Format format = Format::Json;
  std::shared_ptr<SchemaRegistry> registry;
  Tombstone tombstone = Tombstone::IsBad;
  /// Types and limits, as for files. A delete may lack the target's required columns.
  FileOptions columns;
  /// The `_` columns to add, of those in kRecordColumns.
  std::vector<std::string> offered;
  /// For an upsert from Debezium: the columns from which the identifier is made, in any case.
  std::vector<std::string> identifying;
  /// Columns that are given even when no value shows their type.
  std::function<bool(const std::string&)> is_needed;
};

/// A decoded record. It points into the record's bytes, and is valid until its decoder's next call.
struct RecordEvent {
  /// An object, or null for a record that holds no row.
  const JsonValue* row = nullptr;
  std::string_view change_type;
  bool is_tombstone = false;
  /// Debezium's `source`.
  const JsonValue* source = nullptr;
  /// The row's type, if the record came with a schema.
  avro::TypePtr type;
  /// The whole of Debezium's record.
  const JsonValue* envelope = nullptr;
  /// The row before an update that has changed its identifier.
  const JsonValue* replaced = nullptr;
  /// See EventMark::strays_from_key.
  bool strays_from_key = false;
};

/// Takes records out of their framing and envelopes. For one thread.
class EventDecoder {
 public:
  /// `options` must outlive it.
  explicit EventDecoder(const RecordOptions& options) : options_(options) {}

  /// Or why the record is a bad row. Throws only if the registry fails.
  std::expected<RecordEvent, std::string> decode(const kafka::Record& record);
  /// The key as text: itself, or as JSON if it is Avro.
  std::expected<std::string, std::string> key_text(std::string_view key);
  [[nodiscard]] bool identifies(std::string_view column) const;

 private:
  struct Document {
    const JsonValue* value = nullptr;
    avro::TypePtr type;
  };

  RecordEvent event_of(const kafka::Record& record);
  RecordEvent event_of_tombstone(const kafka::Record& record);
  void follow_identifier(const kafka::Record& record, RecordEvent& event);
  /// None if the key has no fields that can be read.
  const std::vector<std::string>& key_fields(const kafka::Record& record, const RecordEvent& event);
  /// The result may point into `bytes`.
  Document read(std::string_view bytes);
  [[nodiscard]] bool gives_identifier(const JsonValue& key) const;
  /// The key as an object, even if it is a bare value.
  Document read_key(const kafka::Record& record);
  Document unwrap_connect(const JsonValue* value);
  [[nodiscard]] bool is_framed(std::string_view bytes) const;
  EventDecoder& key_decoder();
  const JsonValue* parse(std::string_view text);

  const RecordOptions& options_;
  JsonParser parser_;
  TypedDecoder typed_;
  std::string problem_;
  /// The last record's schema, which the next one most likely repeats.
  std::string connect_schema_;
  avro::TypePtr connect_type_;
  /// Keys have a decoder of their own, since reading one here would overwrite the decoded value.
  std::unique_ptr<EventDecoder> keys_;
  std::vector<std::string> key_fields_;
  avro::TypePtr key_fields_seen_with_;
};

}  // namespace floeline::formats
