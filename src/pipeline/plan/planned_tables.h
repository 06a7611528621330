#pragma once

#include "pipeline/table/target_table.h"

namespace floeline::pipeline {

/// Tables with the schemas that runs which are only planned would give them, and the rows that they have now.
class PlannedTables {
 public:
  /// An upsert or an append keeps a column that its query has lost, and never fills it again. With
  /// `hides_lost_columns`, readers find such a column gone.
  explicit PlannedTables(bool hides_lost_columns = false) : hides_lost_columns_(hides_lost_columns) {}

  /// For a target whose shape is settled.
  void add(config::Catalogs& catalogs, const TargetTable& target);

  /// Null if no plan creates the table or changes its schema.
  [[nodiscard]] const iceberg::Table* find(config::Catalogs& catalogs, const config::TableRef& table) const;

 private:
  bool hides_lost_columns_;
  std::map<std::pair<const catalog::Catalog*, std::string>, iceberg::Table> tables_;
};

}  // namespace floeline::pipeline
