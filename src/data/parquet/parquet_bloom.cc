#include "data/parquet/parquet_bloom.h"

#include <algorithm>
#include <map>

#include <parquet/bloom_filter.h>
#include <parquet/bloom_filter_reader.h>
#include <parquet/file_reader.h>

namespace floeline::data {
namespace {

using iceberg::Expression;

bool passes_equalities(const Expression& filter, const std::function<bool(const Expression&)>& may_hold) {
  const auto passes = [&](const Expression& child) { return passes_equalities(child, may_hold); };
  return filter.op == Expression::Op::And  ? std::ranges::all_of(filter.children, passes)
         : filter.op == Expression::Op::Or ? std::ranges::any_of(filter.children, passes)
                                           : filter.op != Expression::Op::Eq || may_hold(filter);
}

bool bloom_may_hold(const parquet::BloomFilter& bloom, parquet::Type::type stored, const iceberg::Value& value) {
  if (const auto* integer = std::get_if<std::int64_t>(&value)) {
    return stored == parquet::Type::INT32   ? bloom.FindHash(bloom.Hash(static_cast<std::int32_t>(*integer)))
           : stored == parquet::Type::INT64 ? bloom.FindHash(bloom.Hash(*integer))
                                            : true;
  }
  const auto* bytes = std::get_if<std::string>(&value);
  return bytes == nullptr || bloom.FindHash(bloom.Hash(std::string_view(*bytes)));
}

}  // namespace

bool passes_bloom_filters(parquet::ParquetFileReader& file, int group, const Expression& filter,
                          const std::function<std::optional<int>(iceberg::FieldId)>& column_of) {
  const auto metadata = file.metadata()->RowGroup(group);
  const auto filtered_column = [&](const Expression& equality) {
    const std::optional<int> column = column_of(equality.field_id);
    return column && metadata->ColumnChunk(*column)->bloom_filter_offset() ? column : std::nullopt;
  };
  // Nothing is fetched if the row group would pass whatever the Bloom filters say.
  if (passes_equalities(filter, [&](const Expression& equality) { return !filtered_column(equality); })) {
    return true;
  }
  std::map<int, std::unique_ptr<parquet::BloomFilter>> blooms;
  return passes_equalities(filter, [&](const Expression& equality) {
    const std::optional<int> column = filtered_column(equality);
    if (column && !blooms.contains(*column)) {
      blooms[*column] = file.GetBloomFilterReader().RowGroup(group)->GetColumnBloomFilter(*column);
    }
    return !column || !blooms[*column] ||
           bloom_may_hold(*blooms[*column], metadata->schema()->Column(*column)->physical_type(), equality.value);
  });
}

}  // namespace floeline::data
