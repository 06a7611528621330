#include "data/write/partitioner.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <unordered_map>

#include <arrow/array/array_binary.h>
#include <arrow/record_batch.h>
#include <arrow/type_traits.h>

#include "base/error.h"
#include "data/columns/arrow_types.h"

namespace floeline::data {
namespace {

using iceberg::Transform;
using iceberg::TypeId;
using iceberg::Value;
using Kind = Transform::Kind;

constexpr std::int64_t kMicrosPerDay = 86'400'000'000;
constexpr std::int64_t kNanosPerDay = kMicrosPerDay * 1000;

/// A transform's results for one batch, dictionary-encoded: the distinct values, and each row's index among them.
struct Coded {
  std::vector<Value> values;
  std::vector<std::int32_t> codes;

  /// Fills `codes`. `code_of(row)` is called for the rows that are not NULL.
  template <typename CodeOf>
  void encode(const arrow::Array& source, const CodeOf& code_of) {
    const bool has_nulls = source.null_count() > 0;
    const std::int32_t null_code = has_nulls ? add({}) : 0;
    codes.resize(source.length());
    for (std::int64_t row = 0; row < std::ssize(codes); ++row) {
      codes[row] = has_nulls && source.IsNull(row) ? null_code : code_of(row);
    }
  }

  /// The code that `known` has for `key`, or a new one for `make_value()`.
  template <typename Map, typename MakeValue>
  std::int32_t intern(Map& known, const typename Map::key_type& key, const MakeValue& make_value) {
    const auto [entry, is_new] = known.try_emplace(key);
    if (is_new) {
      entry->second = add(make_value());
    }
    return entry->second;
  }

  std::int32_t add(Value value) {
    values.push_back(std::move(value));
    return static_cast<std::int32_t>(values.size() - 1);
  }
};

/// A small cache of codes, indexed by the key's low bits. A batch's days, hours or buckets lie close together.
class RecentCodes {
 public:
  template <typename Compute>
  std::int32_t get(std::int64_t key, const Compute& compute) {
    Entry& entry = entries_[static_cast<std::uint64_t>(key) % kSize];
    if (entry.code < 0 || entry.key != key) [[unlikely]] {
      entry = {key, compute()};
    }
    return entry.code;
  }

 private:
  static constexpr std::size_t kSize = 2048;
  struct Entry {
    std::int64_t key = 0;
    std::int32_t code = -1;
  };

