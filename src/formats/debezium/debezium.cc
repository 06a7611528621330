#include "formats/debezium/debezium.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "formats/avro/logical_types.h"
#include "formats/avro/typed_json.h"

namespace floeline::formats {
namespace {

std::int64_t micros_in(const JsonValue* object) {
  const std::int64_t ms = parse_integer(member_text(object, "ts_ms")).value_or(0);
  return parse_integer(member_text(object, "ts_us")).value_or(std::clamp<std::int64_t>(ms, 0, INT64_MAX / 2000) * 1000);
}

/// From `["24023128","24023432"]`, whose first part may be null.
void read_sequence(std::string_view text, EventTime& time) {
  const auto number_in = [](std::string_view part) {
    const std::size_t first = part.find('"') + 1;
    return parse_integer(part.substr(first, part.rfind('"') - first)).value_or(0);
  };
  if (const std::size_t comma = text.find(','); comma != std::string_view::npos) {
    time.last_commit_lsn = number_in(text.substr(0, comma));
    time.lsn = number_in(text.substr(comma + 1));
  }
}

}  // namespace

void mark_envelope(const JsonValue& envelope, EventMark& mark) {
  using enum EventMark::Op;
  const std::string_view op = member_text(&envelope, "op");
  const JsonValue* source = find_member(&envelope, "source");
  mark.op = op == "r"   ? Read
            : op == "c" ? Create
            : op == "u" ? Update
            : op == "d" ? Delete
            : op == "t" ? Truncate
                        : Other;
  mark.time = {.committed_us = micros_in(source), .sent_us = micros_in(&envelope)};
  mark.time.sent_us = mark.time.sent_us == 0 ? mark.time.committed_us : mark.time.sent_us;
  if (mark.op != Read) {
    read_sequence(member_text(source, "sequence"), mark.time);
  }
  mark.change_lsn = parse_integer(member_text(source, "lsn")).value_or(0);
  for (const std::string_view part : {"name", "db", "schema", "table"}) {
    mark.origin = fingerprint(member_text(source, part), mark.origin).low;
  }
}

bool is_filler(const JsonValue& value) {
  constexpr auto kFillers = std::to_array<std::string_view>({"false", "{}", "[]"});
  // Zeros, in a number or a time of day, perhaps after the epoch's date.
  const std::string_view text = value.full_text();
  const std::string_view rest = text.substr(text.starts_with("1970-01-01") ? 10 : 0);
  return value.kind == JsonValue::Kind::Null || std::ranges::contains(kFillers, text) ||
         rest.find_first_not_of(rest.size() < text.size() ? "0.:+ TZ" : "0.:") == std::string_view::npos;
}

bool has_no_placeholder(const iceberg::Type& column, const avro::Type* sent) {
  using enum iceberg::TypeId;
  sent = sent == nullptr ? nullptr : &sent->without_null();
  if (column.id != List) {
    return sent != nullptr && sent->logical_type == "io.debezium.data.Bits";
  }
  const std::string_view item =
      sent != nullptr && sent->items ? sent->items->without_null().logical_type : std::string_view();
  // Arrays of text have one, but those of network addresses and of ranges are sent just like them, and have none.
  if (column.fields.front().type.id == String) {
    return item != "io.debezium.data.Json" && item != "io.debezium.data.Uuid";
  }
  constexpr std::array kWithPlaceholder = {Int, Long, Date, Uuid, Binary};
  return !std::ranges::contains(kWithPlaceholder, column.fields.front().type.id) || item == kConnectInt16 ||
         item == kVariableScaleDecimal || item == "io.debezium.time.ZonedTime";
}

std::optional<std::string_view> nearest_finite(std::string_view text, iceberg::TypeId type) {
  using enum iceberg::TypeId;
  if (type == Time && text == kEndOfDay) {
    return "23:59:59.999999";
  }
  if (text != "infinity" && text != "-infinity") {
    return std::nullopt;
  }
  const bool is_past = text.starts_with('-');
  switch (type) {
    case Date:
      return is_past ? "0001-01-01" : "9999-12-31";
    case Timestamp:
      return is_past ? "0001-01-01T00:00:00" : "9999-12-31T23:59:59.999999";
    case TimestampTz:
      return is_past ? "0001-01-01T00:00:00Z" : "9999-12-31T23:59:59.999999Z";
    default:
      return std::nullopt;
  }
}

}  // namespace floeline::formats
