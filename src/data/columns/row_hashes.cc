#include "data/columns/row_hashes.h"

#include <cmath>

#include <arrow/array.h>
#include <arrow/extension_type.h>
#include <arrow/record_batch.h>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "data/columns/array_parts.h"
#include "data/columns/arrow_types.h"
#include "exec/arrow_status.h"
#include "exec/batch_ops.h"

namespace floeline::data {
namespace {

using Hashes = std::vector<Fingerprint>;

std::uint64_t seed_of_name(std::string_view name, std::uint64_t outer) {
  return fingerprint(to_lower(name), outer).low;
}

void add_hash(Fingerprint& sum, const Fingerprint& term) {
  sum.low += term.low;
  sum.high += term.high;
}

Fingerprint hash_whole_number(std::int64_t number, std::uint64_t seed) { return fingerprint(bytes_of(number), seed); }

Fingerprint hash_float(double number, std::uint64_t seed) {
  return std::trunc(number) == number && std::abs(number) < 0x1p63
             ? hash_whole_number(static_cast<std::int64_t>(number), seed)
             : fingerprint(bytes_of(number), seed + 1);
}

template <typename Array, typename Hash>
void add_each_value(const arrow::Array& values, Hashes& sums, const Hash& hash) {
  const auto& typed = static_cast<const Array&>(values);
  for (std::int64_t row = 0; row < values.length(); ++row) {
    if (values.IsValid(row)) {
      add_hash(sums[row], hash(typed, row));
    }
  }
}

/// NULL adds nothing.
void add_value_hashes(const arrow::Array& values, std::uint64_t seed, Hashes& sums) {
  const auto of_whole = [&](const auto& array, std::int64_t row) { return hash_whole_number(array.Value(row), seed); };
  const auto of_float = [&](const auto& array, std::int64_t row) { return hash_float(array.Value(row), seed); };
  const auto of_bytes = [&](const auto& array, std::int64_t row) { return fingerprint(array.GetView(row), seed); };
  switch (values.type_id()) {
    case arrow::Type::NA:
      return;
    case arrow::Type::EXTENSION:
      return add_value_hashes(*static_cast<const arrow::ExtensionArray&>(values).storage(), seed, sums);
    case arrow::Type::BOOL:
      return add_each_value<arrow::BooleanArray>(values, sums, of_whole);
    case arrow::Type::INT32:
    case arrow::Type::DATE32:
      return add_each_value<arrow::Array>(values, sums, [&](const arrow::Array& array, std::int64_t row) {
        return hash_whole_number(array.data()->GetValues<std::int32_t>(1)[row], seed);
      });
    case arrow::Type::INT64:
    case arrow::Type::TIME64:
    case arrow::Type::TIMESTAMP:
      return add_each_value<arrow::Array>(values, sums, [&](const arrow::Array& array, std::int64_t row) {
        return hash_whole_number(array.data()->GetValues<std::int64_t>(1)[row], seed);
      });
    case arrow::Type::FLOAT:
      return add_each_value<arrow::FloatArray>(values, sums, of_float);
    case arrow::Type::DOUBLE:
      return add_each_value<arrow::DoubleArray>(values, sums, of_float);
    case arrow::Type::STRING:
    case arrow::Type::BINARY:
      return add_each_value<arrow::BinaryArray>(values, sums, of_bytes);
    case arrow::Type::DECIMAL128:
      return add_each_value<arrow::FixedSizeBinaryArray>(values, sums, [&](const auto& array, std::int64_t row) {
        const auto unscaled = load<iceberg::Int128>(array.GetView(row).data());
        return unscaled == static_cast<std::int64_t>(unscaled)
                   ? hash_whole_number(static_cast<std::int64_t>(unscaled), seed)
                   : of_bytes(array, row);
      });
    case arrow::Type::FIXED_SIZE_BINARY:
      return add_each_value<arrow::FixedSizeBinaryArray>(values, sums, of_bytes);
    default:
      break;
  }
  const bool is_struct = values.type_id() == arrow::Type::STRUCT;
  const std::vector<exec::Array> children = children_of(values);
  Hashes parts(children.front()->length());
  for (int i = 0; i < std::ssize(children); ++i) {
    add_value_hashes(*children[i], seed_of_name(is_struct ? values.type()->field(i)->name() : std::to_string(i), seed),
                     parts);
  }
  add_each_value<arrow::Array>(values, sums, [&](const arrow::Array& array, std::int64_t row) {
    const auto* list = is_struct ? nullptr : static_cast<const arrow::ListArray*>(&array);
    const std::span own = is_struct ? std::span(parts).subspan(row, 1)
                                    : std::span(parts).subspan(list->value_offset(row), list->value_length(row));
    return fingerprint({reinterpret_cast<const char*>(own.data()), own.size_bytes()}, seed);
  });
}

exec::Array halves_of(const Hashes& hashes, std::uint64_t Fingerprint::* half) {
  std::vector<std::int64_t> values;
  values.reserve(hashes.size());
  for (const Fingerprint& hash : hashes) {
    values.push_back(static_cast<std::int64_t>(hash.*half));
  }
  return exec::int64_array(std::move(values));
}

}  // namespace

std::vector<Fingerprint> row_hashes(const exec::Batch& rows, std::span<const std::string> names) {
  Hashes sums(rows->num_rows());
  for (int i = 0; i < std::ssize(names); ++i) {
    if (!names[i].empty()) {
      add_value_hashes(*rows->column(i), seed_of_name(names[i], 0), sums);
    }
  }
  return sums;
}

exec::RowSourcePtr with_row_hashes(const exec::RowSourcePtr& rows, const std::vector<std::string>& names) {
  arrow::FieldVector fields = rows->schema()->fields();
  fields.append_range(
      std::array{arrow::field(kRowHashColumn, arrow::int64()), arrow::field(kRowCheckColumn, arrow::int64())});
  const auto append = [names](const exec::Batch& batch) {
    const Hashes hashes = row_hashes(batch, names);
    return exec::append_column(exec::append_column(batch, kRowHashColumn, halves_of(hashes, &Fingerprint::low)),
                               kRowCheckColumn, halves_of(hashes, &Fingerprint::high));
  };
  return exec::map_rows(rows, arrow::schema(std::move(fields)), append, {{"op", "row-hashes"}, {"names", names}});
}

exec::RowSourcePtr row_hashes_by(const exec::RowSourcePtr& rows, const std::vector<std::string>& names, int group) {
  const ArrowType list = to_arrow(iceberg::parse_type("list<long>"));
  const exec::SchemaPtr schema = arrow::schema({rows->schema()->field(group), arrow::field(kRowHashesColumn, list)});
  const auto gather = [=](const exec::Batch& batch) {
    const std::span values = exec::int64_values(batch->column(group));
    std::vector<std::int32_t> starts;
    for (std::int32_t row = 0; row < batch->num_rows(); ++row) {
      if (row == 0 || values[row] != values[row - 1]) {
        starts.push_back(row);
      }
    }
    const exec::Array groups = exec::take(batch->column(group), starts);
    starts.push_back(static_cast<std::int32_t>(batch->num_rows()));
    return arrow::RecordBatch::Make(
        schema, groups->length(),
        {groups, make_repeated(list, starts, nullptr, {halves_of(row_hashes(batch, names), &Fingerprint::low)})});
  };
  return exec::map_rows(rows, schema, gather, {{"op", "row-hashes-by"}, {"names", names}, {"group", group}});
}

}  // namespace floeline::data
