#pragma once

#include "data/index/index_notes.h"
#include "data/index/segment_writer.h"

namespace floeline::maintenance {

/// A segment, and which of its files are live and covered by no larger one.
struct SurveyedSegment : data::MergedSegment {
  std::int64_t live_rows = 0;
};

/// One index, as it stands to a snapshot.
struct SurveyedIndex {
  data::IndexKey key;
  /// The largest first.
  std::vector<SurveyedSegment> segments;
  /// The live data files that no segment covers, the smallest first.
  std::vector<iceberg::DataFile> uncovered;

  [[nodiscard]] std::int64_t uncovered_rows() const;
};

struct IndexSurvey {
  /// Those that the table has or should have.
  std::vector<SurveyedIndex> indexes;
  /// Segments that cover no live file, or whose index is gone or forbidden.
  std::vector<data::ListedSegment> useless;
  /// Those that are missing or damaged.
  std::vector<data::ListedSegment> unreadable;
  std::vector<data::ListedSegment> retired;
};

/// It reads the manifests and the segments' footers, unless the table is too small for an index and has none.
IndexSurvey survey_indexes(const Context& context, const iceberg::Table& table, const iceberg::Snapshot* snapshot,
                           const iceberg::Schema& schema, const data::IndexFindings& findings = {});

/// The names of segments with a damaged page. It reads buckets from random places on, up to `most_bytes` in all.
std::set<std::string> find_damaged_pages(const Context& context, const IndexSurvey& survey, std::int64_t most_bytes);

}  // namespace floeline::maintenance
