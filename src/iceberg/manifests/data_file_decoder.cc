#include "iceberg/manifests/data_file_decoder.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/text.h"
#include "iceberg/types/value_text.h"

namespace floeline::iceberg {
namespace {

avro::Projection project_fields(const avro::Type& type, const PartitionSpec& spec, const StatsSelection& selection) {
  std::vector<FieldId> required = {file_field::kPath, file_field::kFormat, file_field::kRecordCount, file_field::kSize};
  std::vector<FieldId> optional = {
      file_field::kContent,     file_field::kKeyMetadata, file_field::kSplitOffsets,       file_field::kEqualityIds,
      file_field::kSortOrderId, file_field::kFirstRowId,  file_field::kReferencedDataFile, file_field::kContentOffset,
      file_field::kContentSize};
  if (!spec.is_unpartitioned()) {
    required.push_back(file_field::kPartition);
  }
  if (selection.all || !selection.ids.empty()) {
    for (const StatsMap& map : kStatsMaps) {
      optional.push_back(map.id);
    }
  }
  return {type, required, optional};
}

FileFormat parse_format(std::string_view name) {
  for (std::size_t i = 0; i < kFileFormatNames.size(); ++i) {
    if (equals_ignoring_case(name, kFileFormatNames[i])) {
      return static_cast<FileFormat>(i);
    }
  }
  throw Error(ErrorKind::Unsupported, "The file format '{}' is not supported", printable(name));
}

FileContent parse_content(std::int64_t number) {
  if (number < 0 || number > std::to_underlying(FileContent::EqualityDeletes)) {
    throw Error(ErrorKind::Corrupt, "An entry has the unknown content type {}", number);
  }
  return static_cast<FileContent>(number);
}

/// Decodes by the Avro type that was written, which is narrower than `type` if the column was promoted since.
Value read_partition_value(avro::Decoder& decoder, const avro::Type& written, const Type& type) {
  switch (written.kind) {
    case avro::Kind::Null:
      return {};
    case avro::Kind::Boolean:
      return decoder.read_boolean();
    case avro::Kind::Int:
    case avro::Kind::Long:
      return decoder.read_long();
    case avro::Kind::Float:
      return double{decoder.read_float()};
    case avro::Kind::Double:
      return decoder.read_double();
    default:
      break;
  }
  const std::string_view bytes = avro::read_bytes(decoder, written);
  if (type.id == TypeId::Decimal) {
    if (Value decimal = from_bytes(type, bytes); !is_null(decimal)) {
      return decimal;
    }
  }
  // Avro's own specification stores a UUID as text.
  if (type.id == TypeId::Uuid && written.kind == avro::Kind::String) {
    return value_from_text(type, bytes).value_or(std::string(bytes));
  }
  return std::string(bytes);
}

template <typename Integer>
std::vector<Integer> read_integers(avro::Decoder& decoder, const avro::Type& type,
                                   Integer (*read)(avro::Decoder&, const avro::Type&)) {
  const avro::Type& array = avro::expect(type, avro::Kind::Array);
  std::vector<Integer> integers;
  decoder.for_each_item(array, [&] {
    check_room_for_item(integers.size());
    integers.push_back(read(decoder, decoder.read_branch(*array.items)));
  });
  return integers;
}

}  // namespace

void check_room_for_item(std::size_t size) {
  if (size >= kMaxItemsInEntry) {
    throw Error(ErrorKind::Corrupt, "An entry has a list of more than {}", format_count(kMaxItemsInEntry, "item"));
  }
}

DataFileDecoder::DataFileDecoder(const avro::Type& type, const TableMetadata& metadata, int spec_id,
                                 StatsSelection stats)
    : spec_(metadata.spec(spec_id)),
      partition_types_(metadata.partition_types(spec_)),
      selection_(std::move(stats)),
      fields_(project_fields(type, spec_, selection_)) {
  if (!spec_.is_unpartitioned()) {
    match_partition_fields();
  }
  for (const StatsMap& map : kStatsMaps) {
    const avro::Type* array = fields_.type_of(map.id);
    if (array != nullptr && array->kind != avro::Kind::Null) {
      const auto& pair = avro::expect(*avro::expect(*array, avro::Kind::Array).items, avro::Kind::Record).fields;
      if (pair.size() != 2) {
        throw Error(ErrorKind::Corrupt, "The items of '{}' are not pairs of a key and a value", map.name);
      }
      // BigQuery gives the key and the value no field ids, so the key is first unless the ids say otherwise.
      const bool is_reversed = pair[0].id == map.value_id && pair[1].id == map.key_id;
      stats_maps_.push_back({&map, pair, &pair[is_reversed ? 1 : 0]});
    }
  }
}

void DataFileDecoder::match_partition_fields() {
  const auto& written = avro::expect(*fields_.type_of(file_field::kPartition), avro::Kind::Record).fields;
  std::map<std::optional<FieldId>, std::size_t> written_places;
  for (std::size_t i = 0; i < written.size(); ++i) {
    written_places[written[i].id] = i;
  }
  // Format v1 did not track the ids of partition fields, so there only their order is certain.
  const auto is_written = [&](const PartitionField& field) { return written_places.contains(field.field_id); };
  const bool by_order = written.size() == spec_.fields.size() && !std::ranges::all_of(spec_.fields, is_written);
  partition_places_.resize(written.size());
  for (std::size_t i = 0; i < spec_.fields.size(); ++i) {
    const PartitionField& field = spec_.fields[i];
    if (by_order || is_written(field)) {
      const std::size_t written_place = by_order ? i : written_places[field.field_id];
      partition_places_[written_place] = i;
      if (partition_types_[i].id == TypeId::Fixed &&
          written[written_place].type->without_null().kind == avro::Kind::Fixed) {
        fixed_places_.push_back(i);
      }
    } else if (field.transform.kind != Transform::Kind::Void) {
      throw Error(ErrorKind::Corrupt, "The entries lack the partition field '{}'", printable(field.name));
    }
  }
}

DataFile DataFileDecoder::read(avro::Decoder& decoder) {
  DataFile file{.spec_id = spec_.id, .partition = Partition(spec_.fields.size())};
  statistics_.clear();
  fields_.read(decoder, [&](FieldId id, const avro::Type& type) { read_field(decoder, id, type, file); });
  file.stats = group_statistics();
  return file;
}

void DataFileDecoder::read_field(avro::Decoder& decoder, FieldId id, const avro::Type& type, DataFile& file) {
  switch (id) {
    case file_field::kContent:
      file.content = parse_content(avro::read_long(decoder, type));
      break;
    case file_field::kPath:
      file.path = avro::read_bytes(decoder, type);
      break;
    case file_field::kFormat:
      file.format = parse_format(avro::read_bytes(decoder, type));
      break;
    case file_field::kPartition:
      read_partition(decoder, type, file.partition);
      break;
    case file_field::kRecordCount:
      file.record_count = avro::read_long(decoder, type);
      break;
    case file_field::kSize:
      file.size_bytes = avro::read_long(decoder, type);
      break;
    case file_field::kKeyMetadata:
      file.key_metadata = avro::read_bytes(decoder, type);
      break;
    case file_field::kSplitOffsets:
      file.split_offsets = read_integers(decoder, type, avro::read_long);
      break;
    case file_field::kEqualityIds:
      file.equality_ids = read_integers(decoder, type, avro::read_int);
      break;
    case file_field::kSortOrderId:
      file.sort_order_id = avro::read_int(decoder, type);
      break;
    case file_field::kFirstRowId:
      file.first_row_id = avro::read_long(decoder, type);
      break;
    case file_field::kReferencedDataFile:
      file.referenced_data_file = avro::read_bytes(decoder, type);
      break;
    case file_field::kContentOffset:
      file.content_offset = avro::read_long(decoder, type);
      break;
    case file_field::kContentSize:
      file.content_size_bytes = avro::read_long(decoder, type);
      break;
    default:
      read_statistics(decoder, id, type);
  }
}

void DataFileDecoder::read_partition(avro::Decoder& decoder, const avro::Type& record, Partition& partition) const {
  for (std::size_t i = 0; i < record.fields.size(); ++i) {
    const avro::Type& written = decoder.read_branch(*record.fields[i].type);
    if (!partition_places_[i]) {
      decoder.skip(written);
      continue;
    }
    const std::size_t place = *partition_places_[i];
    const PartitionField& field = spec_.fields[place];
    const Type& type = partition_types_[place];
    const bool has_length = fixed_has_length_ && type.id == TypeId::Fixed && written.kind == avro::Kind::Fixed;
    partition[place] = has_length ? std::string(decoder.read_bytes()) : read_partition_value(decoder, written, type);
    const bool type_is_known = type.id != TypeId::Unknown && field.transform.kind != Transform::Kind::Unknown;
    if (type_is_known && !is_value_of(type, partition[place])) {
      throw Error(ErrorKind::Corrupt, "The partition field '{}' holds an Avro {} that is not a value of the type {}",
                  printable(field.name), avro::to_string(written.kind), to_string(type));
    }
  }
}

void DataFileDecoder::read_statistics(avro::Decoder& decoder, FieldId map_id, const avro::Type& array) {
  const StatsPairs& pairs =
      *std::ranges::find(stats_maps_, map_id, [](const StatsPairs& each) { return each.map->id; });
  const StatsMap& map = *pairs.map;
  decoder.for_each_item(array, [&] {
    if (decoder.read_branch(*array.items).kind == avro::Kind::Null) {
      return;
    }
    Statistic statistic{.map = &map};
    bool is_known = true;
    for (const avro::Field& field : pairs.fields) {
      const avro::Type& type = decoder.read_branch(*field.type);
      if (type.kind == avro::Kind::Null) {
        is_known = false;
      } else if (&field == pairs.key) {
        statistic.column = avro::read_int(decoder, type);
      } else if (map.count != nullptr) {
        statistic.count = avro::read_long(decoder, type);
      } else {
        statistic.bound = avro::read_bytes(decoder, type);
      }
    }
    if (is_known && (selection_.all || std::ranges::binary_search(selection_.ids, statistic.column))) {
      check_room_for_item(statistics_.size());
      statistics_.push_back(statistic);
    }
  });
}

std::vector<ColumnStats> DataFileDecoder::group_statistics() {
  std::ranges::sort(statistics_, {}, &Statistic::column);
  std::vector<ColumnStats> columns;
  for (const Statistic& statistic : statistics_) {
    if (columns.empty() || columns.back().field_id != statistic.column) {
      columns.push_back({.field_id = statistic.column});
    }
    if (statistic.map->count != nullptr) {
      columns.back().*statistic.map->count = statistic.count;
    } else {
      columns.back().*statistic.map->bound = statistic.bound;
    }
  }
  return columns;
}

}  // namespace floeline::iceberg
