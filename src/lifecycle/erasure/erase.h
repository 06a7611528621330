#pragma once

#include "lifecycle/report.h"
#include "pipeline/environment.h"
#include "sinks/report.h"
#include "sinks/sink.h"

// A deletion that leaves no copy. docs/erasure.md says where copies are, and why the steps come in their order.

namespace floeline::lifecycle {

struct EraseCommand {
  config::TableRef table;
  std::string where;
  /// Pipeline files, or folders of them.
  std::vector<std::string> downstream;
  /// As pipeline::RunOptions::waived.
  std::vector<std::string> waived;
  Consent consent = Consent::None;
};

struct ErasedFrom {
  std::string table;
  /// Those that it held. The rows that it had deleted already are not counted.
  std::int64_t rows = 0;
  std::int64_t files_rewritten = 0;
  std::int64_t snapshots = 0;
  std::int64_t files_deleted = 0;
  std::int64_t index_segments = 0;
  std::int64_t run_records = 0;

  [[nodiscard]] bool empty() const {
    return rows + files_rewritten + snapshots + files_deleted + index_segments + run_records == 0;
  }
};

/// It holds no value and no file's path, which may have one.
struct EraseReport {
  std::string table;
  /// Otherwise it says what would be done, as far as can be told before the pipelines have run.
  bool is_done = false;
  /// False if a copy stays in an Iceberg table, and the user can do something about that.
  bool is_complete = true;
  std::vector<ErasedFrom> tables;
  std::vector<std::string> pipelines;
  std::vector<sinks::Report> sinks;
  std::vector<std::string> beyond_reach;
};

/// `pipelines` are those of `command.downstream`, in dependency order. After any failure, the same command finishes.
EraseReport erase(const pipeline::Environment& environment, const EraseCommand& command,
                  std::span<const config::Pipeline> pipelines, const sinks::Opener& open_sink = sinks::open_sink);

}  // namespace floeline::lifecycle
