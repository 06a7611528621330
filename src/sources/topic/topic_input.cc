#include "sources/topic/topic_input.h"

#include <algorithm>

#include <arrow/type.h>

#include "base/text.h"
#include "iceberg/types/schema_evolution.h"
#include "sources/columns.h"
#include "sources/topic/debezium/missing_values.h"
#include "sources/topic/record_options.h"
#include "sources/topic/topic_decoding.h"
#include "sources/topic/topic_keys.h"
#include "sql/analysis/record_flow.h"

namespace floeline::sources {
namespace {

class TopicInput final : public Input {
 public:
  TopicInput(ReadContext& reading, const Source& source, TopicFeed& feed, TargetInfoPtr target)
      : Input(source, std::move(target)), reading_(reading), feed_(feed), settings_(feed.config()) {
    if (target_->keeping && settings_.is_debezium() && !target_->names.mentions(data::kChangeTypeColumn)) {
      throw Error(ErrorKind::Config,
                  "The query is over all of {}, whose records are changes, and would count each version of a row",
                  name())
          .with_hint(
              "Upsert the records into a table, and query that in a second pipeline. To keep each identifier's newest "
              "record, use sequence_by. To query the changes themselves, name {}.",
              data::kChangeTypeColumn);
    }
  }

  std::optional<std::string> why_cannot_continue(const commit::Offset* stored) const override {
    const std::optional<TopicOffset> offset = TopicOffset::parse(stored);
    if (!offset) {
      return std::nullopt;
    }
    return feed_.why_unreadable(*offset).or_else([&] {
      return target_->mode.applies_changes && target_->holds_rows()
                 ? feed_.why_deletes_are_lost(*offset, target_->head()->timestamp_ms)
                 : std::nullopt;
    });
  }

  bool could_own(const commit::Offset& other) const override {
    const std::optional<TopicOffset> offset = TopicOffset::parse(&other);
    return offset && offset->topic == settings_.topic;
  }

  std::string adoption_choices() const override {
    return fmt::format(
        "\n  --adopt {0}=earliest  goes on from the oldest records that the topic holds and it has not read"
        "\n  --adopt {0}=latest  passes over all that the topic holds now",
        name());
  }

  std::optional<commit::Offset> adopt(std::string_view place, const commit::Offset* stored) const override {
    if (place != "earliest" && place != "latest") {
      return std::nullopt;
    }
    const std::optional<TopicOffset> old = TopicOffset::parse(stored);
    return feed_.adopt(old ? &*old : nullptr, place == "latest").stored();
  }

  bool can_start_from(const commit::Offset* adopted) const override {
    const std::optional<TopicOffset> offset = TopicOffset::parse(adopted);
    return offset && !feed_.why_unreadable(*offset);
  }

  /// Targets that were published apart may stand apart. The run's batch starts where the hindmost does, and each
  /// passes over what it already has.
  void start_from(const commit::PipelineState* previous) override {
    const std::optional<TopicOffset> stored = TopicOffset::parse(commit::find_offset(previous, name()));
    TopicOffset& since = read_.since = stored ? feed_.extended(*stored) : feed_.start(reading_.is_preview);
    auto& of_run = reading_.state_of<std::weak_ptr<SharedBatch>>(name());
    of_run = shared_ = of_run.expired() ? std::make_shared<SharedBatch>(since) : of_run.lock();
    kafka::Offsets& from = shared_->from.next;
    for (std::size_t partition = 0; partition < std::min(from.size(), since.next.size()); ++partition) {
      from[partition] = std::min(from[partition], since.next[partition]);
    }
    since.next.resize(std::max(from.size(), since.next.size()));
    read_.until = since;
  }

  /// Only decoding tells whether the records hold rows. A preview just counts them.
  void find_new() override {
    // The records go once the last target has made rows of them, since those take as much memory again.
    const std::shared_ptr<SharedBatch> shared = std::move(shared_);
    if (reading_.replayed != nullptr) {
      return read_replayed();
    }
    if (reading_.is_preview) {
      pending_ = feed_.backlog(read_.since).records;
      return;
    }
    read_ = decode_topic_batch(reading_, *target_, feed_, *shared, read_.since,
                               record_options(target_, feed_, read_.since.columns));
    batch_ = {.rows = read_.decoded.rows, .parts = {{.rows = read_.decoded.rows}}};
    has_new_rows() ? refuse_guessed_text_order() : refuse_batch_without_rows(shared->records->is_full);
    remember_columns();
  }

