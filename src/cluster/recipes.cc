#include "cluster/recipes.h"

#include <arrow/record_batch.h>

#include "cluster/queries.h"
#include "cluster/scans.h"
#include "data/conformed_rows.h"
#include "data/recall.h"
#include "exec/batch_bytes.h"
#include "exec/reshape.h"
#include "iceberg/plan_json.h"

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

exec::SchemaPtr schema_in(const Json& recipe) {
  return exec::parse_schema(recipe.at("schema").get_ref<const std::string&>());
}

exec::RowSourcePtr open_files(Workplace& workplace, const Json& recipe) {
  const std::size_t warnings = workplace.warnings().size();
  const exec::RowSourcePtr rows = sources::open_file_recipe(
      workplace.context(), recipe, [&workplace](sources::BadRow row) { workplace.bad_rows().add(std::move(row)); });
  // The driver has opened them too, and has said what there is to say of that.
  workplace.warnings().resize(warnings);
  return rows;
}

exec::RowSourcePtr open_view(const std::string& op, exec::RowSourcePtr rows, const Json& recipe) {
  if (op == "rearrange") {
    return exec::rearrange(std::move(rows), schema_in(recipe), recipe.at("places"),
                           exec::batch_from_json(recipe.at("constants")));
  }
  if (op == "conform") {
    return data::conformed_rows(std::move(rows), recipe.at("fields"), recipe.at("place"), recipe.at("misfits"));
  }
  if (op == "arrivals") {
    return exec::with_arrivals(rows, recipe.at("name"));
  }
  ensure(op == "tombstones-before", "every recipe's op is known");
  return data::tombstones_before(std::move(rows), recipe.at("micros"));
}

}  // namespace

exec::RowSourcePtr open_recipe(Workplace& workplace, const Json& recipe) {
  const std::string op = recipe.at("op");
  if (op == "concatenate") {
    std::vector<exec::RowSourcePtr> parts;
    for (const Json& part : recipe.at("parts")) {
      parts.push_back(open_recipe(workplace, part));
    }
    return exec::concatenate(schema_in(recipe), std::move(parts));
  }
  if (op == "batch") {
    const exec::Batch batch = exec::batch_from_json(recipe.at("batch"));
    return exec::rows_of(batch->schema(), {batch});
  }
  if (op == "spool") {
    return open_spool_recipe(workplace.context(), workplace.storage(recipe.at("secret")), recipe);
  }
  if (op == "scan") {
    return open_scan_recipe(workplace, recipe);
  }
  if (op == "changed") {
    return open_changed_recipe(workplace, recipe);
  }
  if (op == "files") {
    return open_files(workplace, recipe);
  }
  if (op == "query") {
    return open_query_recipe(workplace, recipe);
  }
  return open_view(op, open_recipe(workplace, recipe.at("of")), recipe);
}

exec::RowSourcePtr planned_rows(exec::SchemaPtr schema, std::int64_t estimated_rows, std::size_t split_count,
                                std::function<Json(std::size_t, std::size_t)> describe) {
  return std::make_shared<PlannedRows>(std::move(schema), estimated_rows, split_count, std::move(describe));
}

}  // namespace floeline::cluster
