// Reads the input as a manifest list, and as a manifest under each of several partition specs.

#include "fuzz_input.h"
#include "iceberg/manifests/manifest_list.h"
#include "iceberg/manifests/manifest_reader.h"
#include "iceberg/planning/delete_index.h"
#include "iceberg/planning/partition_set.h"
#include "io/memory_storage.h"

namespace floeline::iceberg {
namespace {

constexpr const char* kLocation = "input.avro";

/// One column of each type, no partitioning in spec 0, and then one spec for each column.
std::shared_ptr<const TableMetadata> make_metadata() {
  TableMetadata metadata{.format_version = 3, .schemas = {Schema()}, .specs = {PartitionSpec()}};
  FieldId id = 0;
  for (const char* type : {"int", "string", "date", "double", "decimal(9, 2)", "uuid", "boolean", "fixed[3]"}) {
    ++id;
    metadata.schemas[0].fields.push_back({.id = id, .name = type, .type = parse_type(type)});
    metadata.specs.push_back({.id = id, .fields = {{.source_id = id, .field_id = 1000, .name = type}}});
  }
  return std::make_shared<const TableMetadata>(std::move(metadata));
}

void read_as_list(const Context& context, const Table& table) {
  const Snapshot snapshot{.id = 1, .manifest_list = kLocation, .summary = {{"total-data-files", "1"}}};
  for (const ManifestFile& manifest : read_manifest_list(context, table, &snapshot)) {
    const std::vector<Type> types = table.metadata->partition_types(table.metadata->spec(manifest.spec_id));
    for (std::size_t i = 0; i < types.size(); ++i) {
      std::ignore = manifest.partition_range(types, i);
    }
  }
}

void read_as_manifest(const Context& context, const Table& table, const ManifestFile& manifest) {
  std::vector<DataFile> files;
  PartitionSet partitions(*table.metadata);
  ManifestReader reader(context, table, manifest, {.all = true});
  while (ManifestEntry* entry = reader.next()) {
    partitions.add(entry->file);
    for (const Field& field : table.metadata->schema().fields) {
      std::ignore = entry->file.range_of(field);
    }
    if (entry->status != EntryStatus::Deleted) {
      files.push_back(std::move(entry->file));
    }
  }
  if (manifest.content == ManifestContent::Deletes && !files.empty()) {
    DataFile data_file = files.front();
    data_file.path = data_file.sole_data_file().value_or("");
    data_file.data_sequence_number = 0;
    std::ignore = DeleteIndex(*table.metadata, std::move(files)).find(data_file);
  }
}

void read_every_way(std::string_view bytes) {
  static const std::shared_ptr<const TableMetadata> metadata = make_metadata();
  SystemClock clock;
  SeededRandom random(1);
  ThreadPool pool(1);
  MemoryBudget memory(std::int64_t{1} << 30);
  Events events;
  const std::atomic<bool> stop_requested = false;
  const Context context{clock, random, pool, memory, events, stop_requested, "", {}};
  const Table table{"fuzz", metadata, std::make_shared<io::MemoryStorage>()};
  table.storage->write(kLocation, bytes);

  fuzz::allow_refusal([&] { read_as_list(context, table); });
  for (const PartitionSpec& spec : metadata->specs) {
    for (const ManifestContent content : {ManifestContent::Data, ManifestContent::Deletes}) {
      const ManifestFile manifest{
          .path = kLocation, .spec_id = spec.id, .content = content, .sequence_number = spec.id, .first_row_id = 1};
      fuzz::allow_refusal([&] { read_as_manifest(context, table, manifest); });
    }
  }
}

}  // namespace
}  // namespace floeline::iceberg

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  floeline::iceberg::read_every_way(floeline::fuzz::as_bytes(data, size));
  return 0;
}
