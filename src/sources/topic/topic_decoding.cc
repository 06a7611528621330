#include "sources/topic/topic_decoding.h"

#include <algorithm>
#include <ranges>

#include <fmt/ranges.h>

#include "base/text.h"
#include "iceberg/metadata/metadata_json.h"
#include "sources/topic/debezium/key_changes.h"
#include "sql/analysis/record_flow.h"

namespace floeline::sources {
namespace {

using formats::RecordLayout;
using formats::RecordOptions;

/// What a layout depends on, apart from the pipeline's file, which a process reads once.
std::string layout_terms(const RecordOptions& options) {
  return iceberg::serialize_schema({.fields = options.columns.target}) +
         iceberg::serialize_schema({.fields = options.columns.earlier});
}

void set_aside(const TopicSettings& source, engine::BadRows& bad_rows, std::vector<formats::BadRow> bad) {
  if (!bad.empty() && !source.quarantine_bad_rows) {
    const formats::BadRow& row = bad.front();
    throw Error(ErrorKind::Input, "{}, offset {}: {}\n  {}", printable(row.file, 300), row.line, row.reason,
                printable(row.bytes, 200))
        .with_hint(
            "Set such records aside with on_error: quarantine. If a column's type is wrong, declare another under "
            "columns:. One that the table has already needs a new name in the query, or a new table.");
  }
  std::ranges::for_each(bad, [&](formats::BadRow& row) { bad_rows.add(std::move(row)); });
}

std::string why_cannot_truncate(const TargetInfo& target) {
  if (target.has_several_origins) {
    return "the table has rows from other sources too";
  }
  return target.computes(data::kChangeTypeColumn) || sql::computes_from(*target.query, data::kChangeTypeColumn)
             ? "the query or processor decides for itself what a delete does"
             : "";
}

/// One target's share of a batch.
class TopicBatchReader {
 public:
  TopicBatchReader(ReadContext& reading, const TargetInfo& target, TopicFeed& feed, SharedBatch& shared,
                   TopicOffset since, RecordOptions options)
      : context_(reading.context),
        engine_(reading.engine),
        streams_(reading.streams),
        target_(target),
        feed_(feed),
        shared_(shared),
        options_(std::move(options)),
        batch_{.since = std::move(since)} {}

  TopicBatch read() {
    if (!shared_.records) {
      fetch_from(shared_.from);
    }
    decode_batch();
    while (shared_.records->is_full && decoded_.bad.empty() && !batch_.empties_table && !has_advanced()) {
      // A new table waits for its first row, and a record for one in a partition that has not had its turn.
      if (!target_.exists()) {
        batch_.since = batch_.until;
      } else if (!log_.awaits_fetch) {
        break;
      }
      TopicOffset end = shared_.from;
      end.next = shared_.records->end;
      fetch_from(end);
      decode_batch();
    }
    feed_.note_read(batch_.until.next,
                    has_advanced() || batch_.empties_table || (log_.awaits_fetch && target_.exists()));
    tell_of_it();
    set_aside(feed_.config(), *target_.bad_rows, std::exchange(decoded_.bad, {}));
    engine_.collect_bad_rows(*target_.bad_rows);
    decoded_.marks = {};
    batch_.decoded = std::move(decoded_);
    batch_.layout = layout_;
    return std::move(batch_);
  }

 private:
  /// Offsets are stored only with a table.
  [[nodiscard]] bool has_advanced() const {
    return target_.exists() ? batch_.until.next != batch_.since.next : decoded_.rows->estimated_rows() > 0;
  }

  /// Adds to the batch that there is.
  void fetch_from(const TopicOffset& from) {
    const std::optional<std::int64_t> for_tasks = engine_.records_per_batch();
    RecordBatch more = for_tasks ? feed_.delimit(from, *for_tasks) : feed_.take(from);
    if (shared_.records) {
      more.chunks.insert_range(more.chunks.begin(), std::views::as_rvalue(shared_.records->chunks));
    }
    shared_.records = std::move(more);
  }

  [[nodiscard]] engine::TopicRange range() const {
    const TopicSettings& source = feed_.config();
    return {.connection = {.brokers = source.brokers, .properties = source.properties},
            .registry = source.registry,
            .quarantines_bad_rows = source.quarantine_bad_rows,
            .from = batch_.since.next,
            .to = end_,
            .fetched = &shared_.records->chunks,
            .fetched_from = shared_.from.next};
  }

