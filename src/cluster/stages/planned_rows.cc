#include "cluster/stages/planned_rows.h"

#include <nlohmann/json.hpp>

#include "base/error.h"

namespace floeline::cluster {
namespace {

class PlannedRows final : public exec::RowSource {
 public:
  PlannedRows(exec::SchemaPtr schema, std::int64_t estimated_rows, std::size_t split_count,
              std::function<Json(std::size_t, std::size_t)> describe)
      : schema_(std::move(schema)),
        estimated_rows_(estimated_rows),
        split_count_(split_count),
        describe_(std::move(describe)) {}

  [[nodiscard]] exec::SchemaPtr schema() const override { return schema_; }
  [[nodiscard]] std::int64_t estimated_rows() const override { return estimated_rows_; }
  [[nodiscard]] std::size_t split_count() const override { return split_count_; }
  [[nodiscard]] exec::BatchStream open(std::size_t /*split*/, std::span<const int> /*columns*/) const override {
    broken_invariant("no rows pass through the driver", std::source_location::current());
  }

 private:
  [[nodiscard]] Json describe(std::size_t first, std::size_t count) const override { return describe_(first, count); }

  exec::SchemaPtr schema_;
  std::int64_t estimated_rows_;
  std::size_t split_count_;
  std::function<Json(std::size_t, std::size_t)> describe_;
};

}  // namespace

exec::RowSourcePtr planned_rows(exec::SchemaPtr schema, std::int64_t estimated_rows, std::size_t split_count,
                                std::function<Json(std::size_t, std::size_t)> describe) {
  return std::make_shared<PlannedRows>(std::move(schema), estimated_rows, split_count, std::move(describe));
}

}  // namespace floeline::cluster
