#pragma once

// The rows in which Debezium left out a value that the table does not have either.

#include "sources/target_info.h"
#include "sources/topic/topic_settings.h"

namespace floeline::sources {

std::string why_null_is_doubtful(std::string_view column);

/// Quarantines the rows, or throws Input if the source does not quarantine. `identifier` and `doubtful` are places
/// among their columns.
void set_aside_incomplete(const TopicSettings& source, const exec::Batch& rows, const std::vector<int>& identifier,
                          std::span<const int> doubtful, engine::BadRows& bad_rows);

}  // namespace floeline::sources
