#include "sources/topic/debezium/change_log.h"

#include <algorithm>
#include <ranges>

#include "sources/topic/debezium/change_log_cut.h"
#include "sources/topic/debezium/event_order.h"

namespace floeline::sources {
namespace {

using formats::EventMark;
using formats::RecordEdit;

class ChangeLogReader {
 public:
  explicit ChangeLogReader(const ChangeLogBatch& batch)
      : batch_(batch), marks_(batch.marks), start_(batch.from), before_(batch.progress) {
    before_.partitions.resize(start_.size());
  }

  ChangeLogReading read() {
    note_producer();
    if (const EventMark* truncation = find_truncation(); truncation != nullptr && begin_after(*truncation)) {
      return {.next = start_, .progress = before_, .empties_table = true};
    }
    read_until(batch_.to);
    const kafka::Offsets cut = find_cut(batch_, reading_);
    if (cut != batch_.to) {
      read_until(cut);
    }
    std::erase_if(reading_.key_changes, [&](const KeyChange& change) {
      return reading_.is_skipped[change.removal] || reading_.is_skipped[change.creation];
    });
    refuse_after_compaction();
    return std::move(reading_);
  }

 private:
  void note_producer() {
    kafka::Offsets after_last = batch_.from;
    for (const EventMark& mark : marks_) {
      after_last[mark.partition] = mark.offset + 1;
      before_.origin = before_.origin == 0 ? mark.origin : before_.origin;
      before_.has_several_origins |=
          mark.op != EventMark::Op::Other && mark.origin != 0 && mark.origin != before_.origin;
    }
    // Compaction never takes a partition's last record.
    for (std::size_t i = 0; i < start_.size(); ++i) {
      before_.has_markers |= after_last[i] < batch_.to[i] && batch_.to[i] >= batch_.extent.latest[i];
    }
  }

  [[nodiscard]] bool is_undone(const EventMark& mark, const PartitionProgress& partition) const {
    const std::optional<Truncation>& truncation = before_.truncation;
    if (truncation && truncation->position.lsn > 0 && mark.time.lsn > 0) {
      // Positions start again in a database that is restored or upgraded, but its clock does not.
      return position_of(mark) <= truncation->position &&
             mark.time.committed_us <= truncation->committed_us + kMinuteUs;
    }
    return truncation && partition.awaits_truncation && mark.time.sent_us > 0 &&
           mark.time.sent_us < truncation->sent_us;
  }

  [[nodiscard]] std::string why_not_truncate(const EventMark& mark) const {
    const auto is_in_use = [](std::int64_t end) { return end > 0; };
    if (before_.has_several_origins) {
      return "the topic holds several tables";
    }
    if (mark.time.lsn == 0 && mark.time.sent_us == 0 && std::ranges::count_if(batch_.extent.latest, is_in_use) > 1) {
      return "it has no ts_ms to place it among the records of other partitions";
    }
    return batch_.cannot_truncate;
  }

  /// The last that is new. Those that cannot be repeated become bad records.
  const EventMark* find_truncation() {
    const EventMark* last = nullptr;
    for (std::size_t i = 0; i < marks_.size(); ++i) {
      const EventMark& mark = marks_[i];
      if (mark.op != EventMark::Op::Truncate || is_undone(mark, before_.partitions[mark.partition])) {
        continue;
      }
      if (const std::string reason = why_not_truncate(mark); !reason.empty()) {
        reading_.edit(i, RecordEdit::Kind::Refuse,
                      "the source table was truncated, which cannot be repeated: " + reason);
      } else if (last == nullptr || !happened_before(mark, *last)) {
        last = &mark;
      }
    }
    return last;
  }

  /// True if that takes a commit of its own.
  bool begin_after(const EventMark& mark) {
    const Truncation truncation{position_of(mark), mark.time.committed_us, mark.time.sent_us};
    before_.truncation = truncation;
    bool goes_back = false;
    for (int i = 0; i < std::ssize(start_); ++i) {
      PartitionProgress& partition = before_.partitions[i];
      if (i == mark.partition && mark.time.lsn == 0) {
        start_[i] = mark.offset + 1;
        partition.awaits_truncation = false;
        continue;
      }
      // Rows from after it may have come by this partition already, and are about to be removed with the rest.
      const bool may_be_past = (partition.last.lsn == 0 && partition.sent_us == 0) ||
                               partition.last > truncation.position || partition.sent_us >= truncation.sent_us;
      if (may_be_past && batch_.table_exists && start_[i] > batch_.extent.earliest[i]) {
        start_[i] = batch_.extent.earliest[i];
        partition = {};
        goes_back = true;
      }
      partition.awaits_truncation = true;
    }
    return goes_back || batch_.table_holds_rows;
  }

  static bool is_replayed(const EventMark& mark, const PartitionProgress& partition) {
    const EventPosition position = position_of(mark);
    // The rows of one COPY share a position, and applying the last event twice does no harm.
    return mark.time.lsn > 0 && position >= partition.first && mark.time.committed_us <= partition.committed_us &&
           (position < partition.last || (position == partition.last && (mark.is_key_change || position.step > 0)));
  }

