#pragma once

// Tables whose data files exist only in their manifests, and the tables that other engines wrote.

#include <cstdlib>
#include <set>

#include <nlohmann/json.hpp>

#include "iceberg/metadata/metadata_json.h"
#include "iceberg/planning/change_plan.h"
#include "io/local_storage.h"
#include "io/mapped_storage.h"
#include "support/world.h"

namespace floeline::iceberg::planning {

constexpr FieldId kIdColumn = 1;
constexpr FieldId kPartColumn = 2;
constexpr int kUnpartitioned = 0;
constexpr int kByPart = 1;

inline std::shared_ptr<TableMetadata> two_column_metadata(int format_version) {
  const Schema schema{.fields = {{.id = kIdColumn, .name = "id", .type = {.id = TypeId::Long}},
                                 {.id = kPartColumn, .name = "part", .type = {.id = TypeId::Int}}}};
  const PartitionSpec by_part{.id = kByPart, .fields = {{.source_id = kPartColumn, .field_id = 1000, .name = "part"}}};
  return std::make_shared<TableMetadata>(TableMetadata{.format_version = format_version,
                                                       .uuid = "9c12d441-03fe-4693-9a96-a0705ddf69c1",
                                                       .location = "table",
                                                       .last_column_id = kPartColumn,
                                                       .schemas = {schema},
                                                       .specs = {PartitionSpec(), by_part},
                                                       .default_spec_id = kByPart,
                                                       .sort_orders = {SortOrder()}});
}

inline ColumnStats id_stats(std::int64_t lower, std::int64_t upper, std::optional<std::int64_t> null_count = 0) {
  return {.field_id = kIdColumn,
          .null_count = null_count,
          .lower_bound = to_bytes({.id = TypeId::Long}, lower),
          .upper_bound = to_bytes({.id = TypeId::Long}, upper)};
}

/// Ten rows. With no `part`, it is in the unpartitioned spec.
inline DataFile data_file(const std::string& path, const std::optional<Value>& part = Value(std::int64_t{0})) {
  return {.path = path,
          .spec_id = part ? kByPart : kUnpartitioned,
          .partition = part ? Partition{*part} : Partition{},
          .record_count = 10,
          .size_bytes = 100};
}

inline DataFile deletes_beside(const DataFile& data, const std::string& path, FileContent content) {
  return {.content = content,
          .path = path,
          .spec_id = data.spec_id,
          .partition = data.partition,
          .record_count = 1,
          .size_bytes = 10,
          .equality_ids = content == FileContent::EqualityDeletes ? std::vector{kIdColumn} : std::vector<FieldId>()};
}

/// Known to lie in one data file only by the bounds of its paths.
inline DataFile position_deletes(const DataFile& data, const std::string& path) {
  DataFile file = deletes_beside(data, path, FileContent::PositionDeletes);
  file.stats = {{.field_id = kDeleteFilePathId, .lower_bound = data.path, .upper_bound = data.path}};
  return file;
}

inline DataFile deletion_vector(const DataFile& data, const std::string& path, std::int64_t offset = 4) {
  DataFile file = deletes_beside(data, path, FileContent::PositionDeletes);
  file.format = FileFormat::Puffin;
  file.referenced_data_file = data.path;
  file.content_offset = offset;
  file.content_size_bytes = 5;
  return file;
}

using Names = std::set<std::string>;

inline Names identities(const DeleteFiles& files) {
  Names names;
  for (const auto& file : files) {
    EXPECT_TRUE(names.insert(file->identity()).second) << file->identity() << " applies twice";
  }
  return names;
}

/// Each live data file's path, and the deletes that apply to it.
using State = std::map<std::string, Names>;

inline State state_of(const std::vector<LiveFile>& files) {
  State state;
  for (const LiveFile& live : files) {
    EXPECT_TRUE(state.emplace(live.file.path, identities(live.deletes)).second) << live.file.path << " is live twice";
  }
  return state;
}

/// A file's path, and its deletes before and after.
using Change = std::tuple<std::string, std::optional<Names>, std::optional<Names>>;

inline std::multiset<Change> changes_of(const std::vector<ChangedFile>& files) {
  std::multiset<Change> changes;
  for (const ChangedFile& changed : files) {
    changes.emplace(changed.file.path, changed.deletes_before.transform(identities),
                    changed.deletes_after.transform(identities));
  }
  return changes;
}

inline std::multiset<Change> difference(const State& before, const State& after) {
  const auto side = [](const State& state, const std::string& path) {
    return state.contains(path) ? std::optional(state.at(path)) : std::nullopt;
  };
  State either = before;
  either.insert(after.begin(), after.end());
  std::multiset<Change> changes;
  for (const auto& [path, deletes] : either) {
    if (side(before, path) != side(after, path)) {
      changes.emplace(path, side(before, path), side(after, path));
    }
  }
  return changes;
}

class CorpusTest : public testing::Test {
 protected:
  void SetUp() override {
    const char* shared = std::getenv("FLOELINE_SHARED");
    if (shared == nullptr) {
      GTEST_SKIP() << "Set FLOELINE_SHARED to the folder that holds corpus/";
    }
    folder_ = std::string(shared) + "/corpus/";
  }

  [[nodiscard]] std::string read(const std::string& path) const {
    return io::LocalStorage().read(folder_ + path, 1 << 24);
  }
  [[nodiscard]] Json index() const { return parse_json(read("index.json")); }

  [[nodiscard]] Table open(const Json& entry) const {
    const auto name = entry.at("name").get<std::string>();
    std::vector<io::PathMapping> mappings;
    for (const Json& prefix : entry.at("path_prefixes")) {
      mappings.push_back({prefix.get<std::string>(), folder_ + name});
    }
    const auto local = std::make_shared<io::LocalStorage>();
    return {name,
            std::make_shared<TableMetadata>(read_metadata(*local, folder_ + entry.at("metadata").get<std::string>())),
            std::make_shared<io::MappedStorage>(local, mappings)};
  }

 private:
  std::string folder_;
};

}  // namespace floeline::iceberg::planning
