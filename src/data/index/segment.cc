#include "data/index/segment.h"

#include <algorithm>

#include "data/index/index_page.h"

namespace floeline::data {
namespace {

constexpr std::string_view kSegmentMagic = "FLOEIDX1";

template <typename T>
void append_list(const std::vector<T>& items, std::string& out) {
  out += bytes_of(static_cast<std::uint32_t>(items.size()));
  std::ranges::for_each(items, [&](const T& item) { out += bytes_of(item); });
}

template <typename T>
std::vector<T> take_list(std::string_view& bytes) {
  std::vector<T> items;
  for (auto count = take_value<std::uint32_t>(bytes); count > 0; --count) {
    items.push_back(take_value<T>(bytes));
  }
  return items;
}

io::ByteRange directory_of(const SegmentFooter::Run& run) { return {run.offset + run.page_bytes, run.directory_bytes}; }

/// Adds the page's entries whose keys are among those of `keys` from `next` up to `end`. Both are sorted, so the
/// lengths of shared prefixes decide most comparisons, and no entry's key is put together.
[[gnu::flatten]] void match_page(IndexPageCursor entry, const SortedEntries& keys, std::size_t next, std::size_t end,
                                 Segment::Hits& hits) {
  std::string_view wanted = keys.key(next);
  // What the wanted key shares with the last entry, which was not greater.
  std::size_t matched = 0;
  while (entry.skim()) {
    if (entry.shared() > matched) {
      continue;
    }
    const std::size_t length = entry.shared() + entry.suffix().size();
    const auto byte_at = [&](std::size_t place) { return entry.suffix()[place - entry.shared()]; };
    const auto is_greater = [&] {
      while (matched < std::min(length, wanted.size()) && byte_at(matched) == wanted[matched]) {
        ++matched;
      }
      return matched < length &&
             (matched == wanted.size() || std::char_traits<char>::lt(wanted[matched], byte_at(matched)));
    };
    bool has_passed = std::exchange(matched, entry.shared()) > entry.shared() || is_greater();
    while (has_passed) {
      if (++next == end) {
        return;
      }
      const std::string_view last = std::exchange(wanted, keys.key(next));
      const std::size_t common = shared_prefix(last, wanted);
      if (common <= matched) {
        has_passed = std::exchange(matched, common) == common && is_greater();
      }
    }
    if (matched == length && matched == wanted.size()) {
      hits.emplace_back(entry.value(), keys.value(next));
    }
  }
}

}  // namespace

/// A page to read, and the keys that it may hold.
struct Segment::Page {
  io::ByteRange bytes;
  std::size_t first_key = 0;
  std::size_t end_key = 0;
};

/// The search of one bucket.
struct Segment::Search {
  SortedEntries keys;
  std::vector<Page> pages;
  Hits hits;
};

Fingerprint indexed_id_of(const iceberg::TableMetadata& table, const iceberg::DataFile& file) {
  const std::string folder = iceberg::join_location(table.location, "");
  const std::string_view path = std::string_view(file.path).substr(file.path.starts_with(folder) ? folder.size() : 0);
  return fingerprint(fmt::format("{} {} {}", file.record_count, file.size_bytes, path));
}

std::uint64_t checksum_seed_of(const ListedSegment& segment) { return fingerprint(segment.name + segment.key).low; }

std::string SegmentFooter::serialize(const ListedSegment& segment) const {
  std::string bytes(bytes_of(bucket_count));
  append_list(files, bytes);
  append_list(runs, bytes);
  append_checksum(bytes, 0, checksum_seed_of(segment));
  return bytes.append(bytes_of(static_cast<std::uint32_t>(bytes.size()))).append(kSegmentMagic);
}

Segment::Segment(const Context& context, const iceberg::Table& table, ListedSegment listed)
    : context_(context),
      listed_(std::move(listed)),
      seed_(checksum_seed_of(listed_)),
      file_(table.storage->open(listed_.location(*table.metadata))) {
  constexpr std::int64_t kTailBytes = sizeof(std::uint32_t) + kSegmentMagic.size();
  const std::string tail = read({file_->size() - kTailBytes, kTailBytes});
  if (file_->size() != listed_.bytes || !tail.ends_with(kSegmentMagic)) {
    throw Error(ErrorKind::Corrupt, "It is not as it was written");
  }
  const std::int64_t length = load<std::uint32_t>(tail.data());
  const std::string stored = read({file_->size() - kTailBytes - length, length});
  std::string_view bytes = checked_bytes(stored, seed_);
  footer_.bucket_count = take_value<std::int64_t>(bytes);
  footer_.files = take_list<SegmentFooter::File>(bytes);
  footer_.runs = take_list<SegmentFooter::Run>(bytes);
  for (const SegmentFooter::File& file : footer_.files) {
    first_rows_.push_back(first_rows_.back() + file.rows);
  }
}

std::string Segment::read(io::ByteRange range) const {
  std::string bytes = file_->read(range.offset, range.length);
  context_.events.count_data_read(range.length);
  return bytes;
}

std::pair<std::size_t, std::int64_t> Segment::address_of(std::int64_t row) const {
  if (row < 0 || row >= first_rows_.back()) {
    throw Error(ErrorKind::Corrupt, "An entry names a row that its files do not have");
  }
  // A binary search with no branch to mispredict.
  auto first = first_rows_.begin();
  for (std::ptrdiff_t count = std::ssize(first_rows_); count > 1; count -= count / 2) {
    first += first[count / 2] <= row ? count / 2 : 0;
  }
  return {first - first_rows_.begin(), row - *first};
}

std::span<const SegmentFooter::Run> Segment::runs_of(std::size_t bucket) const {
  return std::ranges::equal_range(footer_.runs, static_cast<std::int64_t>(bucket), {}, &SegmentFooter::Run::bucket);
}

/// A directory has, for each page, a key that none of the page's is less than, and the page's end.
void Segment::choose_pages(const SegmentFooter::Run& run, Search& search) const {
  const std::string directory = read(directory_of(run));
  IndexPageCursor entry(directory, seed_);
  std::size_t next_key = 0;
  std::int64_t begin = 0;
  for (bool has_page = entry.next(); has_page && next_key < search.keys.size();) {
    const auto end = static_cast<std::int64_t>(entry.value());
    Page page{.bytes = {run.offset + begin, end - begin}, .first_key = next_key};
    begin = end;
    has_page = entry.next();
    while (next_key < search.keys.size() && (!has_page || search.keys.key(next_key) < entry.key())) {
      page.end_key = ++next_key;
    }
    if (next_key > page.first_key) {
      search.pages.push_back(page);
    }
  }
}

void Segment::search_pages(Search& search, std::atomic<std::int64_t>& hits_left) const {
  constexpr std::int64_t kMostJoinedBytes = std::int64_t{256} << 10;
  for (std::span<const Page> pages = search.pages; !pages.empty() && hits_left >= 0;) {
    context_.throw_if_stopped();
    io::ByteRange joined = pages.front().bytes;
    std::size_t count = 1;
    for (; count < pages.size() && pages[count].bytes.offset == joined.offset + joined.length &&
           joined.length < kMostJoinedBytes;
         ++count) {
      joined.length += pages[count].bytes.length;
    }
    const std::string bytes = read(joined);
    const std::int64_t hits_before = std::ssize(search.hits);
    for (const Page& page : pages.first(count)) {
      const std::string_view own = std::string_view(bytes).substr(page.bytes.offset - joined.offset, page.bytes.length);
      match_page(IndexPageCursor(own, seed_), search.keys, page.first_key, page.end_key, search.hits);
    }
    hits_left -= std::ssize(search.hits) - hits_before;
    pages = pages.subspan(count);
  }
}

/// All the directories are announced at once, and then all the pages, so an object store is waited for twice.
std::optional<std::vector<Segment::Hits>> Segment::find(std::span<const std::size_t> buckets,
                                                        const std::function<SortedEntries(std::size_t)>& keys_of,
                                                        std::int64_t most_hits) const {
  std::vector<io::ByteRange> ranges;
  for (const std::size_t bucket : buckets) {
    std::ranges::transform(runs_of(bucket), std::back_inserter(ranges), directory_of);
  }
  file_->prefetch(std::exchange(ranges, {}));
  std::vector<Search> searches(buckets.size());
  context_.pool.for_each(buckets.size(), [&](std::size_t i) {
    searches[i].keys = keys_of(buckets[i]);
    std::ranges::for_each(runs_of(buckets[i]), [&](const auto& run) { choose_pages(run, searches[i]); });
  });
  for (const Search& search : searches) {
    std::ranges::transform(search.pages, std::back_inserter(ranges), &Page::bytes);
  }
  file_->prefetch(ranges);
  std::atomic<std::int64_t> hits_left = most_hits;
  std::vector<Hits> hits(buckets.size());
  context_.pool.for_each(buckets.size(), [&](std::size_t i) {
    Search search = std::move(searches[i]);
    search_pages(search, hits_left);
    hits[i] = std::move(search.hits);
  });
  return hits_left < 0 ? std::nullopt : std::optional(std::move(hits));
}

void Segment::for_each_page(std::size_t bucket, const std::function<void(std::string_view)>& visit) const {
  for (const SegmentFooter::Run& run : runs_of(bucket)) {
    context_.throw_if_stopped();
    const std::string bytes = read({run.offset, run.page_bytes + run.directory_bytes});
    std::string_view pages = bytes;
    IndexPageCursor entry(pages.substr(std::min<std::size_t>(run.page_bytes, pages.size())), seed_);
    for (std::size_t begin = 0; entry.next(); begin = entry.value()) {
      visit({take_bytes(pages, entry.value() - begin), entry.value() - begin});
    }
  }
}

void Segment::for_each(std::size_t bucket, const std::function<void(std::string_view, std::int64_t)>& visit) const {
  for_each_page(bucket, [&](std::string_view page) {
    for (IndexPageCursor entry(page, seed_); entry.next();) {
      visit(entry.key(), static_cast<std::int64_t>(entry.value()));
    }
  });
}

std::int64_t Segment::verify(std::size_t bucket) const {
  std::int64_t bytes = 0;
  for_each_page(bucket, [&](std::string_view page) { bytes += std::ssize(checked_bytes(page, seed_)); });
  return bytes;
}

}  // namespace floeline::data
