#pragma once

// Each result as text for people, and as one line of JSON. Neither ends in a newline.

#include "app/project/project_commands.h"
#include "pipeline/checks/verify.h"
#include "pipeline/plan/explain.h"

namespace floeline::cli {

using app::DiffReport;
using app::PlanReport;
using app::TestReport;
using app::VerifyReport;

struct ExportReport {
  std::string file;
  std::int64_t rows = 0;
  std::int64_t data_bytes_read = 0;
};

struct InitReport {
  std::string folder;
  std::vector<std::string> files;
};

/// "3 inserted, 1 deleted", leaving out what is zero.
std::string tally_of(const data::ChangeCounts& counts, std::int64_t quarantined);

/// A run's error is not part of its text: that goes to standard error.
std::string as_text(const pipeline::RunResult& result);
std::string as_text(const PlanReport& report);
std::string as_text(const VerifyReport& report);
std::string as_text(const TestReport& report);
std::string as_text(const DiffReport& report);
std::string as_text(const ExportReport& report);
std::string as_text(const InitReport& report);

std::string as_json(const pipeline::RunResult& result);
std::string as_json(const PlanReport& report);
std::string as_json(const VerifyReport& report);
std::string as_json(const TestReport& report);
std::string as_json(const DiffReport& report);
std::string as_json(const ExportReport& report);
std::string as_json(const InitReport& report);

}  // namespace floeline::cli