  /// False if the record is passed over.
  bool take(const EventMark& mark, PartitionProgress& partition) const {
    if (mark.op == EventMark::Op::Tombstone) {
      return !partition.is_skipping && !partition.awaits_truncation;
    }
    if (mark.op == EventMark::Op::Other) {
      partition.is_skipping = false;
      return true;
    }
    const bool was_undone = is_undone(mark, partition);
    const bool was_read = is_replayed(mark, partition);
    if (mark.time.lsn == 0) {
      partition.sent_us = std::max(partition.sent_us, mark.time.sent_us);
    } else if (!was_read && mark.op != EventMark::Op::Truncate) {
      if (partition.last.lsn == 0 || position_of(mark) < partition.last) {
        partition.first = position_of(mark);
      }
      partition.last = position_of(mark);
      partition.committed_us = std::max(partition.committed_us, mark.time.committed_us);
    }
    partition.awaits_truncation &= was_undone;
    // A truncation has no key, and so need not come by the same partition twice.
    partition.is_skipping = was_undone || (was_read && mark.op != EventMark::Op::Truncate);
    return !partition.is_skipping;
  }

  /// Moves on to an offset, and says whether records before it are gone.
  bool advance(int index, std::int64_t offset) {
    std::int64_t& next = reading_.next[index];
    PartitionProgress& partition = reading_.progress.partitions[index];
    const bool is_gap = offset > next + (before_.has_markers ? 1 : 0);
    next = std::max(next, offset);
    if (is_gap && batch_.is_compacted) {
      // An event that comes again may now be the only copy.
      partition.first = {.last_commit_lsn = INT64_MAX};
      partition.is_skipping = false;
      partition.compacted_until = batch_.extent.latest[index];
    }
    return is_gap && batch_.is_compacted;
  }

  void read_until(const kafka::Offsets& end) {
    reading_.next = start_;
    reading_.progress = before_;
    reading_.is_skipped.resize(marks_.size());
    follows_gap_.assign(marks_.size(), false);
    is_behind_cleaner_.assign(marks_.size(), false);
    for (std::size_t i = 0; i < marks_.size(); ++i) {
      const EventMark& mark = marks_[i];
      PartitionProgress& partition = reading_.progress.partitions[mark.partition];
      if (mark.offset < start_[mark.partition] || mark.offset >= end[mark.partition]) {
        reading_.is_skipped[i] = true;
        continue;
      }
      follows_gap_[i] = advance(mark.partition, mark.offset);
      is_behind_cleaner_[i] = mark.offset < partition.compacted_until;
      reading_.is_skipped[i] = !take(mark, partition) || reading_.is_skipped[i];
      partition.first = mark.time.lsn > 0 ? std::min(partition.first, partition.last) : partition.first;
      ++reading_.next[mark.partition];
    }
    for (int i = 0; i < std::ssize(end); ++i) {
      advance(i, end[i]);
    }
  }

  void refuse_after_compaction() {
    if (!batch_.table_holds_rows || !std::ranges::contains(is_behind_cleaner_, true)) {
      return;
    }
    // Compaction leaves one record of a key, so none is missing after one that it has left.
    std::set<Fingerprint> seen;
    for (std::size_t i = 0; i < marks_.size(); ++i) {
      const EventMark& mark = marks_[i];
      if (reading_.is_skipped[i]) {
        continue;
      }
      if (mark.op == EventMark::Op::Tombstone && mark.strays_from_key && follows_gap_[i]) {
        reading_.edit(i, RecordEdit::Kind::Refuse,
                      "compaction has left only the tombstone of a delete, whose key does not give the identifier");
      }
      if (seen.insert(mark.row).second && mark.op == EventMark::Op::Update && mark.lacks_values &&
          is_behind_cleaner_[i]) {
        reading_.edit(i, RecordEdit::Kind::Refuse,
                      "it leaves out a TOAST value, and compaction may have taken the record that last changed it; "
                      "give the source table REPLICA IDENTITY FULL, and take an incremental snapshot");
      }
    }
  }

  const ChangeLogBatch& batch_;
  std::span<const EventMark> marks_;
  /// The batch's own, or as a truncation leaves them.
  kafka::Offsets start_;
  DebeziumProgress before_;
  ChangeLogReading reading_;
  std::vector<bool> follows_gap_;
  std::vector<bool> is_behind_cleaner_;
};

}  // namespace

formats::RecordEdits ChangeLogReading::record_edits(std::span<const EventMark> marks) const {
  formats::RecordEdits each;
  for (std::size_t i = 0; i < is_skipped.size(); ++i) {
    if (is_skipped[i] || edits.contains(i)) {
      RecordEdit& edit = each.emplace_back(is_skipped[i] ? RecordEdit{} : edits.at(i));
      edit.partition = marks[i].partition;
      edit.begin = marks[i].offset;
      edit.end = edit.begin + 1;
    }
  }
  std::ranges::stable_sort(each, {}, &RecordEdit::partition);
  formats::RecordEdits joined;
  for (RecordEdit& edit : each) {
    if (RecordEdit* last = joined.empty() ? nullptr : &joined.back();
        last != nullptr && last->partition == edit.partition && last->end == edit.begin &&
        last->kind == RecordEdit::Kind::Skip && edit.kind == RecordEdit::Kind::Skip) {
      last->end = edit.end;
    } else {
      joined.push_back(std::move(edit));
    }
  }
  return joined;
}

ChangeLogReading read_change_log(const ChangeLogBatch& batch) { return ChangeLogReader(batch).read(); }

}  // namespace floeline::sources
