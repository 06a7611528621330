#include "iceberg/planning/delete_index.h"
#include "iceberg/planning/planning_support.h"
#include "iceberg/puffin/deletion_vector.h"

namespace floeline::iceberg::planning {
namespace {

DataFile at(std::int64_t sequence_number, DataFile file) {
  file.data_sequence_number = sequence_number;
  return file;
}

DataFile with(const ColumnStats& stats, DataFile file) {
  file.stats = {stats};
  return file;
}

Names applying(const DataFile& data, const std::vector<DataFile>& deletes) {
  return identities(DeleteIndex(*two_column_metadata(3), deletes).find(data));
}

TEST(DeleteIndex, AppliesTheRulesOfSequenceAndScope) {
  const DataFile data = at(5, data_file("m"));
  const DataFile elsewhere = data_file("x", Value(std::int64_t{1}));
  const DataFile unpartitioned = data_file("y", std::nullopt);
  const auto positions = [](const DataFile& beside) {
    return deletes_beside(beside, "d", FileContent::PositionDeletes);
  };
  const auto equalities = [](const DataFile& beside) {
    return deletes_beside(beside, "d", FileContent::EqualityDeletes);
  };
  const auto paths = [](const char* lower, const char* upper) {
    return ColumnStats{.field_id = kDeleteFilePathId, .lower_bound = lower, .upper_bound = upper};
  };
  const std::vector<std::tuple<const char*, DataFile, bool>> cases = {
      {"positions of the same commit", at(5, positions(data)), true},
      {"older positions", at(4, positions(data)), false},
      {"positions in another partition", at(6, positions(elsewhere)), false},
      {"positions are never global", at(6, positions(unpartitioned)), false},
      {"paths around the file's", at(6, with(paths("a", "m"), positions(data))), true},
      {"paths past the file's", at(6, with(paths("n", "z"), positions(data))), false},
      {"positions of this file", at(5, position_deletes(data, "d")), true},
      {"positions of a neighbour", at(5, position_deletes(data_file("n"), "d")), false},
      {"a vector of the same commit", at(5, deletion_vector(data, "d")), true},
      {"an older vector", at(4, deletion_vector(data, "d")), false},
      {"equalities of the same commit", at(5, equalities(data)), false},
      {"newer equalities", at(6, equalities(data)), true},
      {"equalities in another partition", at(6, equalities(elsewhere)), false},
      {"global equalities", at(6, equalities(unpartitioned)), true},
  };
  for (const auto& [name, file, applies] : cases) {
    EXPECT_EQ(applying(data, {file}).size(), applies ? 1 : 0) << name;
  }
}

TEST(DeleteIndex, AVectorStandsInForPositionDeletesOnly) {
  const DataFile data = data_file("a");
  std::vector<DataFile> deletes = {position_deletes(data, "own"),
                                   deletes_beside(data, "wide", FileContent::PositionDeletes),
                                   deletion_vector(data_file("b"), "v", 4), deletion_vector(data, "v", 50),
                                   at(1, deletes_beside(data, "equal", FileContent::EqualityDeletes))};
  EXPECT_EQ(applying(data, deletes), (Names{"v#50", "equal"}));
  deletes.push_back(deletion_vector(data, "w"));
  EXPECT_TRUE(test::fails_with(ErrorKind::Corrupt, "two live deletion vectors", [&] { applying(data, deletes); }));
}

TEST(DeleteIndex, BoundsRuleOutEqualityDeletesOnlyWhereNullsCannotMeet) {
  const ColumnStats only_nulls{.field_id = kIdColumn, .value_count = 1, .null_count = 1};
  const ColumnStats nothing{.field_id = kIdColumn};
  const std::vector<std::tuple<ColumnStats, ColumnStats, bool>> cases = {
      {id_stats(0, 9), id_stats(9, 20), true},
      {id_stats(0, 9), id_stats(10, 20), false},
      {id_stats(0, 9, 1), id_stats(10, 20), false},
      {id_stats(0, 9), id_stats(10, 20, 1), false},
      {id_stats(0, 9, 1), id_stats(10, 20, 1), true},
      {id_stats(0, 9, {}), id_stats(10, 20, {}), true},
      {only_nulls, id_stats(0, 9), false},
      {id_stats(0, 9), only_nulls, false},
      {id_stats(0, 9, 1), only_nulls, true},
      {nothing, id_stats(0, 9), true},
      {id_stats(0, 9), nothing, true},
  };
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const auto& [in_data, in_deletes, applies] = cases[i];
    const DataFile data = with(in_data, data_file("a"));
    const DataFile deletes = at(1, with(in_deletes, deletes_beside(data, "d", FileContent::EqualityDeletes)));
    EXPECT_EQ(applying(data, {deletes}).size(), applies ? 1 : 0) << "case " << i;
  }
}

TEST(IntervalIndex, AgreesWithTestingEveryItem) {
  SeededRandom random(1);
  const auto draw = [&] {
    const auto lower = static_cast<std::int64_t>(random.below(1000));
    const auto upper = lower + static_cast<std::int64_t>(random.below(60));
    return std::pair(Interval{random.below(20) == 0 ? Value() : lower, random.below(20) == 0 ? Value() : upper},
                     static_cast<std::int64_t>(random.below(10)));
  };
  for (const int size : {0, 1, 2, 7, 300}) {
    std::vector<std::pair<Interval, std::int64_t>> items;
    IntervalIndex index;
    for (int i = 0; i < size; ++i) {
      items.push_back(draw());
      index.add(items.back().first, items.back().second);
    }
    index.build();
    for (int round = 0; round < 200; ++round) {
      const auto [query, min_sequence_number] = draw();
      std::vector<std::size_t> expected;
      for (std::size_t i = 0; i < items.size(); ++i) {
        const auto& [item, sequence_number] = items[i];
        if (sequence_number >= min_sequence_number && are_in_order(item.lower, query.upper) &&
            are_in_order(query.lower, item.upper)) {
          expected.push_back(i);
        }
      }
      ASSERT_EQ(index.find(query, min_sequence_number), expected);
    }
  }
}

TEST(DataFileRange, MissingOrSpoiltStatisticsMeanUnknown) {
  const Field field{.id = 1, .type = {.id = TypeId::Double}};
  const auto range = [&](const ColumnStats& stats) { return with(stats, data_file("a")).range_of(field); };
  const std::string one = to_bytes(field.type, 1.0);
  const ColumnRange bounded = range({.field_id = 1, .value_count = 3, .lower_bound = one, .upper_bound = one});
  EXPECT_TRUE(bounded.lower == Value(1.0) && bounded.may_hold_null && bounded.may_hold_nan && bounded.may_hold_others);
  const ColumnRange no_numbers = range({.field_id = 1, .value_count = 3, .null_count = 1, .nan_count = 2});
  EXPECT_TRUE(no_numbers.may_hold_null && no_numbers.may_hold_nan && !no_numbers.may_hold_others);
  const std::string nan = to_bytes(field.type, std::numeric_limits<double>::quiet_NaN());
  EXPECT_TRUE(is_null(range({.field_id = 1, .lower_bound = nan, .upper_bound = one}).upper));
}

class PlannedCorpus : public CorpusTest {
 protected:
  std::vector<LiveFile> plan(const Table& table, const Snapshot* snapshot, const Expression& filter = {}) {
    return plan_scan(world.context, table, snapshot, table.metadata->schema(), filter);
  }

