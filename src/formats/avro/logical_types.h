#pragma once

// Dates, times and decimals as Avro, Kafka Connect and Debezium encode them. They become the text that a JSON file
// would hold, so that one set of rules decides what fits a column. A value that cannot be decoded is thrown as Corrupt.

#include "avro/schema.h"
#include "iceberg/types/schema.h"

namespace floeline::formats {

constexpr std::string_view kVariableScaleDecimal = "io.debezium.data.VariableScaleDecimal";
/// Avro has no such type, so it is kept as the logical type of an int.
constexpr std::string_view kConnectInt16 = "int16";
constexpr std::string_view kEndOfDay = "24:00:00";

/// A record's fields as columns, without those that can only be null. With `times_are_spans`, as in MySQL, a time may
/// be negative or longer than a day, so its column is text.
std::vector<iceberg::Field> columns_of_record(const avro::Type& record, int format_version,
                                              bool times_are_spans = false);

/// The date, time or timestamp that an integer stands for. Nothing if it is a plain number.
std::optional<std::string> temporal_text(const avro::Type& type, std::int64_t value);
/// The text as it is, except that an infinite timestamp becomes the nearest finite one.
std::string_view finite_text(const avro::Type& type, std::string_view text);
/// A decimal's digits, or else hexadecimal.
std::string bytes_text(const avro::Type& type, std::string_view bytes);
/// `unscaled` is big-endian two's complement.
std::string decimal_text(std::string_view unscaled, std::int64_t scale);

}  // namespace floeline::formats
