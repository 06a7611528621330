#include "maintenance/indexes/indexes.h"

#include <algorithm>

#include "base/text.h"
#include "commit/snapshot_summary.h"
#include "data/scan/table_scan.h"
#include "maintenance/expiry/retention.h"
#include "maintenance/metadata_commit.h"

namespace floeline::maintenance {
namespace {

/// After an unknown outcome they are committed again, which does no harm.
void commit_updates(const Context& context, Subject& subject, const std::vector<iceberg::Update>& updates) {
  commit_metadata(context, subject,
                  [&](const iceberg::TableMetadata&) { return catalog::TableCommit{.updates = updates}; });
}

class WriteIndexer {
 public:
  WriteIndexer(const Context& context, data::IndexNotes& notes, bool indexes_any_size, iceberg::Schema schema)
      : context_(context), notes_(notes), indexes_any_size_(indexes_any_size), schema_(std::move(schema)) {}

  std::vector<iceberg::Update> updates(const iceberg::Table& table, const iceberg::Snapshot& snapshot) {
    if (!update_) {
      update_.emplace(context_, table);
      try {
        catch_up(table, snapshot);
      } catch (const Error& error) {
        if (error.kind() == ErrorKind::Interrupted || error.kind() == ErrorKind::Internal) {
          throw;
        }
        context_.events.warn("Could not update the index of {}, so lookups will scan more: {}", table.name,
                             error.message());
      }
    }
    return update_->updates();
  }

  void finish() {
    if (update_) {
      update_->delete_unlisted();
    }
  }

 private:
  /// Whether a property asks for an index that has no segment yet.
  [[nodiscard]] bool has_unmet_request(const iceberg::TableMetadata& metadata) const {
    const data::IndexSettings settings(metadata);
    const std::vector<data::ListedSegment> listed = data::list_segments(metadata);
    return std::ranges::any_of(settings.declared(schema_), [&](const data::IndexKey& key) {
      return settings.choice_for(key) == true &&
             !std::ranges::contains(listed, key.signature(), &data::ListedSegment::key);
    });
  }

  void catch_up(const iceberg::Table& table, const iceberg::Snapshot& snapshot) {
    // Small writes that look nothing up would otherwise never see how far behind the index is.
    constexpr std::int64_t kCommitsBetweenSurveys = 16;
    const data::IndexSettings settings(*table.metadata);
    for (const std::string& problem : snapshot.parent_id ? std::vector<std::string>{} : settings.problems(schema_)) {
      context_.events.warn("{}: {}", table.name, problem);
    }
    const data::IndexFindings findings = notes_.take(*table.metadata);
    const std::int64_t added_rows = commit::count_in_summary(&snapshot, "added-records").value_or(0);
    const std::int64_t added_files = commit::count_in_summary(&snapshot, "added-data-files").value_or(0);
    if (findings.empty() && !settings.is_worth_a_segment(added_files, added_rows) &&
        snapshot.sequence_number % kCommitsBetweenSurveys != 0 && !has_unmet_request(*table.metadata)) {
      return;
    }
    const IndexSurvey survey = survey_indexes(context_, table, &snapshot, schema_, findings);
    update_->tidy(survey);
    for (const SurveyedIndex& index : survey.indexes) {
      update_->write(index.key,
                     plan_for_write(index, settings, indexes_any_size_ ? std::optional(added_rows) : std::nullopt));
    }
  }

  const Context& context_;
  data::IndexNotes& notes_;
  bool indexes_any_size_;
  iceberg::Schema schema_;
  std::optional<IndexUpdate> update_;
};

}  // namespace

IndexResult update_indexes(const Context& context, Subject& subject, const IndexOptions& options) {
  constexpr std::int64_t kMostVerifiedBytes = std::int64_t{1} << 30;
  const iceberg::Table table = subject.table;
  const iceberg::TableMetadata& metadata = *table.metadata;
  const auto survey_with = [&](std::set<std::string> damaged) {
    return survey_indexes(context, table, metadata.head(), metadata.schema(), {.damaged = std::move(damaged)});
  };
  IndexSurvey survey = survey_with({});
  if (auto damaged = find_damaged_pages(context, survey, options.verifies ? kMostVerifiedBytes : 0); !damaged.empty()) {
    survey = survey_with(std::move(damaged));
  }
  // A catalog's service removes the files that it does not know, once they are three days old.
  const std::int64_t renew_before_ms =
      subject.abilities().is_managed ? context.clock.now_ms() - (2 * kDayMs) : INT64_MIN;
  IndexUpdate update(context, table, options.is_dry_run, /*retires=*/!options.purges);
  update.tidy(survey);
  try {
    for (const SurveyedIndex& index : survey.indexes) {
      update.write(index.key, options.purges
                                  ? plan_for_purge(index)
                                  : plan_for_maintenance(index, data::IndexSettings(metadata), renew_before_ms));
    }
  } catch (const Error&) {
    if (!update.has_met_damage()) {
      throw;
    }
  }
  if (!options.is_dry_run) {
    commit_updates(context, subject, update.updates());
    update.delete_unlisted();
  }
  // The damaged segment is unlisted now, so its files are read instead.
  return update.has_met_damage() ? update_indexes(context, subject, {.purges = options.purges}) : update.result();
}

void keep_indexes_with(const Context& context, data::IndexNotes& notes, bool indexes_any_size,
                       commit::Participant& participant) {
  const auto indexer = std::make_shared<WriteIndexer>(context, notes, indexes_any_size, participant.schema);
  participant.accompany = std::bind_front(&WriteIndexer::updates, indexer);
  participant.after_publishing = std::bind_front(&WriteIndexer::finish, indexer);
}

void report_to_table(const Context& context, Subject subject, const data::IndexFindings& findings) try {
  if (subject.abilities().is_read_only) {
    return;
  }
  const iceberg::TableMetadata& metadata = *subject.table.metadata;
  const data::IndexSettings settings(metadata);
  IndexSurvey damaged;
  std::ranges::copy_if(data::list_segments(metadata), std::back_inserter(damaged.unreadable),
                       [&](const data::ListedSegment& segment) { return findings.damaged.contains(segment.name); });
  IndexUpdate update(context, subject.table);
  update.tidy(damaged);
  std::vector<iceberg::Update> updates = update.updates();
  const bool is_large =
      metadata.head() != nullptr && data::recorded_row_count(*metadata.head()) >= settings.least_rows();
  for (const std::vector<iceberg::FieldId>& ids : findings.wanted) {
    if (const auto key = data::IndexKey::of(metadata.schema(), ids); is_large && key && !settings.choice_for(*key)) {
      context.events.info("{} is looked up by {}, so its next writes and maintenance will index that",
                          subject.table.name, printable(join(key->names())));
      updates.emplace_back(iceberg::SetProperties{{{key->property(), "true"}}});
    }
  }
  commit_updates(context, subject, updates);
} catch (const Error& error) {
  context.events.info("Could not record what the indexes of {} lack: {}", subject.table.name, error.message());
}

}  // namespace floeline::maintenance
