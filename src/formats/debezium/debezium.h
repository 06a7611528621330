#pragma once

// The metadata in Debezium's envelopes, and the placeholders that it sends in place of real values.

#include "avro/schema.h"
#include "base/hash.h"
#include "formats/json/json_parser.h"
#include "iceberg/types/schema.h"

namespace floeline::formats {

/// When an event happened. Each member is 0 if the event does not say.
struct EventTime {
  /// PostgreSQL's `source.sequence`, which unlike an lsn rises in the order of commits. A snapshot's rows have none.
  std::int64_t last_commit_lsn = 0;
  std::int64_t lsn = 0;
  /// By the database's clock, and by the connector's.
  std::int64_t committed_us = 0;
  std::int64_t sent_us = 0;
};

/// What it takes to put one record in order among those of all partitions. Tasks send it as its bytes.
struct EventMark {
  enum class Op : std::uint8_t { Other, Read, Create, Update, Delete, Truncate, Tombstone };

  std::int64_t offset = 0;
  std::int64_t timestamp_ms = 0;
  EventTime time;
  /// `source.lsn`, which the delete and the create of a key change share.
  std::int64_t change_lsn = 0;
  /// A hash of the connector's name and the source table's.
  std::uint64_t origin = 0;
  /// Of the row's identifier, and of the one that an update has replaced.
  Fingerprint row;
  Fingerprint old_row;
  std::int32_t partition = 0;
  Op op = Op::Other;
  /// How many rows the record gave.
  std::uint8_t rows = 0;
  bool is_key_change = false;
  /// The record's key does not determine the identifier, so one row's events may lie in several partitions.
  bool strays_from_key = false;
  /// It has a placeholder, or a NULL that may stand for one.
  bool lacks_values = false;
  bool may_lack_values = false;
};

/// Fills in what the envelope says: the operation, the time and the origin.
void mark_envelope(const JsonValue& envelope, EventMark& mark);

/// Whether it is a zero or empty value. Debezium puts those in NOT NULL columns when it knows only a row's key.
bool is_filler(const JsonValue& value);

/// Whether Debezium, having no placeholder of this type, sends NULL for an unchanged TOAST value. `sent` may be null.
bool has_no_placeholder(const iceberg::Type& column, const avro::Type* sent);

/// The nearest value that a column of the type can hold, for PostgreSQL's infinities and its time 24:00.
std::optional<std::string_view> nearest_finite(std::string_view text, iceberg::TypeId type);

}  // namespace floeline::formats