  void decode(const formats::RecordEdits& edits = {}) {
    // The old rows go first, so that both are not held at once.
    decoded_ = {};
    decoded_ = engine_.decode_records(range(), *layout_, edits);
  }

  void decode_batch() {
    const RecordBatch& batch = *shared_.records;
    end_ = batch_.since.next;
    for (std::size_t partition = 0; partition < std::min(end_.size(), batch.end.size()); ++partition) {
      end_[partition] = std::max(end_[partition], batch.end[partition]);
    }
    batch_.until = batch_.since;
    batch_.until.next = end_;
    batch_.until.leader_epochs = batch.extent.leader_epochs;
    decode_in_fitting_layout();
    if (feed_.config().is_debezium()) {
      target_.mode.applies_changes ? follow_change_log() : refuse_truncations();
    }
    if (!batch.is_full && batch_.until.next == end_) {
      batch_.until.caught_up_ms = context_.clock.now_ms();
    }
  }

  /// Most batches have the columns of the last, and are read once. The others are surveyed first.
  void decode_in_fitting_layout() {
    std::string terms = layout_terms(options_);
    layout_ = feed_.layout_for(target_.name(), terms);
    if (layout_) {
      decode();
    }
    if (!layout_ || decoded_.wants_other_columns) {
      const std::shared_ptr<const RecordLayout> fresh = engine_.survey_records(range(), options_);
      if (!layout_ || fresh->fields() != layout_->fields()) {
        layout_ = fresh;
        decode();
        feed_.keep_layout(target_.name(), std::move(terms), layout_);
      }
    }
  }

  void apply_edits() {
    if (const formats::RecordEdits edits = log_.record_edits(decoded_.marks); !edits.empty()) {
      decode(edits);
    }
  }

  void refuse_truncations() {
    log_ = {.is_skipped = std::vector<bool>(decoded_.marks.size())};
    for (std::size_t i = 0; i < decoded_.marks.size(); ++i) {
      if (decoded_.marks[i].op == formats::EventMark::Op::Truncate) {
        log_.edit(i, formats::RecordEdit::Kind::Refuse, "the source table was truncated, which an append cannot show");
      }
    }
    apply_edits();
  }

  void follow_change_log() {
    kafka::Extent extent = shared_.records->extent;
    extent.earliest.resize(end_.size());
    extent.latest.resize(end_.size());
    log_ = read_change_log({.marks = decoded_.marks,
                            .from = batch_.since.next,
                            .to = end_,
                            .extent = std::move(extent),
                            .progress = batch_.since.debezium,
                            .now_ms = context_.clock.now_ms(),
                            .is_compacted = feed_.is_compacted(),
                            .table_exists = target_.exists(),
                            .table_holds_rows = target_.holds_rows(),
                            .cannot_truncate = why_cannot_truncate(target_)});
    batch_.until.next = log_.next;
    batch_.until.debezium = log_.progress;
    batch_.empties_table = log_.empties_table;
    if (log_.empties_table) {
      log_.is_skipped.assign(decoded_.marks.size(), true);
      feed_.hurry();
    }
    batch_.reads_stored_rows = carry_values_over(engine_, target_, decoded_, layout_->fields(), log_);
    apply_edits();
  }

  void tell_of_it() const {
    if (!decoded_.warning.empty()) {
      context_.events.warn("{}", decoded_.warning);
    }
    if (log_.awaits_connector &&
        streams_.is_first_mention(fmt::format("{} awaits {}", target_.name(), fmt::join(batch_.until.next, " ")))) {
      context_.events.info("{} waits for Debezium to send the other half of a key change", target_.name());
    }
  }

  const Context& context_;
  engine::Engine& engine_;
  Streams& streams_;
  const TargetInfo& target_;
  TopicFeed& feed_;
  SharedBatch& shared_;
  RecordOptions options_;
  TopicBatch batch_;
  kafka::Offsets end_;
  std::shared_ptr<const RecordLayout> layout_;
  formats::DecodedBatch decoded_;
  ChangeLogReading log_;
};

}  // namespace

TopicBatch decode_topic_batch(ReadContext& reading, const TargetInfo& target, TopicFeed& feed, SharedBatch& shared,
                              TopicOffset since, RecordOptions options) {
  return TopicBatchReader(reading, target, feed, shared, std::move(since), std::move(options)).read();
}

}  // namespace floeline::sources
