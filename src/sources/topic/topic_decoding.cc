#include "sources/topic/topic_decoding.h"

#include <ranges>

#include <arrow/record_batch.h>
#include <fmt/ranges.h>

#include "base/text.h"
#include "cluster/topics.h"
#include "data/columns/arrow_types.h"
#include "exec/stage.h"
#include "iceberg/metadata/metadata_json.h"
#include "sources/topic/debezium/key_changes.h"
#include "sources/topic/topic_keys.h"
#include "pipeline/modes/write_mode.h"
#include "sql/analysis/record_flow.h"

namespace floeline::pipeline {
namespace {

using formats::RecordLayout;
using formats::RecordOptions;

/// What a layout depends on, apart from the pipeline's file, which a process reads once.
std::string layout_terms(const RecordOptions& options) {
  return iceberg::serialize_schema({.fields = options.columns.target}) +
         iceberg::serialize_schema({.fields = options.columns.earlier});
}

formats::DecodedBatch decode_here(const Context& context, const RecordLayout& layout, TopicRead& read,
                                  const kafka::Offsets& since, const formats::RecordEdits& edits) {
  const bool skips_records = since != read.from.next || !edits.empty();
  std::vector<formats::DecodedRecords> chunks(read.batch->chunks.size());
  exec::run_stage(context, "Decoding records", chunks.size(), [&](std::size_t i) {
    formats::RecordChunk& chunk = read.batch->chunks[i];
    const bool is_done = chunk.decoded && chunk.decoded->layout.get() == &layout && !skips_records;
    chunks[i] = is_done ? *std::exchange(chunk.decoded, std::nullopt) : layout.decode(chunk, since, edits);
  });
  formats::DecodedBatch decoded;
  std::vector<exec::Batch> batches;
  for (formats::DecodedRecords& chunk : chunks) {
    decoded.note(chunk);
    std::ranges::move(chunk.bad, std::back_inserter(decoded.bad));
    if (chunk.rows->num_rows() > 0) {
      batches.push_back(std::move(chunk.rows));
    }
  }
  decoded.rows = exec::rows_of(data::to_arrow(layout.fields()), std::move(batches));
  return decoded;
}

void set_aside(RunScope& scope, TargetPlan& plan, const TopicUse& use, std::vector<formats::BadRow> bad) {
  if (!bad.empty() && !use.feed->config().quarantine_bad_rows) {
    const formats::BadRow& row = bad.front();
    throw Error(ErrorKind::Input, "{}, offset {}: {}\n  {}", printable(row.file, 300), row.line, row.reason,
                printable(row.bytes, 200))
        .with_hint(
            "Set such records aside with on_error: quarantine. If a column's type is wrong, declare another under "
            "columns:. One that the table has already needs a new name in the query, or a new table.");
  }
  std::ranges::for_each(bad, [&](formats::BadRow& row) { plan.quarantine.add(std::move(row)); });
  scope.environment.engine->collect_bad_rows(plan.quarantine);
}

std::string why_cannot_truncate(const RunScope& scope, const TargetPlan& plan) {
  if (plan.topics.size() + plan.files.size() > 1 || plan.reads_changes() ||
      std::ranges::any_of(plan.target.state().pipelines, [&](const auto& entry) {
        return entry.first != scope.run.pipeline && entry.first != kLoadPipeline;
      })) {
    return "the table has rows from other sources too";
  }
  const sql::OutputNames names(plan.query);
  return plan.config.processor || names.computes(data::kChangeTypeColumn) ||
                 sql::computes_from(plan.query, data::kChangeTypeColumn)
             ? "the query or processor decides for itself what a delete does"
             : "";
}

/// One target's share of a batch.
class TopicBatchReader {
 public:
  TopicBatchReader(RunScope& scope, TargetPlan& plan, TopicUse& use, RecordOptions options)
      : scope_(scope),
        context_(scope.environment.context),
        cluster_(scope.environment.cluster.get()),
        plan_(plan),
        use_(use),
        read_(scope.topics.at(use.source->name)),
        options_(std::move(options)) {}

  std::shared_ptr<const RecordLayout> read() {
    if (!read_.batch) {
      fetch_from(read_.from);
    }
    decode_batch();
    while (read_.batch->is_full && decoded_.bad.empty() && !use_.empties_table && !has_advanced()) {
      // A new table waits for its first row, and a record for one in a partition that has not had its turn.
      if (!plan_.target.exists()) {
        use_.since = use_.until;
      } else if (!reading_.awaits_fetch) {
        break;
      }
      commit::TopicOffset end = read_.from;
      end.next = read_.batch->end;
      fetch_from(end);
      decode_batch();
    }
    use_.feed->note_read(use_.until.next,
                         has_advanced() || use_.empties_table || (reading_.awaits_fetch && plan_.target.exists()));
    tell_of_it();
    set_aside(scope_, plan_, use_, std::move(decoded_.bad));
    use_.rows = decoded_.rows;
    use_.deletes = decoded_.deletes;
    use_.unavailable_columns = std::move(decoded_.unavailable.by_placeholder);
    use_.doubtful_columns = std::move(decoded_.unavailable.by_null);
    return layout_;
  }

 private:
  /// Offsets are stored only with a table.
  [[nodiscard]] bool has_advanced() const {
    return plan_.target.exists() ? use_.until.next != use_.since.next : decoded_.rows->estimated_rows() > 0;
  }

