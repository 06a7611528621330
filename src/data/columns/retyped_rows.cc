#include "data/columns/retyped_rows.h"

#include <arrow/array.h>
#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>
#include <arrow/compute/cast.h>
#include <arrow/record_batch.h>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "data/columns/arrow_types.h"
#include "data/columns/conform.h"
#include "exec/arrow_status.h"
#include "exec/batch_ops.h"
#include "exec/reshape.h"
#include "iceberg/planning/plan_json.h"

namespace floeline::data {
namespace {

/// Makes `unknown` of the text that is to become nested, since only that fits a nested type.
void clear_text_that_nests(iceberg::Type& type, const iceberg::Type& wanted) {
  if (type.id == iceberg::TypeId::String && wanted.is_nested()) {
    type = {};
  }
  const iceberg::Schema members{.fields = wanted.fields};
  for (iceberg::Field& member : type.fields) {
    if (const iceberg::Field* other = members.find_ignoring_case(member.name)) {
      clear_text_that_nests(member.type, other->type);
    }
  }
}

exec::Array conform_array(const exec::Array& values, const iceberg::Field& field) {
  const exec::SchemaPtr schema = arrow::schema({arrow::field(field.name, values->type())});
  return Conformer(*schema, {field}).conform(arrow::RecordBatch::Make(schema, values->length(), {values}))->column(0);
}

exec::Array retype_array(const exec::Array& values, const iceberg::Field& field) {
  if (values->type()->Equals(to_arrow(field.type))) {
    return values;
  }
  if (field.type.id == iceberg::TypeId::String && values->num_fields() == 0) {
    return exec::unwrap(arrow::compute::Cast(*values, arrow::utf8()), ErrorKind::Input);
  }
  iceberg::Field cleared{.name = field.name, .type = from_arrow(*arrow::field(field.name, values->type()), 3)};
  clear_text_that_nests(cleared.type, field.type);
  return conform_array(conform_array(values, cleared), field);
}

exec::Array coalesce_arrays(std::span<const exec::Array> sources, const iceberg::Field& field, std::int64_t length) {
  std::vector<exec::Array> held;
  for (const exec::Array& source : sources) {
    if (source->null_count() < length) {
      held.push_back(retype_array(source, field));
    }
  }
  if (held.size() <= 1) {
    return held.empty() ? exec::unwrap(arrow::MakeArrayOfNull(to_arrow(field.type), length)) : held.front();
  }
  std::vector<std::int32_t> chosen = exec::leading_columns(length);
  for (std::int64_t i = 1; i < std::ssize(held); ++i) {
    for (std::int64_t row = 0; row < length; ++row) {
      chosen[row] = held[i]->IsValid(row) ? static_cast<std::int32_t>((i * length) + row) : chosen[row];
    }
  }
  return exec::take(exec::unwrap(arrow::Concatenate(held)), chosen);
}

class RetypedRows final : public exec::RowSource {
 public:
  RetypedRows(exec::RowSourcePtr rows, std::vector<iceberg::Field> fields, std::vector<std::vector<int>> places,
              std::string place, std::string hint)
      : rows_(std::move(rows)),
        fields_(std::move(fields)),
        schema_(to_arrow(fields_)),
        places_(std::move(places)),
        place_(std::move(place)),
        hint_(std::move(hint)) {}

  [[nodiscard]] exec::SchemaPtr schema() const override { return schema_; }
  [[nodiscard]] std::int64_t estimated_rows() const override { return rows_->estimated_rows(); }
  [[nodiscard]] std::size_t split_count() const override { return rows_->split_count(); }

  [[nodiscard]] exec::BatchStream open(std::size_t split, std::span<const int> columns) const override {
    std::vector<int> read;
    arrow::FieldVector fields;
    for (const int column : columns) {
      read.append_range(places_[column]);
      fields.push_back(schema_->field(column));
    }
    return [this, input = rows_->open(split, read), columns = std::vector(std::from_range, columns),
            schema = arrow::schema(std::move(fields))]() mutable -> exec::Batch {
      const exec::Batch batch = input();
      return batch ? arrow::RecordBatch::Make(schema, batch->num_rows(), convert(*batch, columns)) : nullptr;
    };
  }

 private:
  [[nodiscard]] std::vector<exec::Array> convert(const arrow::RecordBatch& batch, std::span<const int> columns) const
      try {
    std::span<const exec::Array> rest = batch.columns();
    std::vector<exec::Array> arrays;
    for (const int column : columns) {
      arrays.push_back(coalesce_arrays(rest.first(places_[column].size()), fields_[column], batch.num_rows()));
      rest = rest.subspan(places_[column].size());
    }
    return arrays;
  } catch (const Error& error) {
    throw error.at(place_).with_hint("{}", hint_);
  }

  [[nodiscard]] Json describe(std::size_t first, std::size_t count) const override {
    return {{"op", "retype"},  {"fields", fields_}, {"places", places_},
            {"place", place_}, {"hint", hint_},     {"of", rows_->task_spec(first, count)}};
  }

  exec::RowSourcePtr rows_;
  std::vector<iceberg::Field> fields_;
  exec::SchemaPtr schema_;
  std::vector<std::vector<int>> places_;
  std::string place_;
  std::string hint_;
};

}  // namespace

exec::RowSourcePtr retyped_rows(exec::RowSourcePtr rows, std::vector<iceberg::Field> fields,
                                std::vector<std::vector<int>> places, std::string place, std::string hint) {
  return std::make_shared<RetypedRows>(std::move(rows), std::move(fields), std::move(places), std::move(place),
                                       std::move(hint));
}

exec::RowSourcePtr retyped_in_place(exec::RowSourcePtr rows, std::vector<iceberg::Field> fields, std::string place,
                                    std::string hint) {
  std::vector<std::vector<int>> places;
  for (const int column : exec::leading_columns(fields.size())) {
    places.push_back({column});
  }
  return retyped_rows(std::move(rows), std::move(fields), std::move(places), std::move(place), std::move(hint));
}

}  // namespace floeline::data
