#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "exec/rows.h"

namespace floeline::exec {

/// Rows that can be read once.
struct RowStream {
  SchemaPtr schema;
  BatchStream batches;
};

/// A target's transformation in code, whatever its language.
struct Processor {
  std::string name;
  /// Identifies the processor to a task on a cluster. `name` cannot, since two pipelines may use the same one.
  std::string key;
  /// A change of version makes the target recompute.
  std::string version;
  /// The inputs, as a query would name them: `videos`, or `changes.videos`.
  std::vector<std::string> inputs;
  /// For each source, columns such that a result row depends only on the source's rows with the same values in them.
  std::map<std::string, std::vector<std::string>> scope;
  /// It takes Spark's DataFrames, so only a cluster's scheduler can call it.
  bool takes_frames = false;
  /// Takes one stream for each input, in the types of data/columns/arrow_types.h, and may return any Arrow types. It is
  /// called, and its result read, on one thread. It throws only Error.
  std::function<RowStream(std::span<RowStream> inputs)> transform;
};

}  // namespace floeline::exec
