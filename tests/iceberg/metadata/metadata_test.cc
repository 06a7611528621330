// Schemas, table metadata, its JSON, and updates to it.

#include <set>

#include <nlohmann/json.hpp>

#include "iceberg/metadata/metadata_json.h"
#include "iceberg/metadata/metrics_mode.h"
#include "iceberg/metadata/name_mapping.h"
#include "iceberg/metadata/updates.h"
#include "iceberg/types/schema_evolution.h"
#include "io/compression.h"
#include "io/local_storage.h"
#include "support/world.h"

namespace floeline::iceberg {
namespace {

using test::fails_with;
using ::testing::ElementsAre;
using Terms = std::vector<std::string>;

constexpr const char* kEverything = R"json({
  "format-version": 3, "table-uuid": "u", "location": "/t/", "last-sequence-number": 2, "last-updated-ms": 200,
  "last-column-id": 6, "current-schema-id": 0, "default-spec-id": 0, "last-partition-id": 1001, "next-row-id": 10,
  "default-sort-order-id": 1, "current-snapshot-id": 2, "properties": {"a": "b"}, "x": {"y": [1.5, null]},
  "schemas": [{"type": "struct", "schema-id": 0, "identifier-field-ids": [1], "x": 1, "fields": [
    {"id": 1, "name": "id", "type": "long", "required": true, "doc": "key", "initial-default": 7, "write-default": 8, "x": 2},
    {"id": 2, "name": "m", "required": false, "type": {"type": "map", "key-id": 3, "key": "decimal(9, 2)", "value-id": 4,
      "value-required": false, "x": 3,
      "value": {"type": "list", "element-id": 5, "element": "geography(srid:4326, karney)", "element-required": true}}},
    {"id": 6, "name": "ts", "type": "timestamptz_ns", "required": false}]}],
  "partition-specs": [
    {"spec-id": 0, "x": 4, "fields": [{"source-id": 1, "field-id": 1000, "name": "b", "transform": "bucket[4]", "x": 5}]},
    {"spec-id": 1, "fields": [{"source-ids": [1, 6], "field-id": 1001, "name": "z", "transform": "bucket[4]"}]}],
  "sort-orders": [{"order-id": 1, "x": 6, "fields": [
    {"source-id": 6, "transform": "day", "direction": "desc", "null-order": "nulls-last", "x": 7}]}],
  "snapshots": [
    {"snapshot-id": 1, "sequence-number": 1, "timestamp-ms": 100, "manifest-list": "l1", "x": 8},
    {"snapshot-id": 2, "parent-snapshot-id": 1, "sequence-number": 2, "timestamp-ms": 200, "manifest-list": "l2",
     "summary": {"operation": "append"}, "schema-id": 0, "first-row-id": 4, "added-rows": 6}],
  "refs": {"main": {"snapshot-id": 2, "type": "branch", "min-snapshots-to-keep": 3, "max-snapshot-age-ms": 4, "x": 9},
           "old": {"snapshot-id": 1, "type": "tag", "max-ref-age-ms": 5}},
  "statistics": [{"snapshot-id": 1}, {"snapshot-id": 2}], "partition-statistics": [{"snapshot-id": 2}],
  "snapshot-log": [{"timestamp-ms": 100, "snapshot-id": 1}, {"timestamp-ms": 200, "snapshot-id": 2}],
  "metadata-log": [{"timestamp-ms": 100, "metadata-file": "m1"}]})json";

Json everything_with(const std::string& pointer, std::string_view value) {
  Json json = parse_json(kEverything);
  json[Json::json_pointer(pointer)] = parse_json(value);
  return json;
}

Schema schema_of(const std::string& members) {
  Schema schema{.fields = parse_type("struct<" + members + ">").fields};
  FieldId last_id = 0;
  assign_fresh_ids(schema.fields, last_id);
  return schema;
}

