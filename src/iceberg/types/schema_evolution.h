#pragma once

#include <span>

#include "iceberg/types/schema.h"

namespace floeline::iceberg {

/// Whether the specification lets a column of type `from` become `to`. False when they are the same.
bool is_promotion(const Type& from, const Type& to, int format_version);

/// Gives the fields, and all nested in them, the ids after `last_id`, which it advances.
void assign_fresh_ids(std::vector<Field>& fields, FieldId& last_id);

/// The result of evolve(): a widened schema, and what changed in it.
struct Evolution {
  /// The widened schema, which still has the id of the original. It equals the original if `changes` is empty.
  Schema schema;
  FieldId last_column_id = 0;
  /// One phrase for each change, such as "add column likes (long)".
  std::vector<std::string> changes;
};

/// `current` widened to hold `incoming`, matched by name as Schema::find_ignoring_case() does, at every depth.
/// New fields are optional and last; legal promotions are taken. Any other difference of type is left alone,
/// and so is date to timestamp, which is legal only under some partition specs.
Evolution evolve(const Schema& current, std::span<const Field> incoming, FieldId last_column_id, int format_version);

}  // namespace floeline::iceberg
