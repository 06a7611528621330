#include "observability/metrics.h"

#include <algorithm>

#include "observability/status.h"

namespace floeline::observability {
namespace {

constexpr std::int64_t kMeasureEveryMs = 30'000;

using enum Metric::Kind;

constexpr Metric kRuns{"runs", Counter, "Runs that ended, by outcome."};
constexpr Metric kRunFailures{"run_failures", Counter, "Runs that ended with an error."};
constexpr Metric kRunSeconds{"run_seconds", Counter, "Time spent in runs."};
constexpr Metric kStageSeconds{"stage_seconds", Counter, "Time spent in each stage of runs."};
constexpr Metric kLastSuccess{"last_success_timestamp_seconds", Gauge, "When a run last left its targets up to date."};
constexpr Metric kDataRead{"data_read_bytes", Counter, "Bytes read from data, delete and input files."};
constexpr Metric kStoreRequests{"store_requests", Counter, "Requests to object stores."};
constexpr Metric kCatalogRequests{"catalog_requests", Counter, "Requests to catalogs."};
constexpr Metric kRetries{"retries", Counter, "Requests that were tried again."};
constexpr Metric kReceived{"received_bytes", Counter, "Bytes in the bodies of responses."};
constexpr Metric kSent{"sent_bytes", Counter, "Bytes in the bodies of requests."};
constexpr Metric kRowsInserted{"rows_inserted", Counter, "Rows inserted into a target."};
constexpr Metric kRowsUpdated{"rows_updated", Counter, "Rows updated in a target."};
constexpr Metric kRowsDeleted{"rows_deleted", Counter, "Rows deleted from a target."};
constexpr Metric kRowsQuarantined{"rows_quarantined", Counter, "Rows set aside."};
constexpr Metric kAuditFailures{"audit_failures", Counter, "Runs in which an audit found rows."};
constexpr Metric kAuditRows{"audit_failing_rows", Counter, "Rows that an audit found."};
constexpr Metric kSinkRows{"sink_rows", Counter, "Upserts and deletes that a sink took."};
constexpr Metric kSinkSkipped{"sink_rows_skipped", Counter, "Rows that a sink refused, and that were passed over."};
constexpr Metric kSinkFailures{"sink_failures", Counter, "Deliveries that ended with an error."};
constexpr Metric kSourceLag{"source_lag_seconds", Gauge, "Age of the oldest change in a source that is not published."};
constexpr Metric kSourcePending{"source_pending", Gauge, "Commits, files or records that are not published."};
constexpr Metric kSinkLag{"sink_lag_seconds", Gauge, "Age of the oldest published commit that a sink lacks."};
constexpr Metric kSinkPending{"sink_pending", Gauge, "Published commits that a sink lacks."};
constexpr Metric kLagUnknown{"lag_unknown", Gauge, "1 if some lag of the pipeline could not be measured."};
constexpr Metric kDataFiles{"table_data_files", Gauge, "Data files on a table's main branch."};
constexpr Metric kDeleteFiles{"table_delete_files", Gauge, "Delete files on a table's main branch."};
constexpr Metric kTableSize{"table_size_bytes", Gauge, "Size of the files on a table's main branch."};
constexpr Metric kSnapshots{"table_snapshots", Gauge, "Snapshots in a table's metadata."};
constexpr Metric kSmallFiles{"table_small_files", Gauge, "Data files of less than half the target size."};
constexpr Metric kManifests{"table_manifests", Gauge, "Manifests on a table's main branch."};
constexpr Metric kFindings{"table_findings", Gauge, "Problems that floeline doctor reports."};
constexpr Metric kMaintenanceFailures{"maintenance_failures", Counter, "Rounds of maintenance that failed."};
constexpr Metric kFilesCompacted{"files_compacted", Counter, "Data and delete files that compaction replaced."};
constexpr Metric kSnapshotsExpired{"snapshots_expired", Counter, "Snapshots that expiry removed."};

class SampleList {
 public:
  explicit SampleList(std::vector<Sample> samples = {}) : samples_(std::move(samples)) {}

  /// Sets the labels of the samples that are added next.
  void label(Labels labels) { labels_ = std::move(labels); }

  void add(const Metric& metric, std::optional<std::int64_t> amount) {
    // Times come in milliseconds.
    const double scale = metric.name.ends_with("_seconds") ? 1000 : 1;
    const auto value = amount.transform([&](std::int64_t whole) { return static_cast<double>(whole) / scale; });
    const auto same = std::ranges::find_if(
        samples_, [&](const Sample& sample) { return sample.metric == &metric && sample.labels == labels_; });
    if (same == samples_.end()) {
      samples_.push_back({&metric, labels_, value});
    } else {
      same->value = metric.kind == Counter ? same->value.value_or(0) + value.value_or(0) : value;
    }
  }

  void add_lag(const Lag& lag, std::int64_t now_ms, const Metric& age, const Metric& pending) {
    add(age, lag.error ? std::nullopt : std::optional(lag.age_ms(now_ms)));
    add(pending, lag.error ? std::nullopt : std::optional(lag.pending));
  }

  std::vector<Sample> take() { return std::move(samples_); }

