#include "pipeline/load.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <ranges>

#include <arrow/type.h>

#include "base/text.h"
#include "exec/reshape.h"
#include "iceberg/metadata/metadata_json.h"
#include "pipeline/retry.h"
#include "sources/files/file_columns.h"
#include "sources/files/file_ledger.h"
#include "pipeline/journal.h"
#include "pipeline/naming_target.h"
#include "pipeline/publish/publication.h"
#include "pipeline/modes/write_mode.h"

namespace floeline::pipeline {
namespace {

using config::WriteMode;

constexpr const char* kFilesSource = "files";

/// Whether main is known to have been rolled back to before every load, since its whole history survives.
bool predates_loads(const TargetTable& target) {
  const std::vector<const iceberg::Snapshot*> ancestry = target.table().metadata->ancestry(target.head());
  const iceberg::Snapshot* oldest = ancestry.back();
  const bool has_state = std::ranges::any_of(
      ancestry, [](const iceberg::Snapshot* snapshot) { return snapshot->summary.contains(commit::kStateKey); });
  return !target.holds_rows() || (!has_state && !oldest->parent_id && oldest->sequence_number <= 1);
}

/// The files to append, with the state that then records them.
std::vector<std::string> take_new_files(const Context& context, const LoadOptions& options, const TargetTable& target,
                                        bool is_doubtful, FileLedger& ledger) {
  std::vector<std::string> fresh = ledger.take(context, options.files);
  const auto distinct_files = [&] { return FileLedger(target.table(), nullptr).take(context, options.files).size(); };
  if (is_doubtful && !options.again && fresh.size() < distinct_files()) {
    throw Error(ErrorKind::Config,
                "Some of these files were appended to {} before, but its history was rolled back or has expired since, "
                "so there is no telling whether it still holds them",
                target.name())
        .with_hint("If it does, skip them with --adopt mirror. If not, append them with --again.");
  }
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

/// The columns of a part that its files have.
exec::RowSourcePtr own_columns_of(const FilePart& part) {
  std::vector<int> columns;
  for (int column = 0; column < part.rows->schema()->num_fields(); ++column) {
    if (!std::ranges::contains(part.lacked, part.rows->schema()->field(column)->name())) {
      columns.push_back(column);
    }
  }
  return exec::select_columns(part.rows, std::move(columns));
}

/// An upsert takes the parts in turn, as if each were loaded by itself.
void add_rows(const TargetTable& target, const exec::RowSourcePtr& rows, std::span<const FilePart> parts,
              engine::Changes& changes) {
  if (target.lacked_by_part().size() <= 1) {
    changes.add(target.fit(rows));
    return;
  }
  for (std::size_t part = 0; part < parts.size(); ++part) {
    changes.add(target.fit(own_columns_of(parts[part]), part));
  }
}

/// Files with no rows can still empty a table, or give it declared columns.
bool changes_nothing(const formats::Evidence& evidence, const TargetTable& target, WriteMode mode,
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
    parts[i] = ledger ? ledger->content_of(files[i]) : formats::content_fingerprint(context.pool, files[i]).hex();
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
  config::Target config = options.target;
  TargetTable target(environment, config);
  const std::vector<std::string> identifier = target.identifier_names();
  const WriteMode mode = options.target.write.value_or(identifier.empty() ? WriteMode::Append : WriteMode::Upsert);
  check_write_mode(target, mode, identifier);
  target.write_as({.name = run.pipeline, .mode = mode, .replaces_rules = options.replaces_rules}, config);

  const commit::PipelineState* previous = target.state().find(run.pipeline);
  if (previous != nullptr && previous->is_doubtful && predates_loads(target)) {
    previous = nullptr;
  }
  Intent intent{.ownership = {.whole_table = mode == WriteMode::Sync}};
  if (previous != nullptr) {
    intent.state = {.offsets = previous->offsets, .is_doubtful = previous->is_doubtful && !options.trusts_mirror};
  }
  std::vector<std::string> files = options.files;
  std::optional<FileLedger> ledger;
  if (mode == WriteMode::Append) {
    ledger.emplace(target.table(), commit::find_offset<commit::FilesOffset>(previous, kFilesSource));
    files = take_new_files(context, options, target, intent.state.is_doubtful, *ledger);
    if (files.empty()) {
      return std::vector{unchanged(target)};
    }
  }

  engine::BadRows quarantine(context);
  formats::FileOptions file_options = file_options_for(target, identifier, options.columns);
  file_options.text = options.text;
  file_options.stored_types_win = mode == WriteMode::Sync && file_options.may_promote;
  if (options.quarantine_bad_rows) {
    file_options.on_bad_row = [&](formats::BadRow row) { quarantine.add(std::move(row)); };
    file_options.bad_row_names = full_paths_of(files);
  }
  const auto source = formats::open_files(context, files, std::move(file_options));
  const formats::Evidence& evidence = source->evidence();
  if (changes_nothing(evidence, target, mode, options)) {
    tell_of_no_rows(context, target);
    return std::vector{unchanged(target)};
  }
  const exec::RowSourcePtr rows =
      evidence.is_empty ? no_rows_like(*source, [](const std::string&) { return false; }) : source;
  refuse_guessed_text_sequence(target, *source, options.columns);
  const std::vector<FilePart> parts = parts_of(source, target.stored_fields());
  target.expect_lacking({std::from_range, parts | std::views::transform(&FilePart::lacked)});
  target.shape_for(*rows->schema(), identifier, mode == WriteMode::Upsert);
  warn_of_untyped(context, target, evidence.untyped);
  Journal journal(context, run, target,
                  fmt::format("{} {} {}", iceberg::serialize_schema(target.schema()), target.sequence().value_or(-1),
                              config.patches));
  begin_load(environment, run, options, files, ledger, journal);
  environment.engine->work_for({.home = [&] { return target.home(); }, .log = &journal});
  intent.consults_history = mode == WriteMode::Upsert;
  intent.changes = new_changes(environment, target, merge_rules_for(target, mode), rows->estimated_rows(), &journal);
  naming_target(target.name(), [&] { add_rows(target, rows, parts, *intent.changes); });
  environment.engine->collect_bad_rows(quarantine);
  if (ledger) {
    intent.state.offsets[kFilesSource] = ledger->store(context, target.table());
    intent.moves_state = true;
  } else if (mode == WriteMode::Sync) {
    // What was appended is gone, so it may be appended again.
    intent.moves_state = !std::exchange(intent.state, {}).offsets.empty();
  }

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
