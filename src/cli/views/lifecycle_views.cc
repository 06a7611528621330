#include "cli/views/lifecycle_views.h"

#include <nlohmann/json.hpp>

#include "base/json/json.h"
#include "base/text.h"

namespace floeline::cli {
namespace {

std::string erased_line(const lifecycle::ErasedFrom& from, bool is_done) {
  std::vector<std::string> parts;
  for (const auto& [count, noun, verb] : {std::tuple{from.rows, "row", "removed"},
                                          {from.files_rewritten, "file", "rewritten"},
                                          {from.snapshots, "snapshot", "expired"},
                                          {from.files_deleted, "file", "deleted"},
                                          {from.index_segments, "index segment", "replaced"},
                                          {from.run_records, "run record", "cleared"}}) {
    if (count > 0) {
      parts.push_back(fmt::format("{} {}{}", format_count(count, noun), is_done ? "" : "to be ", verb));
    }
  }
  return fmt::format("  {}: {}", from.table, join(parts));
}

}  // namespace

std::string as_text(const lifecycle::Report& report) {
  std::vector<std::string> lines = {fmt::format("{}: {}", report.table,
                                                report.changes.empty() ? "nothing to change"
                                                : report.is_done       ? report.verb
                                                                       : "would be " + report.verb)};
  for (const std::string& change : report.changes) {
    lines.push_back("  " + printable(change, 400));
  }
  lines.append_range(report.notes);
  return join(lines, "\n");
}

std::string as_text(const lifecycle::EraseReport& report) {
  std::vector<std::string> lines = {fmt::format("{}: {}", report.table,
                                                report.tables.empty() ? "no such rows were found"
                                                : !report.is_done     ? "would be erased from"
                                                : report.is_complete  ? "erased"
                                                                      : "erased, but not from everywhere")};
  for (const lifecycle::ErasedFrom& from : report.tables) {
    lines.push_back(erased_line(from, report.is_done));
  }
  if (!report.pipelines.empty()) {
    lines.push_back(fmt::format("  pipelines {}: {}",
                                report.is_done ? "run" : "to be run, whose tables lose the snapshots that saw the rows",
                                join(report.pipelines)));
  }
  for (const sinks::Report& sink : report.sinks) {
    lines.push_back(fmt::format("  to {}: {} deleted, {} upserted", printable(sink.sink, 300),
                                format_count(sink.deleted), format_count(sink.upserted)));
  }
  if (!report.beyond_reach.empty()) {
    lines.emplace_back("Beyond its reach:");
  }
  for (const std::string& place : report.beyond_reach) {
    lines.push_back("  " + place);
  }
  return join(lines, "\n");
}

std::string as_json(const lifecycle::Report& report) {
  return dump_json({{"table", report.table},
                    {"outcome", report.changes.empty() ? "up_to_date"
                                : report.is_done       ? report.verb
                                                       : "planned"},
                    {"changes", report.changes},
                    {"notes", report.notes}});
}

std::string as_json(const lifecycle::EraseReport& report) {
  Json json = {{"table", report.table},
               {"outcome", report.is_done ? "erased" : "planned"},
               {"complete", report.is_complete},
               {"tables", Json::array()},
               {"pipelines", report.pipelines},
               {"sinks", Json::array()},
               {"beyond_reach", report.beyond_reach}};
  for (const lifecycle::ErasedFrom& from : report.tables) {
    json["tables"].push_back({{"table", from.table},
                              {"rows", from.rows},
                              {"files_rewritten", from.files_rewritten},
                              {"snapshots_expired", from.snapshots},
                              {"files_deleted", from.files_deleted},
                              {"index_segments", from.index_segments},
                              {"run_records", from.run_records}});
  }
  for (const sinks::Report& sink : report.sinks) {
    json["sinks"].push_back(
        {{"sink", sink.sink}, {"table", sink.table}, {"upserted", sink.upserted}, {"deleted", sink.deleted}});
  }
  return dump_json(json);
}

}  // namespace floeline::cli
