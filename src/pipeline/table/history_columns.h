#pragma once

#include "config/pipeline.h"
#include "iceberg/metadata/metadata.h"

// What makes a table a history: its columns `valid_from` and `valid_to`, and a property with its tracked columns.

namespace floeline::pipeline {

constexpr const char* kHistoryProperty = "floeline.versions";

/// Gives the rows' columns those two, in the type of the sequence column. Throws Config if they have either already.
void add_validity(iceberg::Schema& incoming, const config::Target& config);

/// Throws Config unless the table's two columns can hold the values of its sequence column, or without one a time.
void check_validity(const iceberg::Schema& schema, std::optional<int> sequence, const std::string& table);

/// The value of kHistoryProperty.
std::string history_record(const iceberg::Schema& schema, const config::Target& config);

/// For a writer that names no mode: if the table is a history, `config` gains that mode and its tracked columns.
void inherit_history(const iceberg::TableMetadata& metadata, config::Target& config);

}  // namespace floeline::pipeline
