#include "sources/topic/debezium/progress.h"

#include <nlohmann/json.hpp>

namespace floeline::sources {
namespace {

Json json_of_position(const EventPosition& position) {
  return Json::array({position.last_commit_lsn, position.lsn, position.step});
}

EventPosition position_in(const Json& json) {
  return {.last_commit_lsn = json.at(0), .lsn = json.at(1), .step = json.at(2)};
}

}  // namespace

void to_json(Json& json, const DebeziumProgress& progress) {
  json = {{"origin", std::to_string(progress.origin)},
          {"several-origins", progress.has_several_origins},
          {"markers", progress.has_markers},
          {"partitions", Json::array()}};
  // Lists, since every snapshot holds one for each partition.
  for (const PartitionProgress& one : progress.partitions) {
    json["partitions"].push_back(
        Json::array({json_of_position(one.first), json_of_position(one.last), one.committed_us, one.sent_us,
                     one.compacted_until, one.is_skipping, one.awaits_truncation}));
  }
  if (const auto& truncation = progress.truncation) {
    json["truncation"] =
        Json::array({json_of_position(truncation->position), truncation->committed_us, truncation->sent_us});
  }
}

void from_json(const Json& json, DebeziumProgress& progress) {
  progress = {.origin = std::stoull(json.at("origin").get<std::string>()),
              .has_several_origins = json.at("several-origins"),
              .has_markers = json.at("markers")};
  for (const Json& one : json.at("partitions")) {
    progress.partitions.push_back({.first = position_in(one.at(0)),
                                   .last = position_in(one.at(1)),
                                   .committed_us = one.at(2),
                                   .sent_us = one.at(3),
                                   .compacted_until = one.at(4),
                                   .is_skipping = one.at(5),
                                   .awaits_truncation = one.at(6)});
  }
  if (json.contains("truncation")) {
    const Json& truncation = json.at("truncation");
    progress.truncation = {
        .position = position_in(truncation.at(0)), .committed_us = truncation.at(1), .sent_us = truncation.at(2)};
  }
}

}  // namespace floeline::sources
