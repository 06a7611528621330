#pragma once

#include <map>

#include "formats/records/record_chunk.h"
#include "sources/topic/debezium/progress.h"

// Decides which records of a Debezium batch an upsert applies now. It passes over what a restarted connector sends
// again and what a truncation has undone, and leaves for a later batch what must not come before another partition's.

namespace floeline::sources {

struct ChangeLogBatch {
  std::span<const formats::EventMark> marks;
  kafka::Offsets from;
  kafka::Offsets to;
  /// What the topic held after they were fetched.
  kafka::Extent extent;
  DebeziumProgress progress;
  std::int64_t now_ms = 0;
  bool is_compacted = false;
  bool table_exists = false;
  bool table_holds_rows = false;
  /// Why the target cannot repeat a truncation, or empty.
  std::string cannot_truncate;
};

/// The places among the marks of the two records that Debezium sends for it.
struct KeyChange {
  std::size_t removal = 0;
  std::size_t creation = 0;
};

struct ChangeLogReading {
  /// Where the next batch starts, which may be before this one did.
  kafka::Offsets next;
  DebeziumProgress progress;
  /// The table is to be emptied, and no record applied.
  bool empties_table = false;
  /// Some record is left until more of another partition has been fetched, or until the connector has sent more.
  bool awaits_fetch = false;
  bool awaits_connector = false;
  /// By place among the marks.
  std::vector<bool> is_skipped;
  std::map<std::size_t, formats::RecordEdit> edits;
  std::vector<KeyChange> key_changes;

  void edit(std::size_t place, formats::RecordEdit::Kind kind, std::string text) {
    edits[place] = {.kind = kind, .text = std::move(text)};
  }
  /// The skipped and the edited, for decoding the batch again.
  [[nodiscard]] formats::RecordEdits record_edits(std::span<const formats::EventMark> marks) const;
};

ChangeLogReading read_change_log(const ChangeLogBatch& batch);

}  // namespace floeline::sources