  /// The rows are known exactly unless a delete file would have to be read.
  void expect_rows(const Table& table, const Snapshot* snapshot, std::int64_t expected) {
    std::int64_t rows = 0;
    bool is_exact = true;
    for (const LiveFile& live : plan(table, snapshot)) {
      EXPECT_GT(table.storage->open(live.file.path)->size(), 0);
      EXPECT_TRUE(live.file.stats.empty());
      rows += live.file.record_count;
      for (const auto& file : live.deletes) {
        is_exact = is_exact && file->is_deletion_vector();
        rows -= file->is_deletion_vector() ? read_deletion_vector(*table.storage, *file).size() : 0;
      }
    }
    EXPECT_TRUE(is_exact ? rows == expected : rows >= expected) << rows << " rows planned, " << expected << " expected";
  }

  test::World world;
};

TEST_F(PlannedCorpus, PlansHoldTheExpectedRowsAndWarnOnlyOfStaleLengths) {
  const Json entries = index();
  EXPECT_GE(entries.size(), 34);
  for (const Json& entry : entries) {
    const Table table = open(entry);
    SCOPED_TRACE(table.name);
    const std::string quirks = dump_json(entry.at("quirks"));
    world.warnings.clear();
    plan(table, table.metadata->head());
    EXPECT_EQ(!world.warnings.empty(), quirks.contains("stale-manifest-length"))
        << testing::PrintToString(world.warnings);
    if (quirks.contains("stale-record-count")) {
      continue;
    }
    expect_rows(table, table.metadata->head(), entry.at("rows").get<std::int64_t>());
    const Json snapshot_rows = entry.value("snapshot_rows", Json::object());
    for (const auto& [id, rows] : snapshot_rows.items()) {
      expect_rows(table, table.metadata->snapshot(std::stoll(id)), rows.get<std::int64_t>());
    }
  }
}

TEST_F(PlannedCorpus, AFilterOnAnIdentityPartitionKeepsExactlyItsFiles) {
  int filters = 0;
  for (const Json& entry : index()) {
    const Table table = open(entry);
    const std::vector<LiveFile> all = plan(table, table.metadata->head());
    for (const LiveFile& wanted : all) {
      const PartitionSpec& spec = table.metadata->spec(wanted.file.spec_id);
      for (std::size_t i = 0; i < spec.fields.size(); ++i) {
        const PartitionField& field = spec.fields[i];
        if (field.transform != Transform() || table.metadata->schema().find(field.source_id) == nullptr) {
          continue;
        }
        SCOPED_TRACE(table.name + " " + field.name);
        const Value& value = wanted.file.partition[i];
        const Expression filter{is_null(value) ? Expression::Op::IsNull : Expression::Op::Eq, field.source_id, value};
        const State kept = state_of(plan(table, table.metadata->head(), filter));
        for (const LiveFile& live : all) {
          if (live.file.spec_id == spec.id) {
            EXPECT_EQ(kept.contains(live.file.path), compare(live.file.partition[i], value) == 0);
          }
        }
        EXPECT_EQ(kept.at(wanted.file.path), identities(wanted.deletes));
        ++filters;
      }
    }
  }
  EXPECT_GT(filters, 30);
}

TEST_F(PlannedCorpus, TheChangesOfEachCommitAreTheDifferenceOfItsPlans) {
  int commits = 0;
  for (const Json& entry : index()) {
    const Table table = open(entry);
    const Json readable = entry.value("snapshot_rows", Json::object());
    for (const Snapshot& snapshot : table.metadata->snapshots) {
      const Snapshot* parent = table.metadata->snapshot(snapshot.parent_id);
      if (!readable.contains(std::to_string(snapshot.id)) ||
          (parent != nullptr && !readable.contains(std::to_string(parent->id)))) {
        continue;
      }
      const auto changes = changes_of(plan_changes(world.context, table, parent, &snapshot));
      if (parent != nullptr && snapshot.operation() == "replace") {
        EXPECT_TRUE(changes.empty()) << table.name;
      } else {
        EXPECT_EQ(changes, difference(state_of(plan(table, parent)), state_of(plan(table, &snapshot)))) << table.name;
      }
      ++commits;
    }
  }
  EXPECT_GT(commits, 50);
}

}  // namespace
}  // namespace floeline::iceberg::planning
