#pragma once

#include <functional>
#include <span>

#include "base/context.h"
#include "exec/processor.h"
#include "iceberg/types/schema.h"

// Calling a processor, whole or on pieces of its inputs.

namespace floeline::engine {

/// How a processor's scope lets its inputs be cut into pieces, by the hash of some columns.
struct Division {
  /// Empty if they cannot be.
  std::vector<iceberg::Field> key;
  /// For each input, the places of those columns. An input that has none is given whole to every call.
  std::vector<std::vector<int>> places;
  /// In the inputs that are cut.
  std::int64_t rows = 0;
};

Division division_of(const exec::Processor& processor, std::span<const exec::RowSourcePtr> inputs);

/// One call, whose result is kept in the types of data/columns/arrow_types.h. With `is_in_piece`, only the rows with
/// such a hash of the key. Throws Input if the result shows that the scope does not hold.
exec::RowSourcePtr call_processor(const Context& context, const exec::Processor& processor,
                                  std::span<const exec::RowSourcePtr> inputs, const std::vector<iceberg::Field>& key,
                                  const std::function<bool(std::uint64_t)>& is_in_piece);

/// Throws Config if the result lacks one.
void check_scope_columns(const exec::Processor& processor, const arrow::Schema& result);

/// Rows of any Arrow types in ours.
exec::RowSourcePtr in_our_types(exec::RowSourcePtr rows, const std::string& processor);

/// The results of several calls, in columns that hold them all. At least one.
exec::RowSourcePtr unite_results(std::vector<exec::RowSourcePtr> results, const std::string& processor);

}  // namespace floeline::engine
