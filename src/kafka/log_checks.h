#pragma once

#include "kafka/consumer.h"

// Looks at a topic for records that have gone since it was last read. Each moves the consumer.

namespace floeline::kafka {

/// Where the partition was cut back to, if records below `next` come from a leader after the epoch `read_in`.
std::optional<std::int64_t> find_divergence(const Context& context, Consumer& consumer, const Extent& extent,
                                            int partition, std::int64_t next, std::int64_t read_in);

/// A partition from which compaction has taken records at or after `next`, if there is one.
std::optional<int> find_compacted(const Context& context, Consumer& consumer, const Extent& extent, Offsets next);

}  // namespace floeline::kafka
