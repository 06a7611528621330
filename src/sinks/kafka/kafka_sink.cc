#include "sinks/kafka/kafka_sink.h"

#include <deque>

#include <nlohmann/json.hpp>

namespace floeline::sinks {
namespace {

using OpenTransactions = kafka::Cluster::OpenTransactions;

class KafkaSink final : public Sink {
 public:
  KafkaSink(const Context& context, const config::KafkaSink& config, std::unique_ptr<kafka::Cluster> cluster)
      : context_(context), config_(config), cluster_(std::move(cluster)) {}

  [[nodiscard]] Encoding encoding() const override {
    return is_debezium() ? Encoding{.key = Encoding::Key::Object, .wants_before = true, .format = "debezium"}
                         : Encoding{};
  }

  [[nodiscard]] std::string position_place() const override { return "the topic " + config_.position_topic; }

  std::optional<Position> peek() override {
    return cluster_->describe(config_.position_topic) ? read_position(OpenTransactions::Ignore) : std::nullopt;
  }

  std::optional<Position> claim() override {
    // Fencing once is enough: if another process fences this one later, every commit fails.
    if (!std::exchange(has_fenced_, true)) {
      cluster_->create(config_.position_topic, 1, {{"cleanup.policy", "compact"}});
      // Fence before reading, or an earlier process could still commit a chunk that the position does not show.
      cluster_->fence();
    }
    return read_position(OpenTransactions::Await);
  }

  void begin(const Range& range) override {
    if (topic_id_.empty() || (range.is_resync && !range.is_resumed)) {
      topic_id_ = cluster_->create(config_.topic, config_.partitions, {}).id;
    }
    is_resync_ = range.is_resync;
    source_ = dump_json({{"connector", "floeline"},
                         {"table", range.table},
                         {"snapshot_id", range.to != nullptr ? Json(std::to_string(range.to->id)) : Json()},
                         {"sequence", range.to != nullptr ? range.to->sequence_number : 0},
                         {"ts_ms", range.to != nullptr ? range.to->timestamp_ms : 0}});
  }

  void send(std::span<const Change> changes) override {
    const std::string ending = fmt::format(R"("source":{},"ts_ms":{})", source_, context_.clock.now_ms());
    std::deque<std::string> envelopes;
    std::vector<kafka::NewRecord> records;
    records.reserve(changes.size());
    for (const Change& change : changes) {
      if (is_debezium() && has_envelope(change)) {
        records.push_back({change.key, envelopes.emplace_back(envelope_of(change, ending))});
      }
      if (change.after.empty()) {
        records.push_back({change.key, std::nullopt});
      } else if (!is_debezium()) {
        records.push_back({change.key, change.after});
      }
    }
    cluster_->produce(config_.topic, std::nullopt, records);
  }

  void commit(const Position& position) override {
    Json json = position_to_json(position);
    json["topic"] = config_.topic;
    json["topic-id"] = topic_id_;
    const std::string text = dump_json(json);
    cluster_->produce(config_.position_topic, 0, std::array{kafka::NewRecord{"position", text}});
    cluster_->commit();
  }

  /// A quarter of the transaction's timeout at most, which leaves time for the records that are still queued.
  [[nodiscard]] std::int64_t chunk_ms() const override {
    return std::min(Sink::chunk_ms(), cluster_->transaction_timeout_ms() / 4);
  }

  void list_keys(const std::function<void(const HeldKey&)>& visit) override {
    cluster_->scan(config_.topic, [&](const kafka::StoredRecord& record) {
      if (record.key) {
        visit({.key = *record.key, .lane = record.partition, .sequence = record.offset, .is_deleted = !record.value});
      }
    });
  }

 private:
  [[nodiscard]] bool is_debezium() const { return config_.format == config::KafkaSink::Format::Debezium; }

  std::optional<Position> read_position(OpenTransactions open) {
    const std::optional<std::string> text = cluster_->last_value(config_.position_topic, open);
    topic_id_.clear();
    if (!text) {
      return std::nullopt;
    }
    const Json json = Json::parse(*text, nullptr, false);
    Position position = position_from_json(json);
    if (json.value("topic", "") != config_.topic) {
      throw Error(ErrorKind::Config, "The topic {} holds the position of another topic", config_.position_topic)
          .with_hint("Give each sink a 'position_topic' of its own.");
    }
    topic_id_ = json.value("topic-id", "");
    if (const std::optional<kafka::Topic> topic = cluster_->describe(config_.topic); !topic || topic->id != topic_id_) {
      position.loss = fmt::format("The topic {} was deleted{}", config_.topic, topic ? " and created again" : "");
    }
    return position;
  }

  /// A resync knows only the key of a row that has vanished. A key that is no JSON object gets only a tombstone.
  static bool has_envelope(const Change& change) {
    return !change.before.empty() || !change.after.empty() || (change.key.starts_with('{') && Json::accept(change.key));
  }

  [[nodiscard]] std::string envelope_of(const Change& change, std::string_view ending) const {
    const bool is_delete = change.after.empty();
    return fmt::format(R"({{"before":{},"after":{},"op":"{}",{}}})",
                       !change.before.empty() ? change.before
                       : is_delete            ? change.key
                                              : "null",
                       is_delete ? "null" : change.after,
                       is_delete               ? 'd'
                       : is_resync_            ? 'r'
                       : change.before.empty() ? 'c'
                                               : 'u',
                       ending);
  }

  const Context& context_;
  const config::KafkaSink& config_;
  std::unique_ptr<kafka::Cluster> cluster_;
  bool has_fenced_ = false;
  /// The id of the data topic that the position refers to. A topic that is created again gets a new one.
  std::string topic_id_;
  bool is_resync_ = false;
  std::string source_;
};

}  // namespace

std::unique_ptr<Sink> kafka_sink(const Context& context, const config::KafkaSink& config,
                                 std::unique_ptr<kafka::Cluster> cluster) {
  return std::make_unique<KafkaSink>(context, config, std::move(cluster));
}

}  // namespace floeline::sinks
