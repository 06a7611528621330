#pragma once

#include "engine/engine.h"

namespace floeline::engine {

/// What a scan is told of the keys that it looks for.
struct ScanTerms {
  iceberg::Expression filter;
  std::optional<KeyMatch> match;
};

/// For the rows whose columns at `places` in `schema` have the values of a row of `keys`, whose types may differ.
ScanTerms terms_for_keys(Engine& engine, const exec::RowSourcePtr& keys, const iceberg::Schema& schema,
                         std::vector<int> places, bool nulls_match);

}  // namespace floeline::engine
