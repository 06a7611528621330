#pragma once

#include "data/versions/versions.h"

namespace floeline::data {

/// One thing that has happened to a row.
struct RowEvent {
  /// Of two at one place in the sequence, the later origin holds.
  enum class Origin : std::uint8_t { VersionStart, Version, Kept, New };

  iceberg::Value sequence;
  /// A delete follows a row that has its sequence value.
  bool is_delete = false;
  Origin origin = Origin::New;
  /// Its place in Timelines::columns.
  std::int32_t row = 0;

  [[nodiscard]] bool is_at(const RowEvent& other) const {
    return is_delete == other.is_delete && sequence == other.sequence;
  }
};

/// All that is known of one identifier.
struct Timeline {
  /// By sequence, then origin, then arrival.
  std::span<const RowEvent> events;
  /// The rows of its stored versions.
  std::span<const std::int32_t> stored;
};

/// The events of each identifier in one bucket, put in order, with the values that they left out filled in.
class Timelines {
 public:
  /// `arrived` ends with each row's arrival: four times its ordinal, plus two if it is withheld, plus one for a delete.
  Timelines(const VersionInputs& inputs, const exec::Batch& stored, const exec::Batch& kept,
            const exec::Batch& arrived);

  [[nodiscard]] std::size_t size() const { return event_ends_.size() - 1; }
  [[nodiscard]] Timeline operator[](std::size_t index) const;
  /// The part of the input that gave a new event.
  [[nodiscard]] std::int64_t part_of(std::int32_t row) const { return parts_.empty() ? 0 : parts_[row - first_new_]; }

  /// The table's columns: the stored versions, the kept events, and the new ones.
  std::vector<exec::Array> columns;
  /// Kept deletes that a returning row has undone.
  std::vector<RowEvent> undone;
  /// New events that lack a value which no earlier one gives.
  std::vector<std::int32_t> incomplete;

 private:
  void group_rows();
  void add_earlier(std::span<const std::int32_t> rows);
  void add_new(std::span<const std::int32_t> rows);
  [[nodiscard]] iceberg::Value sequence_for_next(const RowEvent* latest) const;
  void undo_deletes_from(const iceberg::Value& sequence, bool with_new);
  void fill_in_values();
  [[nodiscard]] bool fill_in(const RowEvent& event, const RowEvent* before);
  [[nodiscard]] std::int64_t arrival_of(std::int32_t row) const { return arrivals_[row - first_new_]; }

  const VersionInputs& inputs_;
  const MergeRules& rules_;
  const HistoryRules& history_;
  std::int32_t first_kept_;
  std::int32_t first_new_;
  exec::Array kept_is_delete_;
  std::span<const std::int64_t> arrivals_;
  std::span<const std::int64_t> parts_;
  /// The run's time as a sequence value, or NULL if the sequence is no time.
  iceberg::Value now_;

  /// The rows of one identifier after another, and where each identifier's end.
  std::vector<std::int32_t> rows_;
  std::vector<std::size_t> row_ends_;
  std::vector<RowEvent> events_;
  std::vector<std::size_t> event_ends_ = {0};
  /// Those of the identifier at hand.
  std::vector<RowEvent> line_;
  /// For the columns in which values may be left out, the row that gives each row its value.
  std::map<int, std::vector<std::int32_t>> sources_;
};

}  // namespace floeline::data
