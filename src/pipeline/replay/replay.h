#pragma once

#include "pipeline/run.h"

namespace floeline::pipeline {

/// Tries again the records that the pipeline has quarantined, or those of them that pass `where`, which is over the
/// quarantine table's columns. Those that go in leave that table, and the others stay with their present reason.
RunResult replay(const Environment& environment, const config::Pipeline& pipeline,
                 const std::optional<std::string>& where);

}  // namespace floeline::pipeline
