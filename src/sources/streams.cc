#include "sources/streams.h"

#include <algorithm>
#include <ranges>

#include "data/merge/row_locator.h"
#include "sources/topic/topic_feed.h"

namespace floeline::pipeline {

bool reads_topics(const config::Pipeline& pipeline) {
  return std::ranges::any_of(pipeline.sources, [](const config::Source& source) {
    return std::holds_alternative<config::KafkaSource>(source.kind);
  });
}

Streams::Streams(const Context& context, bool follows, Opener opener)
    : context_(context), follows_(follows), opener_(std::move(opener)) {}

Streams::~Streams() = default;

TopicFeed& Streams::feed(const config::Pipeline& pipeline, const config::Source& source) {
  auto& feeds = feeds_[pipeline.name];
  if (!feeds.contains(source.name)) {
    const auto open = [this, source, group = "floeline-" + pipeline.name] {
      const auto& kafka = std::get<config::KafkaSource>(source.kind);
      try {
        return opener_ ? opener_(source)
                       : kafka::open_consumer(context_, {.brokers = kafka.brokers, .properties = kafka.properties},
                                              kafka.topic, group);
      } catch (const Error& error) {
        throw error.at(source.place);
      }
    };
    feeds.emplace(source.name,
                  std::make_unique<TopicFeed>(context_, std::get<config::KafkaSource>(source.kind), open, follows_));
  }
  return *feeds.at(source.name);
}

data::RowLocator* Streams::locator(const std::string& table) {
  if (follows_ && !locators_.contains(table)) {
    locators_.emplace(table, std::make_unique<data::RowLocator>(context_));
  }
  return follows_ ? locators_.at(table).get() : nullptr;
}

bool Streams::is_behind(const config::Pipeline& pipeline) const {
  const auto found = feeds_.find(pipeline.name);
  return found != feeds_.end() && std::ranges::any_of(std::views::values(found->second), &TopicFeed::is_behind);
}

bool Streams::is_gathering(const config::Pipeline& pipeline) const {
  const auto found = feeds_.find(pipeline.name);
  return found != feeds_.end() && !found->second.empty() &&
         std::ranges::all_of(std::views::values(found->second), &TopicFeed::is_gathering);
}

bool Streams::has_due_batch() const {
  return std::ranges::any_of(std::views::values(feeds_), [](const auto& feeds) {
    return std::ranges::any_of(std::views::values(feeds), &TopicFeed::is_due);
  });
}

}  // namespace floeline::pipeline
