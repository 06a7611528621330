#pragma once

#include "pipeline/target_table.h"

namespace floeline::pipeline {

/// Tables with the schemas that runs which are only planned would give them, and the rows that they have now.
class PlannedTables {
 public:
  /// For a target whose shape is settled.
  void add(config::Catalogs& catalogs, const TargetTable& target);

  /// Null if no plan creates the table or changes its schema.
  [[nodiscard]] const iceberg::Table* find(config::Catalogs& catalogs, const config::TableRef& table) const;

 private:
  std::map<std::pair<const catalog::Catalog*, std::string>, iceberg::Table> tables_;
};

}  // namespace floeline::pipeline
