#include "pipeline/publish/delivery.h"

#include <algorithm>
#include <future>

#include "base/text.h"
#include "base/timed_stage.h"
#include "sinks/follower.h"

namespace floeline::pipeline {
namespace {

/// More would only spare writing the encoded changes to disk once, which costs little beside sending them.
constexpr std::int64_t kMostSinkMemoryBytes = std::int64_t{256} << 20;
constexpr std::int64_t kSinkBatchRows = 8'192;
constexpr std::int64_t kSinkBatchBytes = std::int64_t{4} << 20;

/// In the background: how long a round waits for its sinks, and how long one that failed is left alone.
constexpr std::chrono::milliseconds kRoundPatience{500};
constexpr std::int64_t kFirstRestMs = 1'000;
constexpr std::int64_t kLongestRestMs = 60'000;

std::int64_t sink_count(const config::Pipeline& pipeline) {
  std::int64_t count = 0;
  for (const config::Target& target : pipeline.targets) {
    count += std::ssize(target.sinks);
  }
  return count;
}

Context context_for_sink(const Context& shared, MemoryBudget& memory, Events& events) {
  Tuning tuning = shared.tuning;
  tuning.batch_rows = std::min(tuning.batch_rows, kSinkBatchRows);
  tuning.batch_bytes = std::min(tuning.batch_bytes, kSinkBatchBytes);
  return {.clock = shared.clock,
          .random = shared.random,
          .pool = shared.pool,
          .memory = memory,
          .events = events,
          .stop_requested = shared.stop_requested,
          .spill_dir = shared.spill_dir,
          .tuning = tuning};
}

}  // namespace

/// One sink, with its own share of the memory.
struct Delivery::Lane {
  Lane(const Environment& environment, const config::Pipeline& pipeline, const config::Target& target,
       const config::Sink& sink, const DeliveryOptions& options)
      : memory(std::min(environment.context.memory.buffer_bytes() / sink_count(pipeline), kMostSinkMemoryBytes)),
        context(context_for_sink(environment.context, memory, events)),
        follower(context, environment.catalogs.of(target.table), target, sink, options.open,
                 fmt::format("floeline run {} --resync {}{}", shell_word(pipeline.file), shell_word(sink.name),
                             environment.catalog_flags)),
        unfinished{.sink = sink.name, .table = target.table.to_string()} {
    // In the background its stages would be taken for those of whichever run is going on.
    events.listen([&environment, &sink, is_shown = options.pace != DeliveryOptions::Pace::InBackground](Event event) {
      if (event.kind == Event::Kind::Progress) {
        event.text += " for " + printable(sink.name);
      }
      if (event.kind != Event::Kind::Progress || is_shown) {
        environment.context.events.emit(event);
      }
    });
  }

