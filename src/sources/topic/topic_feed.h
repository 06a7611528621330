#pragma once

#include "sources/streams.h"
#include "sources/topic/fetcher.h"
#include "sources/topic/topic_offset.h"
#include "sources/topic/topic_settings.h"

namespace floeline::sources {

struct TopicBacklog {
  /// At most, since the markers and aborted records among them count.
  std::int64_t records = 0;
  /// The oldest timestamp among the first records of the partitions.
  std::optional<std::int64_t> since_ms;
};

/// One Kafka source over many batches. It keeps nothing that matters: the targets' offsets say where each batch starts,
/// and if they are not where the last one ended, it fetches from there instead.
class TopicFeed final : public Feed {
 public:
  using Opener = std::function<std::unique_ptr<kafka::Consumer>()>;

  /// When it `follows`, a batch is whatever has arrived. Otherwise batches end where the topic did at the first.
  TopicFeed(const Context& context, TopicSettings config, Opener open, bool follows);

  [[nodiscard]] const TopicSettings& config() const { return config_; }
  [[nodiscard]] const std::shared_ptr<formats::SchemaRegistry>& registry() const { return registry_; }

  /// Where a target with no offsets starts. A preview leaves no mark of that.
  TopicOffset start(bool is_preview);
  /// Why records after the offset can no longer be read, if so.
  std::optional<std::string> why_unreadable(const TopicOffset& offset);
  /// Why tombstones after the offset may have been removed unread, if so. `published_at_ms` stands in for an offset
  /// that has no time.
  std::optional<std::string> why_deletes_are_lost(const TopicOffset& offset, std::int64_t published_at_ms);
  [[nodiscard]] bool is_compacted() { return tombstone_retention_ms().has_value(); }
  /// The offset with the partitions that the topic has gained since.
  TopicOffset extended(TopicOffset offset);
  /// Gives up what is lost after `old`, which may be null, or with `to_latest` all that there is.
  TopicOffset adopt(const TopicOffset* old, bool to_latest);
  /// What lies after the offset. Only for a feed that takes no batches.
  TopicBacklog backlog(const TopicOffset& offset);

  RecordBatch take(const TopicOffset& from);
  /// In place of take(), for tasks elsewhere to fetch: where a batch of about that many records ends.
  RecordBatch delimit(const TopicOffset& from, std::int64_t most_records);
  /// How far a target has come with the last batch. One that has stopped short `goes_on` if another batch would help.
  void note_read(const kafka::Offsets& next, bool goes_on);
  /// The next batch is due at once.
  void hurry() { taken_at_ms_ = 0; }
  /// Tells the consumer group, for lag monitors. Failing to is a warning.
  void note_published();

  void share_memory_among(std::int64_t feeds) override;
  [[nodiscard]] bool is_behind() const override {
    return has_begun() && goes_on_.value_or(true) && !has_reached(read_, first_goal_);
  }
  [[nodiscard]] bool is_gathering() const override;
  [[nodiscard]] bool is_due() const override { return has_begun() && !is_gathering(); }

  /// The layout of a target's last batch, if it was made on the same terms.
  [[nodiscard]] std::shared_ptr<const formats::RecordLayout> layout_for(const std::string& target,
                                                                        const std::string& terms) const;
  void keep_layout(const std::string& target, std::string terms, std::shared_ptr<const formats::RecordLayout> layout);

 private:
  [[nodiscard]] bool has_begun() const { return fetcher_ || delimits_; }
  [[nodiscard]] bool is_at(const TopicOffset& offset) const;
  [[nodiscard]] std::int64_t batch_bytes() const;
  kafka::Topic describe();
  /// The topic's identity, at no offsets, and what it holds.
  std::pair<TopicOffset, kafka::Extent> look();
  void begin(const TopicOffset& from);
  RecordBatch await_batch();
  void end_batch_at(const kafka::Offsets& end);
  std::optional<std::int64_t> tombstone_retention_ms();
  /// Where a partition was cut back to since the offset was stored, if it was.
  std::optional<std::int64_t> divergence(const TopicOffset& offset, const kafka::Extent& extent, int partition);

  const Context& context_;
  TopicSettings config_;
  Opener open_;
  bool follows_;
  std::int64_t feeds_ = 1;
  std::shared_ptr<formats::SchemaRegistry> registry_;
  std::unique_ptr<kafka::Consumer> consumer_;
  std::optional<Fetcher> fetcher_;
  bool delimits_ = false;
  bool last_was_full_ = false;

  /// Where the last batch ended.
  TopicOffset position_;
  /// Where the hindmost target stopped in it.
  kafka::Offsets read_;
  std::optional<bool> goes_on_;
  kafka::Offsets first_goal_;
  /// Once it has been asked for.
  std::optional<std::optional<std::int64_t>> retention_ms_;
  /// Nothing from these offsets on had been compacted at that time.
  kafka::Offsets whole_from_;
  std::int64_t whole_at_ms_ = 0;
  int partitions_ = 0;
  std::int64_t taken_at_ms_ = 0;
  kafka::Offsets told_;
  std::int64_t tell_again_at_ms_ = 0;
  std::map<std::string, std::pair<std::string, std::shared_ptr<const formats::RecordLayout>>> layouts_;
};

}  // namespace floeline::sources
