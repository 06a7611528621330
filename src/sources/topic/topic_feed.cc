#include "sources/topic/topic_feed.h"

#include <algorithm>

#include "base/text.h"
#include "iceberg/types/value.h"
#include "kafka/log_checks.h"

namespace floeline::sources {
namespace {

/// Marks the group's offsets as a place to start from, rather than as progress.
constexpr const char* kStartNote = "floeline-start";

bool is_same_topic(const TopicOffset& left, const TopicOffset& right) {
  return left.topic == right.topic && left.cluster_id == right.cluster_id && left.topic_id == right.topic_id;
}

}  // namespace

TopicFeed::TopicFeed(const Context& context, TopicSettings config, Opener open, bool follows)
    : context_(context),
      config_(std::move(config)),
      open_(std::move(open)),
      follows_(follows),
      registry_(config_.registry.empty() ? nullptr
                                         : std::make_shared<formats::SchemaRegistry>(context, config_.registry)),
      consumer_(open_()) {}

kafka::Topic TopicFeed::describe() {
  const std::optional<kafka::Topic> topic = consumer_->describe();
  if (!topic) {
    // A follower may well start before the first producer.
    throw Error(follows_ ? ErrorKind::Transient : ErrorKind::NotFound, "There is no topic {} at {}",
                printable(config_.topic), printable(config_.brokers, 200))
        .with_hint("Check its name, or create it.");
  }
  partitions_ = topic->partitions;
  return *topic;
}

std::pair<TopicOffset, kafka::Extent> TopicFeed::look() {
  const kafka::Topic topic = describe();
  kafka::Extent extent = consumer_->extent(topic.partitions);
  TopicOffset offset{.topic = config_.topic,
                     .cluster_id = topic.cluster_id,
                     .topic_id = topic.id,
                     .leader_epochs = extent.leader_epochs,
                     .caught_up_ms = context_.clock.now_ms()};
  return {std::move(offset), std::move(extent)};
}

bool TopicFeed::is_at(const TopicOffset& offset) const {
  return fetcher_ && is_same_topic(offset, position_) && offset.next == position_.next &&
         std::ssize(offset.next) == partitions_;
}

TopicOffset TopicFeed::start(bool is_preview) {
  auto [offset, extent] = look();
  offset.next = config_.starts_at_latest ? extent.latest : extent.earliest;
  if (!config_.starts_at_latest) {
    return offset;
  }
  // Until a first record gives the table its columns, only the group can remember where "latest" was.
  if (const auto marked = consumer_->ask_group(partitions_, kStartNote)) {
    offset.next = *marked;
    if (!why_unreadable(offset)) {
      return extended(offset);
    }
    offset.next = extent.earliest;
  } else if (!is_preview) {
    consumer_->tell_group(offset.next, kStartNote);
  }
  return offset;
}

std::optional<std::string> TopicFeed::why_unreadable(const TopicOffset& offset) {
  // A running consumer finds a gap by itself, and take() checks that the topic is the same.
  if (is_at(offset)) {
    return std::nullopt;
  }
  const auto [now, extent] = look();
  const std::string topic = printable(config_.topic);
  if (!is_same_topic(offset, now) || offset.next.size() > extent.latest.size()) {
    return offset.topic != now.topic
               ? fmt::format("its offsets are for the topic {}, not {}", printable(offset.topic), topic)
           : offset.cluster_id != now.cluster_id
               ? fmt::format("its offsets in the topic {} are from another Kafka cluster", topic)
               : fmt::format("the topic {} was deleted and created again, so its offsets mean nothing", topic);
  }
  for (std::size_t partition = 0; partition < extent.latest.size(); ++partition) {
    const std::int64_t next = partition < offset.next.size() ? offset.next[partition] : 0;
    if (next < extent.earliest[partition]) {
      return fmt::format("offsets {} to {} of partition {} of the topic {} were lost to retention or deleted, unread",
                         next, extent.earliest[partition] - 1, partition, topic);
    }
    if (next > extent.latest[partition]) {
      return fmt::format("it has read partition {} of the topic {} up to offset {}, but that now ends at {}", partition,
                         topic, next, extent.latest[partition]);
    }
    if (const auto diverged = divergence(offset, extent, static_cast<int>(partition))) {
      return fmt::format(
          "it has read partition {} of the topic {} up to offset {}, but the brokers have since lost the records from "
          "{} "
          "on, and put others in their place",
          partition, topic, next, *diverged);
    }
  }
  return std::nullopt;
}

std::optional<std::int64_t> TopicFeed::divergence(const TopicOffset& offset, const kafka::Extent& extent,
                                                  int partition) {
  if (partition >=
      std::min({std::ssize(offset.next), std::ssize(offset.leader_epochs), std::ssize(extent.leader_epochs)})) {
    return std::nullopt;
  }
  const std::int64_t epoch = offset.leader_epochs[partition];
  if (epoch < 0 || extent.leader_epochs[partition] <= epoch) {
    return std::nullopt;
  }
  return kafka::find_divergence(context_, *open_(), extent, partition,
                                std::min(offset.next[partition], extent.latest[partition]), epoch);
}

std::optional<std::int64_t> TopicFeed::tombstone_retention_ms() {
  if (!retention_ms_) {
    retention_ms_.emplace(consumer_->tombstone_retention_ms());
  }
  return *retention_ms_;
}

std::optional<std::string> TopicFeed::why_deletes_are_lost(const TopicOffset& offset, std::int64_t published_at_ms) {
  const std::optional<std::int64_t> retention_ms = tombstone_retention_ms();
  const std::int64_t now_ms = context_.clock.now_ms();
  const std::int64_t whole_at_ms = std::max(offset.caught_up_ms > 0 ? offset.caught_up_ms : published_at_ms,
                                            has_reached(offset.next, whole_from_) ? whole_at_ms_ : 0);
  if (!retention_ms || now_ms - whole_at_ms <= *retention_ms) {
    return std::nullopt;
  }
  if (const auto partition = kafka::find_compacted(context_, *open_(), look().second, offset.next)) {
    return fmt::format(
        "compaction has taken unread records from partition {} of the topic {}, which was last read to its end more "
        "than "
        "delete.retention.ms ago. Deletes may be among them, so only a new table is sure to be right",
        *partition, printable(config_.topic));
  }
  whole_from_ = offset.next;
  whole_at_ms_ = now_ms;
  return std::nullopt;
}

TopicOffset TopicFeed::extended(TopicOffset offset) {
  offset.next.resize(std::max<std::size_t>(offset.next.size(), partitions_));
  return offset;
}

TopicOffset TopicFeed::adopt(const TopicOffset* old, bool to_latest) {
  auto [offset, extent] = look();
  offset.next = to_latest ? extent.latest : extent.earliest;
  if (old != nullptr) {
    offset.columns = old->columns;
    for (std::size_t i = 0; is_same_topic(*old, offset) && i < std::min(old->next.size(), offset.next.size()); ++i) {
      const std::int64_t read = divergence(*old, extent, static_cast<int>(i)).value_or(old->next[i]);
      offset.next[i] = std::clamp(read, offset.next[i], extent.latest[i]);
    }
  }
  return offset;
}

TopicBacklog TopicFeed::backlog(const TopicOffset& offset) {
  constexpr std::int64_t kLongestLookMs = 10'000;
  const kafka::Offsets latest = consumer_->extent(static_cast<int>(offset.next.size())).latest;
  // Each partition is read up to its first record, since a marker alone must not look like lag.
  kafka::Offsets first = offset.next;
  kafka::Offsets seen = offset.next;
  TopicBacklog backlog;
  const auto pass = [&](int partition, std::int64_t next) {
    first.at(partition) = seen.at(partition) < latest[partition] ? next : first[partition];
    seen[partition] = latest[partition];
  };
  const auto visit = [&](const kafka::Record& record) {
    if (seen.at(record.partition) < latest[record.partition] && record.timestamp_ms >= 0) {
      backlog.since_ms = std::min(record.timestamp_ms, backlog.since_ms.value_or(INT64_MAX));
    }
    pass(record.partition, record.offset);
  };
  const std::int64_t deadline_ms = context_.clock.now_ms() + kLongestLookMs;
  for (consumer_->seek(offset.next); !has_reached(seen, latest) && context_.clock.now_ms() < deadline_ms;) {
    context_.throw_if_stopped();
    consumer_->poll(visit, pass);
  }
  for (std::size_t partition = 0; partition < latest.size(); ++partition) {
    backlog.records += std::max<std::int64_t>(0, latest[partition] - first[partition]);
  }
  return backlog;
}

std::int64_t TopicFeed::batch_bytes() const {
  // Two batches are held at once, each both as records and as rows.
  return std::min(config_.commit_bytes, context_.memory.buffer_bytes() / 4 / feeds_);
}

void TopicFeed::share_memory_among(std::int64_t feeds) {
  feeds_ = feeds;
  if (fetcher_) {
    fetcher_->shrink_batches_to(batch_bytes());
  }
}

void TopicFeed::begin(const TopicOffset& from) {
  // A consumer that has fetched knows too little of new partitions, and too much of a deleted topic.
  if (!position_.next.empty()) {
    fetcher_.reset();
    consumer_ = open_();
    retention_ms_.reset();
  }
  position_ = from;
  const kafka::Offsets goal = consumer_->extent(static_cast<int>(from.next.size())).latest;
  first_goal_ = first_goal_.empty() ? goal : first_goal_;
  fetcher_.emplace(
      *consumer_,
      Fetcher::Terms{.from = from.next, .goal = goal, .stops_at_goal = !follows_, .batch_bytes = batch_bytes()});
}

RecordBatch TopicFeed::await_batch() {
  constexpr std::chrono::milliseconds kStep(50);
  constexpr int kStepsBetweenLooks = 100;
  constexpr int kMostIdleSteps = 2400;
  std::int64_t progress = -1;
  for (int idle_steps = 0; idle_steps < kMostIdleSteps; ++idle_steps) {
    if (std::optional<RecordBatch> batch = fetcher_->take(kStep)) {
      return std::move(*batch);
    }
    context_.throw_if_stopped();
    if (std::exchange(progress, fetcher_->progress()) != progress) {
      idle_steps = 0;
    } else if (idle_steps % kStepsBetweenLooks == 0) {
      // librdkafka would wait for a lost broker for ever.
      describe();
    }
  }
  throw Error(ErrorKind::Transient, "No record has come from the topic {} for two minutes, though it holds more",
              printable(config_.topic))
      .with_hint("Check that every partition has a leader, then run it again.");
}

RecordBatch TopicFeed::take(const TopicOffset& from) {
  try {
    if (!is_at(from)) {
      begin(from);
    }
    RecordBatch batch = await_batch();
    if (const kafka::Topic topic = describe(); topic.id != from.topic_id) {
      throw Error(ErrorKind::Transient, "The topic {} was replaced while it was being read", printable(config_.topic))
          .with_hint("Run it again.");
    }
    batch.extent = consumer_->extent(static_cast<int>(batch.end.size()));
    end_batch_at(batch.end);
    return batch;
  } catch (const Error&) {
    fetcher_.reset();
    throw;
  }
}

RecordBatch TopicFeed::delimit(const TopicOffset& from, std::int64_t most_records) {
  const kafka::Extent extent = consumer_->extent(static_cast<int>(from.next.size()));
  const kafka::Offsets& latest = extent.latest;
  first_goal_ = first_goal_.empty() ? latest : first_goal_;
  std::int64_t pending = 0;
  for (std::size_t partition = 0; partition < latest.size(); ++partition) {
    pending += latest[partition] - from.next[partition];
  }
  RecordBatch batch{.end = latest, .is_full = pending > most_records, .extent = extent};
  for (std::size_t partition = 0; batch.is_full && partition < latest.size(); ++partition) {
    const iceberg::Int128 share = iceberg::Int128{latest[partition] - from.next[partition]} * most_records;
    batch.end[partition] = from.next[partition] + static_cast<std::int64_t>((share + pending - 1) / pending);
  }
  position_ = from;
  end_batch_at(batch.end);
  delimits_ = true;
  last_was_full_ = batch.is_full;
  return batch;
}

void TopicFeed::end_batch_at(const kafka::Offsets& end) {
  position_.next = read_ = end;
  goes_on_.reset();
  taken_at_ms_ = context_.clock.now_ms();
}

void TopicFeed::note_read(const kafka::Offsets& next, bool goes_on) {
  for (std::size_t partition = 0; partition < std::min(read_.size(), next.size()); ++partition) {
    read_[partition] = std::min(read_[partition], next[partition]);
  }
  goes_on_ = goes_on_.value_or(false) || goes_on;
}

void TopicFeed::note_published() {
  constexpr std::int64_t kRestAfterFailureMs = 60'000;
  if (told_ == read_ || context_.clock.now_ms() < tell_again_at_ms_) {
    return;
  }
  try {
    consumer_->tell_group(read_, "");
    told_ = read_;
  } catch (const Error& error) {
    tell_again_at_ms_ = context_.clock.now_ms() + kRestAfterFailureMs;
    context_.events.warn("The consumer group will show too much lag. {}", error.message());
  }
}

bool TopicFeed::is_gathering() const {
  const bool has_room = fetcher_ ? !fetcher_->is_resting() : delimits_ && !last_was_full_;
  return has_room && context_.clock.now_ms() - taken_at_ms_ < config_.commit_every_ms;
}

std::shared_ptr<const formats::RecordLayout> TopicFeed::layout_for(const std::string& target,
                                                                   const std::string& terms) const {
  const auto found = layouts_.find(target);
  return found != layouts_.end() && found->second.first == terms ? found->second.second : nullptr;
}

void TopicFeed::keep_layout(const std::string& target, std::string terms,
                            std::shared_ptr<const formats::RecordLayout> layout) {
  layout = layout->is_reusable() ? layout : nullptr;
  layouts_[target] = {std::move(terms), layout};
  if (fetcher_ && target == layouts_.begin()->first) {
    fetcher_->decode_with(layout);
  }
}

}  // namespace floeline::sources
