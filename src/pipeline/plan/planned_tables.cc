#include "pipeline/plan/planned_tables.h"

#include <algorithm>

namespace floeline::pipeline {

void PlannedTables::add(config::Catalogs& catalogs, const TargetTable& target) {
  iceberg::Schema schema = target.schema();
  const std::size_t hidden = std::erase_if(schema.fields, [&](const iceberg::Field& field) {
    return hides_lost_columns_ && std::ranges::contains(target.missing_columns(), field.name);
  });
  if (target.exists() && target.schema_changes().empty() && hidden == 0) {
    return;
  }
  auto metadata = std::make_shared<iceberg::TableMetadata>(*target.table().metadata);
  if (hidden > 0) {
    schema.id = std::ranges::max(metadata->schemas, {}, &iceberg::Schema::id).id + 1;
  }
  if (!std::ranges::contains(metadata->schemas, schema.id, &iceberg::Schema::id)) {
    metadata->schemas.push_back(schema);
  }
  metadata->current_schema_id = schema.id;
  const config::TableRef& name = target.config().table;
  (tables_[{&catalogs.of(name), name.name.to_string()}] = target.table()).metadata = std::move(metadata);
}

const iceberg::Table* PlannedTables::find(config::Catalogs& catalogs, const config::TableRef& table) const {
  const auto found = tables_.find({&catalogs.of(table), table.name.to_string()});
  return found == tables_.end() ? nullptr : &found->second;
}

}  // namespace floeline::pipeline
