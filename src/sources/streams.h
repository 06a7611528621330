#pragma once

#include <map>
#include <set>

#include "base/context.h"
#include "config/pipeline.h"

namespace floeline::data {
class RowLocator;
}

namespace floeline::kafka {
class Consumer;
}

namespace floeline::pipeline {

class TopicFeed;

bool reads_topics(const config::Pipeline& pipeline);

/// What a process keeps from one batch to the next: consumers and key indexes. Losing it costs only time.
class Streams {
 public:
  using Opener = std::function<std::unique_ptr<kafka::Consumer>(const config::Source&)>;

  /// When it `follows`, a run publishes one batch. Without an opener, consumers go to the sources' brokers.
  explicit Streams(const Context& context, bool follows = false, Opener opener = {});
  ~Streams();

  [[nodiscard]] bool follows() const { return follows_; }

  TopicFeed& feed(const config::Pipeline& pipeline, const config::Source& source);
  /// Null unless it follows: a single batch would never earn back its index.
  data::RowLocator* locator(const std::string& table);

  /// True once for each subject, so that a warning is not repeated with every batch.
  bool is_first_mention(const std::string& subject) { return mentioned_.insert(subject).second; }

  /// Whether the pipeline's topics held more, when it began, than it has read.
  [[nodiscard]] bool is_behind(const config::Pipeline& pipeline) const;
  /// Whether it reads topics, and none has a batch yet.
  [[nodiscard]] bool is_gathering(const config::Pipeline& pipeline) const;
  [[nodiscard]] bool has_due_batch() const;

 private:
  const Context& context_;
  bool follows_;
  Opener opener_;
  /// By pipeline and source.
  std::map<std::string, std::map<std::string, std::unique_ptr<TopicFeed>>> feeds_;
  std::map<std::string, std::unique_ptr<data::RowLocator>> locators_;
  std::set<std::string> mentioned_;
};

}  // namespace floeline::pipeline
