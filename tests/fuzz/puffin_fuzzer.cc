// Reads the input as a Puffin file, as a deletion vector's blob, and as a bare bitmap.

#include "fuzz_input.h"
#include "iceberg/puffin/deletion_vector.h"
#include "iceberg/puffin/puffin.h"
#include "io/memory_storage.h"

namespace floeline::iceberg {
namespace {

/// A set that was accepted must be safe to use, and must survive being written.
void use(const PositionSet& set) {
  PositionSet rest = parse_deletion_vector(serialize_deletion_vector(set));
  rest |= set;
  const bool has_same_size = rest.size() == set.size();
  rest -= set;
  const std::vector<std::int64_t> first = set.between(0, 1 << 17);
  if (!has_same_size || !rest.empty() || (!first.empty() && !set.contains(first.back()))) {
    fuzz::fail("An accepted bitmap is inconsistent");
  }
}

void read_as_file(std::string_view bytes) {
  const auto file = io::memory_file(std::string(bytes));
  for (const PuffinBlob& blob : read_puffin_footer(*file)) {
    fuzz::allow_refusal([&] { use(parse_deletion_vector(read_puffin_blob(*file, blob))); });
  }
}

void read_every_way(std::string_view bytes) {
  fuzz::allow_refusal([&] { read_as_file(bytes); });
  fuzz::allow_refusal([&] { use(parse_deletion_vector(bytes)); });
  fuzz::allow_refusal([&] { use(PositionSet::parse(bytes)); });
}

}  // namespace
}  // namespace floeline::iceberg

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  floeline::iceberg::read_every_way(floeline::fuzz::as_bytes(data, size));
  return 0;
}
