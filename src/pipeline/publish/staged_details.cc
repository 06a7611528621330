#include "pipeline/publish/staged_details.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/json/json.h"
#include "base/text.h"

namespace floeline::pipeline {
std::string StagedDetails::to_json() const {
  return dump_json({{"inserted", counts.inserted},
                    {"updated", counts.updated},
                    {"deleted", counts.deleted},
                    {"quarantined", quarantined},
                    {"recompute-reason", recompute_reason},
                    {"changes", changes_location},
                    {"needs-same-rows", needs_same_rows}});
}

StagedDetails StagedDetails::parse(const std::string& text) try {
  const Json json = parse_json(text);
  return {.counts = {.inserted = json.at("inserted"), .updated = json.at("updated"), .deleted = json.at("deleted")},
          .quarantined = json.at("quarantined"),
          .recompute_reason = json.at("recompute-reason"),
          .changes_location = json.at("changes"),
          .needs_same_rows = json.at("needs-same-rows")};
} catch (const Json::exception& error) {
  throw Error(ErrorKind::Corrupt, "What the staged run recorded is damaged: {}", printable(error.what(), 200));
}

}  // namespace floeline::pipeline
