#pragma once

#include <functional>
#include <map>
#include <set>

#include "base/context.h"

namespace floeline::data {
class RowLocator;
}

namespace floeline::sources {

/// A stream's connection, which outlasts a run and gathers the next batch meanwhile.
class Feed {
 public:
  virtual ~Feed() = default;

  /// Whether the last batch stopped short of where the stream ended at the first.
  [[nodiscard]] virtual bool is_behind() const = 0;
  /// Whether the next batch is neither full nor old enough.
  [[nodiscard]] virtual bool is_gathering() const = 0;
  [[nodiscard]] virtual bool is_due() const = 0;
};

/// What a process keeps from one batch to the next: feeds and key indexes. Losing it costs only time.
class Streams {
 public:
  /// When it `follows`, a run publishes one batch.
  explicit Streams(const Context& context, bool follows = false);
  ~Streams();

  [[nodiscard]] bool follows() const { return follows_; }

  /// The source's feed, which `open` makes on first use.
  Feed& feed(const std::string& pipeline, const std::string& source,
             const std::function<std::unique_ptr<Feed>()>& open);
  /// Null unless it follows: a single batch would never earn back its index.
  data::RowLocator* locator(const std::string& table);

  /// True once for each subject, so that a warning is not repeated with every batch.
  bool is_first_mention(const std::string& subject) { return mentioned_.insert(subject).second; }

  /// Whether the pipeline's streams held more, when it began, than it has read.
  [[nodiscard]] bool is_behind(const std::string& pipeline) const;
  /// Whether it reads streams, and none has a batch yet.
  [[nodiscard]] bool is_gathering(const std::string& pipeline) const;
  [[nodiscard]] bool has_due_batch() const;

 private:
  const Context& context_;
  bool follows_;
  /// By pipeline and source.
  std::map<std::string, std::map<std::string, std::unique_ptr<Feed>>> feeds_;
  std::map<std::string, std::unique_ptr<data::RowLocator>> locators_;
  std::set<std::string> mentioned_;
};

}  // namespace floeline::sources
