#pragma once

// Serializes a batch as one Arrow IPC message, without its schema.

#include <string>
#include <string_view>

#include "exec/rows.h"

namespace floeline::exec {

enum class Packing : std::uint8_t { Plain, Lz4 };

std::shared_ptr<arrow::Buffer> serialize_batch(const Batch& batch, Packing packing);

/// The bytes are not validated. A batch that was not compressed points into them.
Batch parse_batch(const SchemaPtr& schema, std::shared_ptr<arrow::Buffer> bytes);

std::string serialize_schema(const arrow::Schema& schema);
SchemaPtr parse_schema(std::string_view bytes);

/// A batch with its schema as JSON, for the few rows that a task spec or a task's result can hold.
Json batch_to_json(const Batch& batch);
Batch batch_from_json(const Json& json);

}  // namespace floeline::exec
