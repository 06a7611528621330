#include "pipeline/modes/write_mode.h"

#include "config/columns.h"

namespace floeline::pipeline {

using config::WriteMode;

void check_write_mode(const TargetTable& target, WriteMode mode, std::span<const std::string> identifier) {
  if (mode != WriteMode::Upsert && target.config().patches) {
    throw Error(ErrorKind::Config, "Only an upsert can patch the rows of {}", target.name())
        .with_hint("Give an identifier and upsert, or leave --on-update out.");
  }
  if (mode == WriteMode::Upsert && identifier.empty()) {
    throw Error(ErrorKind::Config, "An upsert into {} needs an identifier, and the table has none", target.name())
        .with_hint("Name the columns that identify a row with identifier (--identifier).");
  }
  if (mode == WriteMode::Append && target.config().sequence_by) {
    throw Error(ErrorKind::Config, "An append to {} keeps every row, so a sequence column has nothing to choose",
                target.name())
        .with_hint("Give an identifier and upsert, or leave the sequence column out.");
  }
}

data::MergeRules merge_rules_for(const TargetTable& target, WriteMode mode) {
  if (mode == WriteMode::Append) {
    return {};
  }
  return {.identifier = target.identifier(),
          .compared = mode == WriteMode::Sync ? all_columns(target.schema()) : std::vector<int>{},
          .sequence = target.sequence(),
          .sequence_binds_stored = mode == WriteMode::Upsert,
          .later_wins = target.config().patches,
          .rows_are_partial = target.config().patches,
          .lacked_by_part = target.lacked_by_part()};
}

}  // namespace floeline::pipeline
