#pragma once

// A segment of an index: an immutable file that maps each key in some data files to its rows.
//
// Rows are numbered through those files in turn. Keys are divided into buckets by a hash, so that buckets are sorted
// and merged one at a time. A bucket is one sorted run, or several if it outgrew memory. A run is pages of entries,
// and then a page that is their directory. The footer lists the files and the runs, and is followed by its length.

#include "base/context.h"
#include "base/hash.h"
#include "data/index/sorted_entries.h"
#include "data/index/table_indexes.h"
#include "iceberg/manifests/data_file.h"
#include "iceberg/metadata/table.h"

namespace floeline::data {

/// A page ends at the first new key after this many entries.
constexpr std::size_t kIndexPageEntries = 512;

/// What a segment knows a data file by. A data file never changes, so its entries never go stale. The table's own
/// location is left out, so that the table can move.
Fingerprint indexed_id_of(const iceberg::TableMetadata& table, const iceberg::DataFile& file);

/// Its top bits choose the key's bucket.
inline std::uint64_t bucket_hash_of(std::string_view key) { return fingerprint(key).low; }

struct SegmentFooter {
  struct File {
    Fingerprint id;
    std::int64_t rows = 0;
    /// 1 if EncodedKeys::are_clustered() held throughout.
    std::int64_t is_clustered = 0;
  };

  struct Run {
    std::int64_t bucket = 0;
    std::int64_t offset = 0;
    std::int64_t page_bytes = 0;
    std::int64_t directory_bytes = 0;
  };

  /// A power of two.
  std::int64_t bucket_count = 1;
  std::vector<File> files;
  /// In the order of their buckets.
  std::vector<Run> runs;

  [[nodiscard]] std::string serialize(const ListedSegment& segment) const;
};

/// The seed of a segment's checksums, by which another segment's bytes cannot pass for its own.
std::uint64_t checksum_seed_of(const ListedSegment& segment);

/// A segment that is open for reading. Thread-safe. Any call may throw, if the file is missing or damaged.
class Segment {
 public:
  /// The number of a row, and of the key that was looked for.
  using Hits = std::vector<std::pair<std::int64_t, std::int32_t>>;

  Segment(const Context& context, const iceberg::Table& table, ListedSegment listed);

  [[nodiscard]] const ListedSegment& listed() const { return listed_; }
  [[nodiscard]] const std::vector<SegmentFooter::File>& files() const { return footer_.files; }
  [[nodiscard]] std::size_t bucket_count() const { return footer_.bucket_count; }
  /// The place in files() of a row's file, and its position there.
  [[nodiscard]] std::pair<std::size_t, std::int64_t> address_of(std::int64_t row) const;

  /// Looks for the keys that `keys_of` gives for each of `buckets`, sorted and with their numbers. The hits come in
  /// one list for each bucket. Nothing if there are more than `most_hits`.
  [[nodiscard]] std::optional<std::vector<Hits>> find(std::span<const std::size_t> buckets,
                                                      const std::function<SortedEntries(std::size_t)>& keys_of,
                                                      std::int64_t most_hits) const;

  /// Gives each key of the bucket with its row's number.
  void for_each(std::size_t bucket, const std::function<void(std::string_view, std::int64_t)>& visit) const;
  /// Tests the checksums of a bucket's pages, and returns their size.
  std::int64_t verify(std::size_t bucket) const;  // NOLINT(modernize-use-nodiscard): it is called to throw

 private:
  struct Page;
  struct Search;

  [[nodiscard]] std::span<const SegmentFooter::Run> runs_of(std::size_t bucket) const;
  [[nodiscard]] std::string read(io::ByteRange range) const;
  void choose_pages(const SegmentFooter::Run& run, Search& search) const;
  void search_pages(Search& search, std::atomic<std::int64_t>& hits_left) const;
  void for_each_page(std::size_t bucket, const std::function<void(std::string_view)>& visit) const;

  const Context& context_;
  ListedSegment listed_;
  std::uint64_t seed_;
  std::shared_ptr<io::InputFile> file_;
  SegmentFooter footer_;
  /// The number of each file's first row, and then the count of rows.
  std::vector<std::int64_t> first_rows_ = {0};
};

}  // namespace floeline::data
