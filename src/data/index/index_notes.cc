#include "data/index/index_notes.h"

#include "data/index/index_search.h"
#include "data/index/segment.h"

namespace floeline::data {
namespace {

bool would_index_pay(const IndexSettings& settings, const LookupCounts& counts) {
  const std::int64_t with_index =
      (counts.keys * std::int64_t{kIndexPageEntries}) + (counts.read_rows * kRowsPerDataPage);
  return settings.is_enabled() && counts.tested_rows > settings.least_rows() &&
         (settings.least_rows() == 0 || counts.tested_rows / 2 > with_index);
}

}  // namespace

void IndexNotes::note(const iceberg::TableMetadata& table, const IndexFindings& findings) {
  const std::scoped_lock lock(mutex_);
  IndexFindings& all = notes_[table.uuid].findings;
  all.damaged.insert_range(findings.damaged);
  all.is_behind |= findings.is_behind;
}

void IndexNotes::count(const iceberg::TableMetadata& table, std::span<const iceberg::Field> key,
                       const LookupCounts& counts) {
  std::vector<iceberg::FieldId> ids;
  for (const iceberg::Field& field : key) {
    ids.push_back(field.id);
  }
  const std::scoped_lock lock(mutex_);
  LookupCounts& sum = notes_[table.uuid].lookups[ids];
  sum.tested_rows += counts.tested_rows;
  sum.read_rows += counts.read_rows;
  sum.keys += counts.keys;
}

IndexFindings IndexNotes::take(const iceberg::TableMetadata& table) {
  const std::scoped_lock lock(mutex_);
  Notes notes = std::exchange(notes_[table.uuid], {});
  for (const auto& [key, counts] : notes.lookups) {
    if (would_index_pay(IndexSettings(table), counts)) {
      notes.findings.wanted.insert(key);
    }
  }
  return std::move(notes.findings);
}

}  // namespace floeline::data
