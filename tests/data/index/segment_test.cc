// Searches of an index, against a plain map of the same rows.

#include <map>

#include "base/text.h"
#include "data/file_fixture.h"
#include "data/index/index_search.h"
#include "data/index/segment_writer.h"

namespace floeline::data {
namespace {

using Positions = std::vector<std::int64_t>;

/// Three files of random keys, some of which repeat, in one segment.
class IndexedFiles : public test::FileFixture {
 public:
  explicit IndexedFiles(std::uint64_t seed, std::int64_t rows_per_file = 700)
      : FileFixture("number: long, text: string", seed), key_(*IndexKey::of(metadata->schema(), {1, 2})) {
    metadata->properties["floeline.index.min-rows"] = "0";
    world.context.tuning.batch_rows = std::int64_t{64} << world.random.below(7);
    for (int file = 0; file < 3; ++file) {
      std::vector<std::string>& keys = keys_by_file.emplace_back();
      std::generate_n(std::back_inserter(keys), rows_per_file, [&] { return any_key(); });
      data_files.push_back(write(rows("[" + join(keys) + "]")).at(0));
    }
    segments = {write_segment(data_files)};
  }

  /// As a row in JSON. Some are too long to be stored whole, and some share long prefixes.
  std::string any_key() {
    const auto number = static_cast<std::int64_t>(world.random.below(40)) - 20;
    const std::string text = std::string(world.random.below(3) * 35, 'x') + std::to_string(world.random.below(12));
    return fmt::format(R"([{}, "{}"])", number * (number % 2 == 0 ? 1 : INT32_MAX), text);
  }

  ListedSegment write_segment(std::span<const iceberg::DataFile> files, std::span<const MergedSegment> merged = {}) {
    return data::write_segment(world.context, table, key_, files, merged, [](const Segment&) {});
  }

  /// For each file, the positions found, or nothing if it has to be scanned.
  std::vector<std::optional<Positions>> search(const std::set<std::string>& wanted) {
    std::vector<iceberg::LiveFile> live;
    std::ranges::for_each(data_files, [&](const iceberg::DataFile& file) { live.push_back({.file = file}); });
    const exec::Batch keys = rows("[" + join(std::vector(std::from_range, wanted)) + "]");
    std::vector<std::optional<Positions>> positions(live.size());
    for (std::size_t i = 0;
         const FoundRows& found : search_index(world.context, table, key_, segments, keys, live, findings)) {
      positions[i++] = found.positions ? std::optional(found.positions->between(0, INT32_MAX)) : std::nullopt;
    }
    return positions;
  }

  [[nodiscard]] Positions expected_in(std::size_t file, const std::set<std::string>& wanted) const {
    Positions positions;
    for (std::int64_t row = 0; row < std::ssize(keys_by_file[file]); ++row) {
      if (wanted.contains(keys_by_file[file][row])) {
        positions.push_back(row);
      }
    }
    return positions;
  }

  std::set<std::string> some_keys(std::size_t count) {
    std::set<std::string> keys;
    std::generate_n(std::inserter(keys, keys.end()), count, [&] { return any_key(); });
    return keys;
  }

  std::vector<std::vector<std::string>> keys_by_file;
  std::vector<iceberg::DataFile> data_files;
  std::vector<ListedSegment> segments;
  IndexFindings findings;

 private:
  IndexKey key_;
};

TEST(Index, FindsExactlyTheRowsOfTheKeys) {
  for (std::uint64_t seed = 0; seed < 12; ++seed) {
    IndexedFiles index(seed, seed == 0 ? 5000 : 700);
    for (const std::size_t count : {1, 10, 3000}) {
      const std::set<std::string> wanted = index.some_keys(count);
      const auto found = index.search(wanted);
      for (std::size_t file = 0; file < found.size(); ++file) {
        EXPECT_EQ(found[file], index.expected_in(file, wanted)) << "seed " << seed;
      }
    }
    EXPECT_THAT(index.world.warnings, ::testing::IsEmpty());
  }
}

TEST(Index, AMergedSegmentCoversOnlyTheFilesThatAreKept) {
  for (std::uint64_t seed = 0; seed < 6; ++seed) {
    IndexedFiles index(seed);
    const std::span files(index.data_files);
    const MergedSegment first_two{
        .segment = std::make_shared<Segment>(index.world.context, index.table, index.write_segment(files.first(2))),
        .keeps = {false, true}};
    index.world.context.tuning.batch_rows = std::int64_t{64} << index.world.random.below(7);
    index.segments = {index.write_segment(files.last(1), {&first_two, 1})};
    const std::set<std::string> wanted = index.some_keys(200);
    EXPECT_THAT(index.search(wanted),
                ::testing::ElementsAre(std::nullopt, index.expected_in(1, wanted), index.expected_in(2, wanted)));
  }
}

TEST(Index, DamageToAnyByteGivesAScanOrTheRightRows) {
  IndexedFiles index(1, /*rows_per_file=*/20);
  const std::string location = index.segments.front().location(*index.metadata);
  const std::string sound = index.world.storage->read(location, INT32_MAX);
  const std::set<std::string> wanted(index.keys_by_file[1].begin(), index.keys_by_file[1].end());
  int scans = 0;
  for (std::size_t place = 0; place < 2 * sound.size(); ++place) {
    std::string damaged = sound.substr(0, place);
    if (place >= sound.size()) {
      damaged[place - sound.size()] ^= static_cast<char>(1 << (place % 8));
    }
    index.world.storage->remove(location);
    index.world.storage->write_if_absent(location, damaged);
    const auto found = index.search(wanted);
    scans += found[1] ? 0 : 1;
    for (std::size_t file = 0; file < found.size(); ++file) {
      ASSERT_TRUE(!found[file] || found[file] == index.expected_in(file, wanted)) << place;
    }
  }
  EXPECT_GT(scans, sound.size());
  EXPECT_THAT(index.findings.damaged, ::testing::ElementsAre(index.segments.front().name));
}

}  // namespace
}  // namespace floeline::data
