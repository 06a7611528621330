#pragma once

#include <string>

#include "base/json/json_string.h"
#include "exec/rows.h"

namespace floeline::data {

using floeline::append_json_string;

/// A value as people and CSV files spell it. NULL is empty, binary is hexadecimal, and nested values are JSON.
void append_text(std::string& out, const arrow::Array& column, std::int64_t row);

/// A value as JSON. Decimals keep their digits; NaN and the infinities, which JSON lacks, are strings.
void append_json(std::string& out, const arrow::Array& column, std::int64_t row);

/// A row as one JSON object.
void append_json(std::string& out, const arrow::RecordBatch& batch, std::int64_t row);

/// "video_id = 'a1', day = 2025-01-02", for messages.
std::string describe_row(const arrow::RecordBatch& batch, std::int64_t row);

/// The rows as lines of aligned columns under a header, each after `indent`. Long values are cut.
std::string format_table(const arrow::RecordBatch& batch, std::string_view indent = "");

}  // namespace floeline::data
