#include "sources/topic/debezium/change_log_cut.h"

#include <algorithm>
#include <ranges>

#include "sources/topic/debezium/event_order.h"

namespace floeline::sources {
namespace {

using formats::EventMark;

class BatchCutter {
 public:
  BatchCutter(const ChangeLogBatch& batch, ChangeLogReading& reading)
      : batch_(batch), marks_(batch.marks), reading_(reading), cut_(batch.to) {}

  kafka::Offsets cut() {
    for (const std::size_t half : pair_key_changes()) {
      if (awaits_other_half(marks_[half])) {
        hold(marks_[half]);
      }
    }
    const auto strays = [](const EventMark& mark) { return mark.strays_from_key && mark.time.sent_us > 0; };
    if (cut_.size() > 1 && std::ranges::any_of(marks_, strays)) {
      keep_rows_in_order();
    }
    keep_halves_together();
    return cut_;
  }

 private:
  [[nodiscard]] bool has_unfetched(int partition) const {
    return batch_.to[partition] < batch_.extent.latest[partition];
  }
  [[nodiscard]] bool is_held(const EventMark& mark) const { return mark.offset >= cut_[mark.partition]; }
  void hold(const EventMark& mark) { cut_[mark.partition] = std::min(cut_[mark.partition], mark.offset); }

  /// Gives the halves that are alone.
  std::vector<std::size_t> pair_key_changes() {
    std::map<std::int64_t, std::vector<std::size_t>> removals;
    for (const EventMark& mark : marks_) {
      if (ends_key_change(mark)) {
        removals.try_emplace(mark.change_lsn);
      }
    }
    std::vector<std::size_t> alone;
    const auto note_if_alone = [&](std::size_t i, bool is_alone) {
      if (is_alone && marks_[i].is_key_change && marks_[i].time.lsn > 0 && !reading_.is_skipped[i]) {
        alone.push_back(i);
      }
    };
    for (std::size_t i = 0; i < marks_.size(); ++i) {
      if (marks_[i].op == EventMark::Op::Delete) {
        const auto found = removals.find(marks_[i].change_lsn);
        found == removals.end() ? note_if_alone(i, true) : found->second.push_back(i);
      }
    }
    for (std::size_t i = 0; i < marks_.size(); ++i) {
      if (!ends_key_change(marks_[i]) || marks_[i].change_lsn == 0 || reading_.is_skipped[i]) {
        continue;
      }
      // There are several if the connector has sent them again.
      std::optional<std::size_t> partner;
      for (const std::size_t removal : removals[marks_[i].change_lsn]) {
        partner = !reading_.is_skipped[removal] && (!partner || removal < i) ? removal : partner;
      }
      note_if_alone(i, removals[marks_[i].change_lsn].empty());
      if (partner) {
        reading_.key_changes.push_back({.removal = *partner, .creation = i});
      }
    }
    return alone;
  }

  /// A connector that was killed between the halves sends both again when it is back. But the other may also lie before
  /// the first offset that was read, or have been compacted away.
  [[nodiscard]] bool is_worth_awaiting(const EventMark& half) const {
    constexpr std::int64_t kLongestWaitMs = 3'600'000;
    const bool needs_nothing = ends_key_change(half) && !half.lacks_values;
    return batch_.now_ms - half.timestamp_ms < kLongestWaitMs &&
           std::ranges::none_of(
               reading_.progress.partitions,
               [&](const PartitionProgress& partition) {
                 return partition.committed_us > half.time.committed_us + kMinuteUs ||
                        (needs_nothing && partition.compacted_until > 0);
               });
  }

  bool awaits_other_half(const EventMark& half) {
    bool awaits = false;
    for (int i = 0; i < std::ssize(cut_); ++i) {
      if (reading_.progress.partitions[i].last > position_of(half) || (i == half.partition && ends_key_change(half))) {
        continue;
      }
      if (has_unfetched(i)) {
        awaits = reading_.awaits_fetch = true;
      } else if (is_worth_awaiting(half)) {
        awaits = reading_.awaits_connector = true;
      }
    }
    return awaits;
  }

  void hold_where(const auto& test) {
    for (std::size_t i = 0; i < marks_.size(); ++i) {
      if (!reading_.is_skipped[i] && marks_[i].time.sent_us > 0 && test(marks_[i])) {
        hold(marks_[i]);
      }
    }
  }

  /// The earliest event that was fetched before an earlier one of its row.
  [[nodiscard]] const EventMark* first_to_overtake() const {
    const EventMark* first = nullptr;
    std::map<Fingerprint, const EventMark*> latest;
    for (std::size_t i = 0; i < marks_.size(); ++i) {
      const EventMark& mark = marks_[i];
      if (reading_.is_skipped[i] || mark.rows == 0) {
        continue;
      }
      for (const Fingerprint& row : {mark.row, mark.old_row}) {
        const EventMark*& other = latest[row];
        if (other == nullptr || other->partition == mark.partition || !happened_before(mark, *other)) {
          other = &mark;
        } else if (first == nullptr || happened_before(*other, *first)) {
          first = other;
        }
      }
    }
    return first;
  }

  void keep_rows_in_order() {
    for (const KeyChange& change : reading_.key_changes) {
      // The create replaces that row anyway, whichever comes first.
      if (marks_[change.removal].row == marks_[change.creation].row) {
        reading_.is_skipped[change.removal] = true;
      }
    }
    std::vector<const EventMark*> last(cut_.size());
    for (const EventMark& mark : marks_) {
      last[mark.partition] = mark.time.sent_us > 0 ? &mark : last[mark.partition];
    }
    for (int i = 0; i < std::ssize(cut_); ++i) {
      if (has_unfetched(i)) {
        reading_.awaits_fetch = true;
        hold_where([&](const EventMark& mark) {
          return mark.partition != i && (last[i] == nullptr || happened_before(*last[i], mark));
        });
      }
    }
    if (const EventMark* first = first_to_overtake()) {
      hold_where([&](const EventMark& mark) { return !happened_before(mark, *first); });
    }
  }

  void keep_halves_together() {
    std::ranges::stable_sort(reading_.key_changes, {},
                             [&](const KeyChange& change) { return position_of(marks_[change.creation]); });
    for (kafka::Offsets before; std::exchange(before, cut_) != cut_;) {
      for (const auto [removal, creation] : reading_.key_changes) {
        if (!reading_.is_skipped[removal] && (is_held(marks_[removal]) || is_held(marks_[creation]))) {
          hold(marks_[removal]);
          hold(marks_[creation]);
        }
      }
    }
  }

  const ChangeLogBatch& batch_;
  std::span<const EventMark> marks_;
  ChangeLogReading& reading_;
  kafka::Offsets cut_;
};

}  // namespace

kafka::Offsets find_cut(const ChangeLogBatch& batch, ChangeLogReading& reading) {
  return BatchCutter(batch, reading).cut();
}

}  // namespace floeline::sources