TEST(Type, IsParsedAsUsersWriteIt) {
  for (const auto& [text, expected] :
       {std::pair{"BIGINT", "long"},
        {" VarChar(20) ", "string"},
        {"numeric(9,2)", "decimal(9, 2)"},
        {"fixed[3]", "fixed[3]"},
        {"timestamp with time zone", "timestamptz"},
        {"MAP<text, array<struct<A: decimal(3,1), b:int>>>", "map<string, list<struct<A: decimal(3, 1), b: int>>>"}}) {
    EXPECT_EQ(to_string(parse_type(text)), expected);
  }
  for (const auto& bad : {std::pair{"strng", "'string'"},
                          {"decimal(39, 0)", "1 to 38"},
                          {"map<int>", "not a type"},
                          {"struct<a: int, a: int>", "of its own"},
                          {"", "not a type"}}) {
    EXPECT_TRUE(fails_with(ErrorKind::Config, bad.second, [&] { parse_type(bad.first); }));
  }
  std::string deep = "int";
  for (int i = 0; i < kMaxTypeDepth; ++i) {
    deep = "list<" + deep + ">";
  }
  EXPECT_TRUE(fails_with(ErrorKind::Config, "nested", [&] { parse_type(deep); }));
}

TEST(Schema, FindsFields) {
  const Schema schema = schema_of("ab: int, AB: int, s: struct<l: list<int>>");
  EXPECT_EQ(schema.find_ignoring_case("AB")->id, 2);
  EXPECT_EQ(schema.find_ignoring_case("Ab"), nullptr);
  EXPECT_EQ(schema.find_ignoring_case("S")->id, 3);
  EXPECT_THAT(schema.path_to(5), ElementsAre(schema.find("s"), schema.find(4), schema.find(5)));
  EXPECT_EQ(schema.highest_field_id(), 5);
}

TEST(Evolve, AddsAndWidensAtEveryDepth) {
  const Schema current = schema_of("a: int, b: long, d: date, l: list<struct<x: float>>, m: map<struct<k: int>, int>");
  Schema incoming = schema_of(
      "n: list<int>, A: long, b: int, d: timestamp, l: list<struct<x: double, y: int>>, m: map<struct<j: int>, int>");
  incoming.fields[0].required = true;
  const Evolution evolution = evolve(current, incoming.fields, 20, 3);
  EXPECT_THAT(evolution.changes,
              ElementsAre("add column n (list<int>)", "widen column a from int to long",
                          "widen column l.element.x from float to double", "add column l.element.y (int)"));
  EXPECT_EQ(evolution.last_column_id, 23);
  EXPECT_EQ(evolution.schema.fields.back().id, 21);
  EXPECT_FALSE(evolution.schema.fields.back().required);
  EXPECT_EQ(evolve(current, current.fields, 20, 2).schema, current);
  EXPECT_FALSE(is_promotion(parse_type("decimal(9, 2)"), parse_type("decimal(12, 3)"), 3));
}

TEST(Terms, MakeSpecsAndOrders) {
  const Schema schema = schema_of("id: long, ts: timestamp, a: struct<b: string>, l: list<int>, ts_hour: int");
  for (const char* term : {"bucket(16, id)", "BUCKET(ID, 16)", "bucket[16](id)"}) {
    EXPECT_THAT(parse_partition_spec(schema, Terms{term}).fields,
                ElementsAre(PartitionField{1, 1000, "id_bucket", Transform::parse("bucket[16]")}));
  }
  EXPECT_THAT(parse_partition_spec(schema, Terms{"days(ts)", "truncate(4, a.b)"}).fields,
              ElementsAre(PartitionField{2, 1000, "ts_day", Transform::parse("day")},
                          PartitionField{6, 1001, "a.b_trunc", Transform::parse("truncate[4]")}));
  for (const auto& bad : {std::pair{"month(id)", "does not apply"},
                          {"l.element", "does not apply"},
                          {"idd", "'id'"},
                          {"bucket(0, id)", "number"},
                          {"bucket(id)", "number"},
                          {"week(ts)", "no transform"},
                          {"hour(ts)", "taken"},
                          {"()", "no transform"}}) {
    EXPECT_TRUE(fails_with(ErrorKind::Config, bad.second, [&] { parse_partition_spec(schema, Terms{bad.first}); }));
  }
  EXPECT_THAT(
      parse_sort_order(schema, Terms{"id", "day(ts) DESC", "a.b asc nulls  last"}).fields,
      ElementsAre(SortField{1}, SortField{2, Transform::parse("day"), true, false}, SortField{6, {}, false, false}));
}

