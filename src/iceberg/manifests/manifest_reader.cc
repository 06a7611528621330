#include "iceberg/manifests/manifest_reader.h"

#include "base/text.h"

namespace floeline::iceberg {
namespace {

EntryStatus parse_status(std::int64_t number) {
  if (number < 0 || number > std::to_underlying(EntryStatus::Deleted)) {
    throw Error(ErrorKind::Corrupt, "An entry has the unknown status {}", number);
  }
  return static_cast<EntryStatus>(number);
}

/// Describes what is wrong with a live file's entry. Null if the entry is valid.
const char* flaw_of(const DataFile& file, ManifestContent content) {
  if (manifest_content_of(file) != content) {
    return content == ManifestContent::Data ? "is a delete file among data files" : "is a data file among delete files";
  }
  if (file.record_count < 0 || file.size_bytes < 0 || file.first_row_id.value_or(0) < 0) {
    return "has a negative record count, size or first row id";
  }
  if (file.content == FileContent::EqualityDeletes && file.equality_ids.empty()) {
    return "holds equality deletes but names no column";
  }
  if (file.is_deletion_vector() && (file.content != FileContent::PositionDeletes || !file.referenced_data_file ||
                                    !file.content_offset || !file.content_size_bytes)) {
    return "is a Puffin file but does not describe a deletion vector in full";
  }
  return nullptr;
}

}  // namespace

ManifestReader::ManifestReader(const Context& context, const Table& table, const ManifestFile& manifest,
                               StatsSelection stats)
    : context_(context), manifest_(manifest) {
  context.throw_if_stopped();
  auto file = table.storage->open(manifest.path);
  try {
    start(file, *table.metadata, stats);
    if (!files_->fixed_places().empty()) {
      const bool has_lengths = reads_with_lengths_before_fixed();
      start(std::move(file), *table.metadata, std::move(stats));
      if (has_lengths) {
        files_->expect_lengths_before_fixed();
      }
    }
  } catch (const Error& error) {
    throw error.at(manifest.path);
  }
}

void ManifestReader::start(std::shared_ptr<io::InputFile> file, const TableMetadata& metadata, StatsSelection stats) {
  container_.emplace(std::move(file));
  fields_ =
      avro::Projection(container_->schema(), {entry_field::kStatus, entry_field::kDataFile},
                       {entry_field::kSnapshotId, entry_field::kSequenceNumber, entry_field::kFileSequenceNumber});
  files_.emplace(*fields_->type_of(entry_field::kDataFile), metadata, manifest_.spec_id, std::move(stats));
  next_row_id_ = manifest_.first_row_id;
  entries_read_ = {};
}

// Nothing in the file says whether `fixed` values have a length before them, and the wrong guess can decode too. So
// this reads the whole file with lengths, and checks the values against the manifest list's bounds.
bool ManifestReader::reads_with_lengths_before_fixed() {
  files_->expect_lengths_before_fixed();
  const auto is_within_bounds = [&](std::size_t place) {
    const auto* value = std::get_if<std::string>(&entry_.file.partition[place]);
    if (value == nullptr || place >= manifest_.partitions.size()) {
      return true;
    }
    const FieldSummary& summary = manifest_.partitions[place];
    return summary.lower_bound.value_or(*value) <= *value && *value <= summary.upper_bound.value_or(*value);
  };
  try {
    while (avro::Decoder* decoder = container_->next()) {
      read_entry(*decoder);
      if (!std::ranges::all_of(files_->fixed_places(), is_within_bounds)) {
        return false;
      }
    }
    return true;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Corrupt) {
      throw;
    }
    return false;
  }
}

ManifestEntry* ManifestReader::next() {
  try {
    avro::Decoder* decoder = container_->next();
    if (decoder == nullptr) {
      check_whole();
      return nullptr;
    }
    entry_bytes_ = decoder->remaining_bytes();
    read_entry(*decoder);
    entry_bytes_ -= decoder->remaining_bytes();
    return &entry_;
  } catch (const Error& error) {
    throw error.at(manifest_.path);
  }
}

