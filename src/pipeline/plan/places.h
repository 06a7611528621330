#pragma once

// Making a configuration error name its line in the pipeline's file.

#include "base/text.h"
#include "config/pipeline.h"
#include "config/values.h"
#include "sql/session.h"

namespace floeline::pipeline {

/// A load has no file, and so no place.
template <typename Action>
auto at_place(const std::string& place, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    throw error.kind() == ErrorKind::Config && !place.empty() ? error.at(place) : error;
  }
}

/// The error at the line that DuckDB's message points at, which it counts from the query's first.
inline Error at_line_of_query(const config::Target& config, const Error& error) {
  return error.at(config::lines_below(config.sql_place, sql::line_of(error).value_or(1) - 1));
}

/// As at_place(), with that line.
template <typename Action>
auto at_query(const config::Target& config, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    throw error.kind() == ErrorKind::Config ? at_line_of_query(config, error) : error;
  }
}

}  // namespace floeline::pipeline
