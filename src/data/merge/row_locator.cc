#include "data/merge/row_locator.h"

#include <algorithm>
#include <numeric>
#include <unordered_set>

#include <arrow/record_batch.h>

#include "exec/encoded_rows.h"
#include "exec/exchange/hash_exchange.h"
#include "exec/stage.h"

namespace floeline::data {

/// One file's rows, grouped by the top bits of their keys' hashes: nine bytes a row.
class RowLocator::FileEntry {
 public:
  static constexpr std::int64_t kRowsPerBucket = 4;

  static std::int64_t bytes_for(std::int64_t rows) {
    constexpr std::int64_t kOverheadBytes = 512;
    return (rows * std::int64_t{sizeof(Slot)}) + (rows / kRowsPerBucket * 4) + kOverheadBytes;
  }

  FileEntry(MemoryBudget& budget, std::int64_t bytes) : memory(budget), bytes(bytes) {}

  void fill(std::span<const std::uint64_t> hashes) {
    const std::size_t buckets = (hashes.size() / kRowsPerBucket) + 1;
    starts_.assign(buckets + 1, 0);
    for (const std::uint64_t hash : hashes) {
      ++starts_[exec::slot_of(hash, buckets)];
    }
    // Each element starts as its bucket's end, and counts down to its start as the bucket fills.
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    slots_.resize(hashes.size());
    for (std::uint32_t position = 0; position < hashes.size(); ++position) {
      slots_[--starts_[exec::slot_of(hashes[position], buckets)]] = {static_cast<std::uint32_t>(hashes[position]),
                                                                     position};
    }
  }

  [[nodiscard]] std::shared_ptr<iceberg::PositionSet> find(std::span<const std::uint64_t> hashes) const {
    std::vector<std::int64_t> positions;
    for (const std::uint64_t hash : hashes) {
      const std::size_t bucket = exec::slot_of(hash, starts_.size() - 1);
      for (std::uint32_t slot = starts_[bucket]; slot < starts_[bucket + 1]; ++slot) {
        if (slots_[slot].low_hash == static_cast<std::uint32_t>(hash)) {
          positions.push_back(slots_[slot].position);
        }
      }
    }
    std::ranges::sort(positions);
    auto found = std::make_shared<iceberg::PositionSet>();
    found->add(positions);
    return found;
  }

  Reservation memory;
  std::int64_t bytes;

 private:
  struct Slot {
    std::uint32_t low_hash;
    std::uint32_t position;
  };

  std::vector<std::uint32_t> starts_;
  std::vector<Slot> slots_;
};

RowLocator::RowLocator(const Context& context) : context_(context) {}
RowLocator::~RowLocator() = default;

/// Frees the entries of removed files. That needs an unfiltered plan, which is made only if a snapshot removed files.
void RowLocator::forget_dead_files(const iceberg::Table& table) {
  const iceberg::Snapshot* head = table.metadata->head();
  const std::vector<const iceberg::Snapshot*> ancestry = table.metadata->ancestry(head);
  const auto swept = std::ranges::find_if(ancestry, [&](const auto* snapshot) { return snapshot->id == swept_; });
  const bool has_lost_files =
      swept == ancestry.end() || std::any_of(ancestry.begin(), swept, [](const iceberg::Snapshot* snapshot) {
        return snapshot->summary.contains("deleted-data-files");
      });
  if (has_lost_files && !entries_.empty()) {
    std::unordered_set<std::string> live;
    for (iceberg::LiveFile& file : iceberg::plan_scan(context_, table, head, table.metadata->schema())) {
      live.insert(std::move(file.file.path));
    }
    std::erase_if(entries_, [&](const auto& entry) {
      const bool is_dead = !live.contains(entry.first);
      memory_bytes_ -= is_dead ? entry.second->bytes : 0;
      return is_dead;
    });
  }
  swept_ = head == nullptr ? std::nullopt : std::optional(head->id);
}

void RowLocator::index_new_files(const iceberg::Table& table, std::span<const iceberg::LiveFile> files) {
  std::vector<std::pair<const iceberg::DataFile*, std::unique_ptr<FileEntry>>> fresh;
  std::int64_t fresh_bytes = 0;
  for (const iceberg::LiveFile& live : files) {
    if (live.file.record_count < 0 || live.file.record_count >= UINT32_MAX || entries_.contains(live.file.path)) {
      continue;
    }
    auto entry = std::make_unique<FileEntry>(context_.memory, FileEntry::bytes_for(live.file.record_count));
    // The index takes at most half of the buffer memory, and leaves the rest to rows that wait between stages.
    if (memory_bytes_ + fresh_bytes + entry->bytes <= context_.memory.buffer_bytes() / 2 &&
        entry->memory.try_grow(entry->bytes)) {
      fresh_bytes += entry->bytes;
      fresh.emplace_back(&live.file, std::move(entry));
    }
  }
  const FileReader reader(context_, table, {.fields = key_});
  exec::run_stage(context_, "Indexing keys", fresh.size(), [&](std::size_t i) {
    std::vector<std::uint64_t> hashes;
    exec::BatchStream stream = reader.read(*fresh[i].first, key_);
    while (const exec::Batch batch = stream()) {
      std::ranges::copy(exec::EncodedRows(batch->columns()).hashes(), std::back_inserter(hashes));
    }
    fresh[i].second->fill(hashes);
  });
  for (auto& [file, entry] : fresh) {
    entries_[file->path] = std::move(entry);
  }
  memory_bytes_ += fresh_bytes;
}

std::vector<std::shared_ptr<const iceberg::PositionSet>> RowLocator::narrow(const iceberg::Table& table,
                                                                            const std::vector<iceberg::Field>& key,
                                                                            std::vector<std::uint64_t> hashes,
                                                                            std::vector<iceberg::LiveFile>& files) {
  if (std::exchange(key_, key) != key) {
    entries_.clear();
    memory_bytes_ = 0;
  }
  forget_dead_files(table);
  index_new_files(table, files);
  // Sorted hashes go through each file's index from front to back.
  std::ranges::sort(hashes);
  std::vector<std::shared_ptr<const iceberg::PositionSet>> found(files.size());
  context_.pool.for_each(files.size(), [&](std::size_t i) {
    if (const auto entry = entries_.find(files[i].file.path); entry != entries_.end()) {
      found[i] = entry->second->find(hashes);
    }
  });
  std::vector<iceberg::LiveFile> kept;
  std::vector<std::shared_ptr<const iceberg::PositionSet>> only;
  for (std::size_t i = 0; i < files.size(); ++i) {
    if (!found[i] || !found[i]->empty()) {
      kept.push_back(std::move(files[i]));
      only.push_back(std::move(found[i]));
    }
  }
  files = std::move(kept);
  return only;
}

}  // namespace floeline::data
