#include "kafka/cluster.h"

#include "kafka/admin_reply.h"
#include "kafka/producer.h"
#include "kafka/topic_reader.h"

namespace floeline::kafka {
namespace {

/// It has no producer until it fences, so looking at a topic disturbs no writer.
class RemoteCluster final : public Cluster {
 public:
  RemoteCluster(const Context& context, Connection connection, std::string transactional_id)
      : context_(context),
        connection_(std::move(connection)),
        transactional_id_(std::move(transactional_id)),
        reader_(context, connection_) {}

  std::optional<Topic> describe(const std::string& topic) override { return reader_.client().describe(topic); }

  Topic create(const std::string& topic, std::optional<int> partitions, const Properties& settings) override {
    constexpr std::int64_t kPauseMs = 20;
    std::optional<Topic> found = describe(topic);
    if (!found) {
      ask_to_create(topic, partitions, settings);
    }
    // Brokers learn of a new topic a moment after the controller has created it.
    const std::int64_t deadline_ms = context_.clock.now_ms() + reader_.client().timeout_ms();
    while (!found && !(found = describe(topic))) {
      if (context_.clock.now_ms() > deadline_ms) {
        throw reader_.client().failure(RD_KAFKA_RESP_ERR__TIMED_OUT, fmt::format("create the topic {}", topic));
      }
      context_.sleep(kPauseMs);
    }
    return *found;
  }

  std::optional<std::string> last_value(const std::string& topic, OpenTransactions open) override {
    return reader_.last_value(topic, open);
  }

  void scan(const std::string& topic, const std::function<void(const StoredRecord&)>& visit) override {
    reader_.scan(topic, describe(topic).value_or(Topic{}).partitions, visit);
  }

  void fence() override { producer_.emplace(context_, connection_, transactional_id_); }

  void produce(const std::string& topic, std::optional<int> partition, std::span<const NewRecord> records) override {
    producer_.value().produce(topic, partition, records);
  }

  void commit() override { producer_.value().commit(); }

  [[nodiscard]] std::int64_t transaction_timeout_ms() const override {
    return producer_.value().transaction_timeout_ms();
  }

 private:
  void ask_to_create(const std::string& topic, std::optional<int> partitions, const Properties& settings) {
    constexpr int kBrokersDefault = -1;
    const Owned<rd_kafka_NewTopic_t, rd_kafka_NewTopic_destroy> wanted(
        rd_kafka_NewTopic_new(topic.c_str(), partitions.value_or(kBrokersDefault), kBrokersDefault, nullptr, 0));
    ensure(wanted != nullptr, "the number of partitions has been checked");
    for (const auto& [name, value] : settings) {
      rd_kafka_NewTopic_set_config(wanted.get(), name.c_str(), value.c_str());
    }
    const Client& client = reader_.client();
    const Queue queue(rd_kafka_queue_new(client.handle()));
    rd_kafka_NewTopic_t* only = wanted.get();
    rd_kafka_CreateTopics(client.handle(), &only, 1, nullptr, queue.get());
    const Reply reply = await_reply(context_, queue);
    const std::string doing = fmt::format("create the topic {}", topic);
    if (const rd_kafka_resp_err_t code = rd_kafka_event_error(reply.get())) {
      throw client.failure(code, doing);
    }
    std::size_t count = 0;
    const auto* results = rd_kafka_CreateTopics_result_topics(rd_kafka_event_CreateTopics_result(reply.get()), &count);
    ensure(count == 1, "one topic is created");
    const rd_kafka_resp_err_t code = rd_kafka_topic_result_error(*results);
    if (code == RD_KAFKA_RESP_ERR_POLICY_VIOLATION || code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED) {
      throw Error(ErrorKind::Config, "Cannot {}: {}", doing, rd_kafka_err2str(code))
          .with_hint("Create it yourself{}.",
                     settings.empty() ? "" : ", with one partition and cleanup.policy=compact");
    }
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR && code != RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS) {
      throw client.failure(code, doing);
    }
  }

  const Context& context_;
  Connection connection_;
  std::string transactional_id_;
  TopicReader reader_;
  std::optional<Producer> producer_;
};

}  // namespace

std::unique_ptr<Cluster> connect(const Context& context, Connection connection, std::string transactional_id) {
  return std::make_unique<RemoteCluster>(context, std::move(connection), std::move(transactional_id));
}

}  // namespace floeline::kafka
