#pragma once

#include "avro/projection.h"
#include "iceberg/manifests/manifest_schema.h"

namespace floeline::iceberg {

/// For the statistics, split offsets or equality ids of one file, and the partition summaries of one manifest.
constexpr std::size_t kMaxItemsInEntry = 1'000'000;

/// Throws Corrupt if a list of this size cannot take one more.
void check_room_for_item(std::size_t size);

/// Which columns' statistics to decode. They are most of a manifest, and skipping them is much faster.
struct StatsSelection {
  bool all = false;
  /// Ascending.
  std::vector<FieldId> ids;
};

/// Decodes the `data_file` records of one manifest. It points into that manifest's Avro schema, and throws Corrupt.
class DataFileDecoder {
 public:
  DataFileDecoder(const avro::Type& type, const TableMetadata& metadata, int spec_id, StatsSelection stats);

  /// Nothing is inherited here.
  DataFile read(avro::Decoder& decoder);

  /// The places in the spec of the fields of Iceberg's type fixed that the file declares as Avro's.
  [[nodiscard]] const std::vector<std::size_t>& fixed_places() const { return fixed_places_; }
  /// Iceberg's Java library writes a length before each of their values, against Avro's rules.
  void expect_lengths_before_fixed() { fixed_has_length_ = true; }

 private:
  struct StatsPairs {
    const StatsMap* map = nullptr;
    std::span<const avro::Field> fields;
    const avro::Field* key = nullptr;
  };
  /// One item of one of the maps.
  struct Statistic {
    FieldId column = 0;
    const StatsMap* map = nullptr;
    std::int64_t count = 0;
    std::string_view bound;
  };

  void match_partition_fields();
  void read_field(avro::Decoder& decoder, FieldId id, const avro::Type& type, DataFile& file);
  void read_partition(avro::Decoder& decoder, const avro::Type& record, Partition& partition) const;
  void read_statistics(avro::Decoder& decoder, FieldId map_id, const avro::Type& array);
  std::vector<ColumnStats> group_statistics();

  const PartitionSpec& spec_;
  std::vector<Type> partition_types_;
  StatsSelection selection_;
  avro::Projection fields_;
  /// For each field of the file's partition record, its place in the spec.
  std::vector<std::optional<std::size_t>> partition_places_;
  std::vector<std::size_t> fixed_places_;
  bool fixed_has_length_ = false;
  std::vector<StatsPairs> stats_maps_;
  std::vector<Statistic> statistics_;
};

}  // namespace floeline::iceberg
