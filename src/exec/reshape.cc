#include "exec/reshape.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <arrow/type.h>
#include <nlohmann/json.hpp>

#include "exec/arrow_status.h"
#include "exec/batch_bytes.h"
#include "exec/batch_ops.h"
#include "exec/exchange/row_marks.h"

namespace floeline::exec {
namespace {

SchemaPtr schema_of_columns(const arrow::Schema& schema, std::span<const int> columns) {
  arrow::FieldVector fields;
  for (const int column : columns) {
    fields.push_back(schema.field(column));
  }
  return arrow::schema(std::move(fields));
}

/// The base of the views. By default a view has the same splits as its source.
class RowView : public RowSource {
 public:
  RowView(RowSourcePtr source, SchemaPtr schema) : source_(std::move(source)), schema_(std::move(schema)) {}

  [[nodiscard]] SchemaPtr schema() const final { return schema_; }
  [[nodiscard]] std::int64_t estimated_rows() const final { return source_->estimated_rows(); }
  [[nodiscard]] std::size_t split_count() const override { return source_->split_count(); }

 protected:
  [[nodiscard]] const RowSource& source() const { return *source_; }

 private:
  RowSourcePtr source_;
  SchemaPtr schema_;
};

class Rearrangement final : public RowView {
 public:
  Rearrangement(RowSourcePtr source, SchemaPtr schema, std::vector<int> places, Batch constants)
      : RowView(std::move(source), std::move(schema)),
        places_(std::move(places)),
        constants_(std::move(constants)),
        source_columns_(this->source().schema()->num_fields()) {}

  [[nodiscard]] BatchStream open(std::size_t split, std::span<const int> columns) const override {
    std::vector<int> read;
    for (const int column : columns) {
      if (const int place = places_[column];
          place != kNullColumn && place < source_columns_ && !std::ranges::contains(read, place)) {
        read.push_back(place);
      }
    }
    return [this, input = source().open(split, read), read, columns = std::vector(std::from_range, columns),
            wanted = schema_of_columns(*schema(), columns)]() mutable -> Batch {
      const Batch batch = input();
      if (!batch) {
        return nullptr;
      }
      std::vector<Array> arrays;
      for (const int column : columns) {
        const auto found = std::ranges::find(read, places_[column]);
        arrays.push_back(found != read.end() ? batch->column(static_cast<int>(found - read.begin()))
                                             : constant(column, batch->num_rows()));
      }
      return arrow::RecordBatch::Make(wanted, batch->num_rows(), std::move(arrays));
    };
  }

 private:
  [[nodiscard]] Array constant(int column, std::int64_t length) const {
    if (places_[column] == kNullColumn) {
      return unwrap(arrow::MakeArrayOfNull(schema()->field(column)->type(), length));
    }
    const Array& value = constants_->column(places_[column] - source_columns_);
    return unwrap(arrow::MakeArrayFromScalar(*unwrap(value->GetScalar(0)), length));
  }

  [[nodiscard]] Json describe(std::size_t first, std::size_t count) const override {
    return {{"op", "rearrange"},
            {"schema", serialize_schema(*schema())},
            {"places", places_},
            {"constants", batch_to_json(constants_)},
            {"of", source().task_spec(first, count)}};
  }

  std::vector<int> places_;
  Batch constants_;
  int source_columns_;
};

class SplitRange final : public RowView {
 public:
  SplitRange(const RowSourcePtr& source, std::size_t first, std::size_t count)
      : RowView(source, source->schema()), first_(first), count_(count) {}

  [[nodiscard]] std::size_t split_count() const override { return count_; }
  [[nodiscard]] BatchStream open(std::size_t split, std::span<const int> columns) const override {
    return source().open(first_ + split, columns);
  }

 private:
  [[nodiscard]] Json describe(std::size_t first, std::size_t count) const override {
    return source().task_spec(first_ + first, count);
  }

  std::size_t first_;
  std::size_t count_;
};

class Arrivals final : public RowView {
 public:
  Arrivals(const RowSourcePtr& source, const std::string& name, std::size_t first_split)
      : RowView(source,
                unwrap(source->schema()->AddField(source->schema()->num_fields(), arrow::field(name, arrow::int64())))),
        first_split_(first_split) {}

  [[nodiscard]] BatchStream open(std::size_t split, std::span<const int> columns) const override {
    return [this, input = source().open_all(split), next = first_ordinal_of(first_split_ + split),
            columns = std::vector(std::from_range, columns)]() mutable -> Batch {
      const Batch batch = input();
      if (!batch) {
        return nullptr;
      }
      const Array numbers = counting_array(std::exchange(next, next + batch->num_rows()), batch->num_rows());
      return select_columns(append_column(batch, name(), numbers), columns);
    };
  }

 private:
  [[nodiscard]] std::string name() const { return schema()->fields().back()->name(); }

  [[nodiscard]] Json describe(std::size_t first, std::size_t count) const override {
    return {{"op", "arrivals"},
            {"name", name()},
            {"first", first_split_ + first},
            {"of", source().task_spec(first, count)}};
  }

  std::size_t first_split_;
};

}  // namespace

std::vector<int> leading_columns(std::size_t count) {
  std::vector<int> columns(count);
  std::ranges::iota(columns, 0);
  return columns;
}

RowSourcePtr select_columns(RowSourcePtr source, std::vector<int> columns) {
  SchemaPtr schema = schema_of_columns(*source->schema(), columns);
  return rearrange(std::move(source), std::move(schema), std::move(columns));
}

RowSourcePtr first_columns(RowSourcePtr source, int count) {
  return select_columns(std::move(source), leading_columns(count));
}

RowSourcePtr rearrange(RowSourcePtr source, SchemaPtr schema, std::vector<int> places, Batch constants) {
  return std::make_shared<Rearrangement>(std::move(source), std::move(schema), std::move(places), std::move(constants));
}

RowSourcePtr with_constants(RowSourcePtr source, const Batch& constants) {
  arrow::FieldVector fields = source->schema()->fields();
  fields.append_range(constants->schema()->fields());
  std::vector<int> places = leading_columns(fields.size());
  return rearrange(std::move(source), arrow::schema(std::move(fields)), std::move(places), constants);
}

RowSourcePtr split_range(const RowSourcePtr& source, std::size_t first, std::size_t count) {
  return std::make_shared<SplitRange>(source, first, count);
}

RowSourcePtr with_arrivals(const RowSourcePtr& source, const std::string& name, std::size_t first_split) {
  return std::make_shared<Arrivals>(source, name, first_split);
}

}  // namespace floeline::exec
