#include "kafka/consumer.h"

#include <cstring>

#include "base/text.h"
#include "kafka/owned.h"

namespace floeline::kafka {
namespace {

constexpr int kConsumerPollMs = 20;
constexpr int kRecordsPerPoll = 4096;

Properties consumer_defaults(const MemoryBudget& memory, const std::string& group) {
  // Every source has a queue of its own, and a fetch as large on its way there. librdkafka's default is the most.
  const std::int64_t queue_kib = std::clamp<std::int64_t>((memory.limit_bytes() / 128) >> 10, 4096, 65'536);
  return {{"group.id", group},
          {"queued.max.messages.kbytes", std::to_string(queue_kib)},
          {"check.crcs", "true"},
          // A broker sends a record whole, however large.
          {"receive.message.max.bytes", "2147483647"},
          {"max.partition.fetch.bytes", "8388608"},
          {"fetch.wait.max.ms", "100"},
          // After its queue has been full, librdkafka would otherwise rest for a second.
          {"fetch.queue.backoff.ms", "5"}};
}

bool has_key_change_header(const rd_kafka_message_t& message) {
  rd_kafka_headers_t* headers = nullptr;
  const auto has = [&](const char* name) {
    const void* value = nullptr;
    std::size_t size = 0;
    return rd_kafka_header_get_last(headers, name, &value, &size) == RD_KAFKA_RESP_ERR_NO_ERROR;
  };
  return rd_kafka_message_headers(&message, &headers) == RD_KAFKA_RESP_ERR_NO_ERROR &&
         (has("__debezium.newkey") || has("__debezium.oldkey"));
}

class BrokerConsumer final : public Consumer {
 public:
  BrokerConsumer(const Context& context, const Connection& connection, std::string topic, const std::string& group)
      : context_(context),
        topic_(std::move(topic)),
        client_(context, Client::Role::Consumer, connection, consumer_defaults(context.memory, group),
                {{"enable.auto.commit", "false"},
                 {"enable.auto.offset.store", "false"},
                 {"enable.partition.eof", "true"},
                 {"auto.offset.reset", "error"},
                 {"isolation.level", "read_committed"}}) {
    rd_kafka_poll_set_consumer(client_.handle());
  }

  std::optional<Topic> describe() override { return client_.describe(topic_); }

  Extent extent(int partitions) override {
    Extent extent{.earliest = list_offsets(Offsets(partitions, RD_KAFKA_OFFSET_SPEC_EARLIEST)).first};
    std::tie(extent.latest, extent.leader_epochs) = list_offsets(Offsets(partitions, RD_KAFKA_OFFSET_SPEC_LATEST));
    return extent;
  }

  std::optional<std::int64_t> tombstone_retention_ms() override {
    constexpr std::int64_t kKafkasDefaultMs = 86'400'000;
    const Owned<rd_kafka_ConfigResource_t, rd_kafka_ConfigResource_destroy> wanted(
        rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic_.c_str()));
    rd_kafka_ConfigResource_t* only = wanted.get();
    const Queue queue(rd_kafka_queue_new(client_.handle()));
    rd_kafka_DescribeConfigs(client_.handle(), &only, 1, nullptr, queue.get());
    const Reply reply = await(queue, "read the settings of");
    std::size_t count = 0;
    const auto* found =
        rd_kafka_DescribeConfigs_result_resources(rd_kafka_event_DescribeConfigs_result(reply.get()), &count);
    ensure(count == 1, "one topic's settings are described");
    Properties settings = {{"cleanup.policy", "compact"}};
    const auto* entries = rd_kafka_ConfigResource_configs(*found, &count);
    for (const rd_kafka_ConfigEntry_t* entry : std::span(entries, count)) {
      if (const char* value = rd_kafka_ConfigEntry_value(entry)) {
        settings[rd_kafka_ConfigEntry_name(entry)] = value;
      }
    }
    if (!settings["cleanup.policy"].contains("compact")) {
      return std::nullopt;
    }
    return parse_integer(settings["delete.retention.ms"]).value_or(kKafkasDefaultMs);
  }

  void seek(const Offsets& next) override {
    // Assigning anew also drops whatever was fetched from the old offsets.
    const auto partitions = list_of(next);
    for (int partition = 0; partition < std::ssize(next); ++partition) {
      if (next[partition] < 0) {
        rd_kafka_topic_partition_list_del(partitions.get(), topic_.c_str(), partition);
      }
    }
    check(rd_kafka_assign(client_.handle(), partitions.get()), "read");
  }

  void poll(const std::function<void(const Record&)>& visit,
            const std::function<void(int, std::int64_t)>& passed) override {
    // A poll ends after about 1 MB, so that the caller can stop before it holds several large records.
    std::size_t bytes = 0;
    for (int count = 0; count < kRecordsPerPoll && bytes < std::size_t{1} << 20; ++count) {
      const Received message(rd_kafka_consumer_poll(client_.handle(), count == 0 ? kConsumerPollMs : 0));
      if (!message) {
        return;
      }
      if (message->err == RD_KAFKA_RESP_ERR_NO_ERROR) {
        bytes += message->len;
        visit({.partition = message->partition,
               .offset = message->offset,
               .timestamp_ms = rd_kafka_message_timestamp(message.get(), nullptr),
               .key = view_of(message->key, message->key_len),
               .value = view_of(message->payload, message->len),
               .leader_epoch = rd_kafka_message_leader_epoch(message.get()),
               .is_key_change = has_key_change_header(*message)});
      } else if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
        passed(message->partition, message->offset);
      } else if (message->partition >= 0) {
        // librdkafka mends lost connections by itself, but would go on past records that it cannot decode.
        throw client_.failure(message->err, fmt::format("read partition {} of the topic {} ({})", message->partition,
                                                        topic_, rd_kafka_message_errstr(message.get())));
      }
    }
  }

