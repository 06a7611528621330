#include <cmath>
#include <limits>

#include "iceberg/manifests/manifest_list.h"
#include "iceberg/manifests/manifest_reader.h"
#include "iceberg/manifests/manifest_writer.h"
#include "iceberg/planning/planning_support.h"
#include "iceberg/puffin/deletion_vector.h"
#include "iceberg/puffin/puffin.h"

namespace floeline::iceberg::planning {
namespace {

using namespace std::string_literals;
using test::fails_with;
using testing::ElementsAre;
using Positions = std::vector<std::int64_t>;

constexpr std::int64_t kEnd = std::numeric_limits<std::int64_t>::max();

class Manifests : public testing::Test {
 protected:
  std::vector<ManifestFile> write(const std::vector<ManifestEntry>& entries) {
    const DataFile& first = entries.front().file;
    ManifestWriter writer(table, metadata->schema(), first.spec_id, manifest_content_of(first), world.random.uuid());
    for (const ManifestEntry& entry : entries) {
      writer.add(entry);
    }
    std::vector<ManifestFile> manifests = writer.finish();
    for (ManifestFile& manifest : manifests) {
      assign_to(snapshot, manifest);
    }
    return manifests;
  }

  std::vector<ManifestEntry> read(const ManifestFile& manifest, const StatsSelection& stats = {.all = true}) {
    std::vector<ManifestEntry> entries;
    ManifestReader reader(world.context, table, manifest, stats);
    while (const ManifestEntry* entry = reader.next()) {
      entries.push_back(*entry);
    }
    return entries;
  }

  static std::vector<ManifestEntry> many_entries(int count) {
    std::vector<ManifestEntry> entries;
    for (int i = 0; i < count; ++i) {
      entries.push_back({.file = data_file(fmt::format("{:0100}", i))});
    }
    return entries;
  }

  /// Cuts off the last block, which leaves a valid Avro file.
  void cut_last_block(const std::string& path) {
    const std::string bytes = world.storage->read(path, kEnd);
    const std::string sync = bytes.substr(bytes.size() - 16);
    world.storage->remove(path);
    world.storage->write(path, bytes.substr(0, bytes.rfind(sync, bytes.size() - 17) + 16));
  }

