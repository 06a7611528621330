#pragma once

// Making a configuration error name its line in the pipeline's file.

#include "base/text.h"
#include "config/pipeline.h"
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

/// As at_place(), with the line that DuckDB's message points at, which it counts from the query's first.
template <typename Action>
auto at_query(const config::Target& config, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    const std::size_t colon = config.sql_place.rfind(':');
    const std::optional<std::int64_t> first = parse_integer(config.sql_place.substr(colon + 1));
    const std::optional<std::int64_t> line = sql::line_of(error);
    if (error.kind() != ErrorKind::Config) {
      throw;
    }
    throw error.at(first && line ? fmt::format("{}:{}", config.sql_place.substr(0, colon), *first + *line - 1)
                                 : config.sql_place);
  }
}

}  // namespace floeline::pipeline
