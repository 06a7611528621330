#include "data/columns/intervals.h"

#include <algorithm>

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <nlohmann/json.hpp>

#include "exec/batch_ops.h"
#include "exec/reshape.h"

namespace floeline::data {
namespace {

class RowsWithin final : public exec::RowSource {
 public:
  RowsWithin(exec::RowSourcePtr rows, std::vector<std::pair<int, Intervals>> tests)
      : rows_(std::move(rows)), tests_(std::move(tests)) {}

  [[nodiscard]] exec::SchemaPtr schema() const override { return rows_->schema(); }
  [[nodiscard]] std::int64_t estimated_rows() const override { return rows_->estimated_rows(); }
  [[nodiscard]] std::size_t split_count() const override { return rows_->split_count(); }

  [[nodiscard]] exec::BatchStream open(std::size_t split, std::span<const int> columns) const override {
    std::vector<int> read(columns.begin(), columns.end());
    std::vector<int> tested;
    for (const auto& [column, intervals] : tests_) {
      if (!std::ranges::contains(read, column)) {
        read.push_back(column);
      }
      tested.push_back(static_cast<int>(std::ranges::find(read, column) - read.begin()));
    }
    return [this, input = rows_->open(split, read), tested,
            wanted = exec::leading_columns(columns.size())]() mutable -> exec::Batch {
      while (const exec::Batch batch = input()) {
        if (const std::vector<std::int32_t> kept = passing(*batch, tested); !kept.empty()) {
          return exec::select_columns(exec::keep(batch, kept), wanted);
        }
      }
      return nullptr;
    };
  }

 private:
  [[nodiscard]] std::vector<std::int32_t> passing(const arrow::RecordBatch& batch, std::span<const int> tested) const {
    std::vector<std::int32_t> rows = exec::leading_columns(batch.num_rows());
    for (std::size_t i = 0; i < tests_.size(); ++i) {
      const exec::Array column = batch.column(tested[i]);
      const std::span values = exec::int64_values(column);
      std::erase_if(
          rows, [&](std::int32_t row) { return column->IsNull(row) || !holds_number(tests_[i].second, values[row]); });
    }
    return rows;
  }

  [[nodiscard]] Json describe(std::size_t first, std::size_t count) const override {
    return {{"op", "within"}, {"tests", tests_}, {"of", rows_->task_spec(first, count)}};
  }

  exec::RowSourcePtr rows_;
  std::vector<std::pair<int, Intervals>> tests_;
};

}  // namespace

void append_number(Intervals& intervals, std::int64_t number) {
  if (!intervals.empty() && intervals.back().second + 1 == number) {
    intervals.back().second = number;
  } else {
    intervals.emplace_back(number, number);
  }
}

bool holds_number(const Intervals& intervals, std::int64_t number) {
  const auto found = std::ranges::lower_bound(intervals, number, {}, &Intervals::value_type::second);
  return found != intervals.end() && found->first <= number;
}

iceberg::Expression covering(const Intervals& intervals, iceberg::FieldId field) {
  using iceberg::Expression;
  constexpr std::size_t kMostTerms = 32;
  const std::size_t step = (intervals.size() / kMostTerms) + 1;
  std::vector<Expression> terms;
  for (std::size_t i = 0; i < intervals.size(); i += step) {
    const std::int64_t last = intervals[std::min(i + step, intervals.size()) - 1].second;
    terms.push_back(Expression::all_of({{.op = Expression::Op::GtEq, .field_id = field, .value = intervals[i].first},
                                        {.op = Expression::Op::LtEq, .field_id = field, .value = last}}));
  }
  return Expression::any_of(std::move(terms));
}

exec::RowSourcePtr rows_within(exec::RowSourcePtr rows, std::vector<std::pair<int, Intervals>> tests) {
  return std::make_shared<RowsWithin>(std::move(rows), std::move(tests));
}

}  // namespace floeline::data