  MemoryBudget memory;
  Events events;
  Context context;
  sinks::Follower follower;
  sinks::Report unfinished;
  /// Zero unless the last attempt failed.
  std::int64_t rest_ms = 0;
  std::int64_t rested_ms = 0;
  /// Last, so that its thread ends before what it uses.
  std::future<sinks::Report> attempt;
};

bool is_named(const config::Sink& sink, std::string_view name) {
  return name == sink.name || name == sink.destination() || name == sink.kind_name();
}

void check_sink_names(std::span<const config::Pipeline> pipelines, std::span<const std::string> names) {
  for (const std::string& name : names) {
    std::vector<std::string> all;
    std::vector<std::string> meant;
    for (const config::Pipeline& pipeline : pipelines) {
      for (const config::Target& target : pipeline.targets) {
        for (const config::Sink& sink : target.sinks) {
          (is_named(sink, name) ? meant : all).push_back(sink.name);
        }
      }
    }
    if (meant.empty()) {
      throw Error(ErrorKind::Usage, "There is no sink '{}' to resync", printable(name))
          .with_hint("{}", all.empty() ? "No target has 'sinks'." : suggest(name, all));
    }
    if (meant.size() > 1) {
      throw Error(ErrorKind::Usage, "'{}' could mean {} sinks", printable(name), meant.size())
          .with_hint("Name one pipeline's file, and one of {}.", join(meant));
    }
  }
}

Delivery::Delivery(const Environment& environment, const config::Pipeline& pipeline, DeliveryOptions options)
    : environment_(environment), pipeline_(pipeline), options_(std::move(options)) {}

Delivery::~Delivery() = default;

std::vector<std::unique_ptr<Delivery::Lane>>& Delivery::lanes() {
  if (!lanes_.empty()) {
    return lanes_;
  }
  std::vector<std::unique_ptr<Lane>> made;
  for (const config::Target& target : pipeline_.targets) {
    for (const config::Sink& sink : target.sinks) {
      made.push_back(std::make_unique<Lane>(environment_, pipeline_, target, sink, options_));
      if (std::ranges::any_of(options_.resync, [&](const std::string& name) { return is_named(sink, name); })) {
        made.back()->follower.ask_for_resync();
      }
    }
  }
  return lanes_ = std::move(made);
}

RunResult Delivery::around(const std::function<RunResult()>& publish) {
  try {
    for (const auto& lane : is_enrolled_ ? std::span<std::unique_ptr<Lane>>() : lanes()) {
      lane->follower.enrol();
    }
    is_enrolled_ = true;
  } catch (...) {
    return {.pipeline = pipeline_.name, .error = current_error()};
  }
  RunResult result = publish();
  if (result.error || result.outcome() == "staged" || lanes_.empty()) {
    return result;
  }
  const Context& context = environment_.context;
  const std::int64_t started_ms = context.clock.now_ms();
  std::optional<TimedStage> stage;
  if (options_.pace != DeliveryOptions::Pace::InBackground || result.is_news()) {
    stage.emplace(context.events, "Delivering");
  }
  result.sinks = options_.pace == DeliveryOptions::Pace::InBackground ? deliver_in_background() : deliver();
  for (const auto& lane : lanes_) {
    result.data_bytes_read += lane->events.data_bytes_read.exchange(0);
  }
  result.duration_ms += context.clock.now_ms() - started_ms;
  return result;
}

// Not on the shared pool, whose threads a few sinks that are down would keep waiting.
void Delivery::for_each_lane(const std::function<void(std::size_t)>& body) {
  const bool takes_turns = options_.pace == DeliveryOptions::Pace::InTurn || lanes_.empty();
  ThreadPool(takes_turns ? 1 : static_cast<int>(lanes_.size())).for_each(lanes_.size(), body);
}

std::vector<sinks::Report> Delivery::deliver() {
  std::vector<sinks::Report> reports(lanes_.size());
  for_each_lane([&](std::size_t i) { reports[i] = lanes_[i]->follower.catch_up(); });
  return reports;
}

std::vector<sinks::Report> Delivery::deliver_in_background() {
  Clock& clock = environment_.context.clock;
  std::vector<const Lane*> awaited;
  for (const auto& lane : lanes_) {
    if (!lane->attempt.valid() && clock.now_ms() >= lane->rested_ms) {
      lane->attempt = std::async(std::launch::async, &sinks::Follower::catch_up, &lane->follower);
      if (lane->rest_ms == 0) {
        awaited.push_back(lane.get());
      }
    }
  }
  const auto deadline = std::chrono::steady_clock::now() + kRoundPatience;
  for (const Lane* lane : awaited) {
    lane->attempt.wait_until(deadline);
  }
  std::vector<sinks::Report> reports;
  for (const auto& lane : lanes_) {
    if (!lane->attempt.valid() || lane->attempt.wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
      reports.push_back(lane->unfinished);
      continue;
    }
    const sinks::Report& report = reports.emplace_back(lane->attempt.get());
    lane->rest_ms = report.error ? std::clamp(lane->rest_ms * 2, kFirstRestMs, kLongestRestMs) : 0;
    lane->rested_ms = clock.now_ms() + lane->rest_ms;
  }
  return reports;
}

std::vector<sinks::Lag> Delivery::lags() {
  std::vector<sinks::Lag> lags(lanes().size());
  for_each_lane([&](std::size_t i) { lags[i] = lanes_[i]->follower.lag(); });
  return lags;
}

}  // namespace floeline::pipeline
