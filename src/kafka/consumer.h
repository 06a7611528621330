#pragma once

#include <functional>
#include <span>

#include "kafka/client.h"

namespace floeline::kafka {

/// An offset for each partition.
using Offsets = std::vector<std::int64_t>;

struct Record {
  int partition = 0;
  std::int64_t offset = 0;
  /// Negative if it has none.
  std::int64_t timestamp_ms = -1;
  std::optional<std::string_view> key;
  std::optional<std::string_view> value;
  /// The epoch of the leader that appended the record. Negative if the broker does not say.
  std::int32_t leader_epoch = -1;
  /// A header says that it is one half of a change of key, as Debezium sends those.
  bool is_key_change = false;
};

/// What a topic still holds.
struct Extent {
  Offsets earliest;
  /// The end of what is committed: it stops at the oldest open transaction.
  Offsets latest;
  /// Of the partitions' present leaders. Negative, or none, if the broker does not say.
  std::vector<std::int64_t> leader_epochs;
};

/// Reads the committed records of one topic, from offsets that the caller keeps. It joins no group, so there are no
/// rebalances. One thread may poll while another makes the other calls, seek() aside.
class Consumer {
 public:
  virtual ~Consumer() = default;

  /// Nothing if there is no such topic.
  virtual std::optional<Topic> describe() = 0;
  virtual Extent extent(int partitions) = 0;
  /// `delete.retention.ms`, if the topic is compacted. A topic whose settings we may not read is assumed to be
  /// compacted.
  virtual std::optional<std::int64_t> tombstone_retention_ms() { return std::nullopt; }

  /// A partition with a negative offset is not read.
  virtual void seek(const Offsets& next) = 0;
  /// Waits briefly for records. Each is valid while it is visited. `passed` tells of an offset below which a partition
  /// has no more, since markers and aborted transactions leave gaps.
  virtual void poll(const std::function<void(const Record&)>& visit,
                    const std::function<void(int partition, std::int64_t offset)>& passed) = 0;

  /// Commits offsets to the consumer group, with a note.
  virtual void tell_group(const Offsets& next, const std::string& note) = 0;
  /// The group's offsets, if those of the first partitions carry that note.
  virtual std::optional<Offsets> ask_group(int partitions, const std::string& note) = 0;
};

/// `group` is the consumer group, unless the connection's properties name another.
std::unique_ptr<Consumer> open_consumer(const Context& context, const Connection& connection, const std::string& topic,
                                        const std::string& group);

}  // namespace floeline::kafka
