#include "cli/views/status_views.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cli/views/views.h"
#include "observability/times.h"

namespace floeline::cli {
namespace {

using observability::format_duration;
using Cells = std::vector<std::string>;

std::string in_words(std::string_view code) {
  std::string words(code);
  std::ranges::replace(words, '_', ' ');
  return words;
}

std::string time_ago(std::int64_t time_ms, std::int64_t now_ms) {
  return now_ms - time_ms < 1000 ? "just now" : format_duration(now_ms - time_ms) + " ago";
}

void add_aligned(std::span<const Cells> rows, std::vector<std::string>& lines) {
  std::vector<std::size_t> widths;
  for (const Cells& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], row[i].size());
    }
  }
  for (const Cells& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      line += fmt::format("  {:<{}}", row[i], widths[i]);
    }
    lines.push_back(line.erase(line.find_last_not_of(' ') + 1));
  }
}

Cells lag_row(std::string role, const observability::Lag& lag, std::int64_t now_ms) {
  std::string state = lag.note.empty() ? "caught up" : lag.note;
  if (lag.error) {
    state = "unknown: " + observability::headline_of(*lag.error);
  } else if (lag.pending > 0) {
    state = fmt::format("{} behind, {} waiting{}", format_duration(lag.age_ms(now_ms)),
                        format_count(lag.pending, lag.unit), lag.note.empty() ? "" : "; " + lag.note);
  }
  const std::string address = lag.name.contains(lag.address) ? "" : fmt::format(" ({})", printable(lag.address));
  return {std::move(role), printable(lag.name) + address, std::move(state)};
}

Cells target_row(const observability::TargetStatus& target, std::int64_t now_ms) {
  std::string state = target.exists ? "empty" : "not created yet";
  if (target.updated_ms) {
    state = "updated " + time_ago(*target.updated_ms, now_ms);
  }
  if (target.data_files && target.size_bytes) {
    state += fmt::format(", {} in {}", format_bytes(*target.size_bytes),
                         format_count(*target.data_files + target.delete_files.value_or(0), "file"));
  }
  if (!target.staged_run.empty()) {
    state += fmt::format("; run {} waits for floeline publish", printable(target.staged_run));
  }
  return {"target", printable(target.table), std::move(state)};
}

Cells run_row(const observability::RunRecord& run, std::int64_t now_ms) {
  std::string outcome = in_words(run.outcome);
  for (const pipeline::AuditResult& audit : run.audits) {
    outcome += audit.outcome == "waived" ? ", waived " + printable(audit.name) : "";
  }
  return {"run   ",
          printable(run.run_id),
          time_ago(run.ended_ms(), now_ms),
          outcome,
          run.duration_ms ? "in " + format_duration(*run.duration_ms) : "",
          tally_of(run.counts, run.quarantined)};
}

std::string indented(const std::string& text) { return "    " + join(split(text, '\n'), "\n    "); }

}  // namespace

std::string as_text(const observability::PipelineStatus& status) {
  const std::int64_t now_ms = status.measured_ms;
  std::vector<std::string> lines = {fmt::format("{}: {}", status.name, in_words(status.state()))};
  std::vector<Cells> parts;
  for (const observability::Lag& lag : status.sources) {
    parts.push_back(lag_row("source", lag, now_ms));
  }
  for (const observability::TargetStatus& target : status.targets) {
    parts.push_back(target_row(target, now_ms));
    for (const observability::Lag& lag : target.sinks) {
      parts.push_back(lag_row("sink", lag, now_ms));
    }
  }
  add_aligned(parts, lines);
  parts.clear();
  for (const observability::RunRecord& run : status.runs) {
    parts.push_back(run_row(run, now_ms));
  }
  add_aligned(parts, lines);
  if (!status.rolled_back_to.empty()) {
    lines.push_back(fmt::format("  It was rolled back to run {}, and waits for: floeline run {} --resume",
                                printable(status.rolled_back_to), shell_word(status.file)));
  }
  if (const observability::RunRecord* failure = status.last_failure()) {
    const bool is_current = failure == &status.runs.front();
    lines.push_back(fmt::format("  last failure, {}{}:", time_ago(failure->ended_ms(), now_ms),
                                is_current ? "" : ", since put right"));
    lines.push_back(indented(is_current ? failure->error->message() : observability::headline_of(*failure->error)));
    if (is_current && !failure->error->hint().empty()) {
      lines.push_back(indented("hint: " + failure->error->hint()));
    }
  }
  return join(lines, "\n");
}

std::string as_json(const observability::PipelineStatus& status) {
  return dump_json(observability::status_json(status));
}

}  // namespace floeline::cli
