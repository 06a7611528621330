#include "data/columns/conformed_rows.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "data/columns/arrow_types.h"
#include "data/columns/conform.h"
#include "iceberg/planning/plan_json.h"

namespace floeline::data {

exec::RowSourcePtr conformed_rows(exec::RowSourcePtr rows, const std::vector<iceberg::Field>& fields,
                                  const std::string& place, Misfits misfits) {
  const auto at_place = [place](const auto& action) {
    try {
      return action();
    } catch (const Error& error) {
      throw error.at(place);
    }
  };
  const auto conformer = at_place([&] { return std::make_shared<Conformer>(*rows->schema(), fields); });
  const auto conform = [conformer, at_place, misfits](const exec::Batch& batch) {
    std::vector<Misfit> left_out;
    return at_place(
        [&] { return misfits == Misfits::Fail ? conformer->conform(batch) : conformer->conform(batch, left_out); });
  };
  return exec::map_rows(std::move(rows), to_arrow(fields), conform,
                        {{"op", "conform"}, {"fields", fields}, {"place", place}, {"misfits", misfits}});
}

}  // namespace floeline::data
