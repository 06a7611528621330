#include <cmath>
#include <numeric>

#include <parquet/file_reader.h>

#include "data/columns/array_parts.h"
#include "data/file_fixture.h"
#include "data/parquet/arrow_io.h"
#include "data/scan/position_deletes.h"
#include "iceberg/metadata/metrics_mode.h"

namespace floeline::data {
namespace {

using iceberg::DataFile;
using iceberg::Field;
using iceberg::TypeId;
using iceberg::Value;
using test::fails_with;
using test::FileFixture;
using test::same_batch;

constexpr const char* kEveryType =
    "b: boolean, i: int, l: long, f: float, d: double, d9: decimal(9,2), d18: decimal(18,0), d38: decimal(38,10), "
    "day: date, t: time, ts: timestamp, tz: timestamptz, ns: timestamp_ns, tzns: timestamptz_ns, s: string, u: uuid, "
    "x: fixed[3], bin: binary, nothing: unknown, v: variant, "
    "st: struct<a: double, n: unknown, deep: struct<u: uuid, s: string, b: boolean>, l: list<int>>, "
    "ll: list<list<decimal(20,1)>>, m: map<string, struct<a: long, f: list<float>>>";

std::vector<Value> awkward_values(const iceberg::Type& type) {
  using Long = std::numeric_limits<std::int64_t>;
  iceberg::Int128 largest = 0;
  switch (type.id) {
    case TypeId::Boolean:
      return {true, false};
    case TypeId::Int:
    case TypeId::Date:
      return {std::int64_t{INT32_MIN}, std::int64_t{INT32_MAX}, std::int64_t{-1}, std::int64_t{0}};
    case TypeId::Float:
    case TypeId::Double:
      return {-0.0, 0.0, double{NAN}, -double{INFINITY}, 1.5};
    case TypeId::Decimal:
      for (int digit = 0; digit < type.precision; ++digit) {
        largest = largest * 10 + 9;
      }
      return {largest, -largest, iceberg::Int128{-1}, iceberg::Int128{128}};
    case TypeId::Time:
      return {std::int64_t{0}, std::int64_t{86'399'999'999}};
    case TypeId::String:
      return {"", "é", "\U0010FFFF", "same prefix, a", "same prefix, b", "zzzzzzzé" + std::string(5000, 'z')};
    case TypeId::Binary:
      return {"", std::string(1, '\0'), std::string(20, '\xff')};
    case TypeId::Uuid:
      return {std::string(16, '\x80'), "0123456789abcdef", "\x7f" + std::string(15, '\xff')};
    case TypeId::Fixed:
      return {"abc", "\xff\xfe\xfd"};
    case TypeId::Unknown:
      return {Value()};
    default:
      return {Long::min(), Long::max(), std::int64_t{-1}};
  }
}

/// What lies under a NULL parent is as random as the rest.
exec::Array random_array(const Field& field, std::int64_t length, Random& random) {
  const iceberg::Type& type = field.type;
  std::vector<bool> valid;
  std::vector<std::int32_t> offsets = {0};
  for (std::int64_t i = 0; i < length; ++i) {
    valid.push_back(field.required || random.below(4) != 0);
    offsets.push_back(offsets.back() + static_cast<std::int32_t>(random.below(3)));
  }
  if (!type.is_nested() && type.id != TypeId::Variant) {
    const std::vector<Value> choices = awkward_values(type);
    std::vector<Value> values;
    for (const bool is_valid : valid) {
      values.push_back(is_valid ? choices[random.below(choices.size())] : Value());
    }
    return array_of(type, values);
  }
  const bool is_struct = type.id == TypeId::Struct || type.id == TypeId::Variant;
  std::vector<exec::Array> children;
  for (const Field& child : type.id == TypeId::Variant ? variant_members() : type.fields) {
    children.push_back(random_array(child, is_struct ? length : offsets.back(), random));
  }
  return is_struct ? make_struct(to_arrow(type), length, bitmap_of(valid), children)
                   : make_repeated(to_arrow(type), offsets, bitmap_of(valid), children);
}

void require_some(std::vector<Field>& fields, Random& random) {
  for (Field& field : fields) {
    field.required = field.required || (field.type.id != TypeId::Unknown && random.below(3) == 0);
    require_some(field.type.fields, random);
  }
}

iceberg::ColumnStats plain_stats(const Field& field, const arrow::Array& array) {
  iceberg::ColumnStats stats{.field_id = field.id, .value_count = array.length(), .null_count = 0};
  stats.nan_count = field.type.is_floating() ? std::optional(0) : std::nullopt;
  std::vector<Value> values;
  for (std::int64_t i = 0; i < array.length(); ++i) {
    const Value value = value_at(array, i);
    if (iceberg::is_null(value)) {
      ++*stats.null_count;
    } else if (field.type.is_floating() && std::isnan(std::get<double>(value))) {
      ++*stats.nan_count;
    } else {
      values.push_back(value);
    }
  }
  std::ranges::sort(values, [](const Value& left, const Value& right) { return iceberg::compare(left, right) < 0; });
  if (!values.empty()) {
    iceberg::set_bounds(stats, field.type, {}, values.front(), values.back());
  }
  return stats;
}

void check_stats(const DataFile& file, const iceberg::Schema& schema, const exec::Batch& rows) {
  EXPECT_TRUE(std::ranges::is_sorted(file.stats, {}, &iceberg::ColumnStats::field_id));
  EXPECT_GE(file.stats.size(), 26);
  for (iceberg::ColumnStats stats : file.stats) {
    const auto path = schema.path_to(stats.field_id);
    const Field& field = *path.back();
    EXPECT_GT(std::exchange(stats.size_bytes, std::nullopt), 0);
    if (std::ranges::any_of(path, [](const Field* f) { return f->type.is_nested() && f->type.id != TypeId::Struct; })) {
      EXPECT_TRUE(stats == iceberg::ColumnStats{field.id}) << field.name;
    } else if (field.type.id != TypeId::Variant) {
      EXPECT_TRUE(stats == plain_stats(field, *nested_column(rows->GetColumnByName(path[0]->name), path)))
          << field.name;
    }
  }
}

std::shared_ptr<parquet::FileMetaData> footer_of(FileFixture& fixture, const DataFile& file) {
  return parquet::ReadMetaData(as_arrow_input(fixture.world.storage->open(file.path), fixture.world.events));
}

TEST(DataFileWriter, RoundTripsEveryTypeWithExactStatistics) {
  for (std::uint64_t seed = 1; seed <= 24; ++seed) {
    SCOPED_TRACE(seed);
    FileFixture fixture(kEveryType, seed);
    Random& random = fixture.world.random;
    fixture.world.context.tuning.row_group_rows = 1 + random.below(40);
    fixture.world.context.tuning.batch_rows = 1 + random.below(20);
    if (seed % 3 == 0) {
      fixture.metadata->properties["write.target-file-size-bytes"] = "20000";
    }
    require_some(fixture.fields(), random);
    const std::int64_t length = 1 + random.below(seed % 2 == 0 ? 4 : 90);
    std::vector<exec::Array> arrays;
    for (const Field& field : fixture.fields()) {
      arrays.push_back(random_array(field, length, random));
    }
    const exec::Batch batch = arrow::RecordBatch::Make(to_arrow(fixture.fields()), length, arrays);

    std::int64_t first_row = 0;
    for (const DataFile& file : fixture.write(batch)) {
      const exec::Batch rows = batch->Slice(first_row, file.record_count);
      first_row += file.record_count;
      ASSERT_TRUE(same_batch(fixture.read({file}, fixture.fields()), rows));
      check_stats(file, fixture.metadata->schema(), rows);
    }
    EXPECT_EQ(first_row, length);
    EXPECT_THAT(fixture.world.warnings, ::testing::IsEmpty());
  }
}

TEST(DataFileWriter, GivesBoundsInTheSpecificationsForm) {
  FileFixture fixture("d: decimal(38,0), f: float, s: string, quiet: int");
  fixture.metadata->properties["write.metadata.metrics.column.quiet"] = "none";
  fixture.world.context.tuning.row_group_rows = 1;
  const auto stats = fixture
                         .write(fixture.rows(R"([["128", 0.0, "abcdefghijklmnopq", 1], ["-1", NaN, "a", 1],
                                                 ["5", -0.0, null, 1]])"))[0]
                         .stats;
  ASSERT_EQ(stats.size(), 3);
  EXPECT_EQ(stats[0].lower_bound, "\xff");
  EXPECT_EQ(stats[0].upper_bound, std::string("\x00\x80", 2));
  EXPECT_EQ(stats[1].lower_bound, std::string("\0\0\0\x80", 4));
  EXPECT_EQ(stats[1].upper_bound, std::string(4, '\0'));
  EXPECT_EQ(stats[1].nan_count, 1);
  EXPECT_EQ(stats[2].upper_bound, "abcdefghijklmnoq");
}

TEST(DataFileWriter, FollowsTheTablesPropertiesAndTheRows) {
  FileFixture fixture("id: long, kind: string");
  fixture.fields()[1].name = "a.b";
  fixture.metadata->properties = {{"write.parquet.compression-codec", "Snappy"},
                                  {"write.parquet.row-group-size-bytes", "8000"},
                                  {"write.target-file-size-bytes", "20000"},
                                  {"write.parquet.bloom-filter-enabled.column.id", "true"}};
  const exec::Batch batch = arrow::RecordBatch::Make(
      to_arrow(fixture.fields()), 10'000, {exec::counting_array(0, 10'000), exec::repeated_string("same", 10'000)});
  const std::vector<DataFile> files = fixture.write(batch);
  ASSERT_GT(files.size(), 1);
  EXPECT_THAT(files[1].path, ::testing::MatchesRegex("/t/data/00000-0-[-0-9a-f]{36}-00002.parquet"));
  EXPECT_TRUE(same_batch(fixture.read(files, fixture.fields()), batch));

  const auto footer = footer_of(fixture, files[0]);
  ASSERT_GT(footer->num_row_groups(), 1);
  EXPECT_EQ(std::ssize(files[0].split_offsets), footer->num_row_groups());
  EXPECT_EQ(files[0].split_offsets[0], 4);
  EXPECT_EQ(footer->schema()->Column(1)->name(), "a_x2Eb");
  const auto group = footer->RowGroup(0);
  EXPECT_EQ(group->ColumnChunk(0)->compression(), parquet::Compression::SNAPPY);
  EXPECT_TRUE(group->ColumnChunk(0)->bloom_filter_offset());
  EXPECT_FALSE(group->ColumnChunk(0)->has_dictionary_page());
  EXPECT_TRUE(group->ColumnChunk(1)->has_dictionary_page());
}

TEST(DataFileWriter, GivesAClimbingKeyNoDictionary) {
  FileFixture fixture("climbing: long, slow: long, cycling: long");
  std::array<std::vector<std::int64_t>, 3> values;
  for (std::int64_t row = 0; row < 3000; ++row) {
    values[0].push_back(row / 4);
    values[1].push_back(row / 1000);
    values[2].push_back(row % 100);
  }
  const auto files = fixture.write(arrow::RecordBatch::Make(
      to_arrow(fixture.fields()), 3000,
      {exec::int64_array(values[0]), exec::int64_array(values[1]), exec::int64_array(values[2])}));
  const auto footer = footer_of(fixture, files[0]);
  for (const int column : {0, 1, 2}) {
    EXPECT_EQ(footer->RowGroup(0)->ColumnChunk(column)->has_dictionary_page(), column > 0);
  }
}

TEST(DataFileWriter, LeavesNoFileWhenItFails) {
  FileFixture fixture("s: struct<a: int>");
  fixture.fields()[0].type.fields[0].required = true;
  EXPECT_THAT(fixture.write(fixture.rows("[]")), ::testing::IsEmpty());
  EXPECT_TRUE(fails_with(ErrorKind::Input, "s.a is required", [&] { fixture.write(fixture.rows("[[[null]]]")); }));
  fixture.metadata->properties["write.parquet.compression-codec"] = "rar";
  EXPECT_TRUE(fails_with(ErrorKind::Config, "compression-codec", [&] { fixture.write(fixture.rows("[[[1]]]")); }));
  EXPECT_THAT(fixture.world.storage->locations(), ::testing::IsEmpty());
  EXPECT_TRUE(fixture.metadata->properties.erase("write.parquet.compression-codec"));
  EXPECT_TRUE(fixture.holds(fixture.write(fixture.rows("[[null], [[1]]]")), "[[null], [[1]]]"));
}

TEST(PositionDeletes, RoundTripInBothFormatVersions) {
  for (const int version : {2, 3}) {
    FileFixture fixture("p: string");
    fixture.metadata->format_version = version;
    fixture.metadata->specs.push_back({1, {{1, 1000, "p"}}});
    fixture.world.context.tuning = {.batch_rows = 2, .row_group_rows = 3};
    const DataFile first{.path = "/t/data/" + std::string(5000, 'a'), .spec_id = 1, .partition = {"x"}};
    const DataFile second{.path = "/t/data/b"};
    const std::vector<std::int64_t> positions = {0, 5, 6, 70'000, std::int64_t{1} << 33};
    iceberg::PositionSet deleted;
    deleted.add(std::span(positions).first(1));
    PositionDeleteWriter writer(fixture.world.context, fixture.table);
    writer.add(second, deleted);
    deleted.add(positions);
    writer.add(first, deleted);
    iceberg::DeleteFiles files;
    for (const DataFile& file : writer.finish()) {
      files.push_back(std::make_shared<DataFile>(file));
    }

    ASSERT_EQ(files.size(), 2);
    EXPECT_EQ(files[1]->is_deletion_vector(), version == 3);
    EXPECT_EQ(files[1]->referenced_data_file, first.path);
    EXPECT_EQ(files[1]->record_count, 5);
    EXPECT_TRUE(files[1]->spec_id == 1 && files[1]->partition == first.partition);
    const PositionDeleteReader reader(fixture.world.context, fixture.table);
    EXPECT_EQ(reader.read(first, files).between(0, INT64_MAX), positions);
    EXPECT_EQ(reader.read(second, files).size(), 1);
    if (version == 2) {
      DataFile unscoped = *files[1];
      EXPECT_THAT(unscoped.path, ::testing::StartsWith("/t/data/p=x/"));
      unscoped.referenced_data_file.reset();
      EXPECT_EQ(unscoped.sole_data_file(), first.path);
      unscoped.stats.clear();
      EXPECT_EQ(reader.read(first, {std::make_shared<DataFile>(unscoped)}).between(0, INT64_MAX), positions);
    }
  }
}

TEST(PositionDeletes, ReadsAFileThatCoversSeveralOnce) {
  FileFixture fixture("file_path: string, pos: long");
  fixture.fields()[0].id = iceberg::kDeleteFilePathId;
  fixture.fields()[1].id = iceberg::kDeletePositionId;
  const auto deletes = [&](const std::string& json) -> iceberg::DeleteFiles {
    DataFile file = fixture.write(fixture.rows(json))[0];
    file.content = iceberg::FileContent::PositionDeletes;
    return {std::make_shared<DataFile>(file)};
  };
  const auto shared = deletes(R"([["a", 1], ["a", 2], ["b", 9], ["a", 0]])");
  const PositionDeleteReader reader(fixture.world.context, fixture.table);
  EXPECT_THAT(reader.read({.path = "a"}, shared).between(0, 99), ::testing::ElementsAre(0, 1, 2));
  fixture.world.storage->remove(shared[0]->path);
  EXPECT_THAT(reader.read({.path = "b"}, shared).between(0, 99), ::testing::ElementsAre(9));
  EXPECT_TRUE(reader.read({.path = "c"}, shared).empty());

  for (const auto& damaged : {deletes(R"([["a", null]])"), deletes(R"([["a", -1]])")}) {
    EXPECT_TRUE(
        fails_with(ErrorKind::Corrupt, damaged[0]->path, [&] { std::ignore = reader.read({.path = "a"}, damaged); }));
  }
}

}  // namespace
}  // namespace floeline::data
