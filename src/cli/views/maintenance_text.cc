#include <algorithm>

#include "base/text.h"
#include "cli/views/maintenance_views.h"

namespace floeline::cli {
namespace {

using maintenance::Step;

constexpr const char* kNothingToDo = "nothing to do";

std::string step_text(const maintenance::CompactionResult& result, bool /*is_dry_run*/) {
  if (result.partitions == 0) {
    return kNothingToDo;
  }
  return fmt::format("{} and {} ({}) into {} ({}), in {}", format_count(result.data_files_removed, "data file"),
                     format_count(result.delete_files_removed, "delete file"), format_bytes(result.bytes_removed),
                     format_count(result.data_files_added, "file"), format_bytes(result.bytes_added),
                     format_count(result.partitions, "partition"));
}

std::string step_text(const maintenance::IndexResult& result, bool is_dry_run) {
  if (result.segments_added + result.segments_removed == 0) {
    return kNothingToDo;
  }
  return fmt::format("{} and {} ({}) into {}{}", format_count(result.rows_indexed, "new row"),
                     format_count(result.segments_removed, "segment"), format_bytes(result.bytes_removed),
                     format_count(result.segments_added, "segment"),
                     is_dry_run ? "" : fmt::format(" ({})", format_bytes(result.bytes_added)));
}

std::string step_text(const maintenance::ManifestResult& result, bool is_dry_run) {
  if (result.manifests_removed == 0) {
    return kNothingToDo;
  }
  return fmt::format("{} ({}) into {}{}, beside {} untouched", format_count(result.manifests_removed, "manifest"),
                     format_bytes(result.bytes_removed), format_count(result.manifests_added),
                     is_dry_run ? "" : fmt::format(" ({})", format_bytes(result.bytes_added)),
                     format_count(result.manifests_kept));
}

std::string step_text(const maintenance::ExpiryResult& result, bool /*is_dry_run*/) {
  std::vector<std::string> parts;
  if (result.snapshots > 0) {
    parts.push_back(fmt::format("{}, with {} ({}) and {}", format_count(result.snapshots, "snapshot"),
                                format_count(result.content_files, "data or delete file"),
                                format_bytes(result.content_bytes), format_count(result.snapshot_files, "other file")));
  }
  if (!result.refs.empty()) {
    parts.push_back(
        fmt::format("{} ({})", format_count(std::ssize(result.refs), "ref"), printable(join(result.refs), 400)));
  }
  if (result.metadata_files > 0) {
    parts.push_back(format_count(result.metadata_files, "old metadata file"));
  }
  if (result.foreign_files > 0) {
    parts.push_back(fmt::format("not {} outside the table's folders", format_count(result.foreign_files, "file")));
  }
  return parts.empty() ? kNothingToDo : join(parts, "; ");
}

std::string step_text(const maintenance::OrphanResult& result, bool is_dry_run) {
  if (result.files == 0) {
    return kNothingToDo;
  }
  std::string text = fmt::format("{} ({})", format_count(result.files, "file"), format_bytes(result.bytes));
  if (is_dry_run) {
    for (const std::string& location : result.examples) {
      text += "\n    " + printable(location, 500);
    }
    text += result.files > std::ssize(result.examples) ? "\n    …" : "";
  }
  return text;
}

void add_worst_partitions(std::span<const maintenance::PartitionHealth> partitions, std::vector<std::string>& lines) {
  constexpr const char* kRow = "  {:>10}  {:>10}  {:>12}  {:>10}  {}";
  lines.emplace_back("\nWorst partitions");
  lines.push_back(fmt::format(kRow, "data files", "small", "delete files", "size", "partition"));
  for (const maintenance::PartitionHealth& partition : partitions) {
    lines.push_back(fmt::format(kRow, format_count(partition.data_files), format_count(partition.small_files),
                                format_count(partition.delete_files), format_bytes(partition.data_bytes),
                                partition.name.empty() ? "(unpartitioned)" : printable(partition.name, 200)));
  }
}

}  // namespace

std::string as_text(const maintenance::MaintenanceResult& result) {
  const std::string_view done = result.outcome() == "maintained" ? "maintained" : kNothingToDo;
  std::vector<std::string> lines = {fmt::format(
      "{}: {}", result.table,
      result.error        ? "failed"
      : result.is_dry_run ? "a dry run, which changed nothing"
                          : fmt::format("{} in {:.2f} s", done, static_cast<double>(result.duration_ms) / 1000))};
  const auto add = [&](Step step, const auto& part) {
    if (part) {
      lines.push_back(fmt::format("  {}: {}", to_string(step), step_text(*part, result.is_dry_run)));
    } else if (result.skipped.contains(step)) {
      lines.push_back(fmt::format("  {}: skipped: {}", to_string(step), result.skipped.at(step)));
    }
  };
  if (result.changed_properties) {
    lines.emplace_back("  properties: set for the chosen statistics and manifests");
  }
  add(Step::Compact, result.compaction);
  add(Step::Index, result.index);
  add(Step::Manifests, result.manifests);
  add(Step::Expire, result.expiry);
  add(Step::Orphans, result.orphans);
  return join(lines, "\n");
}

std::string as_text(const app::DoctorReport& report) {
  const maintenance::Diagnosis& diagnosis = report.diagnosis;
  const maintenance::PartitionHealth& totals = diagnosis.totals;
  std::vector<std::string> lines = {
      fmt::format("{}: {}", diagnosis.table,
                  diagnosis.findings.empty() ? "healthy" : format_count(std::ssize(diagnosis.findings), "finding")),
      fmt::format("  data       {} ({} small), {}, {}, in {}", format_count(totals.data_files, "file"),
                  format_count(totals.small_files), format_bytes(totals.data_bytes), format_count(totals.rows, "row"),
                  format_count(diagnosis.partitions, "partition")),
      fmt::format("  deletes    {} ({} dangling), {}", format_count(totals.delete_files, "file"),
                  format_count(totals.dangling_delete_files), format_count(totals.deletes, "record")),
      fmt::format("  manifests  {}, {}, with statistics for {}", format_count(diagnosis.manifests, "file"),
                  format_bytes(diagnosis.manifest_bytes), format_count(diagnosis.stats_columns, "column")),
      fmt::format("  metadata   {}, format v{}, {}, {}", format_bytes(diagnosis.metadata_json_bytes),
                  diagnosis.format_version, format_count(diagnosis.snapshots, "snapshot"),
                  format_count(diagnosis.refs, "ref"))};
  for (const maintenance::IndexHealth& index : diagnosis.indexes) {
    lines.push_back(fmt::format("  index      on {}: {}, {}, covering {} of {}", printable(join(index.columns)),
                                format_count(index.segments, "segment"), format_bytes(index.bytes),
                                format_count(index.covered_rows),
                                format_count(index.covered_rows + index.uncovered_rows, "row")));
  }
  if (!diagnosis.worst_partitions.empty()) {
    add_worst_partitions(diagnosis.worst_partitions, lines);
  }
  for (const maintenance::Finding& finding : diagnosis.findings) {
    lines.push_back("\n" + finding.problem);
    if (!finding.flags.empty()) {
      lines.push_back(fmt::format("  {} {}", report.command, finding.flags));
    }
    if (!finding.advice.empty()) {
      lines.push_back("  " + finding.advice);
    }
  }
  return join(lines, "\n");
}

std::string as_text(const app::RelocateReport& report) {
  std::vector<std::string> lines;
  for (const auto& [table, move, files] : report.tables) {
    lines.push_back(
        fmt::format("{}: relocated from {} to {}; {} rewritten{}", table, move.from, move.to,
                    format_count(files.rewritten_files, "file"),
                    files.copied_files > 0 ? fmt::format(", {} copied", format_count(files.copied_files)) : ""));
  }
  return lines.empty() ? "Nothing to relocate" : join(lines, "\n");
}

}  // namespace floeline::cli