TEST(NewTable, MustBeOneThatJavaLoads) {
  const auto refuses = [](const TableDefinition& definition, std::string_view text) {
    return fails_with(ErrorKind::Config, text, [&] { new_table_metadata(definition, "u", "/t", 1); });
  };
  EXPECT_TRUE(refuses({schema_of("a: list<timestamp_ns>")}, "format version 3"));
  EXPECT_TRUE(refuses({schema_of("a.b: int, a: struct<b: int>")}, "both"));
  EXPECT_TRUE(refuses({.schema = schema_of("a: int"), .format_version = 1}, "2 or 3"));
  EXPECT_TRUE(refuses({schema_of("a: int"), {.fields = {{9, 1000, "p"}}}}, "field 9"));
  Schema schema = schema_of("a: double, b: int");
  schema.fields[0].required = true;
  for (const FieldId id : {1, 2}) {
    schema.identifier_ids = {id};
    EXPECT_TRUE(refuses({schema}, "cannot be an identifier"));
  }
}

TEST(MetadataJson, LosesNothing) {
  const TableMetadata metadata = parse_metadata(kEverything);
  EXPECT_EQ(parse_json(serialize_metadata(metadata)), parse_json(kEverything));
  EXPECT_EQ(metadata.spec(1).fields[0].transform.kind, Transform::Kind::Unknown);
  EXPECT_THAT(metadata.ancestry(metadata.head()), ElementsAre(metadata.snapshot(2), metadata.head("old")));
  EXPECT_EQ(metadata.data_location("f"), "/t/data/f");
  Schema schema = metadata.schema();
  schema.fields[0].other_keys = {};
  EXPECT_EQ(schema, metadata.schema());
}

TEST(MetadataJson, ReadsTheEarliestForm) {
  const TableMetadata metadata = parse_metadata(R"({"format-version": 1, "location": "/t", "last-updated-ms": 1,
    "last-column-id": 1, "schema": {"type": "struct", "fields": [{"id": 1, "name": "a", "type": "int", "required": true}]},
    "partition-spec": [{"name": "p", "transform": "identity", "source-id": 1}, {"name": "q", "transform": "void", "source-id": 9}],
    "current-snapshot-id": 5, "snapshots": [{"snapshot-id": 5, "timestamp-ms": 1, "manifests": ["m"]}]})");
  EXPECT_EQ(metadata.last_partition_id, 1001);
  EXPECT_THAT(metadata.partition_types(metadata.spec()), ElementsAre(Type{TypeId::Int}, Type{TypeId::Int}));
  EXPECT_THAT(parse_metadata(serialize_metadata(metadata)).head()->manifests, ElementsAre("m"));
  EXPECT_TRUE(fails_with(ErrorKind::Unsupported, "version 1", [&] { check_writable(metadata); }));
}

TEST(MetadataJson, ReadsAnUnsignedSnapshotIdByItsBits) {
  Json json = everything_with("/snapshots/0/snapshot-id", "9223372036854775808");
  json["refs"]["old"]["snapshot-id"] = json["snapshots"][0]["snapshot-id"];
  EXPECT_EQ(parse_metadata(dump_json(json)).head("old")->id, INT64_MIN);
}

