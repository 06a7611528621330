#pragma once

#include "exec/rows.h"
#include "iceberg/types/schema.h"

namespace floeline::data {

/// A value that a column cannot hold.
struct Misfit {
  std::int64_t row = 0;
  /// Such as "column views: 3000000000 does not fit int".
  std::string reason;
};

/// Converts batches of any Arrow types to a table's columns, without changing any value.
///
/// Columns and struct members are matched by name, as Schema::find_ignoring_case() does. Those that the input lacks get
/// their write default or NULL, and those that the table lacks are dropped. A number may be rounded to a float or a
/// double only if it still prints the same. Text is parsed only if the type can hold exactly what it spells.
class Conformer {
 public:
  /// Throws Input, naming the column, if a type can never fit or a required column is missing.
  Conformer(const arrow::Schema& input, std::vector<iceberg::Field> fields);
  Conformer(Conformer&&) noexcept;
  ~Conformer();

  /// The batch as to_arrow(fields). Rows with a value that does not fit, or with NULL where it is required at any
  /// depth, are left out and added to `misfits` in ascending order, once each. Thread-safe.
  exec::Batch conform(const exec::Batch& batch, std::vector<Misfit>& misfits) const;
  /// Like the above, but throws Input for the first misfit.
  [[nodiscard]] exec::Batch conform(const exec::Batch& batch) const;

 private:
  struct Plan;
  std::unique_ptr<const Plan> plan_;
};

}  // namespace floeline::data
