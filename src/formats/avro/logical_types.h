#pragma once

// Dates, times and decimals as Avro, Kafka Connect and Debezium encode them. They become the JSON that a file would
// hold, so that every format meets the same rules of fit. A value that cannot be decoded is thrown as Corrupt.

#include "avro/schema.h"
#include "iceberg/types/schema.h"

namespace floeline::formats {

constexpr std::string_view kVariableScaleDecimal = "io.debezium.data.VariableScaleDecimal";
/// Avro has no such type, so it stands as the logical type of an int.
constexpr std::string_view kConnectInt16 = "int16";
constexpr std::string_view kEndOfDay = "24:00:00";

/// A record's fields as columns, leaving out those whose type says nothing. Where `times_are_spans`, as in MySQL,
/// a time may be negative or longer than a day.
std::vector<iceberg::Field> columns_of_record(const avro::Type& record, int format_version,
                                              bool times_are_spans = false);

void append_integer_json(std::string& out, const avro::Type& type, std::int64_t value);
void append_text_json(std::string& out, const avro::Type& type, std::string_view text);
void append_bytes_json(std::string& out, const avro::Type& type, std::string_view bytes);
/// `unscaled` is big-endian two's complement.
void append_decimal_json(std::string& out, std::string_view unscaled, std::int64_t scale);

}  // namespace floeline::formats
