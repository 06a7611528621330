#include <arrow/array/util.h>
#include <arrow/io/file.h>
#include <arrow/json/from_string.h>
#include <arrow/table.h>
#include <parquet/arrow/writer.h>

#include "formats/loading.h"

namespace floeline::formats {
namespace {

using test::fails_with;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

class ParquetFilesTest : public FilesTest {
 protected:
  /// `rows` is a JSON array of arrays. Row groups have two rows.
  std::string write_parquet(const std::string& name, const std::string& columns, const std::string& rows) {
    const auto type = arrow::struct_(data::to_arrow(fields_of(columns))->fields());
    const auto batch = arrow::RecordBatch::FromStructArray(arrow::json::ArrayFromJSONString(type, rows).ValueOrDie());
    const auto table = arrow::Table::FromRecordBatches({batch.ValueOrDie()}).ValueOrDie();
    const auto file = arrow::io::FileOutputStream::Open(folder_ / name).ValueOrDie();
    EXPECT_TRUE(parquet::arrow::WriteTable(*table, arrow::default_memory_pool(), file, 2).ok());
    return folder_ / name;
  }

  /// The first column of a projection, joined with spaces.
  static std::string first_column(const exec::RowSource& source, const std::vector<int>& columns) {
    std::vector<std::string> values;
    for (std::size_t split = 0; split < source.split_count(); ++split) {
      exec::BatchStream stream = source.open(split, columns);
      while (const exec::Batch batch = stream()) {
        EXPECT_EQ(batch->num_columns(), columns.size());
        for (std::int64_t row = 0; row < batch->num_rows(); ++row) {
          values.push_back(columns.empty() ? "." : batch->column(0)->GetScalar(row).ValueOrDie()->ToString());
        }
      }
    }
    return join(values, " ");
  }

