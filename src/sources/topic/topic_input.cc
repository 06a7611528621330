#include "sources/topic/topic_input.h"

#include <algorithm>

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "base/text.h"
#include "iceberg/types/schema_evolution.h"
#include "sources/files/file_columns.h"
#include "sources/topic/topic_decoding.h"
#include "sources/topic/topic_keys.h"
#include "sql/analysis/record_flow.h"
#include "sql/syntax/output_names.h"

namespace floeline::pipeline {
namespace {

using formats::RecordLayout;
using formats::RecordOptions;

/// Whether the query or an audit may fail to bind without the column.
bool is_named(const TargetPlan& plan, const sql::OutputNames& names, const std::string& column) {
  return names.mentions(column) || std::ranges::any_of(plan.config.audits, [&](const config::Audit& audit) {
           const auto* rule = std::get_if<config::SqlAudit>(&audit.rule);
           return rule != nullptr && to_lower(rule->sql).contains(to_lower(column));
         });
}

std::vector<std::string> offered_columns(const TargetPlan& plan, const TopicUse& use, const sql::OutputNames& names) {
  std::vector<std::string> offered;
  std::ranges::copy_if(std::span(formats::kRecordColumns).first(is_debezium(use) ? 6 : 4), std::back_inserter(offered),
                       [&](const char* name) {
                         const bool is_key =
                             plan.config.sequence_by == name || std::ranges::contains(plan.config.identifier, name);
                         return plan.config.sql ? names.mentions(name) : is_key;
                       });
  const bool makes_its_own = names.computes(data::kChangeTypeColumn) && !names.mentions(data::kChangeTypeColumn);
  if ((plan.mode == config::WriteMode::Upsert || is_debezium(use)) && !makes_its_own) {
    offered.emplace_back(data::kChangeTypeColumn);
  }
  return offered;
}

RecordOptions record_options(const TargetPlan& plan, const TopicUse& use, std::span<const std::string> identifier,
                             const sql::OutputNames& names) {
  using enum RecordOptions::Tombstone;
  const config::KafkaSource& config = use.feed->config();
  RecordOptions options{.topic = config.topic,
                        .format = static_cast<RecordOptions::Format>(config.format),
                        .registry = use.feed->registry(),
                        .columns = file_options_for(plan.target, identifier, config.columns),
                        .offered = offered_columns(plan, use, names),
                        .is_needed = [&](const std::string& name) { return is_named(plan, names, name); }};
  formats::FileOptions& columns = options.columns;
  columns.max_record_bytes = config.max_record_bytes;
  columns.earlier = use.since.columns;
  const auto is_not_the_records = [&](const std::string& name) {
    return plan.computes(names, name) || std::ranges::contains(options.offered, name);
  };
  std::erase_if(columns.target, [&](const iceberg::Field& field) { return is_not_the_records(field.name); });
  std::erase_if(columns.identifier, is_not_the_records);
  const bool is_upsert = plan.mode == config::WriteMode::Upsert;
  if (is_upsert && is_debezium(use)) {
    const std::set<std::string> behind = names_behind(plan, identifier);
    if (!plan.config.processor && !behind.contains("_key")) {
      options.identifying.assign_range(behind);
    }
  }
  if (is_upsert) {
    // Unlike a file, a record cannot be mended, so one with no identifier may be set aside too.
    std::ranges::copy(identifier, std::back_inserter(columns.not_null));
  }
  // A query may filter NULLs out, or take those columns from another source.
  const bool takes_keys_as_they_are =
      plan.config.is_copy() || (config.quarantine_bad_rows && plan.query.relations().size() == 1);
  std::erase_if(columns.not_null,
                [&](const std::string& name) { return !takes_keys_as_they_are || is_not_the_records(name); });
  for (iceberg::Field& field : columns.target) {
    field.required &= plan.config.is_copy() && !plan.config.patches;
  }
  const bool can_delete = is_upsert && std::ranges::contains(options.offered, data::kChangeTypeColumn);
  // Debezium's tombstone repeats the delete before it, unless compaction has taken that.
  options.tombstone = can_delete ? Deletes : is_debezium(use) ? IsSkipped : IsBad;
  return options;
}

void remember_columns(const TargetPlan& plan, const sql::OutputNames& names, const RecordLayout& layout,
                      TopicUse& use) {
  const iceberg::Schema declared{.fields = use.feed->config().columns};
  use.until.columns.clear();
  for (const iceberg::Field& field : layout.evidence().typed) {
    if (is_named(plan, names, field.name) && declared.find_ignoring_case(field.name) == nullptr) {
      use.until.columns.push_back({.name = field.name, .type = field.type});
    }
  }
  iceberg::FieldId last_id = 0;
  iceberg::assign_fresh_ids(use.until.columns, last_id);
}

/// One odd value in the first batch would otherwise put 9 after 10, for good.
void refuse_guessed_text_order(const TargetPlan& plan, const TopicUse& use, const RecordLayout& layout) {
  const std::string name = plan.config.sequence_by.value_or("");
  const iceberg::Field* inferred = formats::find_field(layout.fields(), name);
  if (inferred != nullptr && inferred->type.id == iceberg::TypeId::String &&
      formats::find_field(use.feed->config().columns, name) == nullptr &&
      formats::find_field(plan.target.stored_fields(), name) == nullptr &&
      !plan.computes(sql::OutputNames(plan.query), name)) {
    throw Error(ErrorKind::Config,
                "{}: the values of the sequence column {} show no type but text, in which 9 comes after 10",
                use.source->place, printable(name))
        .with_hint(
            "Declare its type under columns:, as long, timestamptz, timestamptz_ns or, if that is meant, string.");
  }
}

std::vector<std::string> open_topic(RunScope& scope, TargetPlan& plan, TopicUse& use,
                                    std::span<const std::string> identifier) {
  const TopicRead& read = scope.topics.at(use.source->name);
  const sql::OutputNames names(plan.query);
  const std::shared_ptr<const RecordLayout> layout =
      decode_topic_batch(scope, plan, use, record_options(plan, use, identifier, names));
  constexpr std::int64_t kMostRecordsWithoutTable = 100;
  if (!use.has_rows() && !plan.target.exists() &&
      (read.batch->is_full || plan.quarantine.count() >= kMostRecordsWithoutTable)) {
    throw Error(ErrorKind::Input, "A whole batch of the topic {} holds no row to create {} from. {}",
                printable(use.feed->config().topic), plan.target.name(), plan.quarantine.example())
        .with_hint("Check the source's format, and the target's identifier and sequence_by.");
  }
  if (use.has_rows()) {
    refuse_guessed_text_order(plan, use, *layout);
  }
  remember_columns(plan, names, *layout, use);
  return layout->evidence().untyped;
}

}  // namespace

void join_topics(RunScope& scope, TargetPlan& plan) {
  for (TopicUse& use : plan.topics) {
    const auto* stored = plan.previous_offset<commit::TopicOffset>(use.source->name);
    use.since = stored != nullptr ? use.feed->extended(*stored) : use.feed->start(scope.run.is_preview());
    // Targets that were published apart may stand apart. Each passes over what it already has.
    kafka::Offsets& from = scope.topics.try_emplace(use.source->name, use.since).first->second.from.next;
    for (std::size_t partition = 0; partition < std::min(from.size(), use.since.next.size()); ++partition) {
      from[partition] = std::min(from[partition], use.since.next[partition]);
    }
    use.since.next.resize(std::max(from.size(), use.since.next.size()));
    use.until = use.since;
  }
}

std::vector<std::string> open_topic_sources(RunScope& scope, TargetPlan& plan,
                                            std::span<const std::string> identifier) {
  std::vector<std::string> untyped;
  for (TopicUse& use : plan.topics) {
    if (scope.run.is_preview()) {
      use.pending = use.feed->backlog(use.since).records;
    } else {
      std::ranges::move(open_topic(scope, plan, use, identifier), std::back_inserter(untyped));
    }
  }
  return untyped;
}

void check_topic_query(const TargetPlan& plan, const arrow::Schema& result) {
  for (const TopicUse& use : plan.topics) {
    if (plan.mode == config::WriteMode::Upsert && (use.deletes > 0 || is_debezium(use)) &&
        result.GetFieldIndex(data::kChangeTypeColumn) < 0 &&
        !sql::OutputNames(plan.query).mentions(data::kChangeTypeColumn)) {
      throw Error(ErrorKind::Config, "The topic {} holds deletes, and the query would write them as rows",
                  printable(use.feed->config().topic))
          .with_hint("Add {0} to the select list, or pass over deletes with WHERE {0} <> 'DELETE'.",
                     data::kChangeTypeColumn);
    }
    for (const std::string& column : use.unavailable_columns) {
      if (sql::computes_from(plan.query, column)) {
        throw Error(ErrorKind::Config, "The query computes from {}, whose unchanged values Debezium does not send",
                    printable(column))
            .with_hint(
                "Select the column as it is, which keeps the stored value, and compute from it in a pipeline that "
                "reads this table.");
      }
    }
  }
}

}  // namespace floeline::pipeline
