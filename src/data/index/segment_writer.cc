#include "data/index/segment_writer.h"

#include <algorithm>
#include <bit>

#include <arrow/record_batch.h>

#include "base/text.h"
#include "data/changes/piece_scan.h"
#include "data/index/index_page.h"
#include "exec/batch_ops.h"
#include "exec/exchange/hash_exchange.h"
#include "exec/stage.h"

namespace floeline::data {
namespace {

constexpr std::int64_t kNotKept = -1;

/// Gives the run's pages and directory, and the size of the pages alone. It sorts the entries.
std::pair<std::string, std::int64_t> encode_run(SortedEntries& entries, std::uint64_t seed) {
  entries.sort();
  std::string bytes;
  SortedEntries directory;
  for (std::size_t begin = 0, end = 0; begin < entries.size(); begin = end) {
    end = std::min(begin + kIndexPageEntries, entries.size());
    while (end < entries.size() && entries.key(end) == entries.key(end - 1)) {
      ++end;
    }
    append_index_page(entries, begin, end, seed, bytes);
    // Just enough of its first key to tell it from the last page's last.
    const std::string_view first = entries.key(begin);
    directory.add(first.substr(0, begin == 0 ? 0 : shared_prefix(first, entries.key(begin - 1)) + 1), bytes.size());
  }
  const std::int64_t page_bytes = std::ssize(bytes);
  append_index_page(directory, 0, directory.size(), seed, bytes);
  return {std::move(bytes), page_bytes};
}

class SegmentWriter {
 public:
  SegmentWriter(const Context& context, const iceberg::Table& table, const IndexKey& key,
                std::span<const iceberg::DataFile> files, std::span<const MergedSegment> merged,
                const std::function<void(const Segment&)>& on_damage)
      : context_(context),
        table_(table),
        key_(key),
        files_(files),
        merged_(merged),
        on_damage_(on_damage),
        listed_{.name = context.random.uuid(), .key = key.signature(), .written_ms = context.clock.now_ms()} {
    for (const iceberg::DataFile& file : files) {
      first_rows_.push_back(
          add_file({.id = indexed_id_of(*table_.metadata, file), .rows = file.record_count, .is_clustered = 1}));
    }
    for (const auto& [segment, keeps] : merged) {
      std::vector<std::int64_t>& firsts = merged_first_rows_.emplace_back();
      for (std::size_t file = 0; file < keeps.size(); ++file) {
        firsts.push_back(keeps[file] ? add_file(segment->files()[file]) : kNotKept);
      }
    }
    footer_.bucket_count = choose_bucket_count();
  }

  ListedSegment write() {
    exec::HashExchange entries(context_, footer_.bucket_count);
    send_files(entries);
    for (std::size_t input = 0; input < merged_.size(); ++input) {
      if (!has_same_buckets(input)) {
        send_segment(input, entries);
      }
    }
    entries.finish();
    output_ = table_.storage->create(listed_.location(*table_.metadata));
    exec::run_stage(context_, "Writing the index", entries.bucket_count(),
                    [&](std::size_t bucket) { write_bucket(bucket, entries); });
    std::ranges::stable_sort(footer_.runs, {}, &SegmentFooter::Run::bucket);
    output_->write(footer_.serialize(listed_));
    listed_.bytes = output_->size();
    output_->finish();
    return listed_;
  }

 private:
  std::int64_t add_file(const SegmentFooter::File& file) {
    footer_.files.push_back(file);
    return std::exchange(listed_.rows, listed_.rows + file.rows);
  }

  /// A merged segment's own count is kept if it is near enough, since its entries then need no exchange.
  [[nodiscard]] std::int64_t choose_bucket_count() const {
    constexpr std::size_t kMostBuckets = 16'384;
    constexpr std::size_t kNear = 4;
    const std::size_t best =
        std::min(kMostBuckets, std::bit_ceil<std::size_t>(listed_.rows / context_.tuning.batch_rows));
    std::size_t largest = 0;
    for (const MergedSegment& input : merged_) {
      largest = std::max(largest, input.segment->bucket_count());
    }
    return static_cast<std::int64_t>(largest <= best && largest * kNear >= best ? largest : best);
  }

  [[nodiscard]] bool has_same_buckets(std::size_t input) const {
    return std::cmp_equal(merged_[input].segment->bucket_count(), footer_.bucket_count);
  }

  static void send(std::string_view key, std::int64_t row, exec::HashExchange::Writer& writer) {
    writer.add({.hash = bucket_hash_of(key), .key = key, .value = bytes_of(row)});
  }

