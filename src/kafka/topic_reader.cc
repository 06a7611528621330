#include "kafka/topic_reader.h"

#include "kafka/admin_reply.h"

namespace floeline::kafka {
namespace {

using Open = Cluster::OpenTransactions;

constexpr int kReadPollMs = 50;

/// A partition's records arrive for as long as this lives.
class Fetch {
 public:
  Fetch(rd_kafka_t* handle, const std::string& topic, int partition)
      : topic_(rd_kafka_topic_new(handle, topic.c_str(), nullptr)), partition_(partition) {
    ensure(topic_ != nullptr, "a topic that exists has a legal name");
  }
  ~Fetch() { rd_kafka_consume_stop(topic_.get(), partition_); }
  Fetch(const Fetch&) = delete;
  Fetch& operator=(const Fetch&) = delete;

  bool start(std::int64_t offset) { return rd_kafka_consume_start(topic_.get(), partition_, offset) == 0; }

  Received next() { return Received(rd_kafka_consume(topic_.get(), partition_, kReadPollMs)); }

 private:
  Owned<rd_kafka_topic_t, rd_kafka_topic_destroy> topic_;
  int partition_;
};

/// A partition has no leader while its topic is being created, or while a broker restarts.
bool is_between_leaders(rd_kafka_resp_err_t code) {
  return code == RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION || code == RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE ||
         code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART || code == RD_KAFKA_RESP_ERR_OFFSET_NOT_AVAILABLE;
}

}  // namespace

TopicReader::TopicReader(const Context& context, const Connection& connection)
    : context_(context),
      client_(context, Client::Role::Consumer, connection,
              {{"check.crcs", "true"},
               {"fetch.wait.max.ms", "10"},
               {"fetch.error.backoff.ms", "50"},
               {"fetch.queue.backoff.ms", "10"},
               {"queued.max.messages.kbytes", "16384"}},
              {{"isolation.level", "read_committed"},
               {"enable.partition.eof", "true"},
               {"enable.auto.commit", "false"},
               {"auto.commit.enable", "false"},
               {"auto.offset.reset", "earliest"},
               {"allow.auto.create.topics", "false"}}) {}

std::int64_t TopicReader::offset_of(const std::string& topic, int partition, int which, Open open) {
  const PartitionList wanted(rd_kafka_topic_partition_list_new(1));
  rd_kafka_topic_partition_list_add(wanted.get(), topic.c_str(), partition)->offset = which;
  const AdminOptions options(rd_kafka_AdminOptions_new(client_.handle(), RD_KAFKA_ADMIN_OP_LISTOFFSETS));
  const auto level =
      open == Open::Await ? RD_KAFKA_ISOLATION_LEVEL_READ_UNCOMMITTED : RD_KAFKA_ISOLATION_LEVEL_READ_COMMITTED;
  ensure(rd_kafka_AdminOptions_set_isolation_level(options.get(), level) == nullptr, "the isolation level is valid");
  const Queue queue(rd_kafka_queue_new(client_.handle()));
  for (const std::int64_t deadline_ms = context_.clock.now_ms() + client_.timeout_ms();; context_.sleep(kReadPollMs)) {
    rd_kafka_ListOffsets(client_.handle(), wanted.get(), options.get(), queue.get());
    const Reply reply = await_reply(context_, queue);
    rd_kafka_resp_err_t code = rd_kafka_event_error(reply.get());
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR) {
      std::size_t count = 0;
      const auto* infos = rd_kafka_ListOffsets_result_infos(rd_kafka_event_ListOffsets_result(reply.get()), &count);
      ensure(count == 1, "one offset is listed");
      const rd_kafka_topic_partition_t* found = rd_kafka_ListOffsetsResultInfo_topic_partition(*infos);
      if (code = error_of_listed(*found); code == RD_KAFKA_RESP_ERR_NO_ERROR) {
        return found->offset;
      }
    }
    if (!is_between_leaders(code) || context_.clock.now_ms() > deadline_ms) {
      throw client_.failure(code, fmt::format("find the end of the topic {}", topic));
    }
  }
}

void TopicReader::read(const std::string& topic, int partition, std::int64_t begin, std::int64_t end,
                       const Visit& visit) {
  const std::string doing = fmt::format("read the topic {}", topic);
  Fetch fetch(client_.handle(), topic, partition);
  if (!fetch.start(begin)) {
    throw client_.failure(rd_kafka_last_error(), doing);
  }
  rd_kafka_resp_err_t trouble = RD_KAFKA_RESP_ERR__TIMED_OUT;
  std::int64_t progress_ms = context_.clock.now_ms();
  // Markers and aborted records leave gaps, so the record just before `end` may never come.
  for (std::int64_t next = begin; next < end;) {
    context_.throw_if_stopped();
    const auto message = fetch.next();
    if (message && message->err == RD_KAFKA_RESP_ERR_NO_ERROR) {
      visit({.partition = partition,
             .offset = message->offset,
             .key = view_of(message->key, message->key_len),
             .value = view_of(message->payload, message->len)});
      next = message->offset + 1;
      progress_ms = context_.clock.now_ms();
    } else if (message && message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
      next = message->offset;
    } else {
      trouble = message ? message->err : trouble;
      if (context_.clock.now_ms() - progress_ms > client_.timeout_ms()) {
        throw client_.failure(trouble, doing);
      }
    }
  }
}

std::optional<std::string> TopicReader::last_value(const std::string& topic, Open open) {
  constexpr std::int64_t kWidening = 8;
  const std::int64_t end = offset_of(topic, 0, RD_KAFKA_OFFSET_SPEC_LATEST, open);
  std::optional<std::string> last;
  // `begin` may have been deleted already. The read then starts at the earliest offset that is left.
  for (std::int64_t begin = end, width = kWidening; !last && begin > 0; width *= kWidening) {
    begin = std::max<std::int64_t>(0, end - width);
    read(topic, 0, begin, end, [&](const StoredRecord& record) { last = record.value; });
  }
  return last;
}

void TopicReader::scan(const std::string& topic, int partitions, const Visit& visit) {
  for (int partition = 0; partition < partitions; ++partition) {
    const std::int64_t begin = offset_of(topic, partition, RD_KAFKA_OFFSET_SPEC_EARLIEST, Open::Await);
    read(topic, partition, begin, offset_of(topic, partition, RD_KAFKA_OFFSET_SPEC_LATEST, Open::Await), visit);
  }
}

}  // namespace floeline::kafka
