#include "kafka/producer.h"

#include <algorithm>
#include <array>

#include "base/fenced.h"
#include "base/text.h"

namespace floeline::kafka {
namespace {

constexpr int kCallWaitMs = 200;
/// A record counts as queued until its delivery report is read, so waits on the queue are short, to read reports often.
constexpr int kQueueWaitMs = 2;
constexpr int kAbortWaitMs = 500;

using Failure = Owned<rd_kafka_error_t, rd_kafka_error_destroy>;

std::int64_t number_setting(const Client& client, const char* name) {
  std::array<char, 32> text{};
  std::size_t size = text.size();
  rd_kafka_conf_get(rd_kafka_conf(client.handle()), name, text.data(), &size);
  return parse_integer(text.data()).value();
}

/// librdkafka copies the bytes, and does not change them.
rd_kafka_message_t message_of(const NewRecord& record) {
  return {.payload = record.value ? const_cast<char*>(record.value->data()) : nullptr,
          .len = record.value ? record.value->size() : 0,
          // An empty key is hashed like any other, and a null one is not.
          .key = const_cast<char*>(record.key.empty() ? "" : record.key.data()),
          .key_len = record.key.size()};
}

std::string key_of(const rd_kafka_message_t& message) {
  return printable({static_cast<const char*>(message.key), message.key_len});
}

bool is_about_the_record(rd_kafka_resp_err_t code) {
  return code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE || code == RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE ||
         code == RD_KAFKA_RESP_ERR_INVALID_RECORD;
}

/// Which of these a fenced producer sees depends on the request that it makes next, and on the broker's version.
bool means_fenced(rd_kafka_resp_err_t code) {
  switch (code) {
    case RD_KAFKA_RESP_ERR__FENCED:
    case RD_KAFKA_RESP_ERR_PRODUCER_FENCED:
    case RD_KAFKA_RESP_ERR_INVALID_PRODUCER_EPOCH:
    case RD_KAFKA_RESP_ERR_INVALID_PRODUCER_ID_MAPPING:
    case RD_KAFKA_RESP_ERR_UNKNOWN_PRODUCER_ID:
    case RD_KAFKA_RESP_ERR_INVALID_TXN_STATE:
    case RD_KAFKA_RESP_ERR_OUT_OF_ORDER_SEQUENCE_NUMBER:
    // The transaction was lost, and librdkafka would give the reason only when asked to abort it.
    case RD_KAFKA_RESP_ERR__PURGE_QUEUE:
    case RD_KAFKA_RESP_ERR__PURGE_INFLIGHT:
    case RD_KAFKA_RESP_ERR__STATE:
      return true;
    default:
      return false;
  }
}

}  // namespace

Producer::Producer(const Context& context, const Connection& connection, const std::string& transactional_id)
    : context_(context),
      client_(context, Client::Role::Producer, connection,
              {{"transactional.id", transactional_id},
               {"compression.type", "lz4"},
               {"linger.ms", "20"},
               // A batch is walked several times, and should stay in the processor's cache.
               {"batch.num.messages", "1000"},
               {"queue.buffering.max.messages", "30000"},
               {"retry.backoff.ms", "20"},
               {"queue.buffering.max.kbytes", "65536"},
               // High, so that only the topic's own limit on a record's size applies.
               {"message.max.bytes", "1000000000"}},
              {{"enable.idempotence", "true"},
               {"acks", "all"},
               {"partitioner", "murmur2_random"},
               // With a report for each record, the producing thread frees it, rather than librdkafka's busier sending
               // thread.
               {"delivery.report.only.error", "false"},
               {"enabled_events", std::to_string(RD_KAFKA_EVENT_DR)}}),
      reports_(rd_kafka_queue_get_main(client_.handle())),
      queue_bytes_(number_setting(client_, "queue.buffering.max.kbytes") << 10) {
  complete("begin transactions", [&](int wait_ms) { return rd_kafka_init_transactions(client_.handle(), wait_ms); });
}

// Left open, the transaction would hold up `read_committed` consumers until the next run or its timeout.
Producer::~Producer() {
  if (is_in_transaction_) {
    rd_kafka_purge(client_.handle(), RD_KAFKA_PURGE_F_QUEUE);
    // An abort waits until every report has been taken.
    for (int waited_ms = 0; rd_kafka_outq_len(client_.handle()) > 0 && waited_ms < kAbortWaitMs; waited_ms += 10) {
      while (rd_kafka_event_t* report = rd_kafka_queue_poll(reports_.get(), 10)) {
        rd_kafka_event_destroy(report);
      }
    }
    const Failure ignored(rd_kafka_abort_transaction(client_.handle(), kAbortWaitMs));
  }
}

std::int64_t Producer::transaction_timeout_ms() const { return number_setting(client_, "transaction.timeout.ms"); }

rd_kafka_topic_t* Producer::handle_of(const std::string& topic) {
  auto& handle = topics_[topic];
  if (!handle) {
    handle.reset(rd_kafka_topic_new(client_.handle(), topic.c_str(), nullptr));
    ensure(handle != nullptr, "a topic that exists has a legal name");
  }
  return handle.get();
}

void Producer::produce(const std::string& topic, std::optional<int> partition, std::span<const NewRecord> records) {
  if (!is_in_transaction_) {
    complete("begin a transaction", [&](int) { return rd_kafka_begin_transaction(client_.handle()); });
    is_in_transaction_ = true;
  }
  std::vector<rd_kafka_message_t> messages(records.size());
  std::ranges::transform(records, messages.begin(), message_of);
  std::int64_t progress_ms = context_.clock.now_ms();
  for (std::span rest(messages); !rest.empty();) {
    const int queued = rd_kafka_produce_batch(handle_of(topic), partition.value_or(RD_KAFKA_PARTITION_UA),
                                              RD_KAFKA_MSG_F_COPY, rest.data(), static_cast<int>(rest.size()));
    const auto failed = std::ranges::find_if(rest, &rd_kafka_message_t::err);
    if (failed == rest.end()) {
      return check_reports(0);
    }
    const bool is_full = failed->err == RD_KAFKA_RESP_ERR__QUEUE_FULL;
    if (failed->err == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE || (is_full && failed->len > queue_bytes_)) {
      throw Error(ErrorKind::Input, "The record with the key {} is too large to send, at {}", key_of(*failed),
                  format_bytes(static_cast<std::int64_t>(failed->len)))
          .with_hint("Raise queue.buffering.max.kbytes and message.max.bytes in `properties`.");
    }
    context_.throw_if_stopped();
    check_reports(kQueueWaitMs);
    progress_ms = queued > 0 ? context_.clock.now_ms() : progress_ms;
    if (!is_full || context_.clock.now_ms() - progress_ms > client_.timeout_ms()) {
      fail(is_full ? RD_KAFKA_RESP_ERR__TIMED_OUT : failed->err, fmt::format("write to the topic {}", topic));
    }
    ensure(queued == failed - rest.begin(), "a full queue takes none of the records that follow");
    rest = rest.subspan(queued);
    for (rd_kafka_message_t& message : rest) {
      message.err = RD_KAFKA_RESP_ERR_NO_ERROR;
    }
  }
}

void Producer::commit() {
  // Flushed first, since librdkafka cannot abort a transaction once its commit has begun.
  complete("write records", [&](int) {
    const rd_kafka_resp_err_t code = rd_kafka_flush(client_.handle(), kQueueWaitMs);
    return code == RD_KAFKA_RESP_ERR_NO_ERROR ? nullptr : rd_kafka_error_new(code, nullptr);
  });
  complete("commit a transaction", [&](int wait_ms) { return rd_kafka_commit_transaction(client_.handle(), wait_ms); });
  is_in_transaction_ = false;
}

void Producer::complete(std::string_view doing, const std::function<rd_kafka_error_t*(int)>& call) {
  int unsent = rd_kafka_outq_len(client_.handle());
  std::int64_t progress_ms = context_.clock.now_ms();
  while (const Failure failure{call(kCallWaitMs)}) {
    check_reports(0);
    context_.throw_if_stopped();
    if (const int left = rd_kafka_outq_len(client_.handle()); left < std::exchange(unsent, left)) {
      progress_ms = context_.clock.now_ms();
    }
    const rd_kafka_resp_err_t code = rd_kafka_error_code(failure.get());
    const bool is_transient = code == RD_KAFKA_RESP_ERR__TIMED_OUT || rd_kafka_error_is_retriable(failure.get()) != 0;
    if (!is_transient || context_.clock.now_ms() - progress_ms > client_.timeout_ms()) {
      fail(code, doing);
    }
  }
}

void Producer::check_reports(int wait_ms) {
  const rd_kafka_message_t* largest = nullptr;
  std::optional<rd_kafka_resp_err_t> trouble;
  while (const Reply report{rd_kafka_queue_poll(reports_.get(), std::exchange(wait_ms, 0))}) {
    if (rd_kafka_event_type(report.get()) != RD_KAFKA_EVENT_DR) {
      continue;
    }
    while (const rd_kafka_message_t* message = rd_kafka_event_message_next(report.get())) {
      if (is_about_the_record(message->err) && (largest == nullptr || message->len > largest->len)) {
        largest = message;
      } else if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR && (!trouble || means_fenced(*trouble))) {
        trouble = message->err;
      }
    }
    if (largest != nullptr) {
      throw refusal(*largest);
    }
  }
  if (trouble) {
    fail(*trouble, "write records");
  }
}

// A broker refuses whole batches, and the largest record of one is the likeliest cause.
Error Producer::refusal(const rd_kafka_message_t& message) const {
  return Error(ErrorKind::Input, "The topic {} refused the record with the key {}, of {}: {}",
               rd_kafka_topic_name(message.rkt), key_of(message), format_bytes(static_cast<std::int64_t>(message.len)),
               rd_kafka_err2str(message.err))
      .with_hint(
          "Raise the topic's max.message.bytes, which must also exceed batch.size in `properties`. "
          "Or correct the row, and run with --resync.");
}

void Producer::fail(rd_kafka_resp_err_t code, std::string_view doing) {
  if (const rd_kafka_resp_err_t fatal = rd_kafka_fatal_error(client_.handle(), nullptr, 0)) {
    code = fatal;
  }
  if (means_fenced(code)) {
    throw Fenced(rd_kafka_err2str(code));
  }
  if (code == RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT) {
    throw Error(ErrorKind::Config, "The broker allows no transaction as long as {} ms", transaction_timeout_ms())
        .with_hint("Lower transaction.timeout.ms in `properties`.");
  }
  throw client_.failure(code, doing);
}

}  // namespace floeline::kafka
