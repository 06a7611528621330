#include "iceberg/manifests/manifest_list.h"

#include <algorithm>

#include "avro/container_reader.h"
#include "avro/container_writer.h"
#include "base/text.h"
#include "iceberg/manifests/data_file_decoder.h"

namespace floeline::iceberg {
namespace {

/// A header key of Floeline's own. It lets a reader detect a list that was truncated between two Avro blocks.
constexpr const char* kManifestCountKey = "floeline.manifest-count";

std::optional<std::int64_t> integer_in(const Properties& properties, std::string_view key) {
  const auto found = properties.find(key);
  return found == properties.end() ? std::nullopt : parse_integer(found->second);
}

ManifestContent parse_manifest_content(std::int64_t number) {
  if (number != 0 && number != 1) {
    throw Error(ErrorKind::Corrupt, "A manifest has the unknown content type {}", number);
  }
  return static_cast<ManifestContent>(number);
}

class ManifestFileDecoder {
 public:
  explicit ManifestFileDecoder(const avro::Type& type)
      : type_(type),
        fields_(type, {list_field::kPath, list_field::kLength, list_field::kSpecId},
                {list_field::kContent, list_field::kSequenceNumber, list_field::kMinSequenceNumber,
                 list_field::kAddedSnapshotId, list_field::kAddedFiles, list_field::kExistingFiles,
                 list_field::kDeletedFiles, list_field::kAddedRows, list_field::kExistingRows, list_field::kDeletedRows,
                 list_field::kPartitions, list_field::kKeyMetadata, list_field::kFirstRowId}) {
    if (const avro::Type* array = fields_.type_of(list_field::kPartitions);
        array != nullptr && array->kind != avro::Kind::Null) {
      summary_fields_ = avro::Projection(
          *avro::expect(*array, avro::Kind::Array).items, {},
          {list_field::kContainsNull, list_field::kContainsNan, list_field::kLowerBound, list_field::kUpperBound});
    }
  }

  ManifestFile read(avro::Decoder& decoder, SnapshotId listing_snapshot_id) const {
    avro::expect(decoder.read_branch(type_), avro::Kind::Record);
    ManifestFile manifest{.added_snapshot_id = listing_snapshot_id};
    fields_.read(decoder, [&](FieldId id, const avro::Type& type) {
      if (id == list_field::kPath) {
        manifest.path = avro::read_bytes(decoder, type);
      } else if (id == list_field::kKeyMetadata) {
        manifest.key_metadata = avro::read_bytes(decoder, type);
      } else if (id == list_field::kSpecId) {
        manifest.spec_id = avro::read_int(decoder, type);
      } else if (id == list_field::kPartitions) {
        manifest.partitions = read_summaries(decoder, type);
      } else {
        set_number(manifest, id, avro::read_long(decoder, type));
      }
    });
    return manifest;
  }

 private:
  static void set_number(ManifestFile& manifest, FieldId id, std::int64_t number) {
    // Some writers give -1 for a count that they do not know.
    const auto count = number < 0 ? std::nullopt : std::optional(number);
    switch (id) {
      case list_field::kLength:
        manifest.length_bytes = number;
        break;
      case list_field::kContent:
        manifest.content = parse_manifest_content(number);
        break;
      case list_field::kSequenceNumber:
        manifest.sequence_number = number;
        break;
      case list_field::kMinSequenceNumber:
        manifest.min_sequence_number = number;
        break;
      case list_field::kAddedSnapshotId:
        manifest.added_snapshot_id = number;
        break;
      case list_field::kAddedFiles:
        manifest.count(EntryStatus::Added).files = count;
        break;
      case list_field::kExistingFiles:
        manifest.count(EntryStatus::Existing).files = count;
        break;
      case list_field::kDeletedFiles:
        manifest.count(EntryStatus::Deleted).files = count;
        break;
      case list_field::kAddedRows:
        manifest.count(EntryStatus::Added).rows = count;
        break;
      case list_field::kExistingRows:
        manifest.count(EntryStatus::Existing).rows = count;
        break;
      case list_field::kDeletedRows:
        manifest.count(EntryStatus::Deleted).rows = count;
        break;
      default:
        manifest.first_row_id = count;
    }
  }