void ManifestReader::read_entry(avro::Decoder& decoder) {
  avro::expect(decoder.read_branch(container_->schema()), avro::Kind::Record);
  std::optional<std::int64_t> sequence_number;
  entry_.snapshot_id = manifest_.added_snapshot_id;
  entry_.file_sequence_number.reset();
  fields_->read(decoder, [&](FieldId id, const avro::Type& type) {
    switch (id) {
      case entry_field::kStatus:
        entry_.status = parse_status(avro::read_long(decoder, type));
        break;
      case entry_field::kSnapshotId:
        entry_.snapshot_id = avro::read_long(decoder, type);
        break;
      case entry_field::kSequenceNumber:
        sequence_number = avro::read_long(decoder, type);
        break;
      case entry_field::kFileSequenceNumber:
        entry_.file_sequence_number = avro::read_long(decoder, type);
        break;
      default:
        entry_.file = files_->read(decoder);
    }
  });
  ++entries_read_[std::to_underlying(entry_.status)];
  const char* flaw = entry_.status == EntryStatus::Deleted ? nullptr : flaw_of(entry_.file, manifest_.content);
  if (flaw != nullptr) {
    throw Error(ErrorKind::Corrupt, "The entry for {} {}", printable(entry_.file.path, 500), flaw);
  }
  inherit(sequence_number);
}

void ManifestReader::inherit(std::optional<std::int64_t> sequence_number) {
  DataFile& file = entry_.file;
  const bool is_live = entry_.status != EntryStatus::Deleted;
  // An entry written before an upgrade from v1 has the sequence number 0, whatever its status.
  if (entry_.status == EntryStatus::Added || manifest_.sequence_number == 0) {
    sequence_number = sequence_number.value_or(manifest_.sequence_number);
    entry_.file_sequence_number = entry_.file_sequence_number.value_or(manifest_.sequence_number);
  } else if (!sequence_number && is_live && fields_->type_of(entry_field::kSequenceNumber) != nullptr) {
    throw Error(ErrorKind::Corrupt, "The existing entry for {} has no sequence number, so its deletes are unknown",
                printable(file.path, 500));
  }
  file.data_sequence_number = sequence_number.value_or(0);

  if (next_row_id_ && !file.first_row_id && is_live && file.content == FileContent::Data) {
    file.first_row_id = next_row_id_;
    next_row_id_ = checked_sum(*next_row_id_, file.record_count);
  }
}

// A manifest truncated between two blocks is valid Avro, so only the manifest list's counts and length reveal it.
void ManifestReader::check_whole() const {
  constexpr std::array<std::string_view, 3> kNouns = {"existing file", "added file", "deleted file"};
  bool is_counted = true;
  for (std::size_t i = 0; i < kNouns.size(); ++i) {
    const std::optional<std::int64_t> listed = manifest_.counts[i].files;
    is_counted = is_counted && listed;
    if (listed && entries_read_[i] < *listed) {
      throw Error(ErrorKind::Corrupt, "The manifest is cut short: it has {}, but the manifest list counts {}",
                  format_count(entries_read_[i], kNouns[i]), format_count(*listed));
    }
  }
  const std::int64_t size_bytes = container_->bytes_consumed();
  if (size_bytes < manifest_.length_bytes && !is_counted) {
    throw Error(ErrorKind::Corrupt, "The manifest is cut short: it has {} bytes, but the manifest list records {}",
                size_bytes, manifest_.length_bytes);
  }
  if (size_bytes != manifest_.length_bytes) {
    context_.events.warn("{} has {} bytes, but its manifest list records {}. It was read as it is.", manifest_.path,
                         size_bytes, manifest_.length_bytes);
  }
}

}  // namespace floeline::iceberg
