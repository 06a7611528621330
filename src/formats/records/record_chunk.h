#pragma once

#include <set>

#include "exec/rows.h"
#include "formats/debezium/debezium.h"
#include "formats/files.h"
#include "kafka/consumer.h"

namespace floeline::formats {

class RecordLayout;

/// An override for a range of a partition's records, decided after reading the whole batch.
struct RecordEdit {
  enum class Kind : std::uint8_t { Skip, Refuse, Supply };

  std::int32_t partition = 0;
  std::int64_t begin = 0;
  std::int64_t end = 0;
  Kind kind = Kind::Skip;
  /// The reason to refuse them, or a JSON object of the values that replace theirs.
  std::string text;
};

/// By partition and offset, without overlaps.
using RecordEdits = std::vector<RecordEdit>;

/// The columns in which Debezium has left out a value.
struct UnavailableColumns {
  std::set<std::string> by_placeholder;
  /// Debezium has no placeholder of these columns' types, so their NULL may also be a value that it left out.
  std::set<std::string> by_null;

  void add(const UnavailableColumns& other);
};

/// The rows of one chunk under one layout.
struct DecodedRecords {
  std::shared_ptr<const RecordLayout> layout;
  exec::Batch rows;
  /// Each one's `file` is "topic/partition", and its `line` the offset.
  std::vector<BadRow> bad;
  /// Some bad record might fit if the columns were inferred afresh.
  bool wants_other_columns = false;
  std::int64_t deletes = 0;
  /// Some row's `_change_type` is UPDATE_BEFORE.
  bool has_before_images = false;
  std::string warning;
  UnavailableColumns unavailable;
  /// For Debezium, one for each record.
  std::vector<EventMark> marks;
};

/// The rows of a whole batch under one layout.
struct DecodedBatch {
  exec::RowSourcePtr rows;
  std::vector<BadRow> bad;
  bool wants_other_columns = false;
  std::int64_t deletes = 0;
  bool has_before_images = false;
  std::string warning;
  UnavailableColumns unavailable;
  /// In the order of the rows.
  std::vector<EventMark> marks;

  /// Adds everything of the chunk except `rows` and `bad`.
  void note(const DecodedRecords& chunk);
};

/// Records in order of arrival, copied out of the client's buffers: one task's worth.
class RecordChunk {
 public:
  void add(const kafka::Record& record);

  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  [[nodiscard]] kafka::Record operator[](std::size_t index) const;
  [[nodiscard]] std::int64_t memory_bytes() const {
    return static_cast<std::int64_t>(bytes_.size() + (entries_.size() * sizeof(Entry)));
  }
  [[nodiscard]] bool is_full() const { return memory_bytes() >= kFullBytes; }

  /// Set if the records were decoded ahead of the run.
  std::optional<DecodedRecords> decoded;

 private:
  static constexpr std::int64_t kFullBytes = std::int64_t{4} << 20;

  struct Entry {
    std::int64_t offset;
    std::int64_t timestamp_ms;
    std::size_t start;
    /// Negative for none.
    std::int32_t key_bytes;
    std::int32_t value_bytes;
    std::int32_t partition;
    bool is_key_change;
  };

  std::string bytes_;
  std::vector<Entry> entries_;
};

}  // namespace floeline::formats