  std::vector<FieldSummary> read_summaries(avro::Decoder& decoder, const avro::Type& array) const {
    std::vector<FieldSummary> summaries;
    bool are_complete = true;
    decoder.for_each_item(array, [&] {
      check_room_for_item(summaries.size());
      FieldSummary& summary = summaries.emplace_back();
      std::optional<bool> contains_null;
      if (decoder.read_branch(*array.items).kind != avro::Kind::Null) {
        summary_fields_->read(decoder, [&](FieldId id, const avro::Type& type) {
          if (id == list_field::kContainsNull || id == list_field::kContainsNan) {
            (id == list_field::kContainsNull ? contains_null : summary.contains_nan) =
                avro::read_boolean(decoder, type);
          } else {
            (id == list_field::kLowerBound ? summary.lower_bound : summary.upper_bound) =
                avro::read_bytes(decoder, type);
          }
        });
      }
      summary.contains_null = contains_null.value_or(true);
      are_complete = are_complete && contains_null.has_value();
    });
    return are_complete ? std::move(summaries) : std::vector<FieldSummary>();
  }

  const avro::Type& type_;
  avro::Projection fields_;
  std::optional<avro::Projection> summary_fields_;
};

/// Whether a block ended by being full: Avro libraries end one with the record that reaches either of these sizes.
bool filled_block(std::int64_t block_bytes, std::int64_t record_bytes) {
  return std::ranges::any_of(std::array{16'000, 64'000},
                             [&](int full) { return block_bytes >= full && block_bytes - record_bytes < full; });
}

// Throws if the list looks truncated. Other engines' summary totals are sometimes wrong, so a shortfall against them
// counts only if the list is empty or ends with a full block, as a truncated one would.
void check_whole(const Snapshot& snapshot, const avro::Metadata& header, std::span<const ManifestFile> manifests,
                 bool ends_with_full_block) {
  const std::int64_t total_files = integer_in(snapshot.summary, "total-data-files").value_or(0);
  if (std::ssize(manifests) < integer_in(header, kManifestCountKey).value_or(total_files > 0 ? 1 : 0)) {
    throw Error(ErrorKind::Corrupt, "The manifest list is cut short after {}",
                format_count(std::ssize(manifests), "manifest"));
  }
  if (header.contains(kManifestCountKey) || !ends_with_full_block) {
    return;
  }
  std::int64_t listed_files = 0;
  for (const ManifestFile& manifest : manifests) {
    if (!manifest.has_all_counts()) {
      return;
    }
    if (manifest.content == ManifestContent::Data) {
      listed_files = checked_sum(listed_files, *manifest.count(EntryStatus::Added).files);
      listed_files = checked_sum(listed_files, *manifest.count(EntryStatus::Existing).files);
    }
  }
  if (listed_files < total_files) {
    throw Error(ErrorKind::Corrupt, "The manifest list is cut short: it has {}, but its snapshot's summary counts {}",
                format_count(listed_files, "data file"), format_count(total_files));
  }
}

std::vector<ManifestFile> read_list(const Table& table, const Snapshot& snapshot) {
  auto file = table.storage->open(snapshot.manifest_list);
  try {
    avro::ContainerReader container(std::move(file));
    const ManifestFileDecoder decoder(container.schema());
    std::vector<ManifestFile> manifests;
    std::int64_t block_bytes = 0;
    bool ends_with_full_block = false;
    while (avro::Decoder* record = container.next()) {
      const std::int64_t bytes_left = record->remaining_bytes();
      block_bytes = std::max(block_bytes, bytes_left);
      if (manifests.size() == kMaxManifests) {
        throw Error(ErrorKind::Corrupt, "The list has more than {}", format_count(kMaxManifests, "manifest"));
      }
      ManifestFile& manifest = manifests.emplace_back(decoder.read(*record, snapshot.id));
      if (manifest.partitions.size() != table.metadata->spec(manifest.spec_id).fields.size()) {
        manifest.partitions = std::vector<FieldSummary>();
      }
      if (record->remaining_bytes() == 0) {
        ends_with_full_block = filled_block(std::exchange(block_bytes, 0), bytes_left);
      }
    }
    check_whole(snapshot, container.metadata(), manifests, ends_with_full_block);
    return manifests;
  } catch (const Error& error) {
    throw error.at(snapshot.manifest_list);
  }
}

ManifestFile describe_embedded(const Table& table, const Snapshot& snapshot, const std::string& path) {
  const auto file = table.storage->open(path);
  try {
    const avro::ContainerReader container(file);
    const std::int64_t spec_id = integer_in(container.metadata(), "partition-spec-id").value_or(0);
    if (!std::in_range<int>(spec_id)) {
      throw Error(ErrorKind::Corrupt, "The partition spec id {} is out of range", spec_id);
    }
    return {.path = path,
            .length_bytes = file->size(),
            .spec_id = table.metadata->spec(static_cast<int>(spec_id)).id,
            .added_snapshot_id = snapshot.id};
  } catch (const Error& error) {
    throw error.at(path);
  }
}

void write_summaries(avro::Encoder& encoder, std::span<const FieldSummary> summaries) {
  encoder.write_items(summaries, [&](const FieldSummary& summary) {
    encoder.write_boolean(summary.contains_null);
    if (encoder.write_presence(summary.contains_nan.has_value())) {
      encoder.write_boolean(*summary.contains_nan);
    }
    encoder.write_optional_bytes(summary.lower_bound);
    encoder.write_optional_bytes(summary.upper_bound);
  });
}

void write_manifest_file(avro::Encoder& encoder, const ManifestFile& manifest, const TableMetadata& metadata) {
  ensure(manifest.has_all_counts(), "a listed manifest has been counted");
  encoder.write_bytes(manifest.path);
  encoder.write_long(manifest.length_bytes);
  encoder.write_long(manifest.spec_id);
  encoder.write_long(std::to_underlying(manifest.content));
  encoder.write_long(manifest.sequence_number);
  encoder.write_long(manifest.min_sequence_number);
  encoder.write_long(manifest.added_snapshot_id);
  for (const auto measure : {&EntryCounts::files, &EntryCounts::rows}) {
    for (const EntryStatus status : {EntryStatus::Added, EntryStatus::Existing, EntryStatus::Deleted}) {
      encoder.write_long(*(manifest.count(status).*measure));
    }
  }
  if (encoder.write_presence(manifest.partitions.size() == metadata.spec(manifest.spec_id).fields.size())) {
    write_summaries(encoder, manifest.partitions);
  }
  encoder.write_optional_bytes(manifest.key_metadata);
  if (metadata.format_version >= 3) {
    encoder.write_optional_long(manifest.first_row_id);
  }
}

}  // namespace

std::vector<ManifestFile> read_manifest_list(const Context& context, const Table& table, const Snapshot* snapshot) {
  if (snapshot == nullptr) {
    return {};
  }
  check_readable(*table.metadata);
  if (!snapshot->manifest_list.empty()) {
    return read_list(table, *snapshot);
  }
  std::vector<ManifestFile> manifests(snapshot->manifests.size());
  context.pool.for_each(manifests.size(), [&](std::size_t i) {
    manifests[i] = describe_embedded(table, *snapshot, snapshot->manifests[i]);
  });
  return manifests;
}

void write_manifest_list(const Table& table, const Snapshot& snapshot, std::span<const ManifestFile> manifests) {
  const TableMetadata& metadata = *table.metadata;
  avro::Metadata header = {{"snapshot-id", std::to_string(snapshot.id)},
                           {"parent-snapshot-id", snapshot.parent_id ? std::to_string(*snapshot.parent_id) : "null"},
                           {"sequence-number", std::to_string(snapshot.sequence_number)},
                           {"format-version", std::to_string(metadata.format_version)},
                           {kManifestCountKey, std::to_string(manifests.size())}};
  if (snapshot.first_row_id) {
    header["first-row-id"] = std::to_string(*snapshot.first_row_id);
  }
  avro::ContainerWriter container(*table.storage, snapshot.manifest_list,
                                  manifest_list_avro_schema(metadata.format_version), manifest_codec(metadata),
                                  std::move(header));
  for (const ManifestFile& manifest : manifests) {
    write_manifest_file(container.next(), manifest, metadata);
  }
  container.finish();
}

}  // namespace floeline::iceberg
