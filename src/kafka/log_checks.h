#pragma once

#include "kafka/consumer.h"

// Checks for records that have gone from a topic since it was last read. Each check moves the consumer's position.

namespace floeline::kafka {

/// The offset to which the partition was truncated after it was read up to `next` in the leader epoch `read_in`.
/// Nothing if no record below `next` has a later epoch.
std::optional<std::int64_t> find_divergence(const Context& context, Consumer& consumer, const Extent& extent,
                                            int partition, std::int64_t next, std::int64_t read_in);

/// A partition from which compaction has taken records at or after `next`, if there is one.
std::optional<int> find_compacted(const Context& context, Consumer& consumer, const Extent& extent, Offsets next);

}  // namespace floeline::kafka
