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

/// Like take(), for ascending `indices`. It copies nothing if they select every row.
Batch keep(const Batch& batch, std::span<const std::int32_t> indices);
/// The rows that are not at `indices`, which must ascend. It copies nothing if `indices` is empty.
Batch drop(const Batch& batch, std::span<const std::int32_t> indices);

Batch select_columns(const Batch& batch, std::span<const int> columns);
std::vector<Array> columns_of(const Batch& batch, std::span<const int> columns);
Batch append_column(const Batch& batch, const std::string& name, const Array& column);

/// Joins the batches into one. There must be at least one, and all must have the same schema.
Batch concatenate(const std::vector<Batch>& batches);

Array int64_array(std::vector<std::int64_t> values);
/// An int64 array of `first`, `first` + 1, and so on.
Array counting_array(std::int64_t first, std::int64_t length);
Array repeated_string(std::string_view value, std::int64_t length);
std::span<const std::int64_t> int64_values(const Array& array);

/// The size of the buffers that the batch keeps alive, and the part that its rows use. The two differ for a slice.
std::int64_t retained_bytes(const Batch& batch);
std::int64_t used_bytes(const Batch& batch);

/// A stream of just this batch.
BatchStream stream_of(Batch batch);

}  // namespace floeline::exec