  BatchColumns open_batch() override {
    if (!read_.layout) {
      return {};
    }
    const formats::Evidence& evidence = read_.layout->evidence();
    return {.untyped = evidence.untyped,
            .shown = evidence.shown,
            .declared = settings_.columns,
            .has_retyped = has_retyped_column(read_.since.columns, evidence.shown)};
  }

  bool has_moved() const override {
    return read_.since.next != read_.until.next || pending_ > 0 || empties_target() ||
           (reading_.replayed != nullptr && read_.layout);
  }
  bool has_new_rows() const override { return batch_.rows && batch_.rows->estimated_rows() > 0; }
  /// Only a record's value is quarantined, and what a change does depends on the changes around it.
  bool can_replay(const std::string& origin) const override {
    return partition_of(origin) && !(settings_.is_debezium() && target_->mode.applies_changes) &&
           std::ranges::none_of(std::array{"_key", "_timestamp"}, [&](const char* column) {
             return target_->names.mentions(column) || target_->config.sequence_by == column ||
                    std::ranges::contains(target_->identifier, column);
           });
  }

  bool empties_target() const override { return read_.empties_table; }

  void explain(Extent /*extent*/, Explanation& explanation) const override {
    explanation.read = pending_ > 0 ? "records" : "nothing";
    explanation.records = pending_;
  }

  std::vector<iceberg::Field> known_columns() const override {
    std::vector<iceberg::Field> known = settings_.columns;
    known.append_range(read_.since.columns);
    return known;
  }

  std::map<std::string, bool> added_columns() const override {
    std::map<std::string, bool> added = {{data::kChangeTypeColumn, true}};
    for (const char* column : formats::kRecordColumns) {
      if (target_->names.mentions(column)) {
        added[column] = target_->names.selects(column);
      }
    }
    return added;
  }

  std::optional<Records> records() const override {
    return Records{.deletes = read_.decoded.deletes,
                   .may_delete = settings_.is_debezium() || read_.decoded.deletes > 0,
                   .has_before_images = read_.decoded.has_before_images};
  }

  void check_result(const arrow::Schema& result) const override {
    using data::kChangeTypeColumn;
    if (target_->mode.applies_changes && records()->may_delete && result.GetFieldIndex(kChangeTypeColumn) < 0 &&
        !target_->names.mentions(kChangeTypeColumn)) {
      throw Error(ErrorKind::Config, "The topic {} holds deletes, and the query would write them as rows",
                  printable(settings_.topic))
          .with_hint("Add {0} to the select list, or pass over deletes with WHERE {0} <> 'DELETE'.", kChangeTypeColumn);
    }
    std::set<std::string> left_out = read_.decoded.unavailable.by_placeholder;
    left_out.insert_range(read_.decoded.unavailable.by_null);
    for (const std::string& column : left_out) {
      if (sql::computes_from(*target_->query, column)) {
        throw Error(ErrorKind::Config, "The query computes from {}, whose unchanged values Debezium does not send",
                    printable(column))
            .with_hint(
                "Select the column as it is, which keeps the stored value, and compute from it in a pipeline that "
                "reads this table.");
      }
    }
  }

  void adjust(data::MergeRules& rules) const override {
    if (settings_.is_debezium()) {
      fit_rules_to_debezium(*target_, rules);
    }
  }

  void add_missing_values(const iceberg::Schema& schema, const std::vector<int>& identifier,
                          MissingValues& missing) const override {
    if (!settings_.is_debezium()) {
      return;
    }
    const formats::UnavailableColumns& unavailable = read_.decoded.unavailable;
    for (int column = 0; column < std::ssize(schema.fields); ++column) {
      if (unavailable.by_null.contains(schema.fields[column].name)) {
        missing.doubtful_columns.push_back(column);
      }
    }
    missing.has_placeholders |=
        read_.reads_stored_rows || !unavailable.by_placeholder.empty() || !missing.doubtful_columns.empty();
    missing.on_incomplete = [this, identifier, doubtful = missing.doubtful_columns](const exec::Batch& rows) {
      set_aside_incomplete(settings_, rows, identifier, doubtful, *target_->bad_rows);
    };
  }

