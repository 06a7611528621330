#pragma once

#include "sinks/sink.h"

namespace floeline::sinks {

/// The columns of a table that a sink follows, and how they are encoded.
struct Shape {
  /// The columns to read: the `sent_count` that are sent, and then any identifier columns that are not.
  iceberg::Schema read;
  std::size_t sent_count = 0;
  /// The identifier's columns, as indices in `read`.
  std::vector<int> identifier;
  Encoding encoding;
  /// The value for Position::layout.
  std::string layout;

  [[nodiscard]] iceberg::Schema sent() const;
};

/// `identifier` is the target's, or empty to use the table's own. Throws Config if there is no identifier, or if a name
/// is not a column.
Shape shape_of(const iceberg::Schema& table, std::span<const std::string> identifier, const config::Sink& config,
               Encoding encoding);

}  // namespace floeline::sinks
