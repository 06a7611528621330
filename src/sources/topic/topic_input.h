#pragma once

#include "pipeline/plan/target_plan.h"

namespace floeline::pipeline {

/// Settles where the target stands in each of its topics, and has the run's batches start no later.
void join_topics(RunScope& scope, TargetPlan& plan);

/// Decodes the target's share of the run's batches. A preview only counts what is waiting. Gives the columns that are
/// strings only for want of a value.
std::vector<std::string> open_topic_sources(RunScope& scope, TargetPlan& plan, std::span<const std::string> identifier);

/// Throws Config if the query would turn deletes into rows, or compute from values that Debezium did not send.
void check_topic_query(const TargetPlan& plan, const arrow::Schema& result);

}  // namespace floeline::pipeline
