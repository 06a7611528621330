#include "exec/rows.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "exec/arrow_status.h"
#include "exec/batch_bytes.h"
#include "exec/batch_ops.h"
#include "exec/empty_batch.h"
#include "exec/reshape.h"

namespace floeline::exec {
namespace {

Json concatenation_spec(const arrow::Schema& schema, Json parts) {
  return {{"op", "concatenate"}, {"schema", serialize_schema(schema)}, {"parts", std::move(parts)}};
}

class BatchList final : public RowSource {
 public:
  BatchList(SchemaPtr schema, std::vector<Batch> batches) : schema_(std::move(schema)), batches_(std::move(batches)) {}

  [[nodiscard]] SchemaPtr schema() const override { return schema_; }
  [[nodiscard]] std::int64_t estimated_rows() const override {
    return std::ranges::fold_left(batches_, std::int64_t{0},
                                  [](auto sum, const Batch& b) { return sum + b->num_rows(); });
  }
  [[nodiscard]] std::size_t split_count() const override { return batches_.size(); }
  [[nodiscard]] BatchStream open(std::size_t split, std::span<const int> columns) const override {
    return stream_of(select_columns(batches_[split], columns));
  }

 private:
  SchemaPtr schema_;
  std::vector<Batch> batches_;
};

class Concatenation final : public RowSource {
 public:
  Concatenation(SchemaPtr schema, std::vector<RowSourcePtr> sources)
      : schema_(std::move(schema)), sources_(std::move(sources)) {
    for (const RowSourcePtr& source : sources_) {
      first_splits_.push_back(first_splits_.back() + source->split_count());
      rows_ += source->estimated_rows();
    }
  }

  [[nodiscard]] SchemaPtr schema() const override { return schema_; }
  [[nodiscard]] std::int64_t estimated_rows() const override { return rows_; }
  [[nodiscard]] std::size_t split_count() const override { return first_splits_.back(); }
  [[nodiscard]] BatchStream open(std::size_t split, std::span<const int> columns) const override {
    const auto source = std::ranges::upper_bound(first_splits_, split) - first_splits_.begin() - 1;
    return sources_[source]->open(split - first_splits_[source], columns);
  }

 private:
  [[nodiscard]] Json describe(std::size_t first, std::size_t count) const override {
    Json parts = Json::array();
    for (std::size_t i = 0; i < sources_.size(); ++i) {
      const std::size_t begin = std::max(first, first_splits_[i]);
      if (const std::size_t end = std::min(first + count, first_splits_[i + 1]); begin < end) {
        parts.push_back(sources_[i]->task_spec(begin - first_splits_[i], end - begin));
      }
    }
    return concatenation_spec(*schema_, std::move(parts));
  }

  SchemaPtr schema_;
  std::vector<RowSourcePtr> sources_;
  std::vector<std::size_t> first_splits_ = {0};
  std::int64_t rows_ = 0;
};

class Mapping final : public RowSource {
 public:
  Mapping(RowSourcePtr source, SchemaPtr schema, std::function<Batch(const Batch&)> transform, Json task_spec)
      : source_(std::move(source)),
        schema_(std::move(schema)),
        transform_(std::move(transform)),
        task_spec_(std::move(task_spec)) {}

  [[nodiscard]] SchemaPtr schema() const override { return schema_; }
  [[nodiscard]] std::int64_t estimated_rows() const override { return source_->estimated_rows(); }
  [[nodiscard]] std::size_t split_count() const override { return source_->split_count(); }
  [[nodiscard]] BatchStream open(std::size_t split, std::span<const int> columns) const override {
    return
        [this, input = source_->open_all(split), columns = std::vector(std::from_range, columns)]() mutable -> Batch {
          while (const Batch batch = input()) {
            if (const Batch result = transform_(batch); result->num_rows() > 0) {
              return select_columns(result, columns);
            }
          }
          return nullptr;
        };
  }

 private:
  [[nodiscard]] Json describe(std::size_t first, std::size_t count) const override {
    ensure(task_spec_.is_object(), "a mapping that goes to a cluster has a task spec");
    Json task_spec = task_spec_;
    task_spec["of"] = source_->task_spec(first, count);
    return task_spec;
  }

  RowSourcePtr source_;
  SchemaPtr schema_;
  std::function<Batch(const Batch&)> transform_;
  Json task_spec_;
};

class LazyRows final : public RowSource {
 public:
  LazyRows(SchemaPtr schema, std::int64_t estimated_rows, std::function<RowSourcePtr()> make)
      : schema_(std::move(schema)), estimated_rows_(estimated_rows), make_(std::move(make)) {}

  [[nodiscard]] SchemaPtr schema() const override { return schema_; }
  [[nodiscard]] std::int64_t estimated_rows() const override {
    const std::scoped_lock lock(mutex_);
    return source_ ? source_->estimated_rows() : estimated_rows_;
  }
  [[nodiscard]] std::size_t split_count() const override { return source().split_count(); }
  [[nodiscard]] BatchStream open(std::size_t split, std::span<const int> columns) const override {
    return source().open(split, columns);
  }

