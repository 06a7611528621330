#include "iceberg/manifests/manifest_writer.h"

#include <algorithm>
#include <limits>

#include "base/error.h"
#include "iceberg/manifests/manifest_schema.h"
#include "iceberg/metadata/metadata_json.h"
#include "iceberg/metadata/metrics_mode.h"

namespace floeline::iceberg {
namespace {

constexpr std::int64_t kDefaultTargetSizeBytes = std::int64_t{8} << 20;

/// Readers bind the spec to the header's schema, so that schema needs every source column, even dropped ones.
const Schema& schema_for_header(const TableMetadata& metadata, const Schema& schema, const PartitionSpec& spec) {
  const auto has_sources = [&](const Schema& candidate) {
    return std::ranges::all_of(spec.fields, [&](const PartitionField& field) {
      return field.transform.kind == Transform::Kind::Void || candidate.find(field.source_id) != nullptr;
    });
  };
  if (has_sources(schema)) {
    return schema;
  }
  const auto older = std::find_if(metadata.schemas.rbegin(), metadata.schemas.rend(), has_sources);
  return older != metadata.schemas.rend() ? *older : schema;
}

void write_decimal(avro::Encoder& encoder, int precision, Int128 unscaled) {
  const int size_bytes = decimal_size_bytes(precision);
  const Int128 sign = unscaled >> (8 * size_bytes - 1);
  ensure(sign == 0 || sign == -1, "a decimal partition value fits its precision");
  std::string bytes(bytes_of(unscaled).substr(0, size_bytes));
  std::ranges::reverse(bytes);
  encoder.write_fixed(bytes);
}

void write_partition_value(avro::Encoder& encoder, const Type& type, const Value& value) {
  ensure(is_value_of(type, value), "a partition value is of its field's type");
  if (!has_ordered_values(type) || !encoder.write_presence(!is_null(value))) {
    return;
  }
  switch (type.id) {
    case TypeId::Boolean:
      return encoder.write_boolean(std::get<bool>(value));
    case TypeId::Float:
      return encoder.write_float(static_cast<float>(std::get<double>(value)));
    case TypeId::Double:
      return encoder.write_double(std::get<double>(value));
    case TypeId::Decimal:
      return write_decimal(encoder, type.precision, std::get<Int128>(value));
    case TypeId::String:
    case TypeId::Binary:
    case TypeId::Fixed:
      return encoder.write_bytes(std::get<std::string>(value));
    case TypeId::Uuid:
      return encoder.write_fixed(std::get<std::string>(value));
    case TypeId::Int:
    case TypeId::Date:
      ensure(std::in_range<std::int32_t>(std::get<std::int64_t>(value)), "an int partition value fits 32 bits");
      [[fallthrough]];
    default:
      return encoder.write_long(std::get<std::int64_t>(value));
  }
}

void write_statistics(avro::Encoder& encoder, const StatsMap& map, std::span<const ColumnStats> columns) {
  const auto is_known = [&](const ColumnStats& column) {
    return map.count != nullptr ? (column.*map.count).has_value() : (column.*map.bound).has_value();
  };
  const std::int64_t known = std::ranges::count_if(columns, is_known);
  if (!encoder.write_presence(known > 0)) {
    return;
  }
  encoder.write_long(known);
  for (const ColumnStats& column : columns) {
    if (!is_known(column)) {
      continue;
    }
    encoder.write_long(column.field_id);
    if (map.count != nullptr) {
      encoder.write_long(*(column.*map.count));
    } else {
      encoder.write_bytes(*(column.*map.bound));
    }
  }
  encoder.write_long(0);
}

template <typename Integer>
void write_integers(avro::Encoder& encoder, const std::vector<Integer>& integers) {
  if (encoder.write_presence(!integers.empty())) {
    encoder.write_items(integers, [&](Integer integer) { encoder.write_long(integer); });
  }
}

}  // namespace

std::int64_t manifest_target_size_bytes(const TableMetadata& metadata) {
  return metadata.integer_property("commit.manifest.target-size-bytes", kDefaultTargetSizeBytes);
}

void ManifestWriter::FieldValues::add(const Value& value) {
  if (is_null(value)) {
    has_null = true;
  } else if (is_nan(value)) {
    has_nan = true;
  } else {
    if (is_null(lower) || compare(value, lower) < 0) {
      lower = value;
    }
    if (compare(value, upper) > 0) {
      upper = value;
    }
  }
}

FieldSummary ManifestWriter::FieldValues::summarize(const Type& type) const {
  FieldSummary summary{.contains_null = has_null, .contains_nan = has_nan};
  if (!is_null(lower)) {
    summary.lower_bound = to_bytes(type, lower);
    summary.upper_bound = to_bytes(type, upper);
  }
  return summary;
}

ManifestWriter::ManifestWriter(const Table& table, const Schema& schema, int spec_id, ManifestContent content,
                               std::string name)
    : table_(table),
      spec_(table.metadata->spec(spec_id)),
      content_(content),
      name_(std::move(name)),
      partition_types_(partition_types_under(*table.metadata, spec_, schema)),
      target_size_bytes_(manifest_target_size_bytes(*table.metadata)) {
  if (!has_known_partition_types(*table.metadata, spec_)) {
    throw Error(ErrorKind::Unsupported,
                "Files in partition spec {} of {} cannot be changed: it has an unknown transform or source column",
                spec_id, table.name)
        .with_hint("Rewrite those files into the current spec with the engine that wrote them.");
  }
  const Schema& header_schema = schema_for_header(*table.metadata, schema, spec_);
  header_ = {{"schema", serialize_schema(header_schema)},
             {"schema-id", std::to_string(header_schema.id)},
             {"partition-spec", serialize_partition_fields(spec_)},
             {"partition-spec-id", std::to_string(spec_id)},
             {"format-version", std::to_string(table.metadata->format_version)},
             {"content", content == ManifestContent::Data ? "data" : "deletes"}};
}

void ManifestWriter::open() {
  const TableMetadata& metadata = *table_.metadata;
  manifests_.push_back({.path = metadata.metadata_location(fmt::format("{}-m{}.avro", name_, manifests_.size())),
                        .spec_id = spec_.id,
                        .content = content_,
                        .min_sequence_number = std::numeric_limits<std::int64_t>::max(),
                        .counts = kNoEntries});
  partition_values_.assign(spec_.fields.size(), {});
  container_.emplace(*table_.storage, manifests_.back().path,
                     manifest_avro_schema(metadata.format_version, spec_, partition_types_), manifest_codec(metadata),
                     header_);
}

void ManifestWriter::close() {
  ManifestFile& manifest = manifests_.back();
  manifest.length_bytes = container_->finish();
  container_.reset();
  for (std::size_t i = 0; i < partition_values_.size(); ++i) {
    // A summary without bounds would say that every value is NULL, so the manifest gets no summaries at all.
    if (bounds_mislead_java(partition_types_[i], partition_values_[i].lower, partition_values_[i].upper)) {
      manifest.partitions.clear();
      return;
    }
    manifest.partitions.push_back(partition_values_[i].summarize(partition_types_[i]));
  }
}

void ManifestWriter::add(const ManifestEntry& entry) {
  const DataFile& file = entry.file;
  ensure(file.spec_id == spec_.id && file.partition.size() == spec_.fields.size(), "a file has its manifest's spec");
  ensure(manifest_content_of(file) == content_, "a manifest holds either data files or delete files");
  if (!container_) {
    open();
  }
  avro::Encoder& encoder = container_->next();
  const bool is_added = entry.status == EntryStatus::Added;
  const bool inherits = is_added && !(file.data_sequence_number < entry.file_sequence_number);
  encoder.write_long(std::to_underlying(entry.status));
  encoder.write_optional_long(entry.snapshot_id);
  encoder.write_optional_long(inherits ? std::nullopt : std::optional(file.data_sequence_number));
  encoder.write_optional_long(is_added ? std::nullopt : entry.file_sequence_number);
  write_file(encoder, entry);

  ManifestFile& manifest = manifests_.back();
  manifest.add_to_counts(entry);
  if (!inherits && entry.status != EntryStatus::Deleted) {
    manifest.min_sequence_number = std::min(manifest.min_sequence_number, file.data_sequence_number);
  }
  for (std::size_t i = 0; i < file.partition.size(); ++i) {
    partition_values_[i].add(file.partition[i]);
  }
  if (container_->size_bytes() >= target_size_bytes_) {
    close();
  }
}

void ManifestWriter::write_file(avro::Encoder& encoder, const ManifestEntry& entry) const {
  const DataFile& file = entry.file;
  const bool is_v3 = table_.metadata->format_version >= 3;
  encoder.write_long(std::to_underlying(file.content));
  encoder.write_bytes(file.path);
  encoder.write_bytes(kFileFormatNames[std::to_underlying(file.format)]);
  for (std::size_t i = 0; i < file.partition.size(); ++i) {
    write_partition_value(encoder, partition_types_[i], file.partition[i]);
  }
  encoder.write_long(file.record_count);
  encoder.write_long(file.size_bytes);
  for (const StatsMap& map : kStatsMaps) {
    write_statistics(encoder, map, file.stats);
  }
  encoder.write_optional_bytes(file.key_metadata);
  write_integers(encoder, file.split_offsets);
  write_integers(encoder, file.equality_ids);
  encoder.write_optional_long(file.sort_order_id);
  if (is_v3) {
    encoder.write_optional_long(entry.status == EntryStatus::Added ? std::nullopt : file.first_row_id);
  }
  encoder.write_optional_bytes(file.referenced_data_file);
  if (is_v3) {
    encoder.write_optional_long(file.content_offset);
    encoder.write_optional_long(file.content_size_bytes);
  }
}

std::vector<ManifestFile> ManifestWriter::finish() {
  if (container_) {
    close();
  }
  return std::move(manifests_);
}

void assign_to(const Snapshot& snapshot, ManifestFile& manifest) {
  manifest.added_snapshot_id = snapshot.id;
  manifest.sequence_number = snapshot.sequence_number;
  manifest.min_sequence_number = std::min(manifest.min_sequence_number, snapshot.sequence_number);
}

}  // namespace floeline::iceberg
