#include <algorithm>

#include "base/text.h"
#include "cli/views/views.h"
#include "observability/times.h"

namespace floeline::cli {
namespace {

std::string tally(std::initializer_list<std::pair<std::int64_t, std::string_view>> counts) {
  std::vector<std::string> parts;
  for (const auto& [count, what] : counts) {
    if (count > 0) {
      parts.push_back(fmt::format("{} {}", format_count(count), what));
    }
  }
  return join(parts);
}

std::string target_line(const pipeline::TargetResult& target, bool is_of_pipeline) {
  std::string line = tally_of(target.counts, target.quarantined);
  if (is_of_pipeline && !target.is_published && !target.snapshot_id) {
    line =
        target.awaits_records ? "waiting for a record to create it from" : "waiting, as no file matches its source yet";
  } else if (line.empty()) {
    line = target.is_published || target.branch ? "no rows changed" : "up to date";
  }
  if (is_of_pipeline && (target.is_published || target.recompute_reason)) {
    line += target.recompute_reason ? fmt::format(" (recomputed: {})", *target.recompute_reason) : " (incremental)";
  }
  if (target.branch) {
    line += fmt::format("; waiting on the branch {}", *target.branch);
  }
  if (target.quarantined > 0) {
    line += fmt::format("; see {}_quarantine", target.table);
  }
  return fmt::format("  {}: {}", target.table, line);
}

std::string sink_line(const sinks::Report& sink) {
  const std::string sent = tally({{sink.upserted, "upserted"}, {sink.deleted, "deleted"}, {sink.skipped, "skipped"}});
  const std::string_view state = sink.is_current ? "up to date" : sink.error ? "behind" : "catching up";
  return fmt::format("  to {}: {}{}{}", printable(sink.sink, 300), sent, sent.empty() ? "" : "; ", state);
}

/// The outcome for the targets alone. Each sink gets a line of its own.
std::string headline(pipeline::RunResult result) {
  const std::string idle = result.is_news() ? "nothing to publish" : "nothing to do";
  result.sinks.clear();
  if (result.replayed) {
    return *result.replayed == 0 ? "nothing to replay"
                                 : "tried " + format_count(*result.replayed, "quarantined record");
  }
  if (result.outcome() == "up_to_date") {
    return result.rolled_back_to ? "found already rolled back to run " + *result.rolled_back_to : idle;
  }
  if (result.rolled_back_to) {
    return "rolled back to run " + *result.rolled_back_to;
  }
  return fmt::format("{}{}{}", result.is_resumed() ? "resumed and " : "", result.outcome(),
                     result.is_load ? "" : " run " + result.run_id);
}

/// The time of each stage. Those that took 5% of the run or less are summed as "the rest".
std::string stages_line(const pipeline::RunResult& result) {
  std::vector<std::string> parts;
  std::int64_t rest_ms = 0;
  for (const pipeline::StageTime& stage : result.stages) {
    if (stage.duration_ms * 20 > result.duration_ms) {
      parts.push_back(fmt::format("{} {}", to_lower(stage.name), observability::format_duration(stage.duration_ms)));
    } else {
      rest_ms += stage.duration_ms;
    }
  }
  if (rest_ms > 0) {
    parts.push_back("the rest " + observability::format_duration(rest_ms));
  }
  return "  time: " + join(parts);
}

std::string snapshot_text(std::optional<iceberg::SnapshotId> id) {
  return id ? fmt::format("snapshot {}", *id) : "the empty table";
}

void add_source_lines(const sources::Explanation& source, const pipeline::TargetExplanation& target,
                      std::vector<std::string>& lines) {
  const std::string size = fmt::format("{}, {}", format_count(source.files, "file"), format_bytes(source.bytes));
  const bool reads_by_keys = !target.operators.empty() && target.strategy == "incremental";
  std::string read = "nothing new";
  if (source.read == "changes") {
    read = fmt::format("changes from {} to {}, in {}", snapshot_text(source.from_snapshot),
                       snapshot_text(source.to_snapshot), size);
  } else if (source.read == "whole") {
    read = fmt::format("{}, at {}: up to {}", reads_by_keys ? "the rows that changes meet" : "whole",
                       snapshot_text(source.to_snapshot), size);
  } else if (source.records.value_or(0) > 0) {
    read = "up to " + format_count(*source.records, "record");
  } else if (source.read != "nothing") {
    read = source.files > 0 ? size : "new " + source.read;
  }
  const std::string origin = source.origin == source.name ? "" : fmt::format(" ({})", source.origin);
  lines.push_back(fmt::format("    {}{}: {}", source.name, origin, read));
  if (!source.scope.empty() && target.operators.empty()) {
    lines.push_back(
        fmt::format("      a change recomputes only the rows that share its {}", printable(join(source.scope), 200)));
  }
  if (!source.obstacle.empty()) {
    lines.push_back("      a change recomputes everything: " + source.obstacle);
  }
  if (!source.remedy.empty()) {
    lines.push_back("      to make it incremental: " + source.remedy);
  }
}

void add_operator_lines(const pipeline::TargetExplanation& target, std::vector<std::string>& lines) {
  if (!target.why_no_deltas.empty()) {
    lines.push_back("    not kept from deltas: " + printable(target.why_no_deltas, 300));
  }
  if (!target.operators.empty()) {
    lines.push_back(target.recompute_bytes == 0
                        ? "    deltas:"
                        : fmt::format("    deltas, where a recompute reads {}:", format_bytes(target.recompute_bytes)));
  }
  for (const deltas::OperatorExplanation& op : target.operators) {
    std::string line = fmt::format("{:{}}{}{}: {}", "", 6 + (2 * op.depth), op.name,
                                   op.source.empty() ? "" : " " + op.source, op.is_repeated ? "as above" : op.rule);
    if (op.stored_rows) {
      line += fmt::format(" ({} stored)", format_count(*op.stored_rows, "row"));
    }
    if (op.most_bytes.value_or(0) > 0) {
      line += fmt::format(" (reads up to {})", format_bytes(*op.most_bytes));
    }
    lines.push_back(std::move(line));
  }
}

}  // namespace

std::string tally_of(const data::ChangeCounts& counts, std::int64_t quarantined) {
  return tally({{counts.inserted, "inserted"},
                {counts.updated, "updated"},
                {counts.deleted, "deleted"},
                {quarantined, "quarantined"}});
}

std::string as_text(const pipeline::RunResult& result) {
  if (result.error) {
    return fmt::format("{}: {}", result.pipeline,
                       result.outcome() == "audit_failed" ? "stopped by an audit" : "failed");
  }
  std::vector<std::string> lines = {fmt::format("{}: {} in {:.2f} s, {} read", result.pipeline, headline(result),
                                                static_cast<double>(result.duration_ms) / 1000,
                                                format_bytes(result.data_bytes_read))};
  for (const pipeline::TargetResult& target : result.targets) {
    lines.push_back(target_line(target, !result.is_load && !result.rolled_back_to));
  }
  std::ranges::transform(result.sinks, std::back_inserter(lines), sink_line);
  if (result.stages.size() > 1) {
    lines.push_back(stages_line(result));
  }
  if (result.rolled_back_to) {
    lines.emplace_back("It is paused until you run it with --resume.");
  }
  return join(lines, "\n");
}

std::string as_text(const PlanReport& report) {
  std::vector<std::string> lines = {report.pipeline};
  for (const pipeline::TargetExplanation& target : report.targets) {
    const std::string manner =
        target.mode ? fmt::format(" ({}{})", *target.mode, target.creates_table ? ", new" : "") : "";
    lines.push_back(fmt::format("  {}{}: {}{}", target.table, manner,
                                target.strategy == "up_to_date" ? "up to date" : target.strategy,
                                target.reason.empty() ? "" : ", because " + target.reason));
    if (!target.remedy.empty() &&
        !std::ranges::contains(target.sources, target.remedy, &sources::Explanation::remedy)) {
      lines.push_back("    to make it incremental: " + target.remedy);
    }
    for (const std::string& change : target.schema_changes) {
      lines.push_back("    schema: " + printable(change, 200));
    }
    for (const std::string& change : target.layout_changes) {
      lines.push_back("    layout: " + printable(change, 200));
    }
    for (const sources::Explanation& source : target.sources) {
      add_source_lines(source, target, lines);
    }
    add_operator_lines(target, lines);
  }
  return join(lines, "\n");
}

std::string as_text(const VerifyReport& report) {
  std::vector<std::string> lines;
  for (const pipeline::Verification& target : report.targets) {
    const data::ChangeCounts& counts = target.differences;
    if (target.skipped) {
      lines.push_back(fmt::format("{}: cannot be verified: {}", target.table, *target.skipped));
    } else if (counts.total() == 0) {
      lines.push_back(fmt::format("{}: equal to its query", target.table));
    } else {
      lines.push_back(
          fmt::format("{}: differs from its query: {}. Some of the changes that would mend it:\n{}", target.table,
                      tally({{counts.inserted, "missing"}, {counts.updated, "different"}, {counts.deleted, "extra"}}),
                      target.sample));
    }
  }
  return join(lines, "\n");
}

std::string as_text(const DiffReport& report) {
  std::vector<std::string> lines;
  for (const env::TableDiff& target : report.targets) {
    lines.push_back(fmt::format("{}: {} {}", target.env_table,
                                target.is_new      ? "production has no"
                                : target.differs() ? "differs from"
                                                   : "equal to",
                                target.table));
    for (const auto& [verb, columns] : {std::pair{"added", &target.added_columns},
                                        {"removed", &target.removed_columns},
                                        {"retyped", &target.retyped_columns}}) {
      if (!columns->empty()) {
        lines.push_back(fmt::format("  columns {}: {}", verb, printable(join(*columns), 2000)));
      }
    }
    if (target.rows.total() > 0) {
      lines.push_back(fmt::format("  rows: {}{}{}", tally_of(target.rows, 0),
                                  target.sample.empty() ? "" : ", such as\n", target.sample));
    }
  }
  return join(lines, "\n");
}

std::string as_text(const TestReport& report) {
  const std::string title = fmt::format("{}: {}", report.pipeline, printable(report.name, 200));
  return report.failure ? fmt::format("FAIL {}\n     {}", title, join(split(*report.failure, '\n'), "\n     "))
                        : "ok   " + title;
}

std::string as_text(const ExportReport& report) {
  return fmt::format("Wrote {} to {}", format_count(report.rows, "row"), report.file);
}

std::string as_text(const InitReport& report) {
  return fmt::format(
      "Wrote {}\n\nNext:\n{}  floeline run pipelines\n  floeline sql \"SELECT * FROM analytics.channels\"\n"
      "Then add a file to incoming/ and run it again.",
      join(report.files), report.folder == "." ? "" : fmt::format("  cd {}\n", shell_word(report.folder)));
}

}  // namespace floeline::cli
