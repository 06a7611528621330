#include "maintenance/manifests/entry_buffer.h"

#include "avro/decoder.h"

namespace floeline::maintenance {
namespace {

/// Entries are read back only once, so beyond this the operating system's page cache serves as well as memory.
constexpr std::size_t kMostHeldBytes = std::size_t{32} << 20;

/// Lists the stored fields of an entry once, for both writing and reading.
template <typename Entry, typename Transfer>
void transfer_entry(Entry& entry, Transfer transfer) {
  auto& file = entry.file;
  transfer(entry.snapshot_id, entry.file_sequence_number, file.content, file.format, file.path, file.record_count,
           file.size_bytes, file.stats, file.split_offsets, file.equality_ids, file.sort_order_id, file.key_metadata,
           file.referenced_data_file, file.content_offset, file.content_size_bytes, file.first_row_id,
           file.data_sequence_number);
}

template <typename Stats, typename Transfer>
void transfer_stats(Stats& stats, Transfer transfer) {
  transfer(stats.field_id, stats.size_bytes, stats.value_count, stats.null_count, stats.nan_count, stats.lower_bound,
           stats.upper_bound);
}

struct EntryEncoder {
  avro::Encoder& encoder;

  void operator()(const auto&... values) const { (write(values), ...); }

  template <typename Number>
  void write(Number number) const {
    encoder.write_long(static_cast<std::int64_t>(number));
  }
  void write(const std::string& bytes) const { encoder.write_bytes(bytes); }
  void write(const iceberg::ColumnStats& stats) const { transfer_stats(stats, *this); }
  template <typename T>
  void write(const std::optional<T>& value) const {
    if (encoder.write_presence(value.has_value())) {
      write(*value);
    }
  }
  template <typename T>
  void write(const std::vector<T>& values) const {
    write(values.size());
    for (const T& value : values) {
      write(value);
    }
  }
};

struct EntryDecoder {
  avro::Decoder& decoder;

  void operator()(auto&... values) const { (read(values), ...); }

  template <typename Number>
  void read(Number& number) const {
    number = static_cast<Number>(decoder.read_long());
  }
  void read(std::string& bytes) const { bytes = decoder.read_bytes(); }
  void read(iceberg::ColumnStats& stats) const { transfer_stats(stats, *this); }
  template <typename T>
  void read(std::optional<T>& value) const {
    if (decoder.read_long() == 0) {
      value.reset();
    } else {
      read(value ? *value : value.emplace());
    }
  }
  template <typename T>
  void read(std::vector<T>& values) const {
    values.resize(decoder.read_long());
    for (T& value : values) {
      read(value);
    }
  }
};

}  // namespace

EntryBuffer::EntryBuffer(const Context& context) : memory_(context.memory), spill_(context) {}

void EntryBuffer::encode(const iceberg::ManifestEntry& entry, avro::Encoder& list) {
  transfer_entry(entry, EntryEncoder{list});
}

std::vector<EntryBuffer::Place> EntryBuffer::store(std::span<const avro::Encoder> lists) {
  std::string bytes;
  std::vector<Place> places;
  for (const avro::Encoder& list : lists) {
    places.push_back({.offset = std::ssize(bytes), .length = std::ssize(list.bytes())});
    bytes += list.bytes();
  }
  std::optional<std::int64_t> start;
  if (const std::scoped_lock lock(mutex_);
      held_.size() + bytes.size() <= kMostHeldBytes && memory_.try_grow(std::ssize(bytes))) {
    start = INT64_MIN + std::ssize(held_);
    held_ += bytes;
  }
  if (!start) {
    start = spill_.append(bytes).offset;
  }
  for (Place& place : places) {
    place.offset += *start;
  }
  return places;
}

void EntryBuffer::read(Place place, iceberg::ManifestEntry& entry, const std::function<void()>& visit) const {
  std::string bytes(place.length, '\0');
  if (place.offset < 0) {
    const std::scoped_lock lock(mutex_);
    held_.copy(bytes.data(), bytes.size(), place.offset - INT64_MIN);
  } else {
    spill_.read(place, bytes.data());
  }
  for (avro::Decoder decoder(bytes); decoder.remaining_bytes() > 0;) {
    transfer_entry(entry, EntryDecoder{decoder});
    visit();
  }
}

}  // namespace floeline::maintenance
