#include "kafka/client.h"

#include <array>

#include "base/text.h"
#include "kafka/msk_iam.h"
#include "kafka/owned.h"

namespace floeline::kafka {
namespace {

constexpr int kWarningLevel = 4;
constexpr int kPollMs = 50;

using Conf = Owned<rd_kafka_conf_t, rd_kafka_conf_destroy>;
using Message = std::array<char, 512>;

std::string property_of(const Conf& conf, const std::string& name) {
  Message value{};
  std::size_t size = value.size();
  rd_kafka_conf_get(conf.get(), name.c_str(), value.data(), &size);
  return value.data();
}

void set_properties(const Conf& conf, const Properties& properties) {
  for (const auto& [name, value] : properties) {
    Message reason{};
    if (rd_kafka_conf_set(conf.get(), name.c_str(), value.c_str(), reason.data(), reason.size()) != RD_KAFKA_CONF_OK) {
      throw Error(ErrorKind::Config, "The Kafka property '{}' is refused: {}", printable(name), reason.data())
          .with_hint("`properties` takes librdkafka's names, which differ from Java's in places.");
    }
  }
}

/// Compared through librdkafka, which knows each property's aliases and spellings.
void check_unchanged(const Properties& fixed, const Properties& given) {
  const Conf ours(rd_kafka_conf_new());
  set_properties(ours, fixed);
  const Conf theirs(rd_kafka_conf_dup(ours.get()));
  set_properties(theirs, given);
  for (const auto& [name, value] : fixed) {
    if (property_of(ours, name) != property_of(theirs, name)) {
      throw Error(ErrorKind::Config, "The Kafka property '{}' must stay {}", name, value)
          .with_hint("Remove it from `properties`. Records could otherwise be lost or counted twice.");
    }
  }
}

bool is_refusal(rd_kafka_resp_err_t code) {
  switch (code) {
    case RD_KAFKA_RESP_ERR__AUTHENTICATION:
    case RD_KAFKA_RESP_ERR_SASL_AUTHENTICATION_FAILED:
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION:
      return true;
    default:
      return false;
  }
}

void destroy_handle(rd_kafka_t* handle) { rd_kafka_destroy_flags(handle, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE); }

}  // namespace

Client::Client(const Context& context, Role role, Connection connection, Properties defaults, const Properties& fixed)
    : context_(context),
      brokers_(connection.brokers),
      tokens_(take_msk_iam(context, connection)),
      handle_(nullptr, destroy_handle) {
  check_unchanged(fixed, connection.properties);
  defaults.insert({{"bootstrap.servers", brokers_},
                   {"client.id", "floeline"},
                   {"socket.timeout.ms", "15000"},
                   {"reconnect.backoff.max.ms", "1000"},
                   {"enable.metrics.push", "false"}});
  Conf conf(rd_kafka_conf_new());
  set_properties(conf, defaults);
  set_properties(conf, connection.properties);
  set_properties(conf, fixed);
  timeout_ms_ = std::stoi(property_of(conf, "socket.timeout.ms"));
  rd_kafka_conf_set_opaque(conf.get(), this);
  rd_kafka_conf_set_log_cb(conf.get(), note_trouble);
  if (tokens_) {
    rd_kafka_conf_set_oauthbearer_token_refresh_cb(conf.get(), renew_token);
    rd_kafka_conf_enable_sasl_queue(conf.get(), 1);
  }
  Message reason{};
  handle_.reset(rd_kafka_new(role == Role::Consumer ? RD_KAFKA_CONSUMER : RD_KAFKA_PRODUCER, conf.get(), reason.data(),
                             reason.size()));
  if (!handle_) {
    throw Error(ErrorKind::Config, "The Kafka properties are refused: {}", reason.data())
        .with_hint("Correct `properties`.");
  }
  std::ignore = conf.release();
  if (tokens_) {
    // Otherwise tokens are renewed only while someone polls.
    rd_kafka_error_destroy(rd_kafka_sasl_background_callbacks_enable(handle()));
  }
}

void Client::renew_token(rd_kafka_s* handle, const char* /*settings*/, void* opaque) {
  Message reason{};
  try {
    const Token token = static_cast<Client*>(opaque)->tokens_();
    if (rd_kafka_oauthbearer_set_token(handle, token.value.c_str(), token.expires_at_ms, "floeline", nullptr, 0,
                                       reason.data(), reason.size()) != RD_KAFKA_RESP_ERR_NO_ERROR) {
      rd_kafka_oauthbearer_set_token_failure(handle, reason.data());
    }
  } catch (const std::exception& failure) {
    rd_kafka_oauthbearer_set_token_failure(handle, failure.what());
  }
}

void Client::note_trouble(const rd_kafka_s* handle, int level, const char* facility, const char* text) {
  auto* client = static_cast<Client*>(rd_kafka_opaque(handle));
  if (client == nullptr || level > kWarningLevel || std::string_view(facility) != "FAIL") {
    return;
  }
  // librdkafka's message begins with the name of a thread, which is cut off.
  const std::string_view trouble = text;
  const std::size_t start = trouble.find("]: ");
  const std::scoped_lock lock(client->mutex_);
  client->last_trouble_ = trouble.substr(start == std::string_view::npos ? 0 : start + 3);
  if (trouble.contains("SASL authentication error") || trouble.contains("certificate verify failed")) {
    client->is_refused_ = true;
  }
}

std::optional<Topic> Client::describe(const std::string& topic) {
  const Queue queue(rd_kafka_queue_new(handle()));
  const char* name = topic.c_str();
  const Owned<rd_kafka_TopicCollection_t, rd_kafka_TopicCollection_destroy> topics(
      rd_kafka_TopicCollection_of_topic_names(&name, 1));
  rd_kafka_DescribeTopics(handle(), topics.get(), nullptr, queue.get());
  const std::string doing = fmt::format("look up the topic {}", topic);
  Reply event;
  is_refused_ = false;
  while (!event) {
    context_.throw_if_stopped();
    if (is_refused_) {
      throw failure(RD_KAFKA_RESP_ERR__AUTHENTICATION, doing);
    }
    event.reset(rd_kafka_queue_poll(queue.get(), kPollMs));
  }
  if (const rd_kafka_resp_err_t code = rd_kafka_event_error(event.get())) {
    throw failure(code, doing);
  }
  std::size_t count = 0;
  const auto* descriptions =
      rd_kafka_DescribeTopics_result_topics(rd_kafka_event_DescribeTopics_result(event.get()), &count);
  ensure(count == 1, "one topic is described");
  const rd_kafka_resp_err_t code = rd_kafka_error_code(rd_kafka_TopicDescription_error(*descriptions));
  if (code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) {
    return std::nullopt;
  }
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR) {
    throw failure(code, doing);
  }
  rd_kafka_TopicDescription_partitions(*descriptions, &count);
  char* cluster_id = rd_kafka_clusterid(handle(), timeout_ms_);
  if (cluster_id == nullptr) {
    throw failure(RD_KAFKA_RESP_ERR__TIMED_OUT, doing);
  }
  Topic found{.cluster_id = cluster_id,
              .id = rd_kafka_Uuid_base64str(rd_kafka_TopicDescription_topic_id(*descriptions)),
              .partitions = static_cast<int>(count)};
  rd_kafka_mem_free(handle(), cluster_id);
  return found;
}

Error Client::failure(int code, std::string_view doing) const {
  const auto error = static_cast<rd_kafka_resp_err_t>(code);
  const std::scoped_lock lock(mutex_);
  const std::string message = fmt::format("Cannot {} at {}: {}{}", doing, brokers_, rd_kafka_err2str(error),
                                          last_trouble_.empty() ? "" : fmt::format(" ({})", last_trouble_));
  if (is_refusal(error)) {
    return Error(ErrorKind::Config, "{}", message)
        .with_hint("Check the topic's name, the credentials and certificates in `properties`, and their rights.");
  }
  return Error(ErrorKind::Transient, "{}", message)
      .with_hint("Check `brokers`, and `security.protocol` in `properties`. Then run it again.");
}

}  // namespace floeline::kafka
