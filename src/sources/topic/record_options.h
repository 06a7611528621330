#pragma once

#include "sources/target_info.h"
#include "sources/topic/topic_feed.h"

namespace floeline::sources {

/// Whether the target's query, or one of its audits, may fail to bind without the column.
bool needs_column(const TargetInfo& target, const std::string& column);

/// How a topic's records become rows for the target. `earlier` are the columns of the records that it has read.
formats::RecordOptions record_options(const TargetInfoPtr& target, const TopicFeed& feed,
                                      std::vector<iceberg::Field> earlier);

}  // namespace floeline::sources