 private:
  [[nodiscard]] Json describe(std::size_t first, std::size_t count) const override {
    return source().task_spec(first, count);
  }

  const RowSource& source() const {
    const std::scoped_lock lock(mutex_);
    if (!source_) {
      source_ = make_();
    }
    return *source_;
  }

  SchemaPtr schema_;
  std::int64_t estimated_rows_;
  std::function<RowSourcePtr()> make_;
  mutable std::mutex mutex_;
  mutable RowSourcePtr source_;
};

class SharedStream final : public RowSource {
 public:
  SharedStream(SchemaPtr schema, BatchStream stream, std::size_t split_count)
      : schema_(std::move(schema)), split_count_(split_count), stream_(std::move(stream)) {}

  [[nodiscard]] SchemaPtr schema() const override { return schema_; }
  [[nodiscard]] std::int64_t estimated_rows() const override { return 0; }
  [[nodiscard]] std::size_t split_count() const override { return split_count_; }
  [[nodiscard]] BatchStream open(std::size_t /*split*/, std::span<const int> columns) const override {
    return [this, columns = std::vector(std::from_range, columns)]() -> Batch {
      const std::scoped_lock lock(mutex_);
      // The stream is put back only if it gave a batch, so that the other splits simply end after its end or failure.
      BatchStream stream = std::exchange(stream_, nullptr);
      const Batch batch = stream ? stream() : nullptr;
      if (!batch) {
        return nullptr;
      }
      stream_ = std::move(stream);
      return select_columns(batch, columns);
    };
  }

 private:
  SchemaPtr schema_;
  std::size_t split_count_;
  mutable std::mutex mutex_;
  mutable BatchStream stream_;
};

}  // namespace

BatchStream RowSource::open_all(std::size_t split) const {
  return open(split, leading_columns(schema()->num_fields()));
}

Json RowSource::task_spec(std::size_t first, std::size_t count) const {
  return count > 0 ? describe(first, count) : concatenation_spec(*schema(), Json::array());
}

Json RowSource::task_spec() const { return task_spec(0, split_count()); }

Json RowSource::describe(std::size_t /*first*/, std::size_t /*count*/) const {
  broken_invariant("rows that go to a cluster are stored", std::source_location::current());
}

RowSourcePtr rows_of(SchemaPtr schema, std::vector<Batch> batches) {
  return std::make_shared<BatchList>(std::move(schema), std::move(batches));
}

RowSourcePtr concatenate(SchemaPtr schema, std::vector<RowSourcePtr> sources) {
  return std::make_shared<Concatenation>(std::move(schema), std::move(sources));
}

RowSourcePtr map_rows(RowSourcePtr source, SchemaPtr schema, std::function<Batch(const Batch&)> transform) {
  return map_rows(std::move(source), std::move(schema), std::move(transform), Json());
}

RowSourcePtr map_rows(RowSourcePtr source, SchemaPtr schema, std::function<Batch(const Batch&)> transform,
                      const Json& task_spec) {
  return std::make_shared<Mapping>(std::move(source), std::move(schema), std::move(transform), task_spec);
}

RowSourcePtr lazy_rows(SchemaPtr schema, std::int64_t estimated_rows, std::function<RowSourcePtr()> make) {
  return std::make_shared<LazyRows>(std::move(schema), estimated_rows, std::move(make));
}

RowSourcePtr share_stream(SchemaPtr schema, BatchStream stream, std::size_t split_count) {
  return std::make_shared<SharedStream>(std::move(schema), std::move(stream), split_count);
}

BatchStream read_in_order(RowSourcePtr source) {
  struct Reader {
    RowSourcePtr source;
    std::size_t next_split = 0;
    BatchStream stream = stream_of(nullptr);

    Batch operator()() {
      Batch batch;
      while (!(batch = stream()) && next_split < source->split_count()) {
        stream = source->open_all(next_split++);
      }
      return batch;
    }
  };
  return Reader{.source = std::move(source)};
}

Batch head(const RowSource& source, std::int64_t count) {
  std::vector<Batch> batches;
  for (std::size_t split = 0; count > 0 && split < source.split_count(); ++split) {
    BatchStream stream = source.open_all(split);
    for (Batch batch; count > 0 && (batch = stream()); count -= batch->num_rows()) {
      batches.push_back(batch->Slice(0, count));
    }
  }
  return batches.empty() ? empty_batch(source.schema()) : concatenate(batches);
}

void for_each_batch(const RowSource& source, const std::function<void(const Batch&)>& visit) {
  for (std::size_t split = 0; split < source.split_count(); ++split) {
    BatchStream stream = source.open_all(split);
    while (const Batch batch = stream()) {
      visit(batch);
    }
  }
}

}  // namespace floeline::exec
