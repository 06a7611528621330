#include "observability/lag.h"

#include <sys/stat.h>

#include "commit/backlog.h"
#include "formats/files.h"
#include "sources/files/file_ledger.h"
#include "sources/streams.h"
#include "sources/topic/topic_feed.h"

namespace floeline::observability {
namespace {

struct Arrival {
  std::int64_t time_ms = 0;
  std::int64_t bytes = 0;
};

/// By the change time, which a copy or a move cannot set back as it can the modification time.
Arrival arrival_of(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) {
    return {};
  }
  return {.time_ms = (status.st_ctim.tv_sec * 1000) + (status.st_ctim.tv_nsec / 1'000'000), .bytes = status.st_size};
}

/// One function for each kind of source. Each names the source before it does anything that can fail.
class SourceGauge {
 public:
  SourceGauge(const pipeline::Environment& environment, const PublishedTarget& target, const config::Source& source,
              Lag& lag)
      : environment_(environment), target_(target), source_(source), lag_(lag) {}

  void operator()(const config::TableSource& source) const {
    lag_.kind = "table";
    lag_.address = source.table.to_string();
    lag_.unit = "commit";
    const auto* offset = find_offset<commit::TableOffset>();
    if (target_.state && offset == nullptr) {
      lag_.note = "not followed";
      return;
    }
    catalog::Catalog& catalog = environment_.catalogs.of(source.table);
    const auto table = offset == nullptr ? catalog.find(source.table.name) : catalog.load(source.table.name);
    if (!table) {
      lag_.note = "not created yet";
      return;
    }
    const bool continues = offset != nullptr && offset->table_uuid == table->metadata->uuid;
    const commit::Backlog backlog = commit::backlog_after(
        *table->metadata, continues ? offset->snapshot_id : std::nullopt, continues ? offset->sequence_number : 0);
    lag_.pending = backlog.commits;
    lag_.since_ms = backlog.since_ms;
    if (offset != nullptr && !continues) {
      lag_.note = "dropped and created again";
    }
  }

  void operator()(const config::FileSource& source) const {
    lag_.kind = "files";
    lag_.address = source.pattern;
    lag_.unit = "file";
    const auto* offset = find_offset<commit::FilesOffset>();
    if (target_.state && offset == nullptr) {
      lag_.note = "not followed";
      return;
    }
    std::vector<std::string> present = formats::find_files(target_.pipeline.folder, source.pattern);
    std::erase_if(present, [](const std::string& path) { return arrival_of(path).bytes == 0; });
    for (const std::string& path : pipeline::FileLedger(target_.table, offset).take(environment_.context, present)) {
      if (const Arrival arrival = arrival_of(path); !has_no_rows(source, path, arrival)) {
        ++lag_.pending;
        lag_.since_ms = std::min(arrival.time_ms, lag_.since_ms.value_or(INT64_MAX));
      }
    }
  }

  void operator()(const config::KafkaSource& source) const {
    lag_.kind = "kafka";
    lag_.address = source.topic;
    lag_.unit = "record";
    const auto* offset = find_offset<commit::TopicOffset>();
    if (target_.state && offset == nullptr) {
      lag_.note = "not followed";
      return;
    }
    pipeline::Streams streams(environment_.context);
    pipeline::TopicFeed& feed = streams.feed(target_.pipeline, source_);
    if (const auto reason = offset == nullptr ? std::nullopt : feed.why_unreadable(*offset)) {
      throw Error(ErrorKind::Config, "{}", *reason).with_hint("A run says how to go on.");
    }
    const pipeline::TopicBacklog backlog = feed.backlog(offset == nullptr ? feed.start(true) : feed.extended(*offset));
    lag_.pending = backlog.records;
    lag_.since_ms = backlog.since_ms;
  }

 private:
  template <typename Kind>
  [[nodiscard]] const Kind* find_offset() const {
    return commit::find_offset<Kind>(target_.state ? &*target_.state : nullptr, lag_.name);
  }

  /// A run leaves such a file until others come, so it must not raise an alert.
  [[nodiscard]] bool has_no_rows(const config::FileSource& source, const std::string& path,
                                 const Arrival& arrival) const {
    constexpr std::int64_t kLongestHeaderBytes = 64 << 10;
    // What there is to say about the file is for the run to say.
    Events unheard;
    const Context& own = environment_.context;
    const Context quiet{own.clock, own.random, own.pool, own.memory, unheard, own.stop_requested};
    try {
      return arrival.bytes < kLongestHeaderBytes &&
             formats::open_files(quiet, {path}, {.text = source.text})->evidence().is_empty;
    } catch (const Error&) {
      return false;
    }
  }

  const pipeline::Environment& environment_;
  const PublishedTarget& target_;
  const config::Source& source_;
  Lag& lag_;
};

}  // namespace

Lag source_lag(const pipeline::Environment& environment, const PublishedTarget& target, const config::Source& source) {
  Lag lag{.name = source.name};
  try {
    std::visit(SourceGauge(environment, target, source, lag), source.kind);
  } catch (...) {
    lag.error = current_error();
  }
  return lag;
}

}  // namespace floeline::observability