  std::vector<Entry> entries_ = std::vector<Entry>(kSize);
};

template <std::int64_t kDivisor>
std::int64_t floor_divide(std::int64_t value) {
  return value / kDivisor - (value % kDivisor < 0 ? 1 : 0);
}

template <typename T>
Coded code_integers(const arrow::Array& source, TypeId type, const Transform& transform) {
  const T* values = source.data()->GetValues<T>(1);
  Coded coded;
  RecentCodes recent;
  std::unordered_map<std::int64_t, std::int32_t> known;
  const auto intern = [&](std::int64_t result) { return coded.intern(known, result, [&] { return result; }); };
  if (transform.kind != Kind::Year && transform.kind != Kind::Month && transform.kind != Kind::Day) {
    coded.encode(source, [&](std::int64_t row) {
      const std::int64_t result = transform.apply_to_integer(type, values[row]);
      return recent.get(result, [&] { return intern(result); });
    });
    return coded;
  }
  // The calendar arithmetic is done once for each distinct day, not once for each row.
  const bool in_nanos = type == TypeId::TimestampNs || type == TypeId::TimestampTzNs;
  coded.encode(source, [&](std::int64_t row) {
    std::int64_t day = values[row];
    if (type != TypeId::Date) {
      day = in_nanos ? floor_divide<kNanosPerDay>(day) : floor_divide<kMicrosPerDay>(day);
    }
    return recent.get(day, [&] { return intern(transform.apply_to_integer(type, values[row])); });
  });
  return coded;
}

std::string_view first_characters(std::string_view text, std::int32_t count) {
  std::size_t end = 0;
  for (; end < text.size(); ++end) {
    const bool starts_character = (static_cast<unsigned char>(text[end]) & 0xC0) != 0x80;
    if (starts_character && count-- == 0) {
      break;
    }
  }
  return text.substr(0, end);
}

Coded code_bytes(const arrow::BinaryArray& source, const iceberg::Type& type, const Transform& transform) {
  Coded coded;
  if (transform.kind == Kind::Bucket) {
    std::unordered_map<std::int64_t, std::int32_t> known;
    // One string is reused for every row, to avoid allocations.
    Value scratch = std::string();
    coded.encode(source, [&](std::int64_t row) {
      std::get<std::string>(scratch).assign(source.GetView(row));
      const auto bucket = std::get<std::int64_t>(transform.apply(type, scratch));
      return coded.intern(known, bucket, [&] { return bucket; });
    });
    return coded;
  }
  std::unordered_map<std::string_view, std::int32_t> known;
  coded.encode(source, [&](std::int64_t row) {
    std::string_view bytes = source.GetView(row);
    if (transform.kind == Kind::Truncate) {
      bytes = type.id == TypeId::String ? first_characters(bytes, transform.parameter)
                                        : bytes.substr(0, transform.parameter);
    }
    return coded.intern(known, bytes, [&] { return std::string(bytes); });
  });
  return coded;
}

bool precedes(const Value& left, const Value& right) { return iceberg::compare(left, right) < 0; }

Coded code_values(const arrow::Array& source, const iceberg::Type& type, const Transform& transform) {
  Coded coded;
  std::map<Value, std::int32_t, decltype(&precedes)> known(&precedes);
  coded.encode(source, [&](std::int64_t row) {
    Value result = transform.apply(type, value_at(source, row));
    return coded.intern(known, result, [&] { return result; });
  });
  return coded;
}

Coded code_field(const exec::Batch& batch, const iceberg::Schema& schema, iceberg::FieldId source_id,
                 const Transform& transform) {
  if (transform.kind == Kind::Void) {
    return {{Value()}, std::vector<std::int32_t>(batch->num_rows())};
  }
  const std::vector<const iceberg::Field*> path = schema.path_to(source_id);
  if (path.empty()) {
    throw Error(ErrorKind::Corrupt, "The table is partitioned or sorted by field {}, which its schema lacks",
                source_id);
  }
  ensure(transform.kind != Kind::Unknown, "the transform is known");
  const exec::Array source = nested_column(batch->column(static_cast<int>(path[0] - schema.fields.data())), path);
  const iceberg::Type& type = path.back()->type;
  using enum arrow::Type::type;
  switch (source->type_id()) {
    case INT32:
    case DATE32:
      return code_integers<std::int32_t>(*source, type.id, transform);
    case INT64:
    case TIME64:
    case TIMESTAMP:
      return code_integers<std::int64_t>(*source, type.id, transform);
    case STRING:
    case BINARY:
      return code_bytes(static_cast<const arrow::BinaryArray&>(*source), type, transform);
    default:
      return code_values(*source, type, transform);
  }
}

/// Splits each row's group by one more field, and gives the new number of groups.
std::size_t refine(std::vector<std::int32_t>& groups, const Coded& field) {
  RecentCodes recent;
  std::unordered_map<std::int64_t, std::int32_t> known;
  for (std::size_t row = 0; row < groups.size(); ++row) {
    const std::int64_t key = groups[row] * std::ssize(field.values) + field.codes[row];
    groups[row] =
        recent.get(key, [&] { return known.try_emplace(key, static_cast<std::int32_t>(known.size())).first->second; });
  }
  return known.size();
}

std::vector<std::int32_t> counting(std::size_t length) {
  std::vector<std::int32_t> numbers(length);
  std::ranges::iota(numbers, 0);
  return numbers;
}

/// A stable counting sort of `rows` by one field. Only its distinct values are compared.
std::vector<std::int32_t> sort_by(const std::vector<std::int32_t>& rows, const Coded& coded,
                                  const iceberg::SortField& field) {
  std::vector<std::int32_t> codes_in_order = counting(coded.values.size());
  std::ranges::sort(codes_in_order, [&](std::int32_t left_code, std::int32_t right_code) {
    const Value& left = coded.values[left_code];
    const Value& right = coded.values[right_code];
    if (iceberg::is_null(left) != iceberg::is_null(right)) {
      return iceberg::is_null(left) == field.nulls_first;
    }
    return field.descending ? precedes(right, left) : precedes(left, right);
  });
  std::vector<std::int32_t> next_place(coded.values.size());
  for (const std::int32_t code : coded.codes) {
    ++next_place[code];
  }
  std::int32_t place = 0;
  for (const std::int32_t code : codes_in_order) {
    place += std::exchange(next_place[code], place);
  }
  std::vector<std::int32_t> sorted(rows.size());
  for (const std::int32_t row : rows) {
    sorted[next_place[coded.codes[row]]++] = row;
  }
  return sorted;
}

}  // namespace

std::vector<PartitionRows> group_by_partition(const exec::Batch& batch, const iceberg::Schema& schema,
                                              const iceberg::PartitionSpec& spec) {
  if (batch->num_rows() == 0) {
    return {};
  }
  std::vector<Coded> fields;
  std::vector<std::int32_t> groups(batch->num_rows());
  std::size_t group_count = 1;
  for (const iceberg::PartitionField& field : spec.fields) {
    const Coded& coded = fields.emplace_back(code_field(batch, schema, field.source_id, field.transform));
    if (group_count == 1) {
      groups = coded.codes;
      group_count = coded.values.size();
    } else {
      group_count = refine(groups, coded);
    }
  }

  std::vector<std::size_t> sizes(group_count);
  for (const std::int32_t group : groups) {
    ++sizes[group];
  }
  std::vector<PartitionRows> partitions(group_count);
  for (std::size_t group = 0; group < group_count; ++group) {
    partitions[group].rows.reserve(sizes[group]);
  }
  for (std::int32_t row = 0; row < std::ssize(groups); ++row) {
    partitions[groups[row]].rows.push_back(row);
  }
  for (PartitionRows& partition : partitions) {
    for (const Coded& field : fields) {
      partition.partition.push_back(field.values[field.codes[partition.rows.front()]]);
    }
  }
  return partitions;
}

std::vector<std::int32_t> sorted_rows(const exec::Batch& batch, const iceberg::Schema& schema,
                                      const iceberg::SortOrder& order) {
  std::vector<std::int32_t> rows = counting(batch->num_rows());
  for (auto field = order.fields.rbegin(); field != order.fields.rend(); ++field) {
    rows = sort_by(rows, code_field(batch, schema, field->source_id, field->transform), *field);
  }
  return rows;
}

}  // namespace floeline::data
