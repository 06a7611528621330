#include "data/index/narrowing.h"

#include <algorithm>

#include <arrow/record_batch.h>

#include "data/columns/arrow_types.h"
#include "exec/batch_ops.h"
#include "exec/reshape.h"

namespace floeline::data {
namespace {

using iceberg::Expression;
using Values = std::vector<iceberg::Value>;

struct Index {
  IndexKey key;
  std::vector<ListedSegment> segments;
};

/// Those on the most columns come first, since they find the fewest rows.
std::vector<Index> indexes_of(const iceberg::TableMetadata& metadata, const iceberg::Schema& schema) {
  std::vector<Index> indexes;
  for (ListedSegment& segment : list_segments(metadata)) {
    const std::optional<IndexKey> key = IndexKey::parse(schema, segment.key);
    if (key && !segment.retired_ms && IndexSettings(metadata).allows(*key)) {
      const auto found = std::ranges::find(indexes, *key, &Index::key);
      (found == indexes.end() ? indexes.emplace_back(*key) : *found).segments.push_back(std::move(segment));
    }
  }
  std::ranges::stable_sort(indexes, std::greater(), [](const Index& index) { return index.key.fields().size(); });
  return indexes;
}

/// The values that a row which passes the filter may have in a column, or nothing if the filter does not list them.
std::optional<Values> values_allowed(const Expression& filter, iceberg::FieldId field) {
  using enum Expression::Op;
  if (filter.field_id == field && (filter.op == Eq || filter.op == In)) {
    return filter.op == Eq ? Values{filter.value} : *filter.values;
  }
  std::optional<Values> allowed = filter.op == Or ? std::optional(Values{}) : std::nullopt;
  for (const Expression& child : filter.children) {
    std::optional<Values> some = values_allowed(child, field);
    if (filter.op == Or && !some) {
      return std::nullopt;
    }
    if (filter.op == Or) {
      allowed->append_range(*some);
    } else if (some && (!allowed || some->size() < allowed->size())) {
      allowed = std::move(some);
    }
  }
  return allowed;
}

/// Every combination of the values that the filter allows in the key's columns. Null if there are too many.
exec::Batch keys_allowed(const Expression& filter, const IndexKey& key) {
  constexpr std::size_t kMostCombinations = 65'536;
  std::vector<Values> lists;
  std::size_t count = 1;
  for (const iceberg::Field& field : key.fields()) {
    std::optional<Values> values = values_allowed(filter, field.id);
    if (!values || count * values->size() > kMostCombinations) {
      return nullptr;
    }
    count *= values->size();
    lists.push_back(std::move(*values));
  }
  std::vector<exec::Array> columns;
  for (std::size_t repeats = 1; const Values& values : lists) {
    std::vector<std::int32_t> places(count);
    for (std::size_t row = 0; row < count; ++row) {
      places[row] = static_cast<std::int32_t>(row / repeats % values.size());
    }
    repeats *= values.size();
    columns.push_back(exec::take(array_of(key.fields()[columns.size()].type, values), places));
  }
  return arrow::RecordBatch::Make(to_arrow(key.fields()), static_cast<std::int64_t>(count), std::move(columns));
}

/// The places among the wanted keys' columns of an index's, or nothing if one is not there in the same type.
std::optional<std::vector<int>> places_of(const IndexKey& key, const WantedKeys& wanted) {
  std::vector<int> places;
  for (const iceberg::Field& field : key.fields()) {
    const auto place = std::ranges::find(wanted.fields, field.id, &iceberg::Field::id) - wanted.fields.begin();
    if (place == std::ssize(wanted.fields) ||
        !wanted.keys->schema()->field(static_cast<int>(place))->type()->Equals(to_arrow(field.type))) {
      return std::nullopt;
    }
    places.push_back(static_cast<int>(place));
  }
  return places;
}

class Narrower {
 public:
  Narrower(const Context& context, const iceberg::Table& table, const iceberg::Schema& schema,
           std::span<const iceberg::LiveFile> files)
      : context_(context), table_(table), files_(files), indexes_(indexes_of(*table.metadata, schema)) {
    for (const iceberg::LiveFile& live : files) {
      rows_ += live.file.record_count;
    }
  }