  void tell_group(const Offsets& next, const std::string& note) override {
    const PartitionList list = list_of(next);
    for (rd_kafka_topic_partition_t& partition : std::span(list->elems, list->cnt)) {
      partition.metadata = rd_kafka_mem_malloc(nullptr, note.size() + 1);
      partition.metadata_size = note.size();
      std::memcpy(partition.metadata, note.c_str(), note.size() + 1);
    }
    const Queue queue(rd_kafka_queue_new(client_.handle()));
    check(rd_kafka_commit_queue(client_.handle(), list.get(), queue.get(), nullptr, nullptr), "commit the offsets of");
    std::ignore = await(queue, "commit the offsets of");
  }

  std::optional<Offsets> ask_group(int partitions, const std::string& note) override {
    const PartitionList list = list_of(Offsets(partitions));
    check(rd_kafka_committed(client_.handle(), list.get(), client_.timeout_ms()), "fetch the group's offsets of");
    Offsets offsets;
    for (const rd_kafka_topic_partition_t& partition : std::span(list->elems, list->cnt)) {
      check(partition.err, "fetch the group's offsets of");
      if (view_of(partition.metadata, partition.metadata_size) != note) {
        break;
      }
      offsets.push_back(partition.offset);
    }
    return offsets.empty() ? std::nullopt : std::optional(offsets);
  }

 private:
  void check(rd_kafka_resp_err_t code, std::string_view doing) const {
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR) {
      throw client_.failure(code, fmt::format("{} the topic {}", doing, topic_));
    }
  }

  [[nodiscard]] PartitionList list_of(const Offsets& offsets) const {
    PartitionList list(rd_kafka_topic_partition_list_new(static_cast<int>(offsets.size())));
    for (int partition = 0; partition < std::ssize(offsets); ++partition) {
      rd_kafka_topic_partition_list_add(list.get(), topic_.c_str(), partition)->offset = offsets[partition];
    }
    return list;
  }

  [[nodiscard]] Reply await(const Queue& queue, std::string_view doing) const {
    for (int waited_ms = 0; waited_ms < client_.timeout_ms(); waited_ms += kConsumerPollMs) {
      if (Reply reply(rd_kafka_queue_poll(queue.get(), kConsumerPollMs)); reply) {
        check(rd_kafka_event_error(reply.get()), doing);
        return reply;
      }
      context_.throw_if_stopped();
    }
    check(RD_KAFKA_RESP_ERR__TIMED_OUT, doing);
    std::unreachable();
  }

  /// Gives each partition's offset and its leader epoch.
  [[nodiscard]] std::pair<Offsets, std::vector<std::int64_t>> list_offsets(Offsets offsets) const {
    std::vector<std::int64_t> epochs(offsets.size());
    const AdminOptions options(rd_kafka_AdminOptions_new(client_.handle(), RD_KAFKA_ADMIN_OP_LISTOFFSETS));
    rd_kafka_AdminOptions_set_isolation_level(options.get(), RD_KAFKA_ISOLATION_LEVEL_READ_COMMITTED);
    const Queue queue(rd_kafka_queue_new(client_.handle()));
    rd_kafka_ListOffsets(client_.handle(), list_of(offsets).get(), options.get(), queue.get());
    const Reply reply = await(queue, "list the offsets of");
    std::size_t count = 0;
    const auto* results = rd_kafka_ListOffsets_result_infos(rd_kafka_event_ListOffsets_result(reply.get()), &count);
    ensure(count == offsets.size(), "each partition has an offset");
    for (const auto* result : std::span(results, count)) {
      const rd_kafka_topic_partition_t* partition = rd_kafka_ListOffsetsResultInfo_topic_partition(result);
      check(error_of_listed(*partition), "list the offsets of");
      offsets.at(partition->partition) = partition->offset;
      epochs[partition->partition] = rd_kafka_topic_partition_get_leader_epoch(partition);
    }
    return {std::move(offsets), std::move(epochs)};
  }

  const Context& context_;
  std::string topic_;
  Client client_;
};

}  // namespace

std::unique_ptr<Consumer> open_consumer(const Context& context, const Connection& connection, const std::string& topic,
                                        const std::string& group) {
  return std::make_unique<BrokerConsumer>(context, connection, topic, group);
}

}  // namespace floeline::kafka
