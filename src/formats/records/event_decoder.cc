#include "formats/records/event_decoder.h"

#include <algorithm>
#include <bit>

#include "base/json/json_number.h"
#include "base/text.h"
#include "data/columns/change_type.h"
#include "data/columns/row_text.h"
#include "formats/text/text_values.h"

namespace floeline::formats {
namespace {

using data::ChangeType;

/// A zero, then the schema's id.
constexpr std::size_t kFrameBytes = 5;

template <typename Action>
auto or_reason(const Action& action) -> std::expected<decltype(action()), std::string> {
  try {
    return action();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Corrupt) {
      throw;
    }
    return std::unexpected(error.message());
  }
}

bool is_json_object(const JsonValue* value) { return value != nullptr && value->kind == JsonValue::Kind::Object; }

bool is_connect_schema(const JsonValue* schema) {
  const std::string_view type = member_text(schema, "type");
  return type == "struct" || (!type.empty() && find_member(schema, "optional") != nullptr);
}

RecordEvent open_envelope(const JsonValue* envelope, const avro::TypePtr& type) {
  const std::string_view operation = member_text(envelope, "op");
  if (operation == "m" || operation == "t") {
    return {.envelope = envelope};
  }
  if (operation != "c" && operation != "r" && operation != "u" && operation != "d") {
    throw Error(ErrorKind::Corrupt, "not a Debezium envelope: 'op' is {}",
                operation.empty() ? "missing" : fmt::format("'{}'", printable(operation)));
  }
  const std::string_view side = operation == "d" ? "before" : "after";
  RecordEvent event{.row = find_member(envelope, side),
                    .change_type = to_string(operation == "d"   ? ChangeType::Delete
                                             : operation == "u" ? ChangeType::UpdateAfter
                                                                : ChangeType::Insert),
                    .source = find_member(envelope, "source"),
                    .envelope = envelope};
  if (!is_json_object(event.row)) {
    throw Error(ErrorKind::Corrupt, "the Debezium envelope has no row under '{}'", side);
  }
  if (type) {
    const auto field = std::ranges::find(type->fields, side, &avro::Field::name);
    event.type = field == type->fields.end() ? nullptr : field->type;
  }
  return event;
}

}  // namespace

std::expected<RecordEvent, std::string> EventDecoder::decode(const kafka::Record& record) {
  return or_reason([&] { return record.value ? event_of(record) : event_of_tombstone(record); });
}

std::expected<std::string, std::string> EventDecoder::key_text(std::string_view key) {
  return or_reason([&] {
    if (is_framed(key)) {
      return key_decoder().read(key).value->to_json();
    }
    if (!is_utf8(key)) {
      throw Error(ErrorKind::Corrupt, "its key is not text; declare _key: binary under columns");
    }
    return std::string(key);
  });
}

RecordEvent EventDecoder::event_of(const kafka::Record& record) {
  const std::string_view bytes = *record.value;
  if (std::ssize(bytes) > options_.columns.max_record_bytes) {
    throw Error(ErrorKind::Corrupt, "the record has {}, and max_record_bytes is {}", format_bytes(std::ssize(bytes)),
                format_bytes(options_.columns.max_record_bytes));
  }
  if (options_.format == RecordOptions::Format::Avro && !is_framed(bytes)) {
    throw Error(ErrorKind::Corrupt, "not Avro from a registry: it does not start with a zero and a schema's id");
  }
  const auto [value, type] = read(bytes);
  if (value->kind == JsonValue::Kind::Null) {
    return event_of_tombstone(record);
  }
  if (!is_json_object(value)) {
    throw Error(ErrorKind::Corrupt, "not a JSON object");
  }
  if (options_.format == RecordOptions::Format::Debezium) {
    RecordEvent event = open_envelope(value, type);
    if (event.row != nullptr && !options_.identifying.empty()) {
      follow_identifier(record, event);
    }
    return event;
  }
  return {.row = value, .change_type = to_string(ChangeType::Insert), .type = type};
}

bool EventDecoder::identifies(std::string_view column) const {
  return std::ranges::any_of(options_.identifying,
                             [&](const std::string& name) { return equals_ignoring_case(name, column); });
}

const std::vector<std::string>& EventDecoder::key_fields(const kafka::Record& record, const RecordEvent& event) {
  if (record.key && !key_fields_.empty() && key_fields_seen_with_ == event.type) {
    return key_fields_;
  }
  key_fields_.clear();
  key_fields_seen_with_ = event.type;
  if (record.key && (is_framed(*record.key) || record.key->starts_with('{'))) {
    const JsonValue* key = or_reason([&] { return key_decoder().read(*record.key).value; }).value_or(nullptr);
    if (is_json_object(key)) {
      for (const JsonValue* member = key->first(); member != key->after(); member = member->after()) {
        key_fields_.emplace_back(member->key);
      }
    }
  }
  return key_fields_;
}

/// Debezium sends a change of its key as a delete and a create. A change of other columns shows only in `before`.
void EventDecoder::follow_identifier(const kafka::Record& record, RecordEvent& event) {
  const std::vector<std::string>& key = key_fields(record, event);
  const JsonValue* before = find_member(event.envelope, "before");
  std::string_view outside_key;
  bool knows_old = false;
  bool has_changed = false;
  for (const JsonValue* member = event.row->first(); member != event.row->after(); member = member->after()) {
    if (identifies(member->key)) {
      const JsonValue* old = find_member(before, member->key);
      has_changed |= old != nullptr && old->kind != JsonValue::Kind::Null && old->full_text() != member->full_text();
      if (!key.empty() && !std::ranges::contains(key, member->key)) {
        outside_key = member->key;
        knows_old |= old != nullptr && !is_filler(*old);
      }
    }
  }
  if (!outside_key.empty() && !knows_old && event.change_type != to_string(ChangeType::Insert)) {
    throw Error(ErrorKind::Corrupt,
                "the identifier's column {} is not in the record's key, and 'before' does not give its old value; "
                "identify rows by the key, or give the source table REPLICA IDENTITY FULL",
                printable(outside_key));
  }
  event.strays_from_key = !outside_key.empty() || !record.key;
  event.replaced = has_changed ? before : nullptr;
}

