#pragma once

#include <span>

#include "iceberg/types/transform.h"

namespace floeline::iceberg {

// Partition specs, partition values and sort orders.

constexpr FieldId kFirstPartitionFieldId = 1000;

struct PartitionField {
  FieldId source_id = 0;
  FieldId field_id = 0;
  std::string name;
  Transform transform;
  /// A transform of several columns is Unknown. `source_id` is then its first, and "source-ids" is kept here.
  OtherKeys other_keys;

  bool operator==(const PartitionField&) const = default;
};

struct PartitionSpec {
  int id = 0;
  std::vector<PartitionField> fields;
  OtherKeys other_keys;

  /// Whether the spec has no fields, or only void ones.
  [[nodiscard]] bool is_unpartitioned() const;
  bool operator==(const PartitionSpec&) const = default;
};

/// One value for each field of a spec.
using Partition = std::vector<Value>;

/// A map key for a partition: two keys are equal exactly when both the spec ids and the partition values are.
std::string partition_key(int spec_id, const Partition& partition);

/// A partition's folders, such as "published_at_month=2025-01/platform=you+tube", escaped as Java does. `types` are the
/// fields' result types. Long names and values are shortened to fit a file system's limit on names.
std::string partition_path(const PartitionSpec& spec, std::span<const Type> types, const Partition& partition);

/// Parses the terms that users write: `platform`, `month(published_at)`, `bucket(16, id)`, `bucket(id, 16)`,
/// `bucket[16](id)`, `truncate(4, a.b)`, and Spark's plurals such as `days(ts)`. Throws Config.
PartitionSpec parse_partition_spec(const Schema& schema, std::span<const std::string> terms);

struct SortField {
  FieldId source_id = 0;
  Transform transform;
  bool descending = false;
  bool nulls_first = true;
  OtherKeys other_keys;

  bool operator==(const SortField&) const = default;
};

struct SortOrder {
  /// The id 0 is reserved for the unsorted order.
  int id = 0;
  std::vector<SortField> fields;
  OtherKeys other_keys;

  bool operator==(const SortOrder&) const = default;
};

/// Parses terms that users write: a partition term, optionally with `asc` or `desc` and `nulls first` or `nulls last`.
SortOrder parse_sort_order(const Schema& schema, std::span<const std::string> terms);

}  // namespace floeline::iceberg
