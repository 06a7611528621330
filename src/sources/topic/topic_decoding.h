#pragma once

#include "formats/records/record_layout.h"
#include "pipeline/plan/target_plan.h"

namespace floeline::pipeline {

/// Turns the run's batch of the topic into the use's rows, here or on the cluster, fetching it if no other target has,
/// and says where they end. Sets bad records aside, or fails on the first. Gives the rows' columns.
std::shared_ptr<const formats::RecordLayout> decode_topic_batch(RunScope& scope, TargetPlan& plan, TopicUse& use,
                                                                formats::RecordOptions options);

}  // namespace floeline::pipeline
