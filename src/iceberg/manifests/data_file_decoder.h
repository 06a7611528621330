#pragma once

#include "avro/projection.h"
#include "iceberg/manifests/manifest_schema.h"

namespace floeline::iceberg {

/// Limits each list in an entry: a file's statistics, split offsets or equality ids, or a manifest's summaries.
constexpr std::size_t kMaxItemsInEntry = 1'000'000;

/// Throws Corrupt if a list that has `size` items has reached kMaxItemsInEntry.
void check_room_for_item(std::size_t size);

/// Which columns' statistics to decode. They are most of a manifest, and skipping them is much faster.
struct StatsSelection {
  bool all = false;
  /// The columns to decode if `all` is false, in ascending order.
  std::vector<FieldId> ids;
};

/// Decodes the `data_file` records of one manifest. It points into that manifest's Avro schema, and throws Corrupt.
class DataFileDecoder {
 public:
  DataFileDecoder(const avro::Type& type, const TableMetadata& metadata, int spec_id, StatsSelection stats);

  /// Decodes one record. Filling in the values that it inherits is left to ManifestReader.
  DataFile read(avro::Decoder& decoder);

  /// The positions in the spec of the `fixed` partition fields that this manifest declares as Avro `fixed` too.
  [[nodiscard]] const std::vector<std::size_t>& fixed_places() const { return fixed_places_; }
  /// Reads a length before each value of those fields, as Iceberg's Java library writes, against Avro's rules.
  void expect_lengths_before_fixed() { fixed_has_length_ = true; }

 private:
  struct StatsPairs {
    const StatsMap* map = nullptr;
    std::span<const avro::Field> fields;
    const avro::Field* key = nullptr;
  };
  /// One count or bound of one column, as read from a statistics map.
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
