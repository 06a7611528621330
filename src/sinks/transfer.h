#pragma once

#include "iceberg/metadata/table.h"
#include "sinks/report.h"
#include "sinks/shape.h"

namespace floeline::sinks {

/// Sends the rest of `position.move`, on which Sink::begin() has been called, and commits it chunk by chunk. The last
/// commit puts the position at the move's end, with no move in progress. What is committed is counted in `report`.
///
/// A refused change stops the commits but not the sending, and is thrown as Input at the end. If main has since changed
/// every refused row, it returns false instead, and the caller must commit the move's end together with a move to main.
bool transfer(const Context& context, const iceberg::Table& table, const Shape& shape, const config::Sink& config,
              const Position& position, Sink& sink, Report& report);

}  // namespace floeline::sinks
