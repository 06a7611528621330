// Parses table metadata. What is accepted must parse again once it has been written.

#include "fuzz_input.h"
#include "iceberg/metadata/metadata_json.h"
#include "iceberg/metadata/name_mapping.h"

namespace floeline::iceberg {
namespace {

void read_and_use(std::string_view json) {
  const TableMetadata metadata = parse_metadata(json);
  const std::string written = serialize_metadata(metadata);
  try {
    parse_metadata(written);
  } catch (const Error& error) {
    fuzz::fail(error.at("Written metadata does not parse").what());
  }
  fuzz::allow_refusal([&] { name_mapping_of(metadata); });
  for (const PartitionSpec& spec : metadata.specs) {
    fuzz::allow_refusal([&] { return metadata.partition_types(spec); });
  }
}

}  // namespace
}  // namespace floeline::iceberg

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace floeline;
  fuzz::allow_refusal([&] { iceberg::read_and_use(fuzz::as_bytes(data, size)); });
  return 0;
}
