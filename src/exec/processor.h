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
  /// What a task on a cluster finds it by. Two pipelines may each have their own under one name.
  std::string key;
  /// A target is recomputed when it changes.
  std::string version;
  /// What it reads, as a query would name it: `videos`, or `changes.videos`.
  std::vector<std::string> inputs;
  /// By source: result rows with given values in these columns depend only on the source's rows with those values.
  std::map<std::string, std::vector<std::string>> scope;
  /// It takes Spark's DataFrames, so only a cluster's scheduler can call it.
  bool takes_frames = false;
  /// Given one stream for each input, in the types of data/columns/arrow_types.h. The result may have any Arrow types.
  /// It is called and read on one thread, and throws only Error.
  std::function<RowStream(std::span<RowStream> inputs)> transform;
};

}  // namespace floeline::exec
