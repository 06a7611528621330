#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>

namespace floeline::sources {

/// A stream's connection, which outlasts a run and gathers the next batch meanwhile.
class Feed {
 public:
  virtual ~Feed() = default;

  /// The process has this many feeds now, and they share its memory.
  virtual void share_memory_among(std::int64_t feeds) = 0;
  /// Whether the last batch stopped short of where the stream ended at the first.
  [[nodiscard]] virtual bool is_behind() const = 0;
  /// Whether the next batch is neither full nor old enough.
  [[nodiscard]] virtual bool is_gathering() const = 0;
  [[nodiscard]] virtual bool is_due() const = 0;
};

/// What a process keeps from one batch to the next. Losing it costs only time.
class Streams {
 public:
  /// When it `follows`, a run publishes one batch.
  explicit Streams(bool follows = false) : follows_(follows) {}

  [[nodiscard]] bool follows() const { return follows_; }

  /// The source's feed, which `open` makes on first use.
  Feed& feed(const std::string& pipeline, const std::string& source,
             const std::function<std::unique_ptr<Feed>()>& open);

  /// True once for each subject, so that a warning is not repeated with every batch.
  bool is_first_mention(const std::string& subject) { return mentioned_.insert(subject).second; }

  /// Whether the pipeline's streams held more, when it began, than it has read.
  [[nodiscard]] bool is_behind(const std::string& pipeline) const;
  /// Whether it reads streams, and none has a batch yet.
  [[nodiscard]] bool is_gathering(const std::string& pipeline) const;
  [[nodiscard]] bool has_due_batch() const;

 private:
  bool follows_;
  /// By pipeline and source.
  std::map<std::string, std::map<std::string, std::unique_ptr<Feed>>> feeds_;
  std::set<std::string> mentioned_;
};

}  // namespace floeline::sources