TEST(MetadataJson, RefusesWhatLaterCodeCouldNotTrust) {
  const std::tuple<const char*, const char*, const char*> cases[] = {
      {"/schemas/0/fields/2/id", "5", "taken"},
      {"/schemas/0/fields/2/id", "4294967297", "whole number"},
      {"/schemas/0/fields/2/name", R"("id")", "Two fields"},
      {"/schemas/0/fields/0/type", R"j("decimal(39, 0)")j", "not legal"},
      {"/schemas/0/identifier-field-ids/0", "9", "Identifier"},
      {"/current-schema-id", "1", "no schema"},
      {"/partition-specs/0/fields/0/transform", R"("bucket[0]")", "needs a number"},
      {"/partition-specs/0/fields/0/transform", R"("hour")", "does not apply"},
      {"/partition-specs/0/fields/0/source-id", "3", "does not apply"},
      {"/partition-specs/1/spec-id", "0", "Two partition specs"},
      {"/snapshots/0/parent-snapshot-id", "2", "own ancestor"},
      {"/snapshots/0/snapshot-id", "2", "Two snapshots"},
      {"/snapshots/0/snapshot-id", "18446744073709551616", "whole number"},
      {"/snapshots/0/sequence-number", "3", "past"},
      {"/refs/old/snapshot-id", "9", "does not exist"},
      {"/current-snapshot-id", "1", "main is at"},
      {"/last-sequence-number", "9223372036854775807", "whole number"},
  };
  for (const auto& [pointer, value, message] : cases) {
    const std::string text = dump_json(everything_with(pointer, value));
    EXPECT_TRUE(fails_with(ErrorKind::Corrupt, message, [&] { parse_metadata(text); })) << pointer;
  }
  for (const Json& json :
       {everything_with("/format-version", "4"), everything_with("/schemas/0/fields/0/type", R"("vector")"),
        everything_with("/properties/encryption.key-id", R"("k")"), everything_with("/default-spec-id", "1")}) {
    EXPECT_TRUE(fails_with(ErrorKind::Unsupported, "", [&] { check_writable(parse_metadata(dump_json(json))); }));
  }
}

TEST(MetadataJson, AnyValueAnywhereIsRefusedOrWrittenBackStably) {
  std::set<std::string> pointers;
  const Json leaves = parse_json(kEverything).flatten();
  for (const auto& leaf : leaves.items()) {
    for (std::string pointer = leaf.key(); !pointer.empty(); pointer.resize(pointer.rfind('/'))) {
      pointers.insert(pointer);
    }
  }
  for (const std::string& pointer : pointers) {
    for (const char* value : {"null", "-1", "0", "1e300", R"("")", "[]", "[{}]", "{}"}) {
      std::string written;
      try {
        written = serialize_metadata(parse_metadata(dump_json(everything_with(pointer, value))));
      } catch (const Error& error) {
        EXPECT_THAT(error.kind(), ::testing::AnyOf(ErrorKind::Corrupt, ErrorKind::Unsupported));
        continue;
      }
      EXPECT_EQ(serialize_metadata(parse_metadata(written)), written) << pointer << " = " << value;
    }
  }
}

// Snapshots are written oldest first, and beside their lists the single schema and spec are only copies. Unsigned
// snapshot ids become signed.
Json comparable(Json json) {
  json.erase("schema");
  json.erase("partition-spec");
  Json snapshots;
  for (const Json& snapshot : json["snapshots"]) {
    snapshots[std::to_string(snapshot["snapshot-id"].get<SnapshotId>())] = snapshot;
  }
  json["snapshots"] = snapshots;
  Json leaves = json.flatten();
  for (Json& leaf : leaves) {
    leaf = leaf.is_number_unsigned() ? Json(leaf.get<std::int64_t>()) : leaf;
  }
  return leaves;
}

