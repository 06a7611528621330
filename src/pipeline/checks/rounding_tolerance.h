#pragma once

#include "engine/engine.h"

namespace floeline::pipeline {

/// Two sets of rows that differ.
struct UnexplainedRows {
  exec::RowSourcePtr stored;
  exec::RowSourcePtr expected;
};

/// The rows whose difference rounding does not explain. `variants` are what `expected` becomes as each aggregate in
/// turn is moved by its rounding error. A floating-point value may differ by as much as they move it together, and a
/// row may come or go if it does so in one of them.
UnexplainedRows beyond_rounding(engine::Engine& engine, sql::Session& session, const UnexplainedRows& rows,
                                std::span<const exec::RowSourcePtr> variants);

}  // namespace floeline::pipeline
