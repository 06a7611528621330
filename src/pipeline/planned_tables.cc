#include "pipeline/planned_tables.h"

#include <algorithm>

namespace floeline::pipeline {

void PlannedTables::add(config::Catalogs& catalogs, const TargetTable& target) {
  if (target.exists() && target.schema_changes().empty()) {
    return;
  }
  auto metadata = std::make_shared<iceberg::TableMetadata>(*target.table().metadata);
  if (!std::ranges::contains(metadata->schemas, target.schema().id, &iceberg::Schema::id)) {
    metadata->schemas.push_back(target.schema());
  }
  metadata->current_schema_id = target.schema().id;
  const config::TableRef& name = target.config().table;
  (tables_[{&catalogs.of(name), name.name.to_string()}] = target.table()).metadata = std::move(metadata);
}

const iceberg::Table* PlannedTables::find(config::Catalogs& catalogs, const config::TableRef& table) const {
  const auto found = tables_.find({&catalogs.of(table), table.name.to_string()});
  return found == tables_.end() ? nullptr : &found->second;
}

}  // namespace floeline::pipeline