  std::string path_ = write_parquet("f.bin", "id: long, name: string",
                                    R"([[1, "a"], [2, "b"], [3, "c"], [3000000000, "d"], [null, "e"]])");
};

TEST_F(ParquetFilesTest, SmallRowGroupsShareASplit) {
  EXPECT_EQ(load({path_}).splits, 1);
  world_.context.tuning.batch_rows = 2;
  const Loaded loaded = load({path_});
  EXPECT_EQ(loaded.splits, 3);
  EXPECT_THAT(loaded.rows, ElementsAre("1|a", "2|b", "3|c", "3000000000|d", "null|e"));
  EXPECT_TRUE(load({write_parquet("empty.parquet", "id: long", "[]")}).rows.empty());
}

TEST_F(ParquetFilesTest, AnUnusedColumnThatCouldFailIsLeftOut) {
  const std::vector paths = {
      write_parquet("a.parquet", "id: long, at: timestamp_ns, mixed: long, fine: int", "[[1, 1, 2, 3]]"),
      write_parquet("b.parquet", "id: long, mixed: list<int>, fine: long", "[[2, [1], 4]]")};
  FileOptions options{.is_used = [](const std::string& name) { return name == "id"; }};
  EXPECT_THAT(load(paths, options).rows, ElementsAre("1|null|null|null", "2|null|null|null"));
  options.keeps_unused = true;
  const Loaded loaded = load(paths, options);
  EXPECT_THAT(loaded.rows, ElementsAre("1|null|null|3", "2|null|null|4"));
  EXPECT_THAT(loaded.evidence.left_out, ElementsAre("at", "mixed"));
}

TEST_F(ParquetFilesTest, BatchesStaySmallWhenADictionaryHoldsLongValues) {
  constexpr std::int64_t kRows = 2000;
  const auto column = arrow::MakeArrayFromScalar(arrow::StringScalar(std::string(1000, 'x')), kRows).ValueOrDie();
  const auto table = arrow::Table::Make(arrow::schema({arrow::field("text", arrow::utf8())}), {column});
  world_.context.tuning.batch_bytes = 300'000;
  for (const auto level : {parquet::SizeStatisticsLevel::None, parquet::SizeStatisticsLevel::ColumnChunk}) {
    const auto file = arrow::io::FileOutputStream::Open(folder_ / "long.parquet").ValueOrDie();
    const auto properties = parquet::WriterProperties::Builder().set_size_statistics_level(level)->build();
    ASSERT_TRUE(parquet::arrow::WriteTable(*table, arrow::default_memory_pool(), file, kRows, properties).ok());
    std::int64_t rows = 0;
    exec::for_each_batch(*open_files(world_.context, {folder_ / "long.parquet"}, {}), [&](const exec::Batch& batch) {
      EXPECT_LE(batch->num_rows(), 300);
      rows += batch->num_rows();
    });
    EXPECT_EQ(rows, kRows);
  }
}

TEST_F(ParquetFilesTest, TheTargetsTypeWinsUnlessItMayBePromoted) {
  world_.context.tuning.batch_rows = 2;
  FileOptions options{.target = fields_of("ID: int"), .not_null = {"id"}};
  EXPECT_EQ(load({path_}, options).schema, "ID: long, name: string");
  options.may_promote = false;
  const Loaded loaded = load({path_}, options);
  EXPECT_EQ(loaded.schema, "ID: int, name: string");
  EXPECT_THAT(loaded.rows, ElementsAre("1|a", "2|b", "3|c"));
  EXPECT_THAT(loaded.bad, ElementsAre(HasSubstr("4: id=3000000000, name="), HasSubstr("5: id=null")));
  EXPECT_TRUE(fails_with(ErrorKind::Input, "f.bin, row 4: column ID", [&] { load_strictly({path_}, options); }));
}

TEST_F(ParquetFilesTest, EveryProjectionHasTheSameRows) {
  const std::string csv = write("f.csv", "name,id\nf,6\ng,\n");
  const auto source =
      open_files(world_.context, {path_, csv},
                 {.not_null = {"id"}, .added_columns = {kFileColumn}, .on_bad_row = [](const BadRow&) {}});
  EXPECT_EQ(first_column(*source, {1}), "a b c d f");
  EXPECT_EQ(first_column(*source, {1, 2, 0}), "a b c d f");
  EXPECT_EQ(first_column(*source, {}), ". . . . .");
  EXPECT_THAT(first_column(*source, {2, 1}), ::testing::EndsWith(path_ + " " + csv));
  EXPECT_EQ(first_column(*open_files(world_.context, {path_}, {}), {}), ". . . . .");
}

TEST_F(ParquetFilesTest, FilesOfAnyFormatsGiveEveryColumn) {
  const Loaded loaded = load({write("a.jsonl", R"({"n": 1, "s": {"z": 1}})"),
                              write_parquet("b.parquet", "id: int, s: struct<x: int>", "[[7, null]]"),
                              write_parquet("c.parquet", "s: struct<x: long, y: string>, id: long", "[[null, 8]]"),
                              write("d.csv", "ID\n9\n")});
  EXPECT_EQ(loaded.schema, "n: long, s: struct<x: long, y: string, z: long>, id: long");
  EXPECT_THAT(loaded.rows, ElementsAre(HasSubstr("z:int64=1"), "null|null|7", "null|null|8", "null|null|9"));
}

TEST_F(ParquetFilesTest, FilesThatDisagreeAreNamed) {
  const std::string other = write_parquet("other.parquet", "id: string", R"([["x"]])");
  EXPECT_TRUE(fails_with(ErrorKind::Input, "--column id:TYPE", [&] { load({path_, other}); }));
  EXPECT_TRUE(fails_with(ErrorKind::Input, "other.parquet has no column 'name'",
                         [&] { load({path_, other}, {.declared = fields_of("id: long"), .not_null = {"name"}}); }));
}

}  // namespace
}  // namespace floeline::formats
