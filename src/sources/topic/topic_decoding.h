#pragma once

#include "sources/read_context.h"
#include "sources/target_info.h"
#include "sources/topic/topic_feed.h"

namespace floeline::sources {

/// One run's batch of a topic, for all the targets that read it.
struct SharedBatch {
  /// Where the hindmost target stands.
  TopicOffset from;
  /// Until a target asks, there is none. On a cluster it has no chunks, since tasks fetch the records.
  std::optional<RecordBatch> records;
};

/// One target's share of that batch, decoded.
struct TopicBatch {
  TopicOffset since;
  TopicOffset until;
  std::shared_ptr<const formats::RecordLayout> layout;
  /// Without its bad records and marks.
  formats::DecodedBatch decoded;
  /// Some of the rows have been given values from the target's.
  bool reads_stored_rows = false;
  /// The source table was truncated. There are no rows then.
  bool empties_table = false;
};

/// Decodes the records after `since`, fetching them if no other target has. Sets bad records aside, or fails on the
/// first.
TopicBatch decode_topic_batch(ReadContext& reading, const TargetInfo& target, TopicFeed& feed, SharedBatch& shared,
                              TopicOffset since, formats::RecordOptions options);

}  // namespace floeline::sources
