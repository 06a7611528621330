#include "exec/exchange/batch_store.h"

#include <algorithm>
#include <array>

#include <arrow/buffer.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "exec/arrow_status.h"
#include "exec/batch_bytes.h"
#include "exec/batch_ops.h"
#include "exec/stage.h"

namespace floeline::exec {
namespace {

constexpr std::int64_t kBytesPerSlicedColumn = 256;

constexpr std::int64_t kJoinedBytes = 1 << 20;

/// A batch of a few rows costs far more than its rows do, in every later stage. So many small splits, such as small
/// files give, are joined.
std::size_t splits_per_task(const Context& context, const RowSource& source) {
  constexpr std::int64_t kTasksPerThread = 16;
  const auto splits = static_cast<std::int64_t>(source.split_count());
  const std::int64_t to_fill = context.tuning.batch_rows * splits / std::max<std::int64_t>(1, source.estimated_rows());
  const std::int64_t most = splits / (kTasksPerThread * static_cast<std::int64_t>(context.pool.threads()));
  return source.schema()->num_fields() == 0 ? 1 : std::max<std::int64_t>(1, std::min(to_fill, most));
}

class MaterializedRows final : public RowSource {
 public:
  MaterializedRows(const Context& context, std::string_view stage_name, const RowSource& source)
      : store_(context, source.schema()) {
    const std::size_t splits = source.split_count();
    const std::size_t each = splits_per_task(context, source);
    batches_ = gather_stage<StoredBatch>(context, stage_name, (splits + each - 1) / each, [&](std::size_t task) {
      return each == 1 ? store_split(context, source, task)
                       : store_joined(context, source, task * each, std::min(splits, (task + 1) * each));
    });
    for (const StoredBatch& batch : batches_) {
      rows_ += batch.rows;
    }
  }

  [[nodiscard]] SchemaPtr schema() const override { return store_.schema(); }
  [[nodiscard]] std::int64_t estimated_rows() const override { return rows_; }
  [[nodiscard]] std::size_t split_count() const override { return batches_.size(); }
  [[nodiscard]] BatchStream open(std::size_t split, std::span<const int> columns) const override {
    return stream_of(select_columns(store_.get(batches_[split]), columns));
  }

 private:
  std::vector<StoredBatch> store_split(const Context& context, const RowSource& source, std::size_t split) {
    std::vector<StoredBatch> stored;
    BatchStream stream = source.open_all(split);
    while (const Batch batch = stream()) {
      context.throw_if_stopped();
      stored.push_back(store_.put(batch));
    }
    return stored;
  }

  std::vector<StoredBatch> store_joined(const Context& context, const RowSource& source, std::size_t first,
                                        std::size_t end) {
    std::vector<StoredBatch> stored;
    std::vector<Batch> small;
    std::int64_t small_bytes = 0;
    const auto store = [&] {
      if (!small.empty()) {
        stored.push_back(store_.put(concatenate(small)));
      }
      small.clear();
      small_bytes = 0;
    };
    for (std::size_t split = first; split < end; ++split) {
      BatchStream stream = source.open_all(split);
      while (const Batch batch = stream()) {
        context.throw_if_stopped();
        const std::int64_t bytes = used_bytes(batch);
        if (small_bytes + bytes > kJoinedBytes) {
          store();
        }
        small.push_back(arrow::RecordBatch::Make(store_.schema(), batch->num_rows(), batch->columns()));
        small_bytes += bytes;
        if (small_bytes >= kJoinedBytes) {
          store();
        }
      }
    }
    store();
    return stored;
  }

  BatchStore store_;
  std::vector<StoredBatch> batches_;
  std::int64_t rows_ = 0;
};

}  // namespace

BatchStore::BatchStore(const Context& context, SchemaPtr schema)
    : schema_(std::move(schema)), memory_(context.memory), spill_(context) {}

StoredBatch BatchStore::put(const Batch& batch) { return put_slices(batch, std::array{batch->num_rows()}).front(); }

std::vector<StoredBatch> BatchStore::put_slices(const Batch& batch, std::span<const std::int64_t> lengths) {
  const std::int64_t bytes = retained_bytes(batch);
  const bool fits = memory_.try_grow(bytes + (std::ssize(lengths) * batch->num_columns() * kBytesPerSlicedColumn));
  std::vector<StoredBatch> stored;
  std::int64_t start = 0;
  for (const std::int64_t length : lengths) {
    StoredBatch& slice =
        stored.emplace_back(StoredBatch{.in_memory = batch->Slice(start, length),
                                        .rows = length,
                                        .bytes = bytes * length / std::max<std::int64_t>(1, batch->num_rows())});
    start += length;
    if (!fits) {
      slice.on_disk = spill_.append(std::string_view(*serialize_batch(slice.in_memory, Packing::Plain)));
      slice.in_memory = nullptr;
    }
  }
  return stored;
}

std::vector<StoredBatch> BatchStore::put_packed(const std::shared_ptr<arrow::Buffer>& bytes,
                                                std::span<const SpillFile::Extent> messages) {
  // All the batches stay in memory or all spill, since any one of them keeps the whole buffer alive.
  const bool fits = memory_.try_grow(bytes->size() + (std::ssize(messages) * kBytesPerSlicedColumn));
  const std::int64_t start = fits ? 0 : spill_.append(std::string_view(*bytes)).offset;
  std::vector<StoredBatch> stored;
  for (const auto& [offset, length] : messages) {
    stored.push_back(fits ? StoredBatch{.packed = arrow::SliceBuffer(bytes, offset, length)}
                          : StoredBatch{.on_disk = {.offset = start + offset, .length = length}});
  }
  return stored;
}

Batch BatchStore::get(const StoredBatch& stored) const {
  if (stored.in_memory) {
    return stored.in_memory;
  }
  if (stored.packed) {
    return parse_batch(schema_, stored.packed);
  }
  std::shared_ptr<arrow::Buffer> bytes = unwrap(arrow::AllocateBuffer(stored.on_disk.length));
  spill_.read(stored.on_disk, bytes->mutable_data_as<char>());
  return parse_batch(schema_, std::move(bytes));
}

RowSourcePtr materialize(const Context& context, std::string_view stage_name, const RowSource& source) {
  return std::make_shared<MaterializedRows>(context, stage_name, source);
}

}  // namespace floeline::exec
