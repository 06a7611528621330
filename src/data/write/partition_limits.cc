#include "data/write/partition_limits.h"

#include <algorithm>

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>

#include "base/error.h"
#include "base/text.h"
#include "data/columns/arrow_types.h"
#include "data/columns/extremes.h"
#include "iceberg/types/calendar.h"

namespace floeline::data {
namespace {

using iceberg::Int128;

bool can_wrap(const iceberg::Transform& transform, iceberg::TypeId source) {
  using enum iceberg::TypeId;
  return transform.kind == iceberg::Transform::Kind::Hour ? !iceberg::counts_nanoseconds(source)
                                                          : transform.kind == iceberg::Transform::Kind::Truncate &&
                                                                (source == Int || source == Long || source == Decimal);
}

bool has_partition_value(const iceberg::Transform& transform, const iceberg::Type& type, const iceberg::Value& value) {
  const iceberg::Value result = transform.apply(type, value);
  if (const auto* unscaled = std::get_if<Int128>(&result)) {
    Int128 limit = 1;
    for (int digit = 0; digit < type.precision; ++digit) {
      limit *= 10;
    }
    return *unscaled > -limit;
  }
  const std::int64_t number = std::get<std::int64_t>(value);
  const Int128 exact = transform.kind == iceberg::Transform::Kind::Hour
                           ? Int128{iceberg::floor_div(number, iceberg::kSecondsPerHour * 1'000'000)}
                           : Int128{number} - iceberg::floor_mod(number, transform.parameter);
  return exact == std::get<std::int64_t>(result);
}

}  // namespace

void check_partition_values(const exec::Batch& rows, const iceberg::Schema& schema,
                            const iceberg::PartitionSpec& spec) {
  for (const iceberg::PartitionField& field : spec.fields) {
    const std::vector<const iceberg::Field*> path = schema.path_to(field.source_id);
    if (path.empty() || !can_wrap(field.transform, path.back()->type.id)) {
      continue;
    }
    const iceberg::Field& source = *path.back();
    const exec::Array values = nested_column(rows->column(static_cast<int>(path[0] - schema.fields.data())), path);
    const Extremes extremes = extremes_of(*values);
    for (const std::int64_t row : {extremes.least, extremes.greatest}) {
      if (row >= 0 && !has_partition_value(field.transform, source.type, value_at(*values, row))) {
        const bool is_time = field.transform.kind == iceberg::Transform::Kind::Hour;
        throw Error(ErrorKind::Input,
                    "The value {} of column '{}' is too far out for the partition transform {}, so other engines' "
                    "filters would miss its row",
                    iceberg::to_display(source.type, value_at(*values, row)), printable(source.name),
                    field.transform.to_string())
            .with_hint("Replace or leave out such values in the query, or {}.",
                       is_time ? "partition by day, which has room for infinite timestamps too"
                               : "give the column a wider type");
      }
    }
  }
}

}  // namespace floeline::data
