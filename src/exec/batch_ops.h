#pragma once

// The few Arrow kernels that we use, behind a light header.

#include <string>

#include "exec/rows.h"

namespace floeline::exec {

/// Registers Arrow's compute kernels. It takes milliseconds, so call it only before sorting, comparing and the like.
/// Casts, take and filter do not need it.
void load_compute_kernels();

/// The rows at `indices`, in that order.
Array take(const Array& array, std::span<const std::int32_t> indices);
Batch take(const Batch& batch, std::span<const std::int32_t> indices);

/// The rows at `indices`, which ascend. It copies nothing when they are all of them.
Batch keep(const Batch& batch, std::span<const std::int32_t> indices);
/// The other rows. It copies nothing when there are no indices.
Batch drop(const Batch& batch, std::span<const std::int32_t> indices);

Batch select_columns(const Batch& batch, std::span<const int> columns);
std::vector<Array> columns_of(const Batch& batch, std::span<const int> columns);
Batch append_column(const Batch& batch, const std::string& name, const Array& column);

/// At least one batch, all with one schema.
Batch concatenate(const std::vector<Batch>& batches);

Array int64_array(std::vector<std::int64_t> values);
/// first, first + 1, and so on.
Array counting_array(std::int64_t first, std::int64_t length);
Array repeated_string(std::string_view value, std::int64_t length);
std::span<const std::int64_t> int64_values(const Array& array);

/// The bytes of the buffers that the batch keeps alive, and those that its own rows take. They differ for a slice.
std::int64_t retained_bytes(const Batch& batch);
std::int64_t used_bytes(const Batch& batch);

/// A stream of just this batch.
BatchStream stream_of(Batch batch);

}  // namespace floeline::exec
