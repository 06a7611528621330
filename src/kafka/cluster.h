#pragma once

#include <functional>
#include <optional>
#include <span>

#include "kafka/client.h"

namespace floeline::kafka {

/// A record that was written in a committed transaction, or outside any transaction.
struct StoredRecord {
  int partition = 0;
  std::int64_t offset = 0;
  std::optional<std::string_view> key;
  /// None for a tombstone.
  std::optional<std::string_view> value;
};

struct NewRecord {
  std::string_view key;
  std::optional<std::string_view> value;
};

/// A cluster as one transactional writer sees it. It is an interface so that the simulator can stand in for the
/// brokers. For one thread at a time; after a failure, connect again.
class Cluster {
 public:
  /// Whether a read waits for the transactions that are open when it starts, or stops at the first of them.
  enum class OpenTransactions : std::uint8_t { Await, Ignore };

  virtual ~Cluster() = default;

  virtual std::optional<Topic> describe(const std::string& topic) = 0;
  /// Creates the topic unless it exists. What is not given is the broker's default.
  virtual Topic create(const std::string& topic, std::optional<int> partitions, const Properties& settings) = 0;

  /// The last value in the topic's first partition.
  virtual std::optional<std::string> last_value(const std::string& topic, OpenTransactions open) = 0;
  /// Every record that the topic still holds. It awaits open transactions.
  virtual void scan(const std::string& topic, const std::function<void(const StoredRecord&)>& visit) = 0;

  /// Ends the open transaction of any earlier writer with the same `transactional.id`, and keeps it from starting
  /// another.
  virtual void fence() = 0;
  /// Adds records to the open transaction, or to a new one. Without a partition, each goes where Java's client would
  /// put it. These two need fence(), and throw Fenced once another writer has called it.
  virtual void produce(const std::string& topic, std::optional<int> partition, std::span<const NewRecord> records) = 0;
  virtual void commit() = 0;

  [[nodiscard]] virtual std::int64_t transaction_timeout_ms() const = 0;
};

/// `transactional_id` is used unless the connection's properties name one.
std::unique_ptr<Cluster> connect(const Context& context, Connection connection, std::string transactional_id);

}  // namespace floeline::kafka