  /// Adds to the batch that there is.
  void fetch_from(const commit::TopicOffset& from) {
    RecordBatch more = cluster_ != nullptr ? use_.feed->delimit(from, cluster_->rows_at_once()) : use_.feed->take(from);
    if (read_.batch) {
      more.chunks.insert_range(more.chunks.begin(), std::views::as_rvalue(read_.batch->chunks));
    }
    read_.batch = std::move(more);
  }

  [[nodiscard]] cluster::TopicRange range() const {
    return {.source = use_.feed->config(), .from = use_.since.next, .to = end_};
  }

  void decode(const formats::RecordEdits& edits = {}) {
    decoded_ = {};
    decoded_ = cluster_ != nullptr ? cluster::decode_records(*cluster_, range(), *layout_, edits)
                                   : decode_here(context_, *layout_, read_, use_.since.next, edits);
  }

  void decode_batch() {
    const RecordBatch& batch = *read_.batch;
    end_ = use_.since.next;
    for (std::size_t partition = 0; partition < std::min(end_.size(), batch.end.size()); ++partition) {
      end_[partition] = std::max(end_[partition], batch.end[partition]);
    }
    use_.until = use_.since;
    use_.until.next = end_;
    use_.until.leader_epochs = batch.extent.leader_epochs;
    decode_in_fitting_layout();
    if (is_debezium(use_)) {
      plan_.mode == config::WriteMode::Upsert ? follow_change_log() : refuse_truncations();
    }
    if (!batch.is_full && use_.until.next == end_) {
      use_.until.caught_up_ms = context_.clock.now_ms();
    }
  }

  /// Most batches have the columns of the last, and are read once. The others are surveyed first.
  void decode_in_fitting_layout() {
    std::string terms = layout_terms(options_);
    layout_ = use_.feed->layout_for(plan_.target.name(), terms);
    if (layout_) {
      decode();
    }
    if (!layout_ || decoded_.wants_other_columns) {
      const std::shared_ptr<const RecordLayout> fresh =
          cluster_ != nullptr ? cluster::survey_records(*cluster_, range(), options_)
                              : RecordLayout::survey(context_, options_, read_.batch->chunks, use_.since.next);
      if (!layout_ || fresh->fields() != layout_->fields()) {
        layout_ = fresh;
        decode();
        use_.feed->keep_layout(plan_.target.name(), std::move(terms), layout_);
      }
    }
  }

  void apply_edits() {
    if (const formats::RecordEdits edits = reading_.record_edits(decoded_.marks); !edits.empty()) {
      decode(edits);
    }
  }

  void refuse_truncations() {
    reading_ = {.is_skipped = std::vector<bool>(decoded_.marks.size())};
    for (std::size_t i = 0; i < decoded_.marks.size(); ++i) {
      if (decoded_.marks[i].op == formats::EventMark::Op::Truncate) {
        reading_.edit(i, formats::RecordEdit::Kind::Refuse,
                      "the source table was truncated, which an append cannot show");
      }
    }
    apply_edits();
  }

  void follow_change_log() {
    kafka::Extent extent = read_.batch->extent;
    extent.earliest.resize(end_.size());
    extent.latest.resize(end_.size());
    reading_ = read_change_log({.marks = decoded_.marks,
                                .from = use_.since.next,
                                .to = end_,
                                .extent = std::move(extent),
                                .progress = use_.since.debezium,
                                .now_ms = context_.clock.now_ms(),
                                .is_compacted = use_.feed->is_compacted(),
                                .table_exists = plan_.target.exists(),
                                .table_holds_rows = plan_.target.holds_rows(),
                                .cannot_truncate = why_cannot_truncate(scope_, plan_)});
    use_.until.next = reading_.next;
    use_.until.debezium = reading_.progress;
    use_.empties_table = reading_.empties_table;
    if (reading_.empties_table) {
      reading_.is_skipped.assign(decoded_.marks.size(), true);
      use_.feed->hurry();
    }
    use_.reads_stored_rows = carry_values_over(context_, plan_, decoded_, layout_->fields(), reading_);
    apply_edits();
  }

  void tell_of_it() const {
    if (!decoded_.warning.empty()) {
      context_.events.warn("{}", decoded_.warning);
    }
    if (reading_.awaits_connector && scope_.streams.is_first_mention(fmt::format("{} awaits {}", plan_.target.name(),
                                                                                 fmt::join(use_.until.next, " ")))) {
      context_.events.info("{} waits for Debezium to send the other half of a key change", plan_.target.name());
    }
  }

  RunScope& scope_;
  const Context& context_;
  cluster::Cluster* cluster_;
  TargetPlan& plan_;
  TopicUse& use_;
  TopicRead& read_;
  RecordOptions options_;
  kafka::Offsets end_;
  std::shared_ptr<const RecordLayout> layout_;
  formats::DecodedBatch decoded_;
  ChangeLogReading reading_;
};

}  // namespace

std::shared_ptr<const RecordLayout> decode_topic_batch(RunScope& scope, TargetPlan& plan, TopicUse& use,
                                                       RecordOptions options) {
  return TopicBatchReader(scope, plan, use, std::move(options)).read();
}

}  // namespace floeline::pipeline
