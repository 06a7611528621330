#include "iceberg/manifests/manifest_schema.h"

#include <set>

#include "avro/schema.h"
#include "base/error.h"
#include "base/text.h"

namespace floeline::iceberg {
namespace {

// Every name here is a literal or sanitised, so the JSON needs no escaping.
constexpr std::string_view kBoolean = R"("boolean")";
constexpr std::string_view kInt = R"("int")";
constexpr std::string_view kLong = R"("long")";
constexpr std::string_view kBytes = R"("bytes")";
constexpr std::string_view kString = R"("string")";
constexpr std::string_view kNull = R"("null")";

std::string required(FieldId id, std::string_view name, std::string_view type) {
  return fmt::format(R"({{"name":"{}","type":{},"field-id":{}}})", name, type, id);
}

std::string optional(FieldId id, std::string_view name, std::string_view type) {
  const std::string nullable = type == kNull ? std::string(kNull) : fmt::format("[{},{}]", kNull, type);
  return fmt::format(R"({{"name":"{}","type":{},"default":null,"field-id":{}}})", name, nullable, id);
}

std::string record(std::string_view name, const std::vector<std::string>& fields) {
  return fmt::format(R"({{"type":"record","name":"{}","fields":[{}]}})", name, join(fields, ","));
}

std::string list(FieldId element_id, std::string_view type) {
  return fmt::format(R"({{"type":"array","items":{},"element-id":{}}})", type, element_id);
}

std::string stats_map(const StatsMap& map) {
  const std::string pair = record(
      fmt::format("k{}_v{}", map.key_id, map.value_id),
      {required(map.key_id, "key", kInt), required(map.value_id, "value", map.count != nullptr ? kLong : kBytes)});
  return optional(map.id, map.name, fmt::format(R"({{"type":"array","items":{},"logicalType":"map"}})", pair));
}

std::string timestamp(std::string_view unit, bool is_utc) {
  return fmt::format(R"({{"type":"long","logicalType":"timestamp-{}","adjust-to-utc":{}}})", unit, is_utc);
}

/// Avro lets a schema define each type name only once, so the name includes the field's id.
std::string fixed(FieldId id, int size_bytes, std::string_view attributes) {
  return fmt::format(R"({{"type":"fixed","name":"fixed_{}","size":{}{}}})", static_cast<std::uint32_t>(id), size_bytes,
                     attributes);
}

std::string partition_type(FieldId id, const Type& type) {
  switch (type.id) {
    case TypeId::Boolean:
    case TypeId::Int:
    case TypeId::Long:
    case TypeId::Float:
    case TypeId::Double:
    case TypeId::String:
      return fmt::format(R"("{}")", to_string(type));
    case TypeId::Binary:
      return std::string(kBytes);
    case TypeId::Date:
      return R"({"type":"int","logicalType":"date"})";
    case TypeId::Time:
      return R"({"type":"long","logicalType":"time-micros"})";
    case TypeId::Timestamp:
    case TypeId::TimestampTz:
      return timestamp("micros", type.id == TypeId::TimestampTz);
    case TypeId::TimestampNs:
    case TypeId::TimestampTzNs:
      return timestamp("nanos", type.id == TypeId::TimestampTzNs);
    case TypeId::Uuid:
      return fixed(id, 16, R"(,"logicalType":"uuid")");
    case TypeId::Fixed:
      // Iceberg's Java library reads a length before a fixed value, whatever the schema says. Declared as bytes, the
      // value means the same to it and to every other reader.
      return R"("bytes")";
    case TypeId::Decimal:
      return fixed(id, decimal_size_bytes(type.precision),
                   fmt::format(R"(,"logicalType":"decimal","precision":{},"scale":{})", type.precision, type.scale));
    default:
      return std::string(kNull);
  }
}

std::string partition_record(const PartitionSpec& spec, std::span<const Type> types) {
  std::vector<std::string> fields;
  std::set<std::string> names;
  for (std::size_t i = 0; i < spec.fields.size(); ++i) {
    const PartitionField& field = spec.fields[i];
    std::string name = avro::sanitize_name(field.name);
    while (!names.insert(name).second) {
      name += fmt::format("_{}", i);
    }
    fields.push_back(optional(field.field_id, name, partition_type(field.field_id, types[i])));
  }
  return record("r102", fields);
}

std::string data_file_record(int format_version, std::string_view partition) {
  using namespace file_field;
  std::vector<std::string> fields = {
      required(kContent, "content", kInt),           required(kPath, "file_path", kString),
      required(kFormat, "file_format", kString),     required(kPartition, "partition", partition),
      required(kRecordCount, "record_count", kLong), required(kSize, "file_size_in_bytes", kLong),
  };
  for (const StatsMap& map : kStatsMaps) {
    fields.push_back(stats_map(map));
  }
  fields.push_back(optional(kKeyMetadata, "key_metadata", kBytes));
  fields.push_back(optional(kSplitOffsets, "split_offsets", list(133, kLong)));
  fields.push_back(optional(kEqualityIds, "equality_ids", list(136, kInt)));
  fields.push_back(optional(kSortOrderId, "sort_order_id", kInt));
  if (format_version >= 3) {
    fields.push_back(optional(kFirstRowId, "first_row_id", kLong));
  }
  fields.push_back(optional(kReferencedDataFile, "referenced_data_file", kString));
  if (format_version >= 3) {
    fields.push_back(optional(kContentOffset, "content_offset", kLong));
    fields.push_back(optional(kContentSize, "content_size_in_bytes", kLong));
  }
  return record("r2", fields);
}

}  // namespace

std::string manifest_avro_schema(int format_version, const PartitionSpec& spec, std::span<const Type> types) {
  using namespace entry_field;
  return record("manifest_entry",
                {
                    required(kStatus, "status", kInt),
                    optional(kSnapshotId, "snapshot_id", kLong),
                    optional(kSequenceNumber, "sequence_number", kLong),
                    optional(kFileSequenceNumber, "file_sequence_number", kLong),
                    required(kDataFile, "data_file", data_file_record(format_version, partition_record(spec, types))),
                });
}

std::string manifest_list_avro_schema(int format_version) {
  using namespace list_field;
  const std::vector<std::string> summary = {
      required(kContainsNull, "contains_null", kBoolean),
      optional(kContainsNan, "contains_nan", kBoolean),
      optional(kLowerBound, "lower_bound", kBytes),
      optional(kUpperBound, "upper_bound", kBytes),
  };
  std::vector<std::string> fields = {
      required(kPath, "manifest_path", kString),
      required(kLength, "manifest_length", kLong),
      required(kSpecId, "partition_spec_id", kInt),
      required(kContent, "content", kInt),
      required(kSequenceNumber, "sequence_number", kLong),
      required(kMinSequenceNumber, "min_sequence_number", kLong),
      required(kAddedSnapshotId, "added_snapshot_id", kLong),
      required(kAddedFiles, "added_files_count", kInt),
      required(kExistingFiles, "existing_files_count", kInt),
      required(kDeletedFiles, "deleted_files_count", kInt),
      required(kAddedRows, "added_rows_count", kLong),
      required(kExistingRows, "existing_rows_count", kLong),
      required(kDeletedRows, "deleted_rows_count", kLong),
      optional(kPartitions, "partitions", list(508, record("r508", summary))),
      optional(kKeyMetadata, "key_metadata", kBytes),
  };
  if (format_version >= 3) {
    fields.push_back(optional(kFirstRowId, "first_row_id", kLong));
  }
  return record("manifest_file", fields);
}

int decimal_size_bytes(int precision) {
  // The most digits that 1, 2, 3... bytes hold.
  constexpr std::array kDigits = {2, 4, 6, 9, 11, 14, 16, 18, 21, 23, 26, 28, 31, 33, 35};
  int size_bytes = 1;
  for (const int digits : kDigits) {
    size_bytes += digits < precision ? 1 : 0;
  }
  return size_bytes;
}

avro::Codec manifest_codec(const TableMetadata& metadata) {
  constexpr const char* kProperty = "write.avro.compression-codec";
  const std::string name = to_lower(metadata.property(kProperty, "gzip"));
  if (name == "gzip" || name == "deflate") {
    return avro::Codec::Deflate;
  }
  if (name == "zstd" || name == "zstandard") {
    return avro::Codec::Zstandard;
  }
  if (name == "snappy") {
    return avro::Codec::Snappy;
  }
  if (name == "uncompressed" || name == "null") {
    return avro::Codec::Null;
  }
  throw Error(ErrorKind::Config, "The table property {} is '{}', which is not supported", kProperty, printable(name))
      .with_hint("Set it to gzip, zstd, snappy or uncompressed.");
}

}  // namespace floeline::iceberg
