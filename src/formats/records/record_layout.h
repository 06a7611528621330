#pragma once

#include "formats/json/shape.h"
#include "formats/records/event_decoder.h"
#include "formats/records/record_chunk.h"

namespace floeline::formats {

/// The `_` columns that a topic can offer. The last two are Debezium's.
constexpr std::array kRecordColumns = {"_partition", "_offset", "_timestamp", "_key", "_lsn", "_source_time"};

/// The columns and types inferred from some records.
struct RecordSurvey {
  /// Starts with the types that the options give.
  explicit RecordSurvey(const RecordOptions& options);

  /// Passes over the records below `from`, which may be empty.
  void see(const RecordOptions& options, const RecordChunk& chunk, const kafka::Offsets& from);
  void merge(const RecordSurvey& other);

  RowShape shape;
  /// The columns of the schemas that the records came with.
  std::vector<iceberg::Field> typed;
};

/// The final columns of a batch of records. Immutable.
class RecordLayout : public std::enable_shared_from_this<RecordLayout> {
 public:
  /// Infers the columns from every record at or after `from`.
  static std::shared_ptr<const RecordLayout> survey(const Context& context, RecordOptions options,
                                                    std::span<const RecordChunk> chunks, const kafka::Offsets& from);

  /// The same, where `look` surveys them all under the options that it is given. It may be called more than once.
  static std::shared_ptr<const RecordLayout> survey(RecordOptions options,
                                                    const std::function<RecordSurvey(const RecordOptions&)>& look);
  /// With the columns that a survey on another machine has inferred.
  static std::shared_ptr<const RecordLayout> of(RecordOptions options, std::vector<iceberg::Field> fields,
                                                std::vector<std::string> untyped_places);

  /// Passes over the records below `from`, which may be empty. Throws only if the registry fails.
  [[nodiscard]] DecodedRecords decode(const RecordChunk& chunk, const kafka::Offsets& from,
                                      const RecordEdits& edits = {}) const;

  [[nodiscard]] const RecordOptions& options() const { return options_; }
  /// The records' own columns, then those offered.
  [[nodiscard]] const std::vector<iceberg::Field>& fields() const { return row_.type.fields; }
  [[nodiscard]] std::size_t own_column_count() const { return fields().size() - options_.offered.size(); }
  /// See RowNotes::untyped_places.
  [[nodiscard]] const std::vector<std::string>& untyped_places() const { return untyped_places_; }
  [[nodiscard]] const Evidence& evidence() const { return evidence_; }
  /// Whether later batches may use it. Not if a column is text only because it has had no value, since any would fit.
  [[nodiscard]] bool is_reusable() const { return is_reusable_; }

 private:
  class RowBuilder;

  RecordOptions options_;
  iceberg::Field row_;
  std::vector<std::string> untyped_places_;
  Evidence evidence_;
  bool is_reusable_ = false;
};

}  // namespace floeline::formats
