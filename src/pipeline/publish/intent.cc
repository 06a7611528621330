#include "pipeline/publish/intent.h"

#include "config/columns.h"

namespace floeline::pipeline {

std::unique_ptr<engine::Changes> new_changes(const Environment& environment, const TargetTable& target,
                                             data::MergeRules rules, std::int64_t expected_rows,
                                             engine::Checkpoint* checkpoint) {
  return environment.engine->new_changes(target.table(), target.schema(), std::move(rules), expected_rows, checkpoint);
}

iceberg::Expression covering(engine::Engine& engine, const TargetTable& target, const exec::RowSourcePtr& keys,
                             const std::vector<int>& columns) {
  const std::vector<iceberg::Field>& fields = target.schema().fields;
  std::vector<iceberg::TypeId> types;
  for (const int column : columns) {
    types.push_back(fields[column].type.id);
  }
  std::vector<iceberg::Expression> terms;
  for (std::size_t i = 0; const data::ValueRanges& ranges : engine.ranges(keys, types)) {
    terms.push_back(ranges.covering(fields[columns[i++]].id));
  }
  return iceberg::Expression::all_of(std::move(terms));
}

std::optional<data::Region> region_of(engine::Engine& engine, const TargetTable& target, const exec::RowSourcePtr& keys,
                                      const std::vector<int>& columns, const data::MergeRules& rules) {
  std::optional<data::Region> region = engine.region(keys, columns, rules);
  if (region) {
    region->bounds = covering(engine, target, keys, columns);
  }
  return region;
}

Intent repeat_changes(const Environment& environment, const TargetTable& target, const iceberg::Snapshot* from,
                      const iceberg::Snapshot* to) {
  const data::RowDiff diff =
      environment.engine->net_changes(target.table(), from, to, target.schema(), target.identifier(), {});
  data::MergeRules rules;
  if (!target.identifier().empty()) {
    rules = {.identifier = target.identifier(), .deletes_yield = true};
  } else if (diff.counts.deleted > 0) {
    rules = {.compared = config::all_columns(target.schema()), .is_difference = true};
  }
  Intent intent{.changes = new_changes(environment, target, std::move(rules), diff.counts.total()),
                .moves_state = true};
  intent.changes->add(diff.all());
  return intent;
}

}  // namespace floeline::pipeline
