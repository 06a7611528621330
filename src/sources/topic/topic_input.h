#pragma once

#include "sources/source.h"
#include "sources/topic/topic_feed.h"

namespace floeline::sources {

/// One target's reading of a topic: its share of the run's one batch. Throws Config if an upsert aggregates it.
std::unique_ptr<Input> open_topic_input(ReadContext& reading, const Source& source, TopicFeed& feed,
                                        TargetInfoPtr target);

}  // namespace floeline::sources