  void send_files(exec::HashExchange& entries) {
    std::vector<Piece> pieces;
    for (const iceberg::DataFile& file : files_) {
      pieces.push_back({.file = file, .row_count = file.record_count});
    }
    const PieceScan scan(context_, table_, {.fields = key_.fields()}, std::move(pieces));
    std::vector<iceberg::Field> columns = key_.fields();
    columns.push_back(iceberg::metadata_column(iceberg::kPositionId));
    exec::run_stage(context_, "Indexing keys", scan.split_count(), [&](std::size_t split) {
      exec::HashExchange::Writer writer(entries);
      exec::BatchStream stream = scan.read(split, columns, /*in_small_batches=*/true);
      while (const exec::Batch batch = stream()) {
        send_batch(*batch, scan.split(split).file, writer);
      }
    });
  }

  void send_batch(const arrow::RecordBatch& batch, std::size_t file, exec::HashExchange::Writer& writer) {
    const EncodedKeys keys(std::span(batch.columns()).first(key_.fields().size()));
    const std::span positions = exec::int64_values(batch.columns().back());
    if (positions.back() >= files_[file].record_count) {
      throw Error(ErrorKind::Corrupt, "{} has more rows than its manifest says", printable(files_[file].path, 500));
    }
    for (std::int64_t row = 0; row < keys.size(); ++row) {
      if (!keys[row].empty()) {
        send(keys[row], first_rows_[file] + positions[row], writer);
      }
    }
    if (!keys.are_clustered()) {
      const std::scoped_lock lock(mutex_);
      footer_.files[file].is_clustered = 0;
    }
  }

  /// Gives the kept entries of a merged segment's bucket, with their rows' new numbers.
  void read_merged(std::size_t input, std::size_t bucket, const auto& visit) {
    const Segment& segment = *merged_[input].segment;
    try {
      segment.for_each(bucket, [&](std::string_view key, std::int64_t row) {
        const auto [file, position] = segment.address_of(row);
        if (const std::int64_t first = merged_first_rows_[input][file]; first != kNotKept) {
          visit(key, first + position);
        }
      });
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::Corrupt || error.kind() == ErrorKind::NotFound) {
        on_damage_(segment);
      }
      throw;
    }
  }

  void send_segment(std::size_t input, exec::HashExchange& entries) {
    context_.pool.for_each(merged_[input].segment->bucket_count(), [&](std::size_t bucket) {
      exec::HashExchange::Writer writer(entries);
      read_merged(input, bucket, [&](std::string_view key, std::int64_t row) { send(key, row, writer); });
    });
  }

  void write_bucket(std::size_t bucket, const exec::HashExchange& sent) {
    // Its vectors grow by doubling.
    const std::size_t most_bytes = context_.memory.task_bytes() / context_.pool.threads() / 2;
    SortedEntries entries;
    const auto add = [&](std::string_view key, std::int64_t row) {
      entries.add(key, row);
      if (entries.memory_bytes() > most_bytes) {
        write_run(bucket, entries);
      }
    };
    sent.for_each(bucket,
                  [&](const exec::Record& record) { add(record.key, load<std::int64_t>(record.value.data())); });
    for (std::size_t input = 0; input < merged_.size(); ++input) {
      if (has_same_buckets(input)) {
        read_merged(input, bucket, add);
      }
    }
    if (entries.size() > 0) {
      write_run(bucket, entries);
    }
  }

  void write_run(std::size_t bucket, SortedEntries& entries) {
    context_.throw_if_stopped();
    const auto [bytes, page_bytes] = encode_run(entries, checksum_seed_of(listed_));
    entries.clear();
    const std::scoped_lock lock(mutex_);
    footer_.runs.push_back({.bucket = static_cast<std::int64_t>(bucket),
                            .offset = output_->size(),
                            .page_bytes = page_bytes,
                            .directory_bytes = std::ssize(bytes) - page_bytes});
    output_->write(bytes);
  }

  const Context& context_;
  const iceberg::Table& table_;
  const IndexKey& key_;
  std::span<const iceberg::DataFile> files_;
  std::span<const MergedSegment> merged_;
  const std::function<void(const Segment&)>& on_damage_;
  ListedSegment listed_;
  /// The new number of the first row of each of `files_`, and of each file of each of `merged_`.
  std::vector<std::int64_t> first_rows_;
  std::vector<std::vector<std::int64_t>> merged_first_rows_;

  std::mutex mutex_;
  SegmentFooter footer_;
  std::unique_ptr<io::OutputFile> output_;
};

}  // namespace

ListedSegment write_segment(const Context& context, const iceberg::Table& table, const IndexKey& key,
                            std::span<const iceberg::DataFile> files, std::span<const MergedSegment> merged,
                            const std::function<void(const Segment&)>& on_damage) {
  return SegmentWriter(context, table, key, files, merged, on_damage).write();
}

}  // namespace floeline::data
