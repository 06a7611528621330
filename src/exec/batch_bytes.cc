#include "exec/batch_bytes.h"

#include <arrow/buffer.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/dictionary.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/util/compression.h>
#include <nlohmann/json.hpp>

#include "exec/arrow_status.h"

namespace floeline::exec {
namespace {

// Arrow's own limit, 64, is below the depth that a table's types may have.
constexpr int kMaxSerializedDepth = 256;

}  // namespace

std::shared_ptr<arrow::Buffer> serialize_batch(const Batch& batch, Packing packing) {
  auto options = arrow::ipc::IpcWriteOptions::Defaults();
  options.max_recursion_depth = kMaxSerializedDepth;
  options.use_threads = false;
  if (packing == Packing::Plain) {
    return unwrap(arrow::ipc::SerializeRecordBatch(*batch, options));
  }
  // Writes to a stream, since the overload that returns a buffer compresses everything twice to learn the size.
  options.codec = unwrap(arrow::util::Codec::Create(arrow::Compression::LZ4_FRAME));
  const auto stream = unwrap(arrow::io::BufferOutputStream::Create());
  check(arrow::ipc::SerializeRecordBatch(*batch, options, stream.get()));
  return unwrap(stream->Finish());
}

Batch parse_batch(const SchemaPtr& schema, std::shared_ptr<arrow::Buffer> bytes) {
  arrow::io::BufferReader input(std::move(bytes));
  const arrow::ipc::DictionaryMemo no_dictionaries;
  auto options = arrow::ipc::IpcReadOptions::Defaults();
  options.max_recursion_depth = kMaxSerializedDepth;
  options.use_threads = false;
  return unwrap(arrow::ipc::ReadRecordBatch(schema, &no_dictionaries, options, &input));
}

std::string serialize_schema(const arrow::Schema& schema) {
  return unwrap(arrow::ipc::SerializeSchema(schema))->ToString();
}

SchemaPtr parse_schema(std::string_view bytes) {
  arrow::io::BufferReader input(arrow::Buffer::FromString(std::string(bytes)));
  arrow::ipc::DictionaryMemo no_dictionaries;
  return unwrap(arrow::ipc::ReadSchema(&input, &no_dictionaries));
}

Json batch_to_json(const Batch& batch) {
  return batch ? Json{{"schema", serialize_schema(*batch->schema())},
                      {"rows", serialize_batch(batch, Packing::Plain)->ToString()}}
               : Json();
}

Batch batch_from_json(const Json& json) {
  return json.is_null() ? nullptr
                        : parse_batch(parse_schema(json.at("schema").get<std::string>()),
                                      arrow::Buffer::FromString(json.at("rows").get<std::string>()));
}

}  // namespace floeline::exec
