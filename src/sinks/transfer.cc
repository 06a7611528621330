#include "sinks/transfer.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "commit/state.h"
#include "sinks/change_feed.h"

namespace floeline::sinks {
namespace {

/// How many changes are sent between two checks of the clock.
constexpr std::int64_t kSliceChanges = 4'096;
/// With more refusals than this, the cause is unlikely to be in the rows, and sending the rest would be wasted.
constexpr std::size_t kMostRefusals = 10'000;
constexpr std::size_t kRefusalsShown = 10;

std::string line_of(const Refusal& refusal) {
  return fmt::format("key {}: {}", printable(refusal.key, 200), printable(refusal.reason, 500));
}

class Transfer {
 public:
  Transfer(const Context& context, const config::Sink& config, Position position, Sink& sink, Report& report)
      : context_(context), config_(config), position_(std::move(position)), sink_(sink), report_(report) {}

  void send(std::span<const Change> changes) {
    if (sent_ == 0) {
      started_ms_ = context_.clock.now_ms();
    } else if (sent_ + std::ssize(changes) > config_.chunk_rows ||
               context_.clock.now_ms() - started_ms_ >= sink_.chunk_ms()) {
      position_.move->cursor = changes.front().order;
      end_chunk();
    }
    sink_.send(changes);
    sent_ += std::ssize(changes);
    deleted_ += std::ranges::count_if(changes, [](const Change& change) { return change.after.empty(); });
  }

  void finish() {
    position_.at = std::exchange(position_.move, std::nullopt)->to;
    end_chunk();
  }

  [[nodiscard]] const std::vector<Refusal>& refusals() const { return refusals_; }

  [[nodiscard]] Error failure() const {
    std::string lines;
    for (const Refusal& refusal : std::span(refusals_).first(std::min(refusals_.size(), kRefusalsShown))) {
      lines += "\n  " + line_of(refusal);
    }
    return Error(ErrorKind::Input, "It refused {}{}{}{}", refusals_.size() > kMostRefusals ? "at least " : "",
                 format_count(std::ssize(refusals_), "row"), refusals_.size() > kRefusalsShown ? ", such as:" : ":",
                 lines)
        .with_hint(
            "Correct those rows or the destination, and run it again; until then the sink gets no later changes. "
            "With 'on_error: skip' it goes on without them.");
  }

 private:
  void end_chunk() {
    std::vector<Refusal> refused = sink_.flush();
    const std::int64_t skipped = std::ssize(refused);
    for (Refusal& refusal : refused) {
      if (config_.skips_refused) {
        context_.events.warn("Sink {} refused and skipped {}", printable(config_.name), line_of(refusal));
      } else {
        refusals_.push_back(std::move(refusal));
      }
    }
    if (refusals_.size() > kMostRefusals) {
      throw failure();
    }
    if (refusals_.empty()) {
      sink_.commit(position_);
      report_.upserted += std::max<std::int64_t>(0, sent_ - deleted_ - skipped);
      report_.deleted += deleted_;
      report_.skipped += skipped;
    }
    sent_ = deleted_ = 0;
    started_ms_ = context_.clock.now_ms();
  }

  const Context& context_;
  const config::Sink& config_;
  Position position_;
  Sink& sink_;
  Report& report_;
  std::vector<Refusal> refusals_;
  // The counts and the start time of the current chunk.
  std::int64_t sent_ = 0;
  std::int64_t deleted_ = 0;
  std::int64_t started_ms_ = 0;
};

bool have_changed_since(const Context& context, const iceberg::Table& table, const Shape& shape,
                        const iceberg::Snapshot* since, std::span<const Refusal> refusals) {
  std::set<std::string_view> keys;
  for (const Refusal& refusal : refusals) {
    keys.insert(refusal.key);
  }
  ChangeFeed(context, table, since, table.metadata->head(), shape, 0).for_each(kSliceChanges, [&](auto changes) {
    for (const Change& change : changes) {
      keys.erase(change.key);
    }
  });
  return keys.empty();
}

}  // namespace

bool transfer(const Context& context, const iceberg::Table& table, const Shape& shape, const config::Sink& config,
              const Position& position, Sink& sink, Report& report) {
  const Move& move = position.move.value();
  const iceberg::Snapshot* to = table.metadata->snapshot(move.to);
  Transfer transfer(context, config, position, sink, report);
  if (move.is_resync || !commit::rows_are_same(*table.metadata, position.at, to)) {
    ChangeFeed feed(context, table, table.metadata->snapshot(position.at), to, shape, move.cursor);
    if (move.is_resync) {
      feed.delete_others(sink);
    }
    feed.for_each(std::min(kSliceChanges, config.chunk_rows), [&](auto changes) { transfer.send(changes); });
  }
  transfer.finish();
  if (!transfer.refusals().empty() && !have_changed_since(context, table, shape, to, transfer.refusals())) {
    throw transfer.failure();
  }
  return transfer.refusals().empty();
}

}  // namespace floeline::sinks
