#include "formats/records/record_chunk.h"

namespace floeline::formats {

void RecordChunk::add(const kafka::Record& record) {
  const auto size_of_part = [](const std::optional<std::string_view>& part) {
    return part ? static_cast<std::int32_t>(part->size()) : -1;
  };
  if (entries_.empty()) {
    bytes_.reserve(kFullBytes);
  }
  entries_.push_back({.offset = record.offset,
                      .timestamp_ms = record.timestamp_ms,
                      .start = bytes_.size(),
                      .key_bytes = size_of_part(record.key),
                      .value_bytes = size_of_part(record.value),
                      .partition = record.partition,
                      .is_key_change = record.is_key_change});
  bytes_.append(record.key.value_or("")).append(record.value.value_or(""));
}

kafka::Record RecordChunk::operator[](std::size_t index) const {
  const Entry& entry = entries_[index];
  const auto part = [&](std::size_t start, std::int32_t size) {
    return size < 0 ? std::nullopt : std::optional(std::string_view(bytes_).substr(start, size));
  };
  return {.partition = entry.partition,
          .offset = entry.offset,
          .timestamp_ms = entry.timestamp_ms,
          .key = part(entry.start, entry.key_bytes),
          .value = part(entry.start + std::max(entry.key_bytes, 0), entry.value_bytes),
          .is_key_change = entry.is_key_change};
}

void UnavailableColumns::add(const UnavailableColumns& other) {
  by_placeholder.insert_range(other.by_placeholder);
  by_null.insert_range(other.by_null);
}

void DecodedBatch::note(const DecodedRecords& chunk) {
  wants_other_columns |= chunk.wants_other_columns;
  deletes += chunk.deletes;
  has_before_images |= chunk.has_before_images;
  warning = warning.empty() ? chunk.warning : warning;
  unavailable.add(chunk.unavailable);
  marks.append_range(chunk.marks);
}

}  // namespace floeline::formats
