#pragma once

// What the JSON of several commands has in common.

#include <nlohmann/json.hpp>

#include "base/events.h"
#include "observability/run_record.h"

namespace floeline::cli {

inline Json traffic_json(const Traffic& traffic) {
  return {{"reads", traffic.reads},
          {"writes", traffic.writes},
          {"lists", traffic.lists},
          {"deletes", traffic.deletes},
          {"catalog", traffic.catalog},
          {"retries", traffic.retries},
          {"bytes_received", traffic.bytes_received},
          {"bytes_sent", traffic.bytes_sent}};
}

using observability::error_json;

}  // namespace floeline::cli