TEST(MetadataJson, KeepsEveryValueThatOtherEnginesWrote) {
  const char* shared = std::getenv("FLOELINE_SHARED");
  if (shared == nullptr) {
    GTEST_SKIP() << "Set FLOELINE_SHARED to the folder that holds corpus/";
  }
  io::LocalStorage storage;
  int count = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(std::string(shared) + "/corpus")) {
    const std::filesystem::path& path = entry.path();
    if (path.parent_path().filename() != "metadata" || !path.filename().string().contains(".json")) {
      continue;
    }
    SCOPED_TRACE(path);
    const std::string bytes = storage.read(path, kMaxMetadataBytes);
    const Json original =
        parse_json(bytes[0] == '\x1F' ? io::decompress(io::Codec::Gzip, bytes, kMaxMetadataBytes) : bytes);
    // BigQuery leaves a stub that describes no table until its first export.
    if (!original.contains("format-version")) {
      EXPECT_TRUE(fails_with(ErrorKind::Corrupt, path.string(), [&] { read_metadata(storage, path); }));
      continue;
    }
    const TableMetadata metadata = read_metadata(storage, path);
    const Json before = comparable(original);
    const Json after = comparable(parse_json(serialize_metadata(metadata)));
    for (const auto& item : before.items()) {
      const bool means_absent = item.value().is_null() || (item.value() == -1 && item.key().ends_with("snapshot-id"));
      EXPECT_TRUE(means_absent || after.value(item.key(), Json()) == item.value())
          << item.key() << " was " << item.value();
    }
    for (const Field& field : metadata.schema().fields) {
      if (field.initial_default) {
        EXPECT_FALSE(is_null(value_from_json(field.type, parse_json(*field.initial_default))));
      }
    }
    ++count;
  }
  EXPECT_GT(count, 0);
}

AddSnapshot add_snapshot(SnapshotId id, std::int64_t sequence_number, std::int64_t first_row_id) {
  return {{.id = id,
           .parent_id = 2,
           .sequence_number = sequence_number,
           .timestamp_ms = 50,
           .manifest_list = "l",
           .first_row_id = first_row_id,
           .added_rows = 5}};
}

TableMetadata updated(const TableMetadata& metadata, const std::vector<Update>& updates, std::int64_t now_ms = 300) {
  return parse_metadata(serialize_metadata(apply(metadata, {}, updates, now_ms).value()));
}

TEST(Apply, ConflictsWhenTheTableHasMovedOn) {
  const TableMetadata metadata = parse_metadata(kEverything);
  const std::vector<Requirement> holding = {AssertTableUuid{"U"},   AssertRef{"main", 2},  AssertRef{"new"},
                                            AssertCurrentSchema{0}, AssertLastColumnId{6}, AssertDefaultSpec{0}};
  EXPECT_TRUE(apply(metadata, holding, {}, 0));
  for (const Requirement& broken :
       std::vector<Requirement>{AssertTableUuid{"v"}, AssertRef{"main", 1}, AssertRef{"main"}, AssertRef{"new", 2},
                                AssertCurrentSchema{1}, AssertLastColumnId{5}, AssertDefaultSpec{1}}) {
    EXPECT_FALSE(apply(metadata, {&broken, 1}, {}, 0)) << broken.index();
  }
  for (const Update& late :
       std::vector<Update>{add_snapshot(1, 3, 10), add_snapshot(3, 2, 10), add_snapshot(3, 3, 9),
                           AddSchema{schema_of("a: int")}, SetCurrentSchema{1}, SetRef{"main", {9}}}) {
    EXPECT_FALSE(apply(metadata, {}, {&late, 1}, 0)) << late.index();
  }
}

TEST(Apply, AdvancesCountersAndNeverGoesBackInTime) {
  const TableMetadata before = parse_metadata(kEverything);
  Schema wider = evolve(before.schema(), schema_of("n: int").fields, 6, 3).schema;
  wider.id = 1;
  const TableMetadata after = updated(before,
                                      {AddSchema{wider}, AddSchema{wider}, add_snapshot(3, 3, 10), SetRef{"main", {3}},
                                       add_snapshot(4, 4, 15), SetRef{"main", {4}}},
                                      60);
  EXPECT_EQ(after.last_column_id, 7);
  EXPECT_EQ(after.current_schema_id, 0);
  EXPECT_EQ(after.last_sequence_number, 4);
  EXPECT_EQ(after.next_row_id, 20);
  EXPECT_EQ(after.last_updated_ms, 200);
  using ::testing::FieldsAre;
  EXPECT_THAT(after.snapshot_log, ElementsAre(FieldsAre(100, 1), FieldsAre(200, 2), FieldsAre(200, 4)));
  EXPECT_THAT(updated(after, {SetRef{"main", {1}}}).snapshot_log.back(), FieldsAre(300, 1));
  EXPECT_EQ(updated(after, {SetRef{"audit", {1}}}).snapshot_log.size(), 3);
}

