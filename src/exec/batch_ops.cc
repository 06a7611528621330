#include "exec/batch_ops.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include <arrow/array/array_binary.h>
#include <arrow/array/array_primitive.h>
#include <arrow/array/util.h>
#include <arrow/compute/api_vector.h>
#include <arrow/compute/initialize.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <arrow/util/byte_size.h>

#include "base/bytes.h"
#include "exec/arrow_status.h"

namespace floeline::exec {
namespace {

/// Sizes the result before copying, where Arrow would grow it and copy it again. Null if 32-bit offsets overflow.
[[gnu::flatten]] Array take_texts_without_nulls(const arrow::BinaryArray& texts,
                                                std::span<const std::int32_t> indices) {
  std::shared_ptr<arrow::Buffer> offsets =
      unwrap(arrow::AllocateBuffer((std::ssize(indices) + 1) * std::int64_t{sizeof(std::int32_t)}));
  auto* next_offset = offsets->mutable_data_as<std::int32_t>();
  std::int64_t size = 0;
  *next_offset++ = 0;
  for (const std::int32_t index : indices) {
    size += texts.value_length(index);
    *next_offset++ = static_cast<std::int32_t>(size);
  }
  if (size > INT32_MAX) {
    return nullptr;
  }
  std::shared_ptr<arrow::Buffer> bytes = unwrap(arrow::AllocateBuffer(size));
  char* next = bytes->mutable_data_as<char>();
  for (const std::int32_t index : indices) {
    next = copy_bytes(texts.GetView(index), next);
  }
  return arrow::MakeArray(arrow::ArrayData::Make(texts.type(), std::ssize(indices), {nullptr, offsets, bytes}, 0));
}

}  // namespace

void load_compute_kernels() {
  static const arrow::Status status = arrow::compute::Initialize();
  check(status);
}

Array take(const Array& array, std::span<const std::int32_t> indices) {
  if (arrow::is_binary_like(array->type_id()) && array->null_count() == 0) {
    if (Array texts = take_texts_without_nulls(static_cast<const arrow::BinaryArray&>(*array), indices)) {
      return texts;
    }
  }
  const arrow::Int32Array positions(std::ssize(indices), arrow::Buffer::Wrap(indices.data(), indices.size()));
  return unwrap(arrow::compute::Take(*array, positions, arrow::compute::TakeOptions::NoBoundsCheck()));
}

Batch take(const Batch& batch, std::span<const std::int32_t> indices) {
  std::vector<Array> columns;
  for (const Array& column : batch->columns()) {
    columns.push_back(take(column, indices));
  }
  return arrow::RecordBatch::Make(batch->schema(), std::ssize(indices), std::move(columns));
}

Batch keep(const Batch& batch, std::span<const std::int32_t> indices) {
  return std::ssize(indices) == batch->num_rows() ? batch : take(batch, indices);
}

Batch drop(const Batch& batch, std::span<const std::int32_t> indices) {
  if (indices.empty()) {
    return batch;
  }
  std::vector<std::int32_t> others;
  std::ranges::set_difference(std::views::iota(0, static_cast<std::int32_t>(batch->num_rows())), indices,
                              std::back_inserter(others));
  return take(batch, others);
}

Batch select_columns(const Batch& batch, std::span<const int> columns) {
  return unwrap(batch->SelectColumns({columns.begin(), columns.end()}));
}

std::vector<Array> columns_of(const Batch& batch, std::span<const int> columns) {
  std::vector<Array> arrays;
  for (const int column : columns) {
    arrays.push_back(batch->column(column));
  }
  return arrays;
}

Batch append_column(const Batch& batch, const std::string& name, const Array& column) {
  return unwrap(batch->AddColumn(batch->num_columns(), name, column));
}

Batch concatenate(const std::vector<Batch>& batches) {
  return batches.size() == 1 ? batches.front() : unwrap(arrow::ConcatenateRecordBatches(batches));
}

Array int64_array(std::vector<std::int64_t> values) {
  const std::int64_t length = std::ssize(values);
  return std::make_shared<arrow::Int64Array>(length, arrow::Buffer::FromVector(std::move(values)));
}

Array counting_array(std::int64_t first, std::int64_t length) {
  std::vector<std::int64_t> values(length);
  std::ranges::iota(values, first);
  return int64_array(std::move(values));
}

Array repeated_string(std::string_view value, std::int64_t length) {
  return unwrap(arrow::MakeArrayFromScalar(arrow::StringScalar(std::string(value)), length));
}

std::span<const std::int64_t> int64_values(const Array& array) {
  return {array->data()->GetValues<std::int64_t>(1), static_cast<std::size_t>(array->length())};
}

std::int64_t retained_bytes(const Batch& batch) { return arrow::util::TotalBufferSize(*batch); }

std::int64_t used_bytes(const Batch& batch) {
  return arrow::util::ReferencedBufferSize(*batch).ValueOr(retained_bytes(batch));
}

BatchStream stream_of(Batch batch) {
  return [batch = std::move(batch)]() mutable -> Batch {
    return batch && batch->num_rows() > 0 ? std::exchange(batch, nullptr) : nullptr;
  };
}

}  // namespace floeline::exec