  test::World world;
  std::shared_ptr<TableMetadata> metadata = two_column_metadata(3);
  Table table{"t", metadata, world.storage};
  Snapshot snapshot{.id = 77, .sequence_number = 5, .manifest_list = "list.avro"};
};

TEST_F(Manifests, EveryFieldComesBackUnderEveryCodecAndThroughJson) {
  DataFile file = deletion_vector(data_file("data"), "deletes.puffin");
  file.stats = {{1, 2, 3, 4, 5, "\0\xff"s, ""s}, {.field_id = 2, .null_count = 0}, {.field_id = 9, .upper_bound = "z"}};
  file.split_offsets = {4, 1LL << 40};
  file.equality_ids = {2, 1};
  file.sort_order_id = 3;
  file.key_metadata = "\x80key";
  file.first_row_id = 12;
  file.data_sequence_number = 2;
  EXPECT_EQ(parse_json(dump_json(file)).get<DataFile>(), file);
  for (const char* codec : {"gzip", "zstd", "snappy", "uncompressed"}) {
    metadata->properties["write.avro.compression-codec"] = codec;
    const ManifestFile manifest = write({{EntryStatus::Existing, 11, 3, file}}).at(0);
    const ManifestEntry entry = read(manifest).at(0);
    EXPECT_EQ(entry.file, file);
    EXPECT_EQ(std::tuple(entry.status, entry.snapshot_id, entry.file_sequence_number),
              std::tuple(EntryStatus::Existing, 11, 3));
    EXPECT_THAT(read(manifest, {.ids = {2}}).at(0).file.stats, ElementsAre(file.stats[1]));
    write_manifest_list(table, snapshot, {&manifest, 1});
    EXPECT_THAT(read_manifest_list(world.context, table, &snapshot), ElementsAre(manifest));
    world.storage->remove(snapshot.manifest_list);
  }
  metadata->properties["write.avro.compression-codec"] = "lzo";
  EXPECT_TRUE(fails_with(ErrorKind::Config, "write.avro.compression-codec", [&] { write({{.file = file}}); }));
}

TEST_F(Manifests, PartitionValuesOfEveryTypeComeBackAndAreSummarised) {
  const auto integer = [](std::int64_t value) { return Value(value); };
  const Int128 huge = Int128{1'000'000'000'000'000'000} * 1'000'000'000'000'000'000 * 99;
  const std::vector<std::tuple<const char*, Value, Value>> cases = {
      {"boolean", false, true},
      {"int", integer(-2147483648), integer(7)},
      {"long", integer(-kEnd), integer(kEnd)},
      {"float", -1.5, 2.25},
      {"double", -1e300, 0.1},
      {"decimal(2, 1)", Int128{-99}, Int128{99}},
      {"decimal(9, 2)", Int128{-1}, Int128{128}},
      {"decimal(38, 0)", -huge, huge},
      {"date", integer(-1), integer(20000)},
      {"time", integer(0), integer(86'399'999'999)},
      {"timestamp", integer(-1), integer(1LL << 50)},
      {"timestamptz_ns", integer(-1), integer(1LL << 60)},
      {"string", ""s, "longer than sixteen bytes, é"s},
      {"uuid", std::string(16, '\x81'), std::string(16, '\xfe')},
      {"fixed[3]", "\0\0\0"s, "\xff\0\1"s},
      {"binary", "\0"s, "\xff"s},
  };
  for (const auto& [name, low, high] : cases) {
    SCOPED_TRACE(name);
    const Type type = metadata->schemas[0].fields[1].type = parse_type(name);
    const ManifestFile manifest =
        write({{.file = data_file("a", high)}, {.file = data_file("b", Value())}, {.file = data_file("c", low)}}).at(0);
    const std::vector<ManifestEntry> entries = read(manifest);
    EXPECT_TRUE(entries.at(0).file.partition == Partition{high});
    EXPECT_TRUE(entries.at(1).file.partition == Partition{Value()});
    EXPECT_TRUE(entries.at(2).file.partition == Partition{low});
    EXPECT_THAT(manifest.partitions, ElementsAre(FieldSummary{true, false, to_bytes(type, low), to_bytes(type, high)}));
    EXPECT_EQ(parse_json(dump_json(entries[2].file)).get<DataFile>(), entries[2].file);
  }
}

TEST_F(Manifests, NanStaysOutOfSummaryBounds) {
  metadata->schemas[0].fields[1].type = {.id = TypeId::Double};
  const ManifestFile manifest = write({{.file = data_file("a", Value(std::nan("")))}}).at(0);
  EXPECT_THAT(manifest.partitions, ElementsAre(FieldSummary{.contains_nan = true}));
  EXPECT_TRUE(is_nan(parse_json(dump_json(read(manifest).at(0).file)).get<DataFile>().partition.at(0)));
}

TEST_F(Manifests, PartitionsSurviveAPromotedOrDroppedSource) {
  const ManifestFile manifest = write({{.file = data_file("a", Value(std::int64_t{-7}))}}).at(0);
  metadata->schemas[0].fields[1].type = {.id = TypeId::Long};
  metadata->schemas.push_back({.id = 1, .fields = {metadata->schemas[0].fields[0]}});
  metadata->current_schema_id = 1;
  EXPECT_TRUE(read(manifest).at(0).file.partition == Partition{std::int64_t{-7}});
  EXPECT_TRUE(manifest.partition_range(metadata->partition_types(metadata->spec()), 0).lower ==
              Value(std::int64_t{-7}));
  EXPECT_EQ(read(write(read(manifest)).at(0)).size(), 1);
}

TEST_F(Manifests, OnlyWhatIsMissingIsInherited) {
  DataFile with_id = data_file("kept");
  with_id.first_row_id = 3;
  with_id.data_sequence_number = 2;
  ManifestFile manifest = write({{.snapshot_id = 76, .file = data_file("new")},
                                 {EntryStatus::Existing, 1, 2, with_id},
                                 {EntryStatus::Deleted, 77, 0, data_file("gone")},
                                 {EntryStatus::Existing, 1, std::nullopt, data_file("from before an upgrade")},
                                 {.snapshot_id = 76, .file = with_id}})
                              .at(0);
  EXPECT_EQ(manifest.min_sequence_number, 0);
  EXPECT_EQ(read(manifest).at(0).file.first_row_id, std::nullopt);
  manifest.first_row_id = 100;
  // The snapshot id of an added entry is stored, not left to the list, for PyIceberg's sake.
  using Inherited = std::tuple<SnapshotId, std::int64_t, std::optional<std::int64_t>, std::optional<std::int64_t>>;
  std::vector<Inherited> inherited;
  for (const ManifestEntry& entry : read(manifest)) {
    inherited.emplace_back(entry.snapshot_id, entry.file.data_sequence_number, entry.file_sequence_number,
                           entry.file.first_row_id);
  }
  EXPECT_THAT(inherited, ElementsAre(Inherited(76, 5, 5, 100), Inherited(1, 2, 2, 3), Inherited(77, 0, 0, std::nullopt),
                                     Inherited(1, 0, std::nullopt, 110), Inherited(76, 5, 5, 120)));
}

TEST_F(Manifests, RollAtTheTargetSize) {
  metadata->properties = {{"commit.manifest.target-size-bytes", "100000"}, {"write.avro.compression-codec", "null"}};
  const std::vector<ManifestFile> manifests = write(many_entries(3000));
  std::size_t entries = 0;
  for (const ManifestFile& manifest : manifests) {
    EXPECT_LT(manifest.length_bytes, 170'000);
    entries += read(manifest).size();
  }
  EXPECT_EQ(manifests.size(), 4);
  EXPECT_EQ(entries, 3000);
}

TEST_F(Manifests, AStaleLengthIsAWarningButACutFileIsAnError) {
  ManifestFile manifest = write(many_entries(1000)).at(0);
  ++manifest.length_bytes;
  EXPECT_EQ(read(manifest).size(), 1000);
  EXPECT_THAT(world.warnings, ElementsAre(testing::HasSubstr(manifest.path)));

  cut_last_block(manifest.path);
  EXPECT_TRUE(fails_with(ErrorKind::Corrupt, manifest.path + ": The manifest is cut short", [&] { read(manifest); }));
  manifest.counts = {};
  EXPECT_TRUE(fails_with(ErrorKind::Corrupt, "cut short", [&] { read(manifest); }));
  world.storage->remove(manifest.path);
  EXPECT_TRUE(fails_with(ErrorKind::NotFound, manifest.path, [&] { read(manifest); }));
}

TEST_F(Manifests, ACutListIsAnError) {
  write_manifest_list(table, snapshot, std::vector(3000, write(many_entries(1)).at(0)));
  cut_last_block(snapshot.manifest_list);
  EXPECT_TRUE(fails_with(ErrorKind::Corrupt, "list.avro: The manifest list is cut short",
                         [&] { read_manifest_list(world.context, table, &snapshot); }));
}

TEST_F(Manifests, EntriesThatCannotBeUsedAreRefused) {
  DataFile no_columns = deletes_beside(data_file("a"), "e", FileContent::EqualityDeletes);
  no_columns.equality_ids.clear();
  DataFile no_offset = deletion_vector(data_file("a"), "v");
  no_offset.content_offset.reset();
  EXPECT_TRUE(fails_with(ErrorKind::Corrupt, "names no column", [&] { read(write({{.file = no_columns}}).at(0)); }));
  EXPECT_TRUE(fails_with(ErrorKind::Corrupt, "deletion vector", [&] { read(write({{.file = no_offset}}).at(0)); }));

  ManifestFile manifest = write(many_entries(1)).at(0);
  manifest.content = ManifestContent::Deletes;
  EXPECT_TRUE(fails_with(ErrorKind::Corrupt, "data file among delete files", [&] { read(manifest); }));
  metadata->schemas[0].fields[1].type = {.id = TypeId::String};
  EXPECT_TRUE(fails_with(ErrorKind::Corrupt, "partition field 'part'", [&] { read(manifest); }));
}

PositionSet set_of(const Positions& positions) {
  PositionSet set;
  set.add(positions);
  return set;
}

TEST(PositionSet, AgreesWithAPlainSet) {
  SeededRandom random(1);
  const auto draw = [&] { return static_cast<std::int64_t>(random.below(3) << 32 | random.below(140'000)); };
  PositionSet set;
  std::set<std::int64_t> model;
  for (int round = 0; round < 60; ++round) {
    Positions positions = {draw()};
    while (random.below(3000) != 0) {
      positions.push_back(round % 2 == 0 ? draw() : positions.back() + 1);
    }
    if (round % 3 == 2) {
      set -= set_of(positions);
      std::ranges::for_each(positions, [&](std::int64_t position) { model.erase(position); });
    } else {
      set |= set_of(positions);
      model.insert(positions.begin(), positions.end());
    }
    set = PositionSet::parse(set.serialize());
    const auto [begin, end] = std::minmax({draw(), draw()});
    const Positions expected(model.lower_bound(begin), model.lower_bound(end));
    ASSERT_EQ(set.size(), model.size());
    ASSERT_EQ(set.between(begin, end), expected);
    ASSERT_EQ(set.count_between(begin, end), expected.size());
    ASSERT_EQ(set.contains(begin), model.contains(begin));
  }
  EXPECT_EQ(set.count_between(5, 5), 0);
  EXPECT_TRUE(fails_with(ErrorKind::Corrupt, "negative", [] { set_of({-1}); }));
}

TEST(DeletionVectors, SeveralInOneFileAreToldApartByOffset) {
  io::MemoryStorage storage;
  EXPECT_TRUE(DeletionVectorWriter(storage, "unused").finish().empty());
  DeletionVectorWriter writer(storage, "v.puffin");
  writer.add(data_file("a"), set_of({1, 3}));
  writer.add(data_file("b"), set_of({2, 1LL << 33}));
  const std::vector<DataFile> vectors = writer.finish();
  EXPECT_THAT(storage.locations(), ElementsAre("v.puffin"));
  EXPECT_NE(vectors.at(0).identity(), vectors.at(1).identity());
  EXPECT_THAT(read_deletion_vector(storage, vectors[0]).between(0, kEnd), ElementsAre(1, 3));
  EXPECT_THAT(read_deletion_vector(storage, vectors[1]).between(0, kEnd), ElementsAre(2, 1LL << 33));

  const auto file = storage.open("v.puffin");
  EXPECT_EQ(vectors[1].size_bytes, file->size());
  EXPECT_EQ(read_puffin_footer(*file).at(1),
            (PuffinBlob{.type = "deletion-vector-v1",
                        .fields = {kPositionId},
                        .offset = *vectors[1].content_offset,
                        .length_bytes = *vectors[1].content_size_bytes,
                        .properties = {{"cardinality", "2"}, {"referenced-data-file", "b"}}}));
}

TEST(DeletionVectors, DamageIsAnErrorThatNamesTheFile) {
  io::MemoryStorage storage;
  DeletionVectorWriter writer(storage, "v.puffin");
  writer.add(data_file("a"), set_of({1, 3, 70'000}));
  DataFile vector = writer.finish().at(0);
  const std::string bytes = storage.read("v.puffin", kEnd);
  for (std::int64_t i = 0; i < *vector.content_size_bytes; ++i) {
    std::string changed = bytes;
    changed[*vector.content_offset + i] ^= 1;
    io::MemoryStorage damaged;
    damaged.write("v.puffin", changed);
    EXPECT_TRUE(fails_with(ErrorKind::Corrupt, "v.puffin", [&] { read_deletion_vector(damaged, vector); })) << i;
  }
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_TRUE(
        fails_with(ErrorKind::Corrupt, "", [&] { read_puffin_footer(*io::memory_file(bytes.substr(0, size))); }));
  }
  EXPECT_TRUE(fails_with(ErrorKind::Corrupt, "past the limit",
                         [] { read_puffin_footer(*io::memory_file("PFA1PFA1\xff\xff\xff\x7f\0\0\0\0PFA1"s)); }));
  ++vector.record_count;
  EXPECT_TRUE(fails_with(ErrorKind::Corrupt, "holds 3 positions", [&] { read_deletion_vector(storage, vector); }));
}

class PuffinSamples : public CorpusTest {
 protected:
  std::vector<std::string> blobs_of(const std::string& name) {
    const auto file = io::memory_file(read("samples/puffin/" + name));
    std::vector<std::string> blobs;
    for (const PuffinBlob& blob : read_puffin_footer(*file)) {
      blobs.push_back(read_puffin_blob(*file, blob));
    }
    return blobs;
  }
};

TEST_F(PuffinSamples, FilesGiveTheirBlobs) {
  EXPECT_TRUE(blobs_of("empty-puffin-uncompressed.bin").empty());
  EXPECT_THAT(blobs_of("sample-metric-data-uncompressed.bin"), ElementsAre("abcdefghi", testing::SizeIs(83)));
  EXPECT_EQ(blobs_of("sample-metric-data-compressed-zstd.bin"), blobs_of("sample-metric-data-uncompressed.bin"));
  const std::map<std::string, std::vector<Positions>> cases = {{"deletion-vector-v1.puffin", {{1, 3, 5, 7, 9}}},
                                                               {"single-blob-dv.puffin", {{1, 3, 5, 7, 9}}},
                                                               {"multi-blob-dv.puffin", {{0, 100, 200}, {50, 150}}}};
  for (const auto& [name, expected] : cases) {
    std::vector<Positions> vectors;
    for (const std::string& blob : blobs_of(name)) {
      vectors.push_back(parse_deletion_vector(blob).between(0, kEnd));
    }
    EXPECT_EQ(vectors, expected) << name;
  }
}

TEST_F(PuffinSamples, BitmapsGiveTheirPositions) {
  const auto bitmap = [&](const std::string& name) { return PositionSet::parse(read("samples/bitmaps/" + name)); };
  EXPECT_TRUE(bitmap("64mapempty.bin").empty());
  EXPECT_THAT(bitmap("64map32bitvals.bin").between(0, kEnd), ElementsAre(0, 1, 2, 3, 4, 5, 6, 7, 8, 9));
  EXPECT_EQ(bitmap("64mapspreadvals.bin").size(), 100);
  EXPECT_EQ(bitmap("64mapspreadvals.bin").count_between(9LL << 32, (9LL << 32) + 10), 10);

  const auto blob = [&](const std::string& name) { return read("samples/bitmaps/" + name + "-position-index.bin"); };
  EXPECT_EQ(serialize_deletion_vector(PositionSet()), blob("empty"));
  EXPECT_EQ(serialize_deletion_vector(set_of({1, 3, 5, 7, 9})), blob("small-alternating-values"));
  EXPECT_THAT(parse_deletion_vector(blob("small-and-large-values")).between(0, kEnd),
              ElementsAre(100, 101, 2147483747, 2147483748));
  const PositionSet all_types = parse_deletion_vector(blob("all-container-types"));
  EXPECT_EQ(all_types.size(), 132'561);
  EXPECT_THAT(all_types.between(0, 65'539), ElementsAre(5, 7, 65'537, 65'538));
}

}  // namespace
}  // namespace floeline::iceberg::planning
