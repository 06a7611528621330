#include "pipeline/load.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include "base/text.h"
#include "iceberg/metadata_json.h"
#include "pipeline/attempts.h"
#include "pipeline/file_columns.h"
#include "pipeline/file_ledger.h"
#include "pipeline/journal.h"
#include "pipeline/naming_target.h"
#include "pipeline/publication.h"
#include "pipeline/write_mode.h"

namespace floeline::pipeline {
namespace {

using config::WriteMode;

constexpr const char* kFilesSource = "files";

/// The files to append, with the state that then records them.
std::vector<std::string> take_new_files(const Context& context, const LoadOptions& options, FileLedger& ledger) {
  std::vector<std::string> fresh = ledger.take(context, options.files);
  if (options.again) {
    return options.files;
  }
  if (fresh.size() < options.files.size()) {
    context.events.info("Skipping {} with content that was appended before (--again appends it anyway)",
                        format_count(std::ssize(options.files) - std::ssize(fresh), "file"));
  }
  return fresh;
}

/// A record is quarantined once, however the path of its file is spelt.
std::map<std::string, std::string> full_paths_of(std::span<const std::string> files) {
  std::map<std::string, std::string> full_paths;
  for (const std::string& file : files) {
    std::error_code failure;
    const std::string resolved = std::filesystem::canonical(file, failure);
    full_paths[file] = failure ? file : resolved;
  }
  return full_paths;
}

/// The column that this load, or else the latest that gave one, orders rows by. It is kept as the state's logic.
std::string sequence_to_record(const Context& context, const TargetTable& target, WriteMode mode,
                               const commit::PipelineState* previous) {
  const std::string earlier = previous == nullptr ? "" : previous->logic;
  if (mode == WriteMode::Upsert && !target.config().sequence_by && !earlier.empty()) {
    context.events.warn(
        "An earlier load into {} used --sequence-by {}. This one does not, so its rows replace stored ones even if "
        "they are older.",
        target.name(), printable(earlier));
  }
  return target.config().sequence_by.value_or(earlier);
}

/// Files with no rows can still empty a table, or give it declared columns.
bool changes_nothing(const sources::Evidence& evidence, const TargetTable& target, WriteMode mode,
                     const LoadOptions& options) {
  if (!target.exists()) {
    return evidence.lacks_types;
  }
  return evidence.is_empty && mode != WriteMode::Sync && (evidence.lacks_types || options.columns.empty());
}

/// The same files give the same rows in the same order, so a load records only what it has written.
void begin_load(const Environment& environment, const RunIdentity& run, const LoadOptions& options,
                std::span<const std::string> files, const std::optional<FileLedger>& ledger, Journal& journal) {
  const Context& context = environment.context;
  std::vector<std::string> parts(files.size());
  context.pool.for_each(files.size(), [&](std::size_t i) {
    parts[i] = ledger ? ledger->content_of(files[i]) : sources::content_fingerprint(context.pool, files[i]).hex();
  });
  parts.push_back(iceberg::serialize_schema({.fields = options.columns}) + options.text.fingerprint());
  RunIntent intent{
      .time_ms = run.time_ms, .threads = environment.engine->parallelism(), .plan = fingerprint(join(parts)).hex()};
  if (const std::optional<RunIntent> unfinished = journal.unfinished(); unfinished && unfinished->plan == intent.plan) {
    intent = *unfinished;
  }
  journal.begin(std::move(intent), true);
}

Attempted attempt_load(const Environment& environment, const LoadOptions& options, const RunIdentity& run) {
  const Context& context = environment.context;
  TargetTable target(environment, options.target);
  const std::vector<std::string> identifier = target.identifier_names();
  const WriteMode mode = options.target.write.value_or(identifier.empty() ? WriteMode::Append : WriteMode::Upsert);
  check_write_mode(target, mode, identifier);

  const commit::PipelineState* previous = target.state().find(run.pipeline);
  Intent intent{.ownership = {.whole_table = mode == WriteMode::Sync}};
  if (previous != nullptr) {
    intent.state = {.offsets = previous->offsets, .is_doubtful = previous->is_doubtful};
  }
  std::vector<std::string> files = options.files;
  std::optional<FileLedger> ledger;
  if (mode == WriteMode::Append) {
    ledger.emplace(target.table(), commit::find_offset<commit::FilesOffset>(previous, kFilesSource));
    files = take_new_files(context, options, *ledger);
    if (intent.state.is_doubtful && files.size() < options.files.size()) {
      context.events.warn(
          "The history of {} was rolled back or has expired, so it may no longer hold the skipped files",
          target.name());
    }
    if (files.empty()) {
      return std::vector{unchanged(target)};
    }
  }

  engine::BadRows quarantine(context);
  sources::FileOptions file_options = file_options_for(target, identifier, options.columns);
  file_options.text = options.text;
  if (options.quarantine_bad_rows) {
    file_options.on_bad_row = [&](sources::BadRow row) { quarantine.add(std::move(row)); };
    file_options.bad_row_names = full_paths_of(files);
  }
  const auto source = sources::open_files(context, files, std::move(file_options));
  const sources::Evidence& evidence = source->evidence();
  if (changes_nothing(evidence, target, mode, options)) {
    tell_of_no_rows(context, target);
    return std::vector{unchanged(target)};
  }
  const exec::RowSourcePtr rows =
      evidence.is_empty ? no_rows_like(*source, [](const std::string&) { return false; }) : source;
  target.shape_for(*rows->schema(), identifier, mode == WriteMode::Upsert);
  warn_of_untyped(context, target, evidence.untyped);
  Journal journal(context, run, target, iceberg::serialize_schema(target.schema()));
  begin_load(environment, run, options, files, ledger, journal);
  environment.engine->work_for({.home = [&] { return target.home(); }, .log = &journal});
  intent.consults_history = mode == WriteMode::Upsert;
  intent.changes = new_changes(environment, target, merge_rules_for(target, mode), rows->estimated_rows(), &journal);
  naming_target(target.name(), [&] { intent.changes->add(target.fit(rows)); });
  environment.engine->collect_bad_rows(quarantine);
  if (ledger) {
    intent.state.offsets[kFilesSource] = ledger->store(context, target.table());
    intent.moves_state = true;
  } else if (mode == WriteMode::Sync) {
    // What was appended is gone, so it may be appended again.
    intent.moves_state = !std::exchange(intent.state, {}).offsets.empty();
  }
  intent.state.logic = sequence_to_record(context, target, mode, previous);

  const std::int64_t good_rows = intent.changes->row_count();
  Publication publication = naming_target(target.name(), [&] {
    return Publication(environment, run, target, std::move(intent), nullptr, &quarantine, good_rows);
  });
  std::vector<commit::Participant> participants;
  publication.join(participants);
  if (!commit::publish(
          context, {.pipeline = run.pipeline, .id = run.id, .before_publishing = [&] { return journal.claim_files(); }},
          participants)) {
    return std::nullopt;
  }
  environment.engine->clear();
  journal.clear();
  TargetResult result = publication.result(participants);
  result.is_resumed = journal.has_reused_work();
  if (mode == WriteMode::Sync) {
    result.recompute_reason = "a sync compares the whole table";
  }
  return std::vector{result};
}

}  // namespace

RunResult load(const Environment& environment, const LoadOptions& options) {
  RunResult result = run_to_the_end(environment, kLoadPipeline, [&](const RunIdentity& run) {
    const Environment own = for_one_run(environment);
    return unless_work_is_lost(own, [&] { return attempt_load(own, options, run); });
  });
  result.pipeline = "load";
  result.is_load = true;
  return result;
}

}  // namespace floeline::pipeline
