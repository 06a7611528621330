#include "pipeline/replay/replay.h"

#include <algorithm>
#include <ranges>

#include "base/text.h"
#include "commit/publisher.h"
#include "pipeline/audits/waiting_list.h"
#include "pipeline/plan/planner.h"
#include "pipeline/publish/publication.h"
#include "pipeline/replay/quarantine_table.h"
#include "pipeline/replay/replayed_batch.h"
#include "pipeline/run_context.h"

namespace floeline::pipeline {
namespace {

using Records = std::vector<QuarantinedRecord>;

constexpr std::size_t kReplayIdLength = 10;

bool failed_audit(const QuarantinedRecord& record) { return record.row.file == engine::BadRows::kAuditSource; }

/// The records of each run that set some aside, the newest first.
std::vector<Records> by_run(Records records) {
  std::ranges::stable_sort(records, std::greater(),
                           [](const QuarantinedRecord& one) { return std::tie(one.time_micros, one.run_id); });
  const auto is_same_run = [](const QuarantinedRecord& left, const QuarantinedRecord& right) {
    return left.run_id == right.run_id;
  };
  return records | std::views::chunk_by(is_same_run) | std::ranges::to<std::vector<Records>>();
}

class TargetReplay {
 public:
  TargetReplay(const Environment& environment, config::Pipeline pipeline, const config::Target& target,
               RunResult& whole)
      : environment_(environment),
        alone_(std::move(pipeline)),
        quarantine_(environment, alone_.name, target),
        whole_(whole) {
    alone_.targets = {target};
  }

  void replay(const std::optional<std::string>& where) {
    whole_.targets.push_back(unchanged(TargetTable(environment_, alone_.targets.front())));
    quarantine_.settle();
    if (quarantine_.read(where).empty()) {
      return;
    }
    if (!whole_.targets.back().stored.metadata || !look({})->reads_batches()) {
      // It may take files again, and their records are then no longer to be tried.
      add(run(environment_, alone_, {}));
    }
    if (whole_.targets.back().stored.metadata) {
      replay_rows(quarantine_.read(where));
      try {
        replay_records(quarantine_.read(where));
      } catch (const Error& error) {
        throw error.kind() == ErrorKind::Config ? error.at("Reading the files or records of the quarantined rows again")
                                                : error;
      }
    }
  }

 private:
  /// The plan holds until the next call.
  PlanPtr look(const Records& records) {
    const auto batch = std::make_shared<ReplayedBatch>();
    batch->records.assign_range(records | std::views::transform(&QuarantinedRecord::row));
    return make_plan(preview_.emplace(environment_, alone_, RunOptions{.replay = batch}), alone_.targets.front());
  }

  void replay_rows(Records records) {
    const PlanPtr plan = look({});
    // Rows that wait for what they refer to are tried by every run.
    const auto waits = [&](const QuarantinedRecord& record) {
      return plan->waiting && std::ranges::contains(plan->waiting->reasons, record.row.reason);
    };
    std::erase_if(records, [&](const QuarantinedRecord& record) {
      return !failed_audit(record) || waits(record) || was_given_up(record.row.reason);
    });
    ReplayedBatch batch;
    for (const Records& of_run :
         plan->reads_batches() || !plan->mode->traits.replaces_rows ? by_run(records) : std::vector<Records>{}) {
      QuarantinedRun& run = batch.rows.emplace_back(of_run.front().run_id, of_run.front().time_micros);
      for (const QuarantinedRecord& record : of_run) {
        run.rows.emplace_back(record.row.bytes, true);
      }
    }
    publish(records, std::move(batch));
  }

  void replay_records(Records records) {
    std::erase_if(records, failed_audit);
    if (records.empty()) {
      return;
    }
    const PlanPtr plan = look(records);
    const std::size_t left = std::erase_if(records, [&](const QuarantinedRecord& record) {
      return std::ranges::none_of(plan->inputs,
                                  [&](const InputPtr& input) { return input->can_replay(record.row.file); });
    });
    if (left > 0) {
      environment_.context.events.warn(
          "{} of {} cannot be read again, and stay. A file must be where it was and as it was. A topic's record has "
          "lost its key and its time, and Debezium's its place among the others.",
          format_count(static_cast<std::int64_t>(left), "record"), plan->target.name());
    }
    const bool goes_by_arrival =
        plan->reads_batches() && plan->mode->traits.applies_changes && !plan->config().sequence_by;
    for (const Records& some :
         goes_by_arrival ? by_run(std::move(records)) : std::vector<Records>{std::move(records)}) {
      publish(some, {.records = {std::from_range, some | std::views::transform(&QuarantinedRecord::row)},
                     .run_id = goes_by_arrival ? some.front().run_id : ""});
    }
  }

  void publish(const Records& records, ReplayedBatch batch) {
    if (records.empty()) {
      return;
    }
    batch.id = commit::new_run_id(environment_.context.random).substr(0, kReplayIdLength);
    quarantine_.mark(records, batch.id);
    RunResult result = run(environment_, alone_,
                           {.audits_idle_targets = false, .replay = std::make_shared<ReplayedBatch>(std::move(batch))});
    // After an outcome that is not known, the commit may still land.
    if (!result.error ||
        (result.error->kind() != ErrorKind::Transient && result.error->kind() != ErrorKind::Interrupted)) {
      quarantine_.settle();
    }
    add(std::move(result));
    *whole_.replayed += std::ssize(records);
  }

  void add(RunResult result) {
    whole_.run_id = result.run_id;
    whole_.data_bytes_read += result.data_bytes_read;
    if (result.error) {
      throw Error(*result.error);
    }
    whole_.targets.back() = sum_of({whole_.targets.back()}, std::move(result.targets)).front();
  }

  const Environment& environment_;
  config::Pipeline alone_;
  QuarantineTable quarantine_;
  RunResult& whole_;
  std::optional<RunContext> preview_;
};

}  // namespace

RunResult replay(const Environment& environment, const config::Pipeline& pipeline,
                 const std::optional<std::string>& where) {
  const std::int64_t started_ms = environment.context.clock.now_ms();
  const Traffic traffic_before = environment.context.events.traffic_since();
  RunResult whole{.pipeline = pipeline.name, .replayed = 0};
  try {
    for (const config::Target& target : pipeline.targets) {
      TargetReplay(environment, pipeline, target, whole).replay(where);
    }
  } catch (...) {
    whole.error = current_error();
  }
  whole.duration_ms = environment.context.clock.now_ms() - started_ms;
  whole.traffic = environment.context.events.traffic_since(traffic_before);
  return whole;
}

}  // namespace floeline::pipeline
