#include "data/parquet/row_group_plan.h"

#include <algorithm>

#include "base/text.h"
#include "data/parquet/parquet_bloom.h"

namespace floeline::data {
namespace {

/// Deleted rows are worth leaving undecoded when they are at least one in this many.
constexpr std::int64_t kMostRowsPerSkippedRow = 8;

std::vector<RowRange> rows_of_groups(const parquet::FileMetaData& footer) {
  std::vector<RowRange> groups;
  std::int64_t position = 0;
  for (int group = 0; group < footer.num_row_groups(); ++group) {
    const std::int64_t rows = footer.RowGroup(group)->num_rows();
    if (rows < 0 || rows > footer.num_rows() - position) {
      throw Error(ErrorKind::Corrupt, "Its row groups do not add up to its {}", format_count(footer.num_rows(), "row"));
    }
    groups.push_back({position, position + rows});
    position += rows;
  }
  return groups;
}

std::int64_t count_in(const iceberg::PositionSet* positions, RowRange rows, std::int64_t if_null) {
  return positions != nullptr ? positions->count_between(rows.begin, rows.end) : if_null;
}

bool may_select_any(const RowSelection& selection, RowRange rows) {
  const std::int64_t length = rows.end - rows.begin;
  return count_in(selection.only.get(), rows, length) > 0 && count_in(selection.except.get(), rows, 0) < length;
}

bool selects_nearly_all(const RowSelection& selection, RowRange rows) {
  const std::int64_t length = rows.end - rows.begin;
  return count_in(selection.only.get(), rows, length) == length &&
         count_in(selection.except.get(), rows, 0) <= length / kMostRowsPerSkippedRow;
}

/// Only for a field with one leaf outside any list, since several leaves would end their pages at different rows.
std::optional<parquet::IndexLocation> offset_index_of(const parquet::RowGroupMetaData& group,
                                                      std::span<const int> leaves) {
  return leaves.size() == 1 && group.schema()->Column(leaves[0])->max_repetition_level() == 0
             ? group.ColumnChunk(leaves[0])->GetOffsetIndexLocation()
             : std::nullopt;
}

/// Joins neighbours, since a distant store takes each range for a column that is read beside the others.
void add_joined(std::span<const io::ByteRange> pages, std::vector<io::ByteRange>& ranges) {
  for (const io::ByteRange& page : pages) {
    if (&page != pages.data() && page.offset - ranges.back().offset == ranges.back().length) {
      ranges.back().length += page.length;
    } else {
      ranges.push_back(page);
    }
  }
}

class RowGroupPlanner {
 public:
  RowGroupPlanner(const OpenParquet& file, const RowSelection& selection, const StoredFilter& filter,
                  std::span<const std::vector<int>> fields)
      : file_(file), selection_(selection), filter_(filter), fields_(fields), rows_(rows_of_groups(*file.footer)) {}

  /// The row groups that neither the footer nor a Bloom filter rules out.
  [[nodiscard]] std::vector<int> candidates(parquet::ParquetFileReader& reader) const {
    const auto comparable_column = [&](iceberg::FieldId id) { return filter_.comparable_column(id); };
    const auto start_of_part = [&](int part) {
      return static_cast<int>(std::ssize(rows_) * part / selection_.part_count);
    };
    std::vector<int> groups;
    for (int group = start_of_part(selection_.part); group < start_of_part(selection_.part + 1); ++group) {
      if (may_select_any(selection_, rows_[group]) && filter_.might_match(*file_.footer->RowGroup(group)) &&
          passes_bloom_filters(reader, group, selection_.filter, comparable_column)) {
        groups.push_back(group);
      }
    }
    return groups;
  }

  /// The page indexes that plan() may read.
  [[nodiscard]] std::vector<io::ByteRange> indexes_of(int index) const {
    const auto group = file_.footer->RowGroup(index);
    std::vector<io::ByteRange> ranges = filter_.indexes_of(*group);
    if (!ranges.empty() || !selects_nearly_all(selection_, rows_[index])) {
      for (const std::vector<int>& leaves : fields_) {
        if (const auto location = offset_index_of(*group, leaves)) {
          ranges.push_back(bytes_of_index(location));
        }
      }
    }
    return ranges;
  }

  [[nodiscard]] RowGroupPlan plan(int index) const {
    const auto group = file_.footer->RowGroup(index);
    const RowRange all = rows_[index];
    RowGroupPlan plan{.index = index, .rows = filter_.rows_that_might_match(file_, *group, all)};
    std::erase_if(plan.rows, [&](RowRange rows) { return !may_select_any(selection_, rows); });
    if (plan.rows.empty()) {
      return plan;
    }
    const bool is_whole =
        plan.rows.front().begin == all.begin && plan.rows.front().end == all.end && selects_nearly_all(selection_, all);
    for (const std::vector<int>& leaves : fields_) {
      if (!is_whole) {
        plan.pages.push_back(plan_pages(*group, leaves, all, plan.rows));
      }
      if (!is_whole && !plan.pages.back().pages.empty()) {
        add_joined(plan.pages.back().pages, plan.bytes);
        continue;
      }
      for (const int leaf : leaves) {
        plan.bytes.push_back(bytes_of_chunk(*group->ColumnChunk(leaf)));
      }
    }
    return plan;
  }

 private:
  [[nodiscard]] PagePlan plan_pages(const parquet::RowGroupMetaData& group, std::span<const int> leaves, RowRange all,
                                    std::span<const RowRange> matching) const {
    const auto chunk = group.ColumnChunk(leaves[0]);
    const auto pages =
        offset_index_of(group, leaves) ? read_offset_index(file_, *chunk, all) : std::vector<IndexedPage>();
    return pages.empty()
               ? PagePlan{.runs = {all}}
               : choose_pages(*chunk, pages, [&](RowRange page) { return may_select_any_of(matching, page); });
  }

  [[nodiscard]] bool may_select_any_of(std::span<const RowRange> ranges, RowRange page) const {
    for (auto next = std::ranges::upper_bound(ranges, page.begin, {}, &RowRange::end);
         next != ranges.end() && next->begin < page.end; ++next) {
      if (may_select_any(selection_, {std::max(next->begin, page.begin), std::min(next->end, page.end)})) {
        return true;
      }
    }
    return false;
  }

  const OpenParquet& file_;
  const RowSelection& selection_;
  const StoredFilter& filter_;
  std::span<const std::vector<int>> fields_;
  /// Of each row group.
  std::vector<RowRange> rows_;
};

}  // namespace

std::vector<RowGroupPlan> plan_row_groups(const OpenParquet& file, parquet::ParquetFileReader& reader,
                                          const io::InputFile& input, const RowSelection& selection,
                                          const StoredFilter& filter, std::span<const std::vector<int>> fields) {
  const RowGroupPlanner planner(file, selection, filter, fields);
  const std::vector<int> groups = planner.candidates(reader);
  std::vector<io::ByteRange> indexes;
  for (const int group : groups) {
    indexes.append_range(planner.indexes_of(group));
  }
  if (!indexes.empty()) {
    input.prefetch(indexes);
  }
  std::vector<RowGroupPlan> plans;
  for (const int group : groups) {
    if (RowGroupPlan plan = planner.plan(group); !plan.rows.empty()) {
      plans.push_back(std::move(plan));
    }
  }
  return plans;
}

}  // namespace floeline::data