TEST(Apply, RefusesAColumnNamedAsAPartitionField) {
  const TableMetadata before = parse_metadata(kEverything);
  Schema wider = evolve(before.schema(), schema_of("b: int").fields, 6, 3).schema;
  wider.id = 1;
  EXPECT_TRUE(fails_with(ErrorKind::Config, "partition field", [&] { updated(before, {AddSchema{wider}}); }));
}

TEST(Apply, RemovesWhatDependsOnARemovedSnapshot) {
  const TableMetadata after =
      updated(parse_metadata(kEverything), {add_snapshot(3, 3, 10), SetRef{"main", {3}}, SetRef{"pin", {2}},
                                            RemoveRef{"pin"}, RemoveSnapshots{{2, 99}}, RemoveRef{"none"}});
  EXPECT_THAT(after.snapshot_log, ElementsAre(::testing::FieldsAre(200, 3)));
  EXPECT_THAT(after.refs, ElementsAre(::testing::Key("main"), ::testing::Key("old")));
  const Json other = parse_json(after.other_keys);
  EXPECT_EQ(other["statistics"].dump(), R"([{"snapshot-id":1}])");
  EXPECT_EQ(other["partition-statistics"].dump(), "[]");
}

TEST(NameMapping, GainsNewFields) {
  TableMetadata metadata;
  EXPECT_TRUE(name_mapping_of(metadata).empty());
  metadata.properties[kNameMappingProperty] =
      R"([{"field-id": 1, "names": ["old"]}, {"field-id": 9, "names": ["l", "k"]}])";
  EXPECT_EQ(parse_json(serialize_extended(name_mapping_of(metadata), schema_of("a: int, l: list<int>"))),
            parse_json(R"([{"field-id": 1, "names": ["old"]}, {"field-id": 9, "names": ["k"]},
                           {"field-id": 2, "names": ["l"], "fields": [{"field-id": 3, "names": ["element"]}]}])"));
  metadata.properties[kNameMappingProperty] = "[1]";
  EXPECT_TRUE(fails_with(ErrorKind::Corrupt, kNameMappingProperty, [&] { name_mapping_of(metadata); }));
}

TEST(MetricsModes, FollowThePropertiesAndTheSortOrder) {
  using Kind = MetricsMode::Kind;
  const Schema schema = schema_of("s: struct<x: int>, a: int, b: int, c: int");
  const auto kinds = [&](const Properties& properties) {
    std::vector<Kind> kinds;
    const TableDefinition definition{schema, {}, parse_sort_order(schema, Terms{"c"}), properties};
    for (const auto& [id, mode] : metrics_modes(new_table_metadata(definition, "u", "/t", 1), schema)) {
      kinds.push_back(mode.kind);
    }
    return kinds;
  };
  EXPECT_THAT(kinds({{"write.metadata.metrics.max-inferred-column-defaults", "1"}}),
              ElementsAre(Kind::Truncate, Kind::None, Kind::Truncate, Kind::None));
  EXPECT_THAT(kinds({{"write.metadata.metrics.default", "Counts"},
                     {"write.metadata.metrics.column.s.x", "full"},
                     {"write.metadata.metrics.column.a", "truncate(0)"}}),
              ElementsAre(Kind::Counts, Kind::Counts, Kind::Truncate, Kind::Full));
}

}  // namespace
}  // namespace floeline::iceberg
