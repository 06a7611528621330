#include "simulation/destinations.h"

#include <ranges>

#include <fmt/ranges.h>

#include "sinks/kafka/kafka_sink.h"
#include "sinks/opensearch/opensearch_sink.h"

namespace floeline::simulation {
namespace {

constexpr const char* kTopic = "topic";
constexpr const char* kIndex = "index";
constexpr const char* kPositions = "positions";

std::optional<Row> row_in(const Json& json) {
  return json.is_null() ? std::nullopt : std::optional(Row{json.at("id"), json.at("grp"), json.at("v")});
}

}  // namespace

Destinations::Destinations(Clock& clock, const test::Faults& faults, RowsAt rows_at)
    : kafka(faults), search(clock, faults), rows_at_(std::move(rows_at)) {
  kafka.on_commit = [this](auto records) { check_transaction(records); };
  search.on_change = [this] { check_index(); };
}

config::Sink Destinations::topic_sink(config::KafkaSink::Format format, std::int64_t chunk_rows) {
  return {.name = kTopic,
          .kind = config::KafkaSink{.topic = kTopic, .position_topic = kPositions, .format = format},
          .chunk_rows = chunk_rows};
}

config::Sink Destinations::index_sink(std::int64_t chunk_rows) {
  return {.name = kIndex,
          .kind = config::OpenSearchSink{.index = kIndex, .position_index = kPositions, .parallel_requests = 1},
          .chunk_rows = chunk_rows};
}

sinks::Opener Destinations::opener() {
  return [this](const Context& context, const config::Sink& sink) {
    on_connect();
    const auto* topic = std::get_if<config::KafkaSink>(&sink.kind);
    return topic != nullptr
               ? sinks::kafka_sink(context, *topic, kafka.connect())
               : sinks::opensearch_sink(context, std::get<config::OpenSearchSink>(sink.kind), search.transport());
  };
}

Rows Destinations::topic_rows() const { return {std::from_range, std::views::values(folded_)}; }

Rows Destinations::index_rows() const {
  Rows rows;
  for (const auto& [id, source] : search.documents(kIndex)) {
    rows.insert(*row_in(source));
  }
  return rows;
}

void Destinations::stop_on_violation() const {
  if (violation_) {
    throw Violation(*violation_);
  }
}

void Destinations::expect(bool holds, std::string_view promise) {
  if (!holds && !violation_) {
    violation_ = {std::string(promise)};
  }
}

void Destinations::expect_rows(const Rows& found, const sinks::Position& position, std::string_view promise) {
  try {
    if (const Rows expected = rows_at_(position.at); found != expected) {
      expect(false, fmt::format("{}\n  expected {}\n  found    {}", promise, expected, found));
    }
  } catch (const std::exception&) {
    expect(false, "A sink follows only what was published");
  }
}

void Destinations::check_record(const MemoryKafka::Record& record) {
  const std::optional<Row> held = folded_.contains(record.key) ? std::optional(folded_.at(record.key)) : std::nullopt;
  const Json value = Json::parse(record.value.value_or("null"));
  const bool is_envelope = value.contains("op");
  const std::optional<Row> after = row_in(is_envelope ? value.at("after") : value);
  if (is_envelope && !move_->is_resync) {
    expect(row_in(value.at("before")) == held, "An envelope's `before` is what the topic held");
  }
  if (is_envelope && !after) {
    // Its tombstone follows.
    return;
  }
  if (!keys_of_move_.insert(record.key).second) {
    expect(false,
           fmt::format("A range has each key once, but not {} on the way to {}", record.key, rows_at_(move_->to)));
  }
  expect(after != held || (move_->is_resync && after), "A consumer sees each change once");
  expect(!after || (*after)[2] >= 0, "Nothing unaudited reaches a topic");
  after ? void(folded_[record.key] = *after) : void(folded_.erase(record.key));
}

void Destinations::check_transaction(std::span<const MemoryKafka::Record> records) {
  if (records.empty() || records.back().topic != kPositions || (records.size() > 1 && !move_)) {
    return expect(false, "Records follow the record of their range, and share a transaction with the position");
  }
  std::ranges::for_each(records.first(records.size() - 1), [&](const auto& record) { check_record(record); });
  const sinks::Position position = sinks::position_from_json(Json::parse(records.back().value.value()));
  if (move_ = position.move; !move_ || move_->cursor == 0) {
    keys_of_move_.clear();
  }
  if (!move_) {
    expect_rows(topic_rows(), position, "The folded topic equals the table at its position");
  }
}

void Destinations::check_index() {
  const Rows rows = index_rows();
  expect(std::ranges::none_of(rows, [](const Row& row) { return row[2] < 0; }), "Nothing unaudited reaches an index");
  for (const auto& [id, source] : search.documents(kPositions)) {
    if (const sinks::Position position = sinks::position_from_json(source); !position.move) {
      expect_rows(rows, position, "The index equals the table at its position");
    }
  }
}

}  // namespace floeline::simulation
