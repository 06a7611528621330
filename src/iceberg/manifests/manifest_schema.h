#pragma once

// The field ids and Avro schemas of manifests and manifest lists.

#include "avro/container.h"
#include "iceberg/manifests/manifest.h"

namespace floeline::iceberg {

namespace entry_field {
constexpr FieldId kStatus = 0;
constexpr FieldId kSnapshotId = 1;
constexpr FieldId kDataFile = 2;
constexpr FieldId kSequenceNumber = 3;
constexpr FieldId kFileSequenceNumber = 4;
}  // namespace entry_field

namespace file_field {
constexpr FieldId kPath = 100;
constexpr FieldId kFormat = 101;
constexpr FieldId kPartition = 102;
constexpr FieldId kRecordCount = 103;
constexpr FieldId kSize = 104;
constexpr FieldId kColumnSizes = 108;
constexpr FieldId kValueCounts = 109;
constexpr FieldId kNullCounts = 110;
constexpr FieldId kLowerBounds = 125;
constexpr FieldId kUpperBounds = 128;
constexpr FieldId kKeyMetadata = 131;
constexpr FieldId kSplitOffsets = 132;
constexpr FieldId kContent = 134;
constexpr FieldId kEqualityIds = 135;
constexpr FieldId kNanCounts = 137;
constexpr FieldId kSortOrderId = 140;
constexpr FieldId kFirstRowId = 142;
constexpr FieldId kReferencedDataFile = 143;
constexpr FieldId kContentOffset = 144;
constexpr FieldId kContentSize = 145;
}  // namespace file_field

namespace list_field {
constexpr FieldId kPath = 500;
constexpr FieldId kLength = 501;
constexpr FieldId kSpecId = 502;
constexpr FieldId kAddedSnapshotId = 503;
constexpr FieldId kAddedFiles = 504;
constexpr FieldId kExistingFiles = 505;
constexpr FieldId kDeletedFiles = 506;
constexpr FieldId kPartitions = 507;
constexpr FieldId kContainsNull = 509;
constexpr FieldId kLowerBound = 510;
constexpr FieldId kUpperBound = 511;
constexpr FieldId kAddedRows = 512;
constexpr FieldId kExistingRows = 513;
constexpr FieldId kDeletedRows = 514;
constexpr FieldId kSequenceNumber = 515;
constexpr FieldId kMinSequenceNumber = 516;
constexpr FieldId kContent = 517;
constexpr FieldId kContainsNan = 518;
constexpr FieldId kKeyMetadata = 519;
constexpr FieldId kFirstRowId = 520;
}  // namespace list_field

/// One of the maps from column id to a statistic: a count or a bound.
struct StatsMap {
  std::string_view name;
  FieldId id = 0;
  FieldId key_id = 0;
  FieldId value_id = 0;
  std::optional<std::int64_t> ColumnStats::* count = nullptr;
  std::optional<std::string> ColumnStats::* bound = nullptr;
};

/// The statistics maps, in the order in which a manifest stores them.
constexpr std::array<StatsMap, 6> kStatsMaps = {{
    {"column_sizes", file_field::kColumnSizes, 117, 118, &ColumnStats::size_bytes},
    {"value_counts", file_field::kValueCounts, 119, 120, &ColumnStats::value_count},
    {"null_value_counts", file_field::kNullCounts, 121, 122, &ColumnStats::null_count},
    {"nan_value_counts", file_field::kNanCounts, 138, 139, &ColumnStats::nan_count},
    {"lower_bounds", file_field::kLowerBounds, 126, 127, nullptr, &ColumnStats::lower_bound},
    {"upper_bounds", file_field::kUpperBounds, 129, 130, nullptr, &ColumnStats::upper_bound},
}};

/// In the order of FileFormat.
constexpr std::array<std::string_view, 4> kFileFormatNames = {"PARQUET", "AVRO", "ORC", "PUFFIN"};

/// The Avro schemas, as JSON, for format version 2 or 3. The writers must encode the fields in this order.
std::string manifest_avro_schema(int format_version, const PartitionSpec& spec, std::span<const Type> types);
std::string manifest_list_avro_schema(int format_version);

/// The size of the Avro `fixed` that holds a decimal.
int decimal_size_bytes(int precision);

/// The codec that `write.avro.compression-codec` names. Throws Config if it is not supported.
avro::Codec manifest_codec(const TableMetadata& metadata);

}  // namespace floeline::iceberg