  std::optional<exec::RowSourcePtr> deleted_since(const commit::Offset* earlier) const override {
    const std::optional<TopicOffset> then = TopicOffset::parse(earlier);
    return then && then->next == read_.since.next ? std::optional<exec::RowSourcePtr>(nullptr) : std::nullopt;
  }

  std::optional<commit::Offset> store_offset(const iceberg::Table& /*target*/) const override {
    return read_.until.stored();
  }

  void after_publishing(const iceberg::Table& /*target*/) const override {
    if (!reading_.is_staging && reading_.replayed == nullptr) {
      feed_.note_published();
    }
  }

 private:
  /// For an origin that is "topic/partition".
  [[nodiscard]] std::optional<std::int64_t> partition_of(const std::string& origin) const {
    return origin.starts_with(settings_.topic + "/") ? parse_integer(origin.substr(settings_.topic.size() + 1))
                                                     : std::nullopt;
  }

  void read_replayed() {
    std::vector<formats::RecordChunk> chunks;
    for (const formats::BadRow& record : *reading_.replayed) {
      if (can_replay(record.file)) {
        (chunks.empty() || chunks.back().is_full() ? chunks.emplace_back() : chunks.back())
            .add({.partition = static_cast<int>(*partition_of(record.file)),
                  .offset = record.line,
                  .value = record.bytes});
      }
    }
    if (chunks.empty() || reading_.is_preview) {
      return;
    }
    engine::Engine& engine = reading_.engine.local();
    read_.layout = engine.survey_records({.fetched = &chunks}, record_options(target_, feed_, read_.since.columns));
    read_.decoded = engine.decode_records({.fetched = &chunks}, *read_.layout, {});
    for (formats::BadRow& record : read_.decoded.bad) {
      target_->bad_rows->add(std::move(record));
    }
    batch_ = {.rows = read_.decoded.rows, .parts = {{.rows = read_.decoded.rows}}};
  }

  /// Offsets are stored only with a table, so such a batch would be read again and again.
  void refuse_batch_without_rows(bool is_full) const {
    constexpr std::int64_t kMostRecordsWithoutTable = 100;
    if (!target_->exists() && (is_full || target_->bad_rows->count() >= kMostRecordsWithoutTable)) {
      throw Error(ErrorKind::Input, "A whole batch of the topic {} holds no row to create {} from. {}",
                  printable(settings_.topic), target_->name(), target_->bad_rows->example())
          .with_hint("Check the source's format, and the target's identifier and sequence_by.");
    }
  }

  void refuse_guessed_text_order() const {
    if (target_->guesses_text_sequence(read_.layout->fields(), settings_.columns)) {
      throw Error(ErrorKind::Config,
                  "{}: the values of the sequence column {} show no type but text, in which 9 comes after 10",
                  source_.place, printable(*target_->config.sequence_by))
          .with_hint(
              "Declare its type under columns:, as long, timestamptz, timestamptz_ns or, if that is meant, string.");
    }
  }

  void remember_columns() {
    const iceberg::Schema declared{.fields = settings_.columns};
    std::vector<iceberg::Field>& columns = read_.until.columns;
    columns.clear();
    for (const iceberg::Field& field : read_.layout->evidence().typed) {
      if (needs_column(*target_, field.name) && declared.find_ignoring_case(field.name) == nullptr) {
        columns.push_back({.name = field.name, .type = field.type});
      }
    }
    iceberg::FieldId last_id = 0;
    iceberg::assign_fresh_ids(columns, last_id);
  }

  ReadContext& reading_;
  TopicFeed& feed_;
  const TopicSettings& settings_;
  std::shared_ptr<SharedBatch> shared_;
  TopicBatch read_;
  /// In a preview, how many records are waiting.
  std::int64_t pending_ = 0;
};

}  // namespace

std::unique_ptr<Input> open_topic_input(ReadContext& reading, const Source& source, TopicFeed& feed,
                                        TargetInfoPtr target) {
  return std::make_unique<TopicInput>(reading, source, feed, std::move(target));
}

}  // namespace floeline::sources
