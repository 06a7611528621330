#pragma once

#include <memory>
#include <span>

#include "iceberg/types/schema.h"

namespace parquet::schema {
class GroupNode;
}

namespace floeline::data {

/// One Parquet column: a primitive field, or one part of a variant.
struct Leaf {
  /// The fields from the top-level column down to this one.
  std::vector<const iceberg::Field*> path;
  /// The index of each field of `path` among its siblings.
  std::vector<int> places;

  [[nodiscard]] const iceberg::Field& field() const { return *path.back(); }
  /// Whether it lies in a list or a map.
  [[nodiscard]] bool is_repeated() const;
  /// The dotted name, such as "stats.views".
  [[nodiscard]] std::string name() const;
};

/// The Parquet form of an Iceberg schema, as the specification defines it. It points into the fields that it is given.
struct ParquetSchema {
  /// Throws Unsupported for a nested type that would have nothing to store, such as a list of unknown.
  explicit ParquetSchema(std::span<const iceberg::Field> fields);

  std::shared_ptr<parquet::schema::GroupNode> root;
  /// In the order of the file's columns.
  std::vector<Leaf> leaves;
};

}  // namespace floeline::data
