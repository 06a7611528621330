#include "sql/duckdb/sum_functions.h"

#include <cmath>
#include <memory>

#include "base/error.h"
#include "sql/duckdb/duckdb_handles.h"
#include "sql/duckdb/exact_sum.h"

namespace floeline::sql {
namespace {

/// One argument of a call, for each row of a chunk.
template <typename T>
class Argument {
 public:
  Argument(duckdb_data_chunk chunk, idx_t place)
      : values_(static_cast<T*>(duckdb_vector_get_data(duckdb_data_chunk_get_vector(chunk, place)))),
        validity_(duckdb_vector_get_validity(duckdb_data_chunk_get_vector(chunk, place))) {}

  [[nodiscard]] bool is_null(idx_t row) const { return !duckdb_validity_row_is_valid(validity_, row); }
  T& operator[](idx_t row) const { return values_[row]; }

 private:
  T* values_;
  std::uint64_t* validity_;
};

ExactSum& sum_in(duckdb_aggregate_state state) { return *reinterpret_cast<ExactSum*>(state); }

ExactSum parse_sum(duckdb_string_t& blob) {
  return ExactSum::from_bytes({duckdb_string_t_data(&blob), duckdb_string_t_length(blob)});
}

template <bool kSquares>
void add_values(duckdb_function_info /*info*/, duckdb_data_chunk chunk, duckdb_aggregate_state* states) {
  const Argument<double> values(chunk, 0);
  for (idx_t row = 0, count = duckdb_data_chunk_get_size(chunk); row < count; ++row) {
    if (!values.is_null(row)) {
      ExactSum& sum = sum_in(states[row]);
      kSquares ? sum.add_product(values[row], values[row]) : sum.add(values[row]);
    }
  }
}

void add_sums(duckdb_function_info info, duckdb_data_chunk chunk, duckdb_aggregate_state* states) try {
  const Argument<duckdb_string_t> sums(chunk, 0);
  const Argument<std::int32_t> weights(chunk, 1);
  for (idx_t row = 0, count = duckdb_data_chunk_get_size(chunk); row < count; ++row) {
    ExactSum sum = sums.is_null(row) ? ExactSum() : parse_sum(sums[row]);
    if (weights[row] < 0) {
      sum.negate();
    }
    sum_in(states[row]).add(sum);
  }
} catch (const Error& error) {
  duckdb_aggregate_function_set_error(info, error.what());
}

void combine_sums(duckdb_function_info /*info*/, duckdb_aggregate_state* from, duckdb_aggregate_state* to,
                  idx_t count) {
  for (idx_t i = 0; i < count; ++i) {
    sum_in(to[i]).add(sum_in(from[i]));
  }
}

void finish_sums(duckdb_function_info /*info*/, duckdb_aggregate_state* states, duckdb_vector result, idx_t count,
                 idx_t offset) {
  for (idx_t i = 0; i < count; ++i) {
    const std::string bytes = sum_in(states[i]).to_bytes();
    duckdb_vector_assign_string_element_len(result, offset + i, bytes.data(), bytes.size());
  }
}

/// Fills a DOUBLE result, which is NULL where `value_at` gives nothing.
template <typename ValueAt>
void give_doubles(duckdb_data_chunk chunk, duckdb_vector result, const ValueAt& value_at) {
  duckdb_vector_ensure_validity_writable(result);
  auto* values = static_cast<double*>(duckdb_vector_get_data(result));
  for (idx_t row = 0, count = duckdb_data_chunk_get_size(chunk); row < count; ++row) {
    const std::optional<double> value = value_at(row);
    values[row] = value.value_or(0);
    duckdb_validity_set_row_validity(duckdb_vector_get_validity(result), row, value.has_value());
  }
}

void round_sums(duckdb_function_info info, duckdb_data_chunk chunk, duckdb_vector result) try {
  const Argument<duckdb_string_t> sums(chunk, 0);
  give_doubles(chunk, result, [&](idx_t row) {
    return sums.is_null(row) ? std::nullopt : std::optional(parse_sum(sums[row]).rounded());
  });
} catch (const Error& error) {
  duckdb_scalar_function_set_error(info, error.what());
}

void scale_variances(duckdb_function_info info, duckdb_data_chunk chunk, duckdb_vector result) try {
  const Argument<duckdb_string_t> sums(chunk, 0);
  const Argument<duckdb_string_t> squares(chunk, 1);
  const Argument<std::int64_t> counts(chunk, 2);
  give_doubles(chunk, result, [&](idx_t row) -> std::optional<double> {
    if (sums.is_null(row) || squares.is_null(row) || counts.is_null(row)) {
      return std::nullopt;
    }
    const double value =
        counts[row] <= 1 ? 0 : scaled_variance(parse_sum(sums[row]), parse_sum(squares[row]), counts[row]);
    if (!std::isfinite(value)) {
      throw Error(ErrorKind::Input, "A variance is out of range");
    }
    return value;
  });
} catch (const Error& error) {
  duckdb_scalar_function_set_error(info, error.what());
}

/// DuckDB divides in long double. Dividing doubles would sometimes differ in the last bit, and so in `x > avg(x)`.
void divide_sums(duckdb_function_info info, duckdb_data_chunk chunk, duckdb_vector result) {
  const LogicalType type(duckdb_vector_get_column_type(duckdb_data_chunk_get_vector(chunk, 0)));
  if (duckdb_get_type_id(type.get()) != DUCKDB_TYPE_HUGEINT &&
      duckdb_decimal_internal_type(type.get()) != DUCKDB_TYPE_HUGEINT) {
    return duckdb_scalar_function_set_error(info, "floeline_average takes a sum of integers or decimals");
  }
  const long double unit = std::pow(10.0, duckdb_decimal_scale(type.get()));
  const Argument<duckdb_hugeint> sums(chunk, 0);
  const Argument<std::int64_t> counts(chunk, 1);
  give_doubles(chunk, result, [&](idx_t row) -> std::optional<double> {
    if (sums.is_null(row) || counts.is_null(row) || counts[row] == 0) {
      return std::nullopt;
    }
    const __int128 sum = (static_cast<__int128>(sums[row].upper) << 64) | sums[row].lower;
    return static_cast<double>(static_cast<long double>(sum) / (static_cast<long double>(counts[row]) * unit));
  });
}

LogicalType type_named(duckdb_type id) { return LogicalType(duckdb_create_logical_type(id)); }

void register_aggregate(duckdb_connection connection, const char* name, std::initializer_list<duckdb_type> parameters,
                        duckdb_aggregate_update_t update) {
  const Handle<duckdb_aggregate_function, duckdb_destroy_aggregate_function> owner(duckdb_create_aggregate_function());
  duckdb_aggregate_function function = owner.get();
  duckdb_aggregate_function_set_name(function, name);
  for (const duckdb_type parameter : parameters) {
    duckdb_aggregate_function_add_parameter(function, type_named(parameter).get());
  }
  duckdb_aggregate_function_set_return_type(function, type_named(DUCKDB_TYPE_BLOB).get());
  duckdb_aggregate_function_set_special_handling(function);
  duckdb_aggregate_function_set_functions(
      function, [](duckdb_function_info) -> idx_t { return sizeof(ExactSum); },
      [](duckdb_function_info, duckdb_aggregate_state state) { std::construct_at(&sum_in(state)); }, update,
      combine_sums, finish_sums);
  ensure(duckdb_register_aggregate_function(connection, function) == DuckDBSuccess, "an aggregate registers");
}

void register_scalar(duckdb_connection connection, const char* name, std::initializer_list<duckdb_type> parameters,
                     duckdb_scalar_function_t body) {
  const Handle<duckdb_scalar_function, duckdb_destroy_scalar_function> owner(duckdb_create_scalar_function());
  duckdb_scalar_function function = owner.get();
  duckdb_scalar_function_set_name(function, name);
  for (const duckdb_type parameter : parameters) {
    duckdb_scalar_function_add_parameter(function, type_named(parameter).get());
  }
  duckdb_scalar_function_set_return_type(function, type_named(DUCKDB_TYPE_DOUBLE).get());
  duckdb_scalar_function_set_function(function, body);
  ensure(duckdb_register_scalar_function(connection, function) == DuckDBSuccess, "a function registers");
}

}  // namespace

void register_sum_functions(duckdb_connection connection) {
  register_aggregate(connection, "floeline_exact_sum", {DUCKDB_TYPE_DOUBLE}, add_values<false>);
  register_aggregate(connection, "floeline_exact_squares", {DUCKDB_TYPE_DOUBLE}, add_values<true>);
  register_aggregate(connection, "floeline_add_sums", {DUCKDB_TYPE_BLOB, DUCKDB_TYPE_INTEGER}, add_sums);
  register_scalar(connection, "floeline_round_sum", {DUCKDB_TYPE_BLOB}, round_sums);
  register_scalar(connection, "floeline_average", {DUCKDB_TYPE_ANY, DUCKDB_TYPE_BIGINT}, divide_sums);
  register_scalar(connection, "floeline_scaled_variance", {DUCKDB_TYPE_BLOB, DUCKDB_TYPE_BLOB, DUCKDB_TYPE_BIGINT},
                  scale_variances);
}

}  // namespace floeline::sql