  std::vector<FoundRows> by_keys(const WantedKeys& wanted) {
    for (const Index& index : indexes_) {
      if (const auto places = places_of(index.key, wanted)) {
        return search(index, read_keys(*exec::select_columns(wanted.keys, *places)));
      }
    }
    return {};
  }

  std::vector<FoundRows> by_filter(const Expression& filter) {
    for (const Index& index : indexes_) {
      if (const exec::Batch keys = keys_allowed(filter, index.key)) {
        return search(index, keys);
      }
    }
    return {};
  }

  IndexFindings findings;

 private:
  [[nodiscard]] bool are_few(std::int64_t keys) const {
    return are_few_keys(keys, rows_) || IndexSettings(*table_.metadata).least_rows() == 0;
  }

  /// Null if they are too many to be worth it, or for memory.
  [[nodiscard]] exec::Batch read_keys(const exec::RowSource& keys) const {
    constexpr std::int64_t kCopies = 4;
    constexpr std::int64_t kBytesPerKey = 64;
    std::int64_t room = std::min<std::int64_t>(context_.memory.task_bytes(), INT32_MAX);
    if (!are_few(keys.estimated_rows()) || keys.estimated_rows() > room / kBytesPerKey) {
      return nullptr;
    }
    std::vector<exec::Batch> batches;
    for (std::size_t split = 0; split < keys.split_count(); ++split) {
      exec::BatchStream stream = keys.open_all(split);
      while (exec::Batch batch = stream()) {
        room -= (exec::used_bytes(batch) * kCopies) + (batch->num_rows() * kBytesPerKey);
        if (room < 0) {
          return nullptr;
        }
        batches.push_back(std::move(batch));
      }
    }
    return batches.empty() ? nullptr : exec::concatenate(batches);
  }

  std::vector<FoundRows> search(const Index& index, const exec::Batch& keys) {
    return keys && are_few(keys->num_rows())
               ? search_index(context_, table_, index.key, index.segments, keys, files_, findings)
               : std::vector<FoundRows>{};
  }

  const Context& context_;
  const iceberg::Table& table_;
  std::span<const iceberg::LiveFile> files_;
  std::vector<Index> indexes_;
  std::int64_t rows_ = 0;
};

std::vector<FoundRows> unite(std::vector<FoundRows> all, std::span<const FoundRows> more) {
  all.resize(std::min(all.size(), more.size()));
  for (std::size_t file = 0; file < all.size(); ++file) {
    std::shared_ptr<iceberg::PositionSet> both;
    if (all[file].positions && more[file].positions) {
      both = std::make_shared<iceberg::PositionSet>(*all[file].positions);
      *both |= *more[file].positions;
    }
    all[file] = {.positions = std::move(both)};
  }
  return all;
}

}  // namespace

std::vector<FoundRows> narrow_by_indexes(const Context& context, const iceberg::Table& table,
                                         const iceberg::Schema& schema, std::span<const WantedKeys> wanted,
                                         const Expression& filter, std::vector<iceberg::LiveFile>& files,
                                         IndexNotes* notes) {
  if (files.empty()) {
    return {};
  }
  Narrower narrower(context, table, schema, files);
  std::vector<FoundRows> found = wanted.empty() ? narrower.by_filter(filter) : narrower.by_keys(wanted.front());
  for (std::size_t i = 1; i < wanted.size() && !found.empty(); ++i) {
    found = unite(std::move(found), narrower.by_keys(wanted[i]));
  }
  if (notes != nullptr) {
    notes->note(*table.metadata, narrower.findings);
  }
  const auto holds_none = [](const FoundRows& rows) { return rows.positions && rows.positions->empty(); };
  if (std::ranges::any_of(found, holds_none)) {
    std::vector<iceberg::LiveFile> kept;
    for (std::size_t file = 0; file < found.size(); ++file) {
      if (!holds_none(found[file])) {
        kept.push_back(std::move(files[file]));
      }
    }
    files = std::move(kept);
    std::erase_if(found, holds_none);
  }
  return found;
}

}  // namespace floeline::data
