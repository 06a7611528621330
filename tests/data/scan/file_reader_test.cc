#include <arrow/scalar.h>
#include <arrow/table.h>
#include <nlohmann/json.hpp>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/writer.h>
#include <parquet/column_writer.h>
#include <parquet/file_writer.h>

#include "avro/container_writer.h"
#include "data/columns/conform.h"
#include "data/file_fixture.h"
#include "data/parquet/arrow_io.h"
#include "data/scan/position_deletes.h"
#include "iceberg/metadata/metadata_json.h"
#include "iceberg/metadata/name_mapping.h"
#include "io/local_storage.h"
#include "io/mapped_storage.h"

namespace floeline::data {
namespace {

using iceberg::DataFile;
using iceberg::Expression;
using iceberg::metadata_column;
using iceberg::PositionSet;
using test::batch_from_text;
using test::fails_with;
using test::fields_from_text;
using test::FileFixture;

/// Stores what `write` writes, as a file of a table that maps its present names.
DataFile import_file(FileFixture& fixture,
                     const std::function<void(const std::shared_ptr<arrow::io::OutputStream>&)>& write) {
  DataFile file{.path = "/t/" + fixture.world.random.uuid()};
  const auto output = fixture.world.storage->create(file.path);
  write(as_arrow_output(*output));
  file.size_bytes = output->size();
  output->finish();
  fixture.metadata->properties[iceberg::kNameMappingProperty] =
      iceberg::serialize_extended({}, fixture.metadata->schema());
  return file;
}

/// As Arrow writes it: without field ids, and with its own schema beside Parquet's.
DataFile import_rows(FileFixture& fixture, const exec::Batch& batch, bool int96 = false) {
  return import_file(fixture, [&](const auto& stream) {
    parquet::ArrowWriterProperties::Builder properties;
    if (int96) {
      properties.enable_deprecated_int96_timestamps();
    }
    const auto writer = exec::unwrap(parquet::arrow::FileWriter::Open(*batch->schema(), arrow::default_memory_pool(),
                                                                      stream, parquet::default_writer_properties(),
                                                                      properties.store_schema()->build()));
    exec::check(writer->WriteRecordBatch(*batch));
    exec::check(writer->Close());
  });
}

std::vector<DataFile> write_counting(FileFixture& fixture, std::int64_t rows) {
  return fixture.write(arrow::RecordBatch::Make(to_arrow(fixture.fields()), rows, {exec::counting_array(0, rows)}));
}

std::shared_ptr<PositionSet> random_positions(Random& random, std::int64_t rows) {
  const auto set = std::make_shared<PositionSet>();
  for (std::uint64_t run = random.below(8); run > 0; --run) {
    const auto first = static_cast<std::int64_t>(random.below(rows + 10));
    set->add(exec::int64_values(exec::counting_array(first, 1 + random.below(30))));
  }
  return random.below(4) == 0 ? nullptr : set;
}

TEST(FileReader, SelectsRowsByTheirPhysicalPositions) {
  FileFixture fixture("n: long");
  fixture.world.context.tuning = {.batch_rows = 6, .row_group_rows = 20};
  const auto files = write_counting(fixture, 110);
  Random& random = fixture.world.random;
  for (int round = 0; round < 200; ++round) {
    const auto least = static_cast<std::int64_t>(random.below(3)) * 20;
    RowSelection selection{.part_count = static_cast<int>(1 + random.below(8)),
                           .only = random_positions(random, 110),
                           .except = random_positions(random, 110),
                           .filter = {Expression::Op::GtEq, 1, least}};
    std::vector<std::int64_t> expected;
    for (std::int64_t position = least; position < 110; ++position) {
      if ((!selection.only || selection.only->contains(position)) &&
          !(selection.except && selection.except->contains(position))) {
        expected.push_back(position);
      }
    }
    std::vector<std::int64_t> values;
    std::vector<std::int64_t> positions;
    std::int64_t count = 0;
    for (; selection.part < selection.part_count; ++selection.part) {
      const auto batch = fixture.read(files, {metadata_column(iceberg::kPositionId), fixture.fields()[0]}, selection);
      positions.append_range(exec::int64_values(batch->column(0)));
      values.append_range(exec::int64_values(batch->column(1)));
      count += fixture.read(files, {}, selection)->num_rows();
    }
    ASSERT_EQ(values, expected);
    ASSERT_EQ(positions, expected);
    ASSERT_EQ(count, std::ssize(expected));
  }
  EXPECT_EQ(fixture.largest_batch_rows, 6);
}

TEST(FileReader, SkipsOnlyRowGroupsThatCannotMatch) {
  using enum Expression::Op;
  FileFixture fixture("f: float, d: decimal(9,2), t: date, s: struct<a: int>");
  fixture.world.context.tuning.row_group_rows = 2;
  const auto files = fixture.write(fixture.rows(R"([[1.0, "-2.56", 1, null], [NaN, "0.01", 1, [null]],
                                                    [2.0, "2.56", 2, [1]], [3.0, "9.00", 2, [2]]])"));
  fixture.fields() = fields_from_text("f: double, d: decimal(20,2), t: timestamp, s: struct<a: long>, added: int");
  fixture.fields()[4].initial_default = "7";
  const std::pair<Expression, int> cases[] = {{{Gt, 1, 100.0}, 4},
                                              {{Lt, 1, 1.5}, 2},
                                              {{Eq, 2, iceberg::Int128{-256}}, 2},
                                              {{Gt, 2, iceberg::Int128{900}}, 0},
                                              {{GtEq, 3, std::int64_t{86'400'000'000}}, 4},
                                              {{IsNull, 5}, 2},
                                              {{Eq, 5, std::int64_t{2}}, 2},
                                              {{Eq, 6, std::int64_t{7}}, 4}};
  for (const auto& [filter, rows] : cases) {
    EXPECT_EQ(fixture.read(files, {}, {.filter = filter})->num_rows(), rows) << filter.field_id;
  }
}

TEST(FileReader, BoundsBatchesOfWideRows) {
  FileFixture fixture("s: string");
  const auto files = fixture.write(arrow::RecordBatch::Make(to_arrow(fixture.fields()), 100,
                                                            {exec::repeated_string(std::string(10'000, 'x'), 100)}));
  fixture.world.context.tuning.batch_bytes = 35'000;
  EXPECT_EQ(fixture.read(files, fixture.fields())->num_rows(), 100);
  EXPECT_EQ(fixture.largest_batch_rows, 3);
}

TEST(FileReader, FollowsSchemaChangesAtEveryDepth) {
  FileFixture fixture(
      "a: int, s: struct<x: float, y: string>, l: list<struct<p: date, q: int>>, "
      "m: map<int, struct<old: list<int>>>, gone: int");
  const auto files = fixture.write(fixture.rows(R"([[1, [0.5, "y"], [[1, 2], null], [[3, [[4]]], [5, null]], 9],
                                                    [null, null, null, null, 9]])"));
  auto& fields = fixture.fields();
  fields.pop_back();
  fields[0] = {fields[0].id, "renamed", {iceberg::TypeId::Long}};
  auto& members = fields[1].type.fields;
  members[0].type.id = iceberg::TypeId::Double;
  members = {members[1], {.id = 50, .name = "z", .type = {iceberg::TypeId::Int}, .initial_default = "7"}, members[0]};
  fields[2].type.fields[0].type.fields = {{7, "p", {iceberg::TypeId::Timestamp}}};
  fields[3].type.fields[0].type.id = iceberg::TypeId::Long;
  fields[3].type.fields[1].type.fields = {{51, "old", {iceberg::TypeId::String}}};
  fields.push_back({52, "gone", {iceberg::TypeId::Int}});
  std::swap(fields[0], fields[1]);
  EXPECT_TRUE(fixture.holds(files, R"([[["y", 7, 0.5], 1, [[86400000000], null], [[3, [null]], [5, null]], null],
                                       [null, null, null, null, null]])"));

  fields[1].type.id = iceberg::TypeId::String;
  EXPECT_TRUE(fails_with(ErrorKind::Corrupt, "renamed is stored as int32", [&] { fixture.read(files, fields); }));
}

TEST(FileReader, InheritsLineage) {
  FileFixture fixture("n: long");
  auto plain = write_counting(fixture, 2);
  fixture.fields() = {metadata_column(iceberg::kRowIdId), metadata_column(iceberg::kLastUpdatedSequenceNumberId)};
  auto stored = fixture.write(fixture.rows("[[5, null], [null, 2]]"));
  EXPECT_TRUE(fixture.holds(plain, "[[null, null], [null, null]]"));
  plain[0].first_row_id = stored[0].first_row_id = 100;
  plain[0].data_sequence_number = stored[0].data_sequence_number = 9;
  EXPECT_TRUE(fixture.holds({plain[0], stored[0]}, "[[100, 9], [101, 9], [5, 9], [101, 2]]"));
  EXPECT_EQ(value_at(*fixture.read(plain, {metadata_column(iceberg::kFilePathId)})->column(0), 1),
            iceberg::Value(plain[0].path));
}

TEST(FileReader, ReadsTheTypesOfImportedFiles) {
  using namespace arrow;
  const struct {
    std::shared_ptr<DataType> type;
    std::string stored;
    std::string column;
    std::string expected;
    bool int96 = false;
  } cases[] = {
      {timestamp(TimeUnit::SECOND), "253402300799", "timestamptz", "253402300799000000", true},
      {timestamp(TimeUnit::NANO), "-1", "timestamp_ns", "-1", true},
      {timestamp(TimeUnit::MILLI, "Asia/Tokyo"), "-1", "timestamptz", "-1000"},
      {timestamp(TimeUnit::NANO), "-1001", "timestamp", "-2"},
      {time32(TimeUnit::MILLI), "1", "time", "1000"},
      {uint32(), "4294967295", "long", "4294967295"},
      {int8(), "-3", "int", "-3"},
      {decimal32(3, 1), R"("-1.5")", "decimal(30,1)", R"("-1.5")"},
      {binary(), R"("text")", "string", R"("text")"},
      {utf8_view(), R"("text")", "string", R"("text")"},
      {null(), "null", "list<int>", "null"},
      {large_list(struct_({{"b", int16()}, {"a", utf8()}})), R"([[1, "x"]])", "list<struct<b: long>>", "[[1]]"},
      {map(utf8(), struct_({{"v", int8()}})), R"([["k", [1]]])", "map<string, struct<v: int>>", R"([["k", [1]]])"},
  };
  for (const auto& [type, stored, column, expected, int96] : cases) {
    FileFixture fixture("c: " + column);
    const DataFile file =
        import_rows(fixture, batch_from_text(schema({{"c", type}}), "[[" + stored + "], [null]]"), int96);
    EXPECT_TRUE(fixture.holds({file}, "[[" + expected + "], [null]]")) << type->ToString();
  }
}

TEST(FileReader, PrefersPartitionValuesToMappedColumns) {
  FileFixture fixture("p: int, n: int");
  fixture.metadata->specs[0].fields = {{1, 1000, "p"}};
  DataFile file =
      import_rows(fixture, batch_from_text(arrow::schema({{"n", arrow::uint32()}, {"p", arrow::int32()}}), "[[1, 2]]"));
  file.partition = {std::int64_t{9}};
  EXPECT_TRUE(fixture.holds({file}, "[[9, 1]]"));

  const DataFile too_large =
      import_rows(fixture, batch_from_text(arrow::schema({{"n", arrow::uint32()}}), "[[3000000000]]"));
  EXPECT_TRUE(fails_with(ErrorKind::Corrupt, "does not fit int", [&] { fixture.read({too_large}, fixture.fields()); }));
  fixture.metadata->properties.clear();
  EXPECT_TRUE(fails_with(ErrorKind::Unsupported, "no name mapping", [&] { fixture.read({file}, fixture.fields()); }));
}

TEST(FileReader, ReadsListsWithoutTheirMiddleLevel) {
  using namespace parquet;
  using schema::GroupNode;
  FileFixture fixture("bare: list<int>, two: list<long>");
  const auto root =
      GroupNode::Make("root", Repetition::REQUIRED,
                      {schema::Int32("bare", Repetition::REPEATED),
                       GroupNode::Make("two", Repetition::REQUIRED, {schema::Int32("array", Repetition::REPEATED)},
                                       LogicalType::List())});
  const DataFile file = import_file(fixture, [&](const auto& stream) {
    const auto writer = ParquetFileWriter::Open(stream, std::static_pointer_cast<GroupNode>(root));
    RowGroupWriter* group = writer->AppendRowGroup();
    const std::int16_t definitions[] = {1, 1, 0};
    const std::int16_t repetitions[] = {0, 1, 0};
    const std::int32_t values[] = {4, 5};
    for (int column = 0; column < 2; ++column) {
      static_cast<Int32Writer*>(group->NextColumn())->WriteBatch(3, definitions, repetitions, values);
    }
    writer->Close();
  });
  EXPECT_TRUE(fixture.holds({file}, "[[[4, 5], [4, 5]], [[], []]]"));
}

TEST(FileReader, ReadsAvro) {
  FileFixture fixture("n: long, s: struct<d: decimal(9,2), added: int>, m: map<string, list<timestamp>>");
  DataFile file{.format = iceberg::FileFormat::Avro, .path = "/t/a.avro", .record_count = 3};
  avro::ContainerWriter writer(*fixture.world.storage, file.path, R"({"type": "record", "name": "r", "fields": [
      {"name": "dropped", "field-id": 90, "type": "string"},
      {"name": "s", "field-id": 2, "type": ["null", {"type": "record", "name": "s", "fields": [
        {"name": "d", "field-id": 3, "type": {"type": "bytes", "logicalType": "decimal", "precision": 4, "scale": 2}}]}]},
      {"name": "m", "field-id": 5, "type": {"type": "map", "key-id": 6, "value-id": 7, "values":
        {"type": "array", "element-id": 8, "items": {"type": "long", "logicalType": "timestamp-millis"}}}},
      {"name": "old", "field-id": 1, "type": "int"}]})",
                               avro::Codec::Deflate);
  for (int row = 0; row < 3; ++row) {
    avro::Encoder& record = writer.next();
    record.write_bytes("skipped");
    if (record.write_presence(row != 1)) {
      record.write_bytes("\xff");
    }
    record.write_items(std::vector<std::string>(row == 2 ? 1 : 0, "k"), [&](const std::string& key) {
      record.write_bytes(key);
      record.write_items(std::vector{1, -2}, [&](int millis) { record.write_long(millis); });
    });
    record.write_long(row);
  }
  file.size_bytes = writer.finish();
  fixture.world.context.tuning.batch_rows = 2;
  EXPECT_TRUE(fixture.holds({file}, R"([[0, ["-0.01", null], []], [1, null, []],
                                        [2, ["-0.01", null], [["k", [1000, -2000]]]]])"));
  EXPECT_EQ(fixture.read({file}, {}, {.part = 1, .part_count = 2})->num_rows(), 0);
  file.record_count = 4;
  EXPECT_TRUE(fails_with(ErrorKind::Corrupt, "a.avro: It ends after 3", [&] { fixture.read({file}, {}); }));
}

TEST(FileReader, NamesTheFileThatItCannotRead) {
  FileFixture fixture("n: long");
  const DataFile file = write_counting(fixture, 1000)[0];
  const std::string bytes = fixture.world.storage->read(file.path, 1 << 20);
  const auto fails = [&](ErrorKind kind, const DataFile& bad) {
    return fails_with(kind, bad.path, [&] { fixture.read({bad}, fixture.fields()); });
  };
  std::string flipped = bytes;
  flipped[300] ^= 1;
  for (const std::string& damaged : {std::string(), bytes.substr(0, bytes.size() - 9), bytes.substr(200), flipped}) {
    const DataFile copy{.path = "/t/" + fixture.world.random.uuid(), .size_bytes = std::ssize(damaged)};
    fixture.world.storage->write(copy.path, damaged);
    EXPECT_TRUE(fails(ErrorKind::Corrupt, copy));
  }
  EXPECT_TRUE(fails(ErrorKind::NotFound, {.path = "/t/missing"}));
  EXPECT_TRUE(fails(ErrorKind::Unsupported, {.format = iceberg::FileFormat::Orc, .path = file.path}));
  EXPECT_TRUE(fails(ErrorKind::Unsupported, {.path = file.path, .key_metadata = "key"}));
  EXPECT_TRUE(fails(ErrorKind::Corrupt, {.content = iceberg::FileContent::EqualityDeletes,
                                         .path = file.path,
                                         .size_bytes = file.size_bytes,
                                         .equality_ids = {2}}));

  const DataFile stale{.path = file.path, .size_bytes = 10};
  EXPECT_EQ(fixture.read({stale, stale}, fixture.fields())->num_rows(), 2000);
  EXPECT_THAT(fixture.world.warnings, ::testing::ElementsAre(::testing::HasSubstr(file.path)));
}

void add_printed_rows(const exec::Batch& batch, std::multiset<std::string>& rows) {
  const exec::Array structs = exec::unwrap(batch->ToStructArray());
  for (std::int64_t row = 0; row < structs->length(); ++row) {
    rows.insert(exec::unwrap(structs->GetScalar(row))->ToString());
  }
}

/// A Parquet file's rows as Arrow alone reads them.
std::multiset<std::string> rows_of_plain_file(const std::string& path, const std::vector<iceberg::Field>& columns) {
  Events events;
  const auto input = as_arrow_input(io::LocalStorage().open(path), events);
  // Arrow would read ahead on threads of its own, whose hand-over TSan cannot see.
  parquet::ArrowReaderProperties properties;
  properties.set_pre_buffer(false);
  parquet::arrow::FileReaderBuilder builder;
  exec::check(builder.Open(input));
  const auto table = exec::unwrap(exec::unwrap(builder.properties(properties)->Build())->ReadTable());
  std::multiset<std::string> rows;
  add_printed_rows(Conformer(*table->schema(), columns).conform(exec::unwrap(table->CombineChunksToBatch())), rows);
  return rows;
}

void check_corpus_table(const std::string& corpus, const Json& entry) {
  const auto path_of = [&](const char* key) { return corpus + entry[key].get<std::string>(); };
  std::vector<io::PathMapping> mappings;
  for (const Json& prefix : entry["path_prefixes"]) {
    mappings.push_back({prefix, path_of("name")});
  }
  const auto storage = std::make_shared<io::MappedStorage>(std::make_shared<io::LocalStorage>(), mappings);
  const auto metadata = std::make_shared<iceberg::TableMetadata>(iceberg::read_metadata(*storage, path_of("metadata")));
  const iceberg::Table table{"corpus", metadata, storage};
  std::vector<iceberg::Field> columns = metadata->schema().fields;
  const bool has_lineage = entry.contains("expected_lineage");
  if (has_lineage) {
    columns.push_back(metadata_column(iceberg::kRowIdId));
    columns.push_back(metadata_column(iceberg::kLastUpdatedSequenceNumberId));
  }

  test::World world;
  const FileReader reader(world.context, table, metadata->schema());
  const PositionDeleteReader deletes(world.context, table);
  std::multiset<std::string> rows;
  for (const auto& live : iceberg::plan_scan(world.context, table, metadata->head(), metadata->schema())) {
    exec::BatchStream stream = reader.read(
        live.file, columns, {.except = std::make_shared<PositionSet>(deletes.read(live.file, live.deletes))});
    while (const exec::Batch batch = stream()) {
      add_printed_rows(batch, rows);
    }
  }
  const auto expected = rows_of_plain_file(path_of(has_lineage ? "expected_lineage" : "expected"), columns);
  // Equality deletes are applied above this reader.
  if (std::ranges::contains(entry["features"], Json("equality-deletes"))) {
    EXPECT_TRUE(std::ranges::includes(rows, expected));
  } else {
    EXPECT_EQ(rows, expected);
  }
}

TEST(FileReader, ReadsTheFilesOfOtherEngines) {
  const char* shared = std::getenv("FLOELINE_SHARED");
  if (shared == nullptr) {
    GTEST_SKIP() << "FLOELINE_SHARED is not set, so there is no corpus";
  }
  const std::string corpus = std::string(shared) + "/corpus/";
  const Json index = parse_json(io::LocalStorage().read(corpus + "index.json", 1 << 24));
  const Json& tables = index;
  ASSERT_FALSE(tables.empty());
  for (const Json& entry : tables) {
    SCOPED_TRACE(entry["name"].get<std::string>());
    EXPECT_NO_THROW(check_corpus_table(corpus, entry));
  }
}

}  // namespace
}  // namespace floeline::data