RecordEvent EventDecoder::event_of_tombstone(const kafka::Record& record) {
  if (options_.tombstone == RecordOptions::Tombstone::IsSkipped) {
    return {.is_tombstone = true};
  }
  if (options_.tombstone == RecordOptions::Tombstone::IsBad) {
    throw Error(ErrorKind::Corrupt, "the record has no value, and deletes need an upsert that takes _change_type");
  }
  const Document key = read_key(record);
  // Debezium has already sent a delete for this row, so a tombstone whose key lacks the identifier can be skipped.
  const auto is_lacking = [&](const std::string& name) { return find_member(key.value, name) == nullptr; };
  if (options_.format == RecordOptions::Format::Debezium &&
      (std::ranges::any_of(options_.columns.identifier, is_lacking) || !gives_identifier(*key.value))) {
    return {.is_tombstone = true, .strays_from_key = true};
  }
  return {.row = key.value, .change_type = to_string(ChangeType::Delete), .is_tombstone = true, .type = key.type};
}

/// Whether the key has the columns from which the query computes the identifier.
bool EventDecoder::gives_identifier(const JsonValue& key) const {
  const auto is_known_column = [&](const std::string& name) {
    return std::ranges::any_of(options_.columns.earlier,
                               [&](const iceberg::Field& field) { return equals_ignoring_case(field.name, name); });
  };
  std::vector<std::string> wanted = options_.identifying;
  bool gives_some = wanted.empty();
  for (const JsonValue* member = key.first(); member != key.after(); member = member->after()) {
    gives_some |= std::erase_if(wanted, [&](const auto& name) { return equals_ignoring_case(name, member->key); }) > 0;
  }
  // A name that is no known column of the topic may belong to another relation, so the key need not have it.
  return gives_some && std::ranges::none_of(wanted, is_known_column);
}

EventDecoder::Document EventDecoder::read_key(const kafka::Record& record) {
  std::string_view text = record.key.value_or("");
  bool is_string = false;
  if (is_framed(text) || text.starts_with('{')) {
    const Document document = read(text);
    if (is_json_object(document.value)) {
      return document;
    }
    text = document.value->full_text();
    is_string = document.value->kind == JsonValue::Kind::String;
  } else if (const JsonValue* quoted =
                 text.starts_with('"') ? parser_.parse(fmt::format("[{}]", text), problem_) : nullptr;
             quoted != nullptr && quoted->extent == 2) {
    text = quoted->first()->text;
    is_string = true;
  }
  if (record.key && options_.columns.identifier.size() == 1) {
    std::string object = "{";
    data::append_json_string(object, options_.columns.identifier.front());
    object += ':';
    !is_string&& is_json_number(text) ? void(object += text) : data::append_json_string(object, text);
    return {.value = parse(object + '}')};
  }
  if (record.key && std::ranges::contains(options_.offered, "_key")) {
    return {.value = parse("{}")};
  }
  throw Error(ErrorKind::Corrupt, "the record has no value, and its key does not give the identifier to delete{}",
              record.key ? "; the query can take that from _key" : "");
}

bool EventDecoder::is_framed(std::string_view bytes) const {
  return options_.registry && options_.format != RecordOptions::Format::Json && bytes.size() >= kFrameBytes &&
         bytes.front() == '\0';
}

EventDecoder& EventDecoder::key_decoder() {
  if (!keys_) {
    keys_ = std::make_unique<EventDecoder>(options_);
  }
  return *keys_;
}

EventDecoder::Document EventDecoder::read(std::string_view bytes) {
  if (!is_framed(bytes)) {
    return unwrap_connect(parse(bytes));
  }
  constexpr std::int64_t kRoomForNames = std::int64_t{1} << 20;
  const std::int64_t max_json_bytes = (options_.columns.max_record_bytes * 2) + kRoomForNames;
  const avro::TypePtr type = options_.registry->schema(std::byteswap(load<std::uint32_t>(bytes.data() + 1)));
  return {.value = typed_.decode_avro(*type, bytes.substr(kFrameBytes), max_json_bytes), .type = type};
}

/// Kafka Connect's JSON converter wraps each value, unless its schemas are turned off.
EventDecoder::Document EventDecoder::unwrap_connect(const JsonValue* value) {
  const JsonValue* payload = find_member(value, "payload");
  if (payload == nullptr) {
    return {.value = value};
  }
  const JsonValue* schema = find_member(value, "schema");
  if (!is_connect_schema(schema) || schema->extent + payload->extent + 1 != value->extent) {
    const bool is_wrapped = options_.format == RecordOptions::Format::Debezium && member_text(value, "op").empty();
    return {.value = is_wrapped ? payload : value};
  }
  if (schema->text != connect_schema_) {
    connect_type_ = parse_connect_schema(*schema);
    connect_schema_ = schema->text;
  }
  return {.value = is_json_object(payload) ? typed_.decode_connect(*connect_type_, *payload) : payload,
          .type = connect_type_};
}

const JsonValue* EventDecoder::parse(std::string_view text) {
  const JsonValue* value = parser_.parse(text, problem_);
  if (value == nullptr) {
    throw Error(ErrorKind::Corrupt, "{}",
                text.starts_with('\0') ? "not JSON; if it is Avro, give its format and schema_registry" : problem_);
  }
  return value;
}

}  // namespace floeline::formats
