#pragma once

#include <map>
#include <mutex>
#include <set>

#include "iceberg/metadata/metadata.h"

namespace floeline::data {

/// What lookups found amiss with one table's indexes.
struct IndexFindings {
  /// The keys by which they had to scan much for a few rows.
  std::set<std::vector<iceberg::FieldId>> wanted;
  /// The names of the segments that could not be read.
  std::set<std::string> damaged;
  /// Whether they met enough files that no segment covers to be worth one.
  bool is_behind = false;

  [[nodiscard]] bool empty() const { return wanted.empty() && damaged.empty() && !is_behind; }
};

/// What lookups by one key have cost.
struct LookupCounts {
  std::int64_t tested_rows = 0;
  /// The rows that they wanted whole. With an index too, the pages that hold those are decoded.
  std::int64_t read_rows = 0;
  std::int64_t keys = 0;
};

/// Carries findings from lookups, which change nothing, to the next commit on their table. Thread-safe.
class IndexNotes {
 public:
  void note(const iceberg::TableMetadata& table, const IndexFindings& findings);
  void count(const iceberg::TableMetadata& table, std::span<const iceberg::Field> key, const LookupCounts& counts);
  /// Gives the table's findings, and forgets them.
  IndexFindings take(const iceberg::TableMetadata& table);

 private:
  struct Notes {
    IndexFindings findings;
    std::map<std::vector<iceberg::FieldId>, LookupCounts> lookups;
  };

  std::mutex mutex_;
  /// By the table's UUID.
  std::map<std::string, Notes> notes_;
};

}  // namespace floeline::data
