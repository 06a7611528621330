#include "data/parquet/row_group_source.h"

#include <algorithm>

#include <arrow/io/interfaces.h>
#include <parquet/file_reader.h>
#include <parquet/metadata.h>
#include <parquet/schema.h>
#include <parquet/size_statistics.h>
#include <parquet/statistics.h>

#include "data/parquet/arrow_io.h"
#include "data/parquet/parquet_errors.h"

namespace floeline::data {
namespace {

using parquet::ColumnChunkMetaData;
using parquet::PageType;

io::ByteRange extent_of(const ColumnChunkMetaData& chunk) {
  return {chunk.has_dictionary_page() ? chunk.dictionary_page_offset() : chunk.data_page_offset(),
          chunk.total_compressed_size()};
}

/// Whether all pages are PLAIN or dictionary-encoded. It needs the page counts, as does writing the new footer.
bool has_plain_pages(const ColumnChunkMetaData& chunk) {
  using enum parquet::Encoding::type;
  const auto& pages = chunk.encoding_stats();
  return !pages.empty() &&
         std::ranges::contains(pages, PageType::DICTIONARY_PAGE, &parquet::PageEncodingStats::page_type) ==
             chunk.has_dictionary_page() &&
         std::ranges::all_of(pages, [](const parquet::PageEncodingStats& page) {
           return (page.page_type == PageType::DATA_PAGE || page.page_type == PageType::DICTIONARY_PAGE) &&
                  (page.encoding == PLAIN || page.encoding == PLAIN_DICTIONARY || page.encoding == RLE_DICTIONARY);
         });
}

bool lies_within(const ColumnChunkMetaData& chunk, std::int64_t file_bytes) {
  const auto [offset, length] = extent_of(chunk);
  return chunk.file_path().empty() && offset > 0 && length > 0 && length <= file_bytes - offset &&
         chunk.data_page_offset() >= offset && chunk.data_page_offset() - offset < length;
}

/// Whether a lineage column may hold NULL. That stands for a value inherited from the file, which a copy would change.
bool may_inherit(const ColumnChunkMetaData& chunk, const Leaf& leaf) {
  if (leaf.field().id != iceberg::kRowIdId && leaf.field().id != iceberg::kLastUpdatedSequenceNumberId) {
    return false;
  }
  const auto stats = chunk.statistics();
  return !stats || !stats->HasNullCount() || stats->null_count() != 0;
}

bool has_same_columns(const parquet::schema::GroupNode& left, const parquet::schema::GroupNode& right);

/// Node::Equals() also compares the legacy annotation, which a timestamp without a zone loses when it is read back.
bool is_same_column(const parquet::schema::Node& left, const parquet::schema::Node& right) {
  using parquet::schema::GroupNode;
  using parquet::schema::PrimitiveNode;
  if (left.name() != right.name() || left.field_id() != right.field_id() || left.repetition() != right.repetition() ||
      left.is_group() != right.is_group() || !left.logical_type()->Equals(*right.logical_type())) {
    return false;
  }
  if (left.is_group()) {
    return has_same_columns(static_cast<const GroupNode&>(left), static_cast<const GroupNode&>(right));
  }
  const auto& one = static_cast<const PrimitiveNode&>(left);
  const auto& other = static_cast<const PrimitiveNode&>(right);
  return one.physical_type() == other.physical_type() &&
         (one.physical_type() != parquet::Type::FIXED_LEN_BYTE_ARRAY || one.type_length() == other.type_length());
}

bool has_same_columns(const parquet::schema::GroupNode& left, const parquet::schema::GroupNode& right) {
  bool is_same = left.field_count() == right.field_count();
  for (int i = 0; is_same && i < left.field_count(); ++i) {
    is_same = is_same_column(*left.field(i), *right.field(i));
  }
  return is_same;
}

}  // namespace

RowGroupSource::RowGroupSource(const Context& context, io::Storage& storage, std::string path)
    : context_(context), path_(std::move(path)), input_(storage.open(path_)) {
  try {
    footer_ = parquet::ReadMetaData(as_arrow_input(input_, context.events));
  } catch (...) {
    rethrow_for_file(path_, ErrorKind::Corrupt);
  }
}

RowGroupSource::~RowGroupSource() = default;

std::int64_t RowGroupSource::row_count() const { return footer_->num_rows(); }

int RowGroupSource::group_count() const { return footer_->num_row_groups(); }

std::vector<RowGroupRange> RowGroupSource::stored_like(const ParquetSchema& schema,
                                                       const parquet::WriterProperties& properties) const try {
  std::vector<RowGroupRange> ranges;
  if (footer_->is_encryption_algorithm_set() || !has_same_columns(*footer_->schema()->group_node(), *schema.root)) {
    return ranges;
  }
  std::int64_t position = 0;
  for (int index = 0; index < footer_->num_row_groups(); ++index) {
    const auto group = footer_->RowGroup(index);
    if (group->num_rows() < 0 || group->num_rows() > footer_->num_rows() - position) {
      return {};
    }
    RowGroupRange range{index, position, position + group->num_rows()};
    position = range.end;
    bool is_alike = range.end > range.begin && group->num_columns() == std::ssize(schema.leaves);
    for (int column = 0; is_alike && column < group->num_columns(); ++column) {
      const auto chunk = group->ColumnChunk(column);
      const auto path = footer_->schema()->Column(column)->path();
      // Bloom filters and geospatial bounds are stored outside the chunk, so copying would lose them.
      is_alike = chunk->compression() == properties.compression(path) && !properties.bloom_filter_options(path) &&
                 !chunk->is_geo_stats_set() && has_plain_pages(*chunk) && lies_within(*chunk, input_->size()) &&
                 !may_inherit(*chunk, schema.leaves[column]);
      range.bytes += is_alike ? chunk->total_compressed_size() : 0;
    }
    if (is_alike) {
      ranges.push_back(range);
    }
  }
  return ranges;
} catch (...) {
  rethrow_for_file(path_, ErrorKind::Corrupt);
}

std::optional<ChunkSummary> RowGroupSource::summarize(int group, int column, const Leaf& leaf) const try {
  // Only these types qualify. Parquet counts no NaNs, ignores the sign of zero, and encodes the others differently.
  using enum iceberg::TypeId;
  constexpr std::array kAlike = {Boolean,   Int,         Long,        Date,          Time,
                                 Timestamp, TimestampTz, TimestampNs, TimestampTzNs, String};
  const iceberg::Type& type = leaf.field().type;
  if (leaf.path.size() > 1 || !std::ranges::contains(kAlike, type.id)) {
    return std::nullopt;
  }
  const auto metadata = footer_->RowGroup(group);
  const auto stats = metadata->ColumnChunk(column)->statistics();
  if (!stats || !stats->HasNullCount()) {
    return std::nullopt;
  }
  ChunkSummary summary{.null_count = stats->null_count()};
  if (summary.null_count == metadata->num_rows()) {
    return summary;
  }
  if (stats->HasMinMax()) {
    summary.least = iceberg::from_bytes(type, stats->EncodeMin());
    summary.greatest = iceberg::from_bytes(type, stats->EncodeMax());
  }
  return iceberg::is_null(summary.least) || iceberg::is_null(summary.greatest) ? std::nullopt : std::optional(summary);
} catch (...) {
  rethrow_for_file(path_, ErrorKind::Corrupt);
}

void RowGroupSource::copy(int group, io::OutputFile& output) const {
  constexpr std::int64_t kStepBytes = std::int64_t{4} << 20;
  const auto metadata = footer_->RowGroup(group);
  std::vector<io::ByteRange> extents;
  for (int column = 0; column < metadata->num_columns(); ++column) {
    const io::ByteRange extent = extent_of(*metadata->ColumnChunk(column));
    if (!extents.empty() && extents.back().offset + extents.back().length == extent.offset) {
      extents.back().length += extent.length;
    } else {
      extents.push_back(extent);
    }
  }
  input_->prefetch(extents);
  for (const auto& [offset, length] : extents) {
    for (std::int64_t done = 0; done < length; done += kStepBytes) {
      context_.throw_if_stopped();
      output.write(input_->read(offset + done, std::min(kStepBytes, length - done)));
    }
    context_.events.data_bytes_read += length;
  }
}

void describe_row_group(const parquet::RowGroupMetaData& group, std::optional<std::int64_t> offset, int ordinal,
                        const parquet::WriterProperties& properties, parquet::RowGroupMetaDataBuilder& builder) {
  builder.set_num_rows(group.num_rows());
  for (int column = 0; column < group.num_columns(); ++column) {
    const auto chunk = group.ColumnChunk(column);
    parquet::ColumnChunkMetaDataBuilder& described = *builder.NextColumnChunk();
    // statistics() is null for writers known to get them wrong. Copied into a file of ours, they would be trusted.
    if (const auto stats = chunk->statistics(); stats && properties.statistics_enabled(described.descr()->path())) {
      parquet::EncodedStatistics encoded = stats->Encode();
      encoded.is_min_value_exact = chunk->encoded_statistics()->is_min_value_exact;
      encoded.is_max_value_exact = chunk->encoded_statistics()->is_max_value_exact;
      encoded.set_is_signed(described.descr()->sort_order() == parquet::SortOrder::SIGNED);
      described.SetStatistics(encoded);
    }
    if (const auto sizes = chunk->size_statistics()) {
      described.SetSizeStatistics(*sizes);
    }
    std::map<parquet::Encoding::type, std::int32_t> dictionary_pages;
    std::map<parquet::Encoding::type, std::int32_t> data_pages;
    for (const parquet::PageEncodingStats& pages : chunk->encoding_stats()) {
      (pages.page_type == PageType::DICTIONARY_PAGE ? dictionary_pages : data_pages)[pages.encoding] += pages.count;
    }
    const bool has_dictionary = chunk->has_dictionary_page();
    const std::int64_t start = offset.value_or(extent_of(*chunk).offset);
    described.Finish(chunk->num_values(), has_dictionary ? start : 0, /*index_page_offset=*/-1,
                     start + chunk->data_page_offset() - extent_of(*chunk).offset, chunk->total_compressed_size(),
                     chunk->total_uncompressed_size(), has_dictionary,
                     has_dictionary && data_pages.contains(parquet::Encoding::PLAIN), dictionary_pages, data_pages);
    if (offset) {
      *offset += chunk->total_compressed_size();
    }
  }
  builder.Finish(group.total_byte_size(), static_cast<std::int16_t>(ordinal <= INT16_MAX ? ordinal : -1));
}

std::int64_t start_of(const parquet::RowGroupMetaData& group) { return extent_of(*group.ColumnChunk(0)).offset; }

}  // namespace floeline::data
