#pragma once

#include "data/index/segment.h"

namespace floeline::data {

/// A segment whose entries go into a new one.
struct MergedSegment {
  std::shared_ptr<const Segment> segment;
  /// For each of its files, whether its entries are kept.
  std::vector<bool> keeps;
};

/// Writes one segment that covers `files`, whose key columns it reads, and what is kept of the `merged` segments.
/// Entries spill. If one of `merged` cannot be read, `on_damage` is called with it before the error is thrown on.
ListedSegment write_segment(const Context& context, const iceberg::Table& table, const IndexKey& key,
                            std::span<const iceberg::DataFile> files, std::span<const MergedSegment> merged,
                            const std::function<void(const Segment&)>& on_damage);

}  // namespace floeline::data
