#pragma once

// The JSON forms of schemas, specs and sort orders. Reading throws Corrupt, or Unsupported for an unknown type.

#include "base/json/json.h"
#include "iceberg/metadata/partition.h"

namespace floeline::iceberg {

Schema schema_from_json(Json json);
PartitionSpec spec_from_json(Json json);
SortOrder sort_order_from_json(Json json);

Json json_of(const Schema& schema);
Json json_of(const PartitionSpec& spec);
Json json_of(const SortOrder& order);

}  // namespace floeline::iceberg
