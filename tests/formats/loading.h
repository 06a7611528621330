#pragma once

#include <fstream>

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <arrow/type.h>

#include "base/text.h"
#include "data/columns/arrow_types.h"
#include "formats/files.h"
#include "formats/find_files.h"
#include "support/world.h"

namespace floeline::formats {

/// Everything that a source gave, as text.
struct Loaded {
  /// "a: long, b: string"
  std::string schema;
  /// Values joined with "|".
  std::vector<std::string> rows;
  /// "line: bytes"
  std::vector<std::string> bad;
  std::string reasons;
  std::size_t splits = 0;
  Evidence evidence;
};

/// From "a: long, b: string".
inline std::vector<iceberg::Field> fields_of(const std::string& text) {
  return text.empty() ? std::vector<iceberg::Field>() : iceberg::parse_type("struct<" + text + ">").fields;
}

class FilesTest : public ::testing::Test {
 protected:
  std::string write(const std::string& name, std::string_view bytes) {
    std::filesystem::create_directories(std::filesystem::path(folder_ / name).parent_path());
    std::ofstream(folder_ / name, std::ios::binary) << bytes;
    return folder_ / name;
  }

  Loaded load(const std::vector<std::string>& paths, FileOptions options = {}) {
    std::vector<FoundFile> files;
    std::ranges::transform(paths, std::back_inserter(files), local_file);
    return load_found(std::move(files), std::move(options));
  }

  Loaded load_found(std::vector<FoundFile> files, FileOptions options = {}) {
    Loaded loaded;
    options.on_bad_row = [&](const BadRow& row) {
      loaded.bad.push_back(fmt::format("{}: {}", row.line, row.bytes));
      loaded.reasons += row.reason + "\n";
    };
    const auto source = open_files(world_.context, std::move(files), options);
    loaded.evidence = source->evidence();
    const std::vector<iceberg::Field> fields = data::from_arrow(*source->schema(), 3);
    for (const iceberg::Field& field : fields) {
      loaded.schema += (loaded.schema.empty() ? "" : ", ") + field.name + ": " + iceberg::to_string(field.type);
    }
    loaded.splits = source->split_count();
    exec::for_each_batch(*source, [&](const exec::Batch& batch) {
      ASSERT_EQ(batch->ValidateFull().ToString(), "OK");
      ASSERT_TRUE(batch->schema()->Equals(*source->schema()));
      for (std::int64_t row = 0; row < batch->num_rows(); ++row) {
        std::vector<std::string> values;
        for (int i = 0; i < batch->num_columns(); ++i) {
          values.push_back(display(fields[i].type, *batch->column(i), row));
        }
        loaded.rows.push_back(join(values, "|"));
      }
    });
    return loaded;
  }

  Loaded load_text(const std::string& name, std::string_view bytes, const FileOptions& options = {}) {
    return load({write(name, bytes)}, options);
  }

  /// Reads everything, with no listener for bad rows.
  void load_strictly(const std::vector<std::string>& paths, const FileOptions& options = {}) {
    exec::for_each_batch(*open_files(world_.context, paths, options), [](const exec::Batch&) {});
  }

  test::World world_;
  test::TempFolder folder_;

 private:
  static std::string display(const iceberg::Type& type, const arrow::Array& array, std::int64_t row) {
    if (!type.is_nested()) {
      return iceberg::to_display(type, data::value_at(array, row));
    }
    std::string text = array.IsNull(row) ? "null" : array.GetScalar(row).ValueOrDie()->ToString();
    std::erase_if(text, [](char c) { return c == '\n' || c == ' '; });
    return text;
  }
};

}  // namespace floeline::formats
