#pragma once

// What consumers and producers share: a librdkafka handle, its settings, and its failures as Errors.

#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "base/context.h"

struct rd_kafka_s;

namespace floeline::kafka {

using Properties = std::map<std::string, std::string>;

struct Connection {
  std::string brokers;
  /// The user's librdkafka properties. They may hold secrets.
  Properties properties;
};

struct Topic {
  /// Together they tell a topic from a later one of the same name. Brokers before 2.8 have no topic ids.
  std::string cluster_id;
  std::string id;
  int partitions = 0;
};

/// For SASL's OAUTHBEARER.
struct Token {
  std::string value;
  std::int64_t expires_at_ms = 0;
};

using TokenSource = std::function<Token()>;

class Client {
 public:
  enum class Role : std::uint8_t { Consumer, Producer };

  /// The user's properties outrank `defaults`. Exactly-once rests on `fixed`, so contradicting those throws Config.
  Client(const Context& context, Role role, Connection connection, Properties defaults, const Properties& fixed);

  [[nodiscard]] rd_kafka_s* handle() const { return handle_.get(); }
  /// How long to wait for an answer: `socket.timeout.ms`.
  [[nodiscard]] int timeout_ms() const { return timeout_ms_; }

  /// Nothing if there is no such topic.
  std::optional<Topic> describe(const std::string& topic);

  /// librdkafka's error `code` while `doing` something, such as "read the topic events".
  [[nodiscard]] Error failure(int code, std::string_view doing) const;

 private:
  /// Called by librdkafka's threads. A timeout alone would not say that a password or a certificate was refused.
  static void note_trouble(const rd_kafka_s* handle, int level, const char* facility, const char* text);
  static void renew_token(rd_kafka_s* handle, const char* settings, void* opaque);

  const Context& context_;
  std::string brokers_;
  TokenSource tokens_;
  int timeout_ms_ = 0;
  mutable std::mutex mutex_;
  std::string last_trouble_;
  std::atomic<bool> is_refused_ = false;
  std::unique_ptr<rd_kafka_s, void (*)(rd_kafka_s*)> handle_;
};

}  // namespace floeline::kafka
