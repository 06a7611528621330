#include "kafka/log_checks.h"

#include <algorithm>

namespace floeline::kafka {
namespace {

using Visit = std::function<void(const Record&)>;
using Passed = std::function<void(int, std::int64_t)>;

void poll_until(const Context& context, Consumer& consumer, const Visit& visit, const Passed& passed,
                const std::function<bool()>& is_done) {
  constexpr std::int64_t kLongestSilenceMs = 120'000;
  std::int64_t heard_at_ms = context.clock.now_ms();
  while (!is_done()) {
    context.throw_if_stopped();
    bool has_heard = false;
    consumer.poll(
        [&](const Record& record) {
          has_heard = true;
          visit(record);
        },
        passed);
    heard_at_ms = has_heard ? context.clock.now_ms() : heard_at_ms;
    if (context.clock.now_ms() - heard_at_ms > kLongestSilenceMs) {
      throw Error(ErrorKind::Transient, "No record has come from the topic for two minutes, though it holds more")
          .with_hint("Check that every partition has a leader, then run it again.");
    }
  }
}

/// The first record at or after `offset`, without its key and value. Nothing if there is none.
std::optional<Record> first_record_from(const Context& context, Consumer& consumer, int partition,
                                        std::int64_t offset) {
  Offsets only(partition + 1, -1);
  only.back() = offset;
  consumer.seek(only);
  std::optional<Record> first;
  bool is_at_end = false;
  poll_until(
      context, consumer,
      [&](const Record& record) {
        first = first.value_or(Record{.offset = record.offset, .leader_epoch = record.leader_epoch});
      },
      [&](int, std::int64_t) { is_at_end = true; }, [&] { return first || is_at_end; });
  return first;
}

}  // namespace

std::optional<std::int64_t> find_divergence(const Context& context, Consumer& consumer, const Extent& extent,
                                            int partition, std::int64_t next, std::int64_t read_in) {
  // A binary search, since leader epochs only rise along a log. No record below `low` has an epoch after `read_in`, and
  // every record from `high` on has.
  std::int64_t low = extent.earliest.at(partition);
  std::int64_t high = next;
  std::optional<std::int64_t> diverged;
  // Most often the last record settles it, so the search starts there.
  for (std::int64_t step = 1; low < high; step = std::min(step * 2, next)) {
    const std::int64_t probe = std::max(high - step, low + ((high - low) / 2));
    const std::optional<Record> record = first_record_from(context, consumer, partition, probe);
    const bool was_read = record && record->offset < next;
    if (was_read && record->leader_epoch <= read_in) {
      low = record->offset + 1;
    } else {
      high = probe;
      diverged = was_read ? record->offset : diverged;
    }
  }
  return diverged;
}

std::optional<int> find_compacted(const Context& context, Consumer& consumer, const Extent& extent, Offsets next) {
  // A transaction's marker takes one offset too. Only a topic that has transactions can end in a gap.
  std::optional<int> lacks_one;
  std::optional<int> lacks_several;
  bool has_markers = false;
  next.resize(extent.latest.size());
  const auto visit = [&](const Record& record) {
    std::int64_t& expected = next.at(record.partition);
    if (record.offset > expected) {
      (record.offset == expected + 1 ? lacks_one : lacks_several) = record.partition;
    }
    expected = record.offset + 1;
  };
  const auto passed = [&](int partition, std::int64_t offset) {
    has_markers |= offset > next.at(partition);
    next[partition] = offset;
  };
  consumer.seek(next);
  poll_until(context, consumer, visit, passed,
             [&] { return lacks_several || std::ranges::equal(next, extent.latest, std::greater_equal{}); });
  return lacks_several || has_markers ? lacks_several : lacks_one;
}

}  // namespace floeline::kafka
