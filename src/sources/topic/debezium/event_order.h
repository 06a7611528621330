#pragma once

#include "formats/debezium/debezium.h"
#include "sources/topic/debezium/progress.h"

// The order of Debezium's events in their source, as far as they show it.

namespace floeline::sources {

constexpr std::int64_t kMinuteUs = 60'000'000;

/// Only a change of key makes a create lack values, so those tell of one even where headers were dropped.
inline bool ends_key_change(const formats::EventMark& mark) {
  return mark.op == formats::EventMark::Op::Create && (mark.is_key_change || mark.lacks_values);
}

inline EventPosition position_of(const formats::EventMark& mark) {
  return {.last_commit_lsn = mark.time.last_commit_lsn, .lsn = mark.time.lsn, .step = ends_key_change(mark) ? 1 : 0};
}

/// False if there is no telling.
inline bool happened_before(const formats::EventMark& left, const formats::EventMark& right) {
  return left.time.lsn > 0 && right.time.lsn > 0 ? position_of(left) < position_of(right)
                                                 : left.time.sent_us > 0 && left.time.sent_us < right.time.sent_us;
}

}  // namespace floeline::sources
