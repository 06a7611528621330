#include "data/merge/saved_rows.h"

#include <algorithm>

#include <arrow/buffer.h>
#include <arrow/record_batch.h>
#include <nlohmann/json.hpp>

#include "base/hash.h"
#include "exec/arrow_status.h"
#include "exec/batch_bytes.h"
#include "exec/stage.h"

namespace floeline::data {
namespace {

/// A file is a run of slices. Each is this, an IPC message, and a byte for each row if it has any deletes.
struct SliceHead {
  exec::Ordinal first;
  std::int64_t bytes;
  std::int64_t message_bytes;
  std::int64_t delete_flags;
};

using StoredSlice = std::pair<exec::Ordinal, exec::StoredBatch>;

std::vector<std::vector<const StoredSlice*>> group_slices(const Context& context, const ChangeSet& changes,
                                                          std::size_t first_split, std::size_t end_split) {
  std::vector<std::vector<const StoredSlice*>> groups;
  std::int64_t room = 0;
  for (const auto& [key, partition] : changes.partitions()) {
    for (const StoredSlice& slice : partition.batches) {
      if (slice.first < exec::first_ordinal_of(first_split) || slice.first >= exec::first_ordinal_of(end_split)) {
        continue;
      }
      if (room <= 0) {
        groups.emplace_back();
        room = context.tuning.split_bytes / 2;
      }
      groups.back().push_back(&slice);
      room -= slice.second.bytes;
    }
  }
  return groups;
}

std::shared_ptr<arrow::Buffer> read_checked(io::Storage& storage, const SavedRows::File& saved) {
  constexpr std::int64_t kMaxFileBytes = std::int64_t{8} << 30;
  const std::shared_ptr<io::InputFile> file = storage.open(saved.location);
  if (file->size() <= kMaxFileBytes) {
    std::shared_ptr<arrow::Buffer> bytes = exec::unwrap(arrow::AllocateBuffer(file->size()));
    file->read_at(0, bytes->mutable_span_as<char>());
    if (fingerprint(std::string_view(*bytes)).hex() == saved.fingerprint) {
      return bytes;
    }
  }
  throw Error(ErrorKind::Corrupt, "{} is not as it was saved", saved.location);
}

ChangeSet::PackedSlices find_slices(const std::shared_ptr<arrow::Buffer>& file) {
  ChangeSet::PackedSlices packed{.bytes = file};
  for (std::int64_t offset = 0; offset < file->size();) {
    const auto head = load<SliceHead>(file->data_as<char>() + offset);
    offset += sizeof head;
    packed.messages.push_back({.offset = offset, .length = head.message_bytes});
    offset += head.message_bytes;
    std::vector<bool> is_delete(file->data() + offset, file->data() + offset + head.delete_flags);
    offset += head.delete_flags;
    packed.slices.push_back({.first = head.first, .bytes = head.bytes, .is_delete = std::move(is_delete)});
  }
  return packed;
}

}  // namespace

SavedRows save_rows(const Context& context, const ChangeSet& changes, std::size_t first_split, std::size_t end_split,
                    io::Storage& storage, const std::string& folder) {
  const auto groups = group_slices(context, changes, first_split, end_split);
  SavedRows saved{.files = std::vector<SavedRows::File>(groups.size())};
  for (std::size_t split = first_split; split < end_split; ++split) {
    saved.split_rows.push_back(changes.numbering().rows_in(split));
  }
  exec::run_stage(context, "Saving rows", groups.size(), [&](std::size_t task) {
    const std::string location = fmt::format("{}/{}.rows", folder, context.random.uuid());
    const std::unique_ptr<io::OutputFile> file = storage.create(location);
    Fingerprinter fingerprinter;
    for (const StoredSlice* stored : groups[task]) {
      const ChangeSet::Slice slice = changes.slice(stored->first, stored->second);
      const auto message = exec::serialize_batch(slice.rows, exec::Packing::Lz4);
      const std::string flags =
          std::ranges::contains(slice.is_delete, true) ? std::string(std::from_range, slice.is_delete) : "";
      const SliceHead head{.first = slice.first,
                           .bytes = slice.bytes,
                           .message_bytes = message->size(),
                           .delete_flags = std::ssize(flags)};
      for (const std::string_view bytes : {bytes_of(head), std::string_view(*message), std::string_view(flags)}) {
        file->write(bytes);
        fingerprinter.add(bytes);
      }
    }
    saved.files[task] = {.location = location, .fingerprint = fingerprinter.result().hex(), .size_bytes = file->size()};
    file->finish();
  });
  return saved;
}

void restore_rows(ChangeSet& changes, io::Storage& storage, const SavedRows& saved) {
  changes.restore(saved.split_rows, saved.files.size(),
                  [&](std::size_t task) { return find_slices(read_checked(storage, saved.files[task])); });
}

void to_json(Json& json, const SavedRows& saved) {
  json = {{"split-rows", saved.split_rows}, {"files", Json::array()}};
  for (const SavedRows::File& file : saved.files) {
    json["files"].push_back({{"location", file.location}, {"fingerprint", file.fingerprint}});
  }
}

void from_json(const Json& json, SavedRows& saved) {
  saved = {.split_rows = json.at("split-rows")};
  for (const Json& file : json.at("files")) {
    saved.files.push_back({.location = file.at("location"), .fingerprint = file.at("fingerprint")});
  }
}

}  // namespace floeline::data
