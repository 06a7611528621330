#include "data/parquet/parquet_bounds.h"

#include <algorithm>
#include <cmath>

#include <arrow/buffer.h>
#include <parquet/page_index.h>
#include <parquet/statistics.h>

#include "data/columns/arrow_types.h"
#include "data/columns/projection.h"

namespace floeline::data {
namespace {

using iceberg::ColumnRange;
using iceberg::TypeId;

/// Whether the column's bounds, as they are stored, are in the units and the order of the wanted type.
bool has_comparable_bounds(const arrow::DataType& stored, const iceberg::Type& wanted) {
  const ArrowType type = to_arrow(wanted);
  switch (stored.id()) {
    case arrow::Type::INT8:
    case arrow::Type::INT16:
    case arrow::Type::INT32:
      return wanted.id == TypeId::Int || wanted.id == TypeId::Long;
    case arrow::Type::FLOAT:
      return wanted.is_floating();
    case arrow::Type::DECIMAL128:
      return wanted.id == TypeId::Decimal && static_cast<const arrow::DecimalType&>(stored).scale() == wanted.scale;
    case arrow::Type::TIMESTAMP:
      return type->id() == stored.id() && static_cast<const arrow::TimestampType&>(stored).unit() ==
                                              static_cast<const arrow::TimestampType&>(*type).unit();
    case arrow::Type::FIXED_SIZE_BINARY:
      return wanted.id == TypeId::Uuid || wanted.id == TypeId::Fixed;
    default:
      return stored.Equals(*type) && wanted.id != TypeId::Geometry && wanted.id != TypeId::Geography;
  }
}

/// Parquet withholds the statistics of writers that are known to get them wrong.
bool has_usable_bounds(const parquet::ColumnChunkMetaData& chunk, const arrow::DataType& stored,
                       const iceberg::Type& wanted) {
  const auto stats = chunk.statistics();
  return stats && stats->HasMinMax() && chunk.type() != parquet::Type::INT96 && has_comparable_bounds(stored, wanted);
}

void set_bounds(ColumnRange& range, parquet::Type::type stored, const iceberg::Type& wanted, std::string least,
                std::string greatest) {
  if (wanted.id == TypeId::Decimal && (stored == parquet::Type::INT32 || stored == parquet::Type::INT64)) {
    std::ranges::reverse(least);
    std::ranges::reverse(greatest);
  }
  const auto is_nan = [](const iceberg::Value& value) {
    return std::holds_alternative<double>(value) && std::isnan(std::get<double>(value));
  };
  iceberg::Value lower = iceberg::from_bytes(wanted, least);
  iceberg::Value upper = iceberg::from_bytes(wanted, greatest);
  if (!is_nan(lower) && !is_nan(upper)) {
    range.lower = std::move(lower);
    range.upper = std::move(upper);
  }
}

ColumnRange range_of_chunk(const parquet::ColumnChunkMetaData& chunk, const arrow::DataType& stored,
                           const iceberg::Type& wanted) {
  ColumnRange range{.may_hold_nan = wanted.is_floating()};
  const auto stats = chunk.statistics();
  if (stats && stats->HasNullCount()) {
    range.may_hold_null = stats->null_count() != 0;
    range.may_hold_others = stats->null_count() != chunk.num_values();
  }
  if (has_usable_bounds(chunk, stored, wanted)) {
    set_bounds(range, chunk.type(), wanted, stats->EncodeMin(), stats->EncodeMax());
  }
  return range;
}

bool has_page_bounds(const parquet::ColumnChunkMetaData& chunk, const arrow::DataType& stored,
                     const iceberg::Type& wanted) {
  // Java cuts long bounds short in the index, and Arrow then refuses those of a fixed length.
  return chunk.GetColumnIndexLocation() && chunk.GetOffsetIndexLocation() &&
         chunk.type() != parquet::Type::FIXED_LEN_BYTE_ARRAY && has_usable_bounds(chunk, stored, wanted);
}

struct BoundedPage {
  std::int64_t end_position = 0;
  ColumnRange range;
};

/// None if the two indexes do not list the same pages.
std::vector<BoundedPage> read_page_bounds(const OpenParquet& file, const parquet::ColumnChunkMetaData& chunk,
                                          int column, const iceberg::Type& wanted, RowRange rows) {
  const std::vector<IndexedPage> pages = read_offset_index(file, chunk, rows);
  const auto bytes = file.read(bytes_of_index(chunk.GetColumnIndexLocation()));
  const auto index = parquet::ColumnIndex::Make(*file.footer->schema()->Column(column), bytes->data(),
                                                static_cast<std::uint32_t>(bytes->size()), file.properties);
  if (index->null_pages().size() != pages.size() || index->encoded_min_values().size() != pages.size() ||
      index->encoded_max_values().size() != pages.size() ||
      (index->has_null_counts() && index->null_counts().size() != pages.size())) {
    return {};
  }
  std::vector<BoundedPage> bounded;
  for (std::size_t i = 0; i < pages.size(); ++i) {
    ColumnRange range{.may_hold_nan = wanted.is_floating()};
    // Some writers mark a page that has no statistics as all NULL, so only the count is believed.
    if (index->has_null_counts()) {
      range.may_hold_null = index->null_counts()[i] != 0;
      range.may_hold_others = index->null_counts()[i] != pages[i].rows.end - pages[i].rows.begin;
    }
    if (!index->null_pages()[i]) {
      set_bounds(range, chunk.type(), wanted, index->encoded_min_values()[i], index->encoded_max_values()[i]);
    }
    bounded.push_back({pages[i].rows.end, std::move(range)});
  }
  return bounded;
}

}  // namespace

StoredFilter::StoredFilter(const iceberg::Expression& filter, const iceberg::Schema& schema,
                           const std::vector<StoredField>& fields)
    : filter_(filter) {
  add_columns_of(filter, schema, fields);
}

void StoredFilter::add_columns_of(const iceberg::Expression& part, const iceberg::Schema& schema,
                                  const std::vector<StoredField>& fields) {
  using enum iceberg::Expression::Op;
  for (const iceberg::Expression& child : part.children) {
    add_columns_of(child, schema, fields);
  }
  const iceberg::FieldId id = part.field_id;
  const bool tests_a_field = part.op != True && part.op != False && part.op != And && part.op != Or;
  // A stored NULL in a lineage column stands for an inherited value.
  const bool inherits = id == iceberg::kRowIdId || id == iceberg::kLastUpdatedSequenceNumberId;
  if (!tests_a_field || inherits || columns_.contains(id)) {
    return;
  }
  const StoredField* stored = find_stored(fields, id);
  const iceberg::Field* field = schema.find(id);
  if (stored != nullptr && stored->shape == StoredField::Shape::Primitive && field != nullptr) {
    columns_.emplace(id, Column{stored, &field->type});
  }
}

bool StoredFilter::might_match(const parquet::RowGroupMetaData& group) const {
  return iceberg::might_match(filter_, [&](iceberg::FieldId id) {
    const auto found = columns_.find(id);
    if (found == columns_.end()) {
      return ColumnRange();
    }
    const auto [stored, wanted] = found->second;
    return range_of_chunk(*group.ColumnChunk(stored->column), *stored->type, *wanted);
  });
}

std::optional<int> StoredFilter::comparable_column(iceberg::FieldId id) const {
  const auto found = columns_.find(id);
  return found != columns_.end() && has_comparable_bounds(*found->second.stored->type, *found->second.wanted)
             ? std::optional(found->second.stored->column)
             : std::nullopt;
}

std::vector<io::ByteRange> StoredFilter::indexes_of(const parquet::RowGroupMetaData& group) const {
  std::vector<io::ByteRange> ranges;
  for (const auto& [id, column] : columns_) {
    const auto chunk = group.ColumnChunk(column.stored->column);
    if (has_page_bounds(*chunk, *column.stored->type, *column.wanted)) {
      ranges.push_back(bytes_of_index(chunk->GetColumnIndexLocation()));
      ranges.push_back(bytes_of_index(chunk->GetOffsetIndexLocation()));
    }
  }
  return ranges;
}

std::vector<RowRange> StoredFilter::rows_that_might_match(const OpenParquet& file,
                                                          const parquet::RowGroupMetaData& group, RowRange rows) const {
  std::map<iceberg::FieldId, std::vector<BoundedPage>> pages;
  for (const auto& [id, column] : columns_) {
    const auto [stored, wanted] = column;
    const auto chunk = group.ColumnChunk(stored->column);
    if (has_page_bounds(*chunk, *stored->type, *wanted)) {
      pages[id] = read_page_bounds(file, *chunk, stored->column, *wanted, rows);
    }
    if (pages[id].empty()) {
      pages[id] = {{rows.end, range_of_chunk(*chunk, *stored->type, *wanted)}};
    }
  }
  // Columns end their pages at different rows, so each stretch between any two such ends is tested.
  std::vector<RowRange> matching;
  for (std::int64_t begin = rows.begin, end = 0; begin < rows.end; begin = end) {
    const auto page_at_begin = [&](const std::vector<BoundedPage>& all) -> const BoundedPage& {
      return *std::ranges::upper_bound(all, begin, {}, &BoundedPage::end_position);
    };
    end = rows.end;
    for (const auto& [id, all] : pages) {
      end = std::min(end, page_at_begin(all).end_position);
    }
    const auto range_of = [&](iceberg::FieldId id) {
      return pages.contains(id) ? page_at_begin(pages.at(id)).range : ColumnRange();
    };
    if (!iceberg::might_match(filter_, range_of)) {
      continue;
    }
    if (matching.empty() || matching.back().end < begin) {
      matching.push_back({begin, end});
    }
    matching.back().end = end;
  }
  return matching;
}

}  // namespace floeline::data