 private:
  std::vector<Sample> samples_;
  Labels labels_;
};

void add_run(const pipeline::RunResult& result, SampleList& samples) {
  const Labels::value_type pipeline = {"pipeline", result.pipeline};
  const Traffic& traffic = result.traffic;
  samples.label({pipeline, {"outcome", std::string(result.outcome())}});
  samples.add(kRuns, 1);
  samples.label({pipeline});
  samples.add(kRunFailures, result.failure() ? 1 : 0);
  samples.add(kRunSeconds, result.duration_ms);
  samples.add(kDataRead, result.data_bytes_read);
  samples.add(kStoreRequests, traffic.reads + traffic.writes + traffic.lists + traffic.deletes);
  samples.add(kCatalogRequests, traffic.catalog);
  samples.add(kRetries, traffic.retries);
  samples.add(kReceived, traffic.bytes_received);
  samples.add(kSent, traffic.bytes_sent);
  if (!result.error) {
    samples.add(kLastSuccess, result.started_ms + result.duration_ms);
  }
  for (const pipeline::StageTime& stage : result.stages) {
    samples.label({pipeline, {"stage", stage.name}});
    samples.add(kStageSeconds, stage.duration_ms);
  }
  for (const pipeline::TargetResult& target : result.targets) {
    // The rows of a staged run count when it is published.
    if (!target.branch) {
      samples.label({pipeline, {"table", target.table}});
      samples.add(kRowsInserted, target.counts.inserted);
      samples.add(kRowsUpdated, target.counts.updated);
      samples.add(kRowsDeleted, target.counts.deleted);
      samples.add(kRowsQuarantined, target.quarantined);
    }
  }
  for (const sinks::Report& sink : result.sinks) {
    samples.label({pipeline, {"table", sink.table}, {"sink", sink.sink}});
    samples.add(kSinkRows, sink.upserted + sink.deleted);
    samples.add(kSinkSkipped, sink.skipped);
    samples.add(kSinkFailures, sink.error ? 1 : 0);
  }
  for (const pipeline::AuditResult& audit : result.audits) {
    samples.label({pipeline, {"table", audit.table}, {"audit", audit.name}});
    samples.add(kAuditFailures, audit.failing_rows > 0 ? 1 : 0);
    samples.add(kAuditRows, audit.failing_rows);
  }
}

}  // namespace

void MetricsOutlet::run_ended(const WatchedRun& run, const pipeline::RunResult& result) {
  Clock& clock = environment_.context.clock;
  Tracked& tracked = pipelines_[result.pipeline];
  SampleList samples(std::exchange(tracked.held_back, {}));
  add_run(result, samples);
  const bool is_due = !tracked.measured_ms || clock.now_ms() - *tracked.measured_ms >= kMeasureEveryMs;
  if (!is_due && !result.is_news()) {
    tracked.held_back = samples.take();
    return;
  }
  record(samples.take(), result.run_id);
  if (is_due && !result.is_load) {
    measured(measure_status(environment_, *run.pipeline, 0));
    tracked.measured_ms = clock.now_ms();
  }
}

void MetricsOutlet::measured(const PipelineStatus& status) {
  const Labels::value_type pipeline = {"pipeline", status.name};
  SampleList samples;
  samples.label({pipeline});
  samples.add(kLagUnknown, status.first_error() ? 1 : 0);
  for (const Lag& lag : status.sources) {
    samples.label({pipeline, {"source", lag.name}});
    samples.add_lag(lag, status.measured_ms, kSourceLag, kSourcePending);
  }
  for (const TargetStatus& target : status.targets) {
    for (const Lag& lag : target.sinks) {
      samples.label({pipeline, {"table", target.table}, {"sink", lag.name}});
      samples.add_lag(lag, status.measured_ms, kSinkLag, kSinkPending);
    }
    samples.label({{"table", target.table}});
    samples.add(kDataFiles, target.data_files);
    samples.add(kDeleteFiles, target.delete_files);
    samples.add(kTableSize, target.size_bytes);
    samples.add(kSnapshots, target.exists ? std::optional(target.snapshots) : std::nullopt);
  }
  record(samples.take(), "");
}

void MetricsOutlet::diagnosed(const maintenance::Diagnosis& diagnosis) {
  SampleList samples;
  samples.label({{"table", diagnosis.table}});
  samples.add(kDataFiles, diagnosis.totals.data_files);
  samples.add(kDeleteFiles, diagnosis.totals.delete_files);
  samples.add(kSnapshots, diagnosis.snapshots);
  samples.add(kSmallFiles, diagnosis.totals.small_files);
  samples.add(kManifests, diagnosis.manifests);
  samples.add(kFindings, std::ssize(diagnosis.findings));
  record(samples.take(), "");
}

void MetricsOutlet::maintained(const maintenance::MaintenanceResult& result) {
  if (result.is_dry_run) {
    return;
  }
  const auto compaction = result.compaction.value_or(maintenance::CompactionResult{});
  SampleList samples;
  samples.label({{"table", result.table}});
  samples.add(kMaintenanceFailures, result.error ? 1 : 0);
  samples.add(kFilesCompacted, compaction.data_files_removed + compaction.delete_files_removed);
  samples.add(kSnapshotsExpired, result.expiry ? result.expiry->snapshots : 0);
  record(samples.take(), "");
}

}  // namespace floeline::observability
