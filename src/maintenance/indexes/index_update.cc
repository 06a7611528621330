#include "maintenance/indexes/index_update.h"

#include "maintenance/expiry/retention.h"

namespace floeline::maintenance {

void IndexUpdate::unlist(const data::ListedSegment& segment) {
  listed_.erase(segment.property());
  if (unlisted_.emplace(segment.name, segment).second) {
    ++result_.segments_removed;
    result_.bytes_removed += segment.bytes;
  }
}

/// A run that has read the old list scans the files of a segment that is gone. For a large one that would take long.
void IndexUpdate::replace(data::ListedSegment segment) {
  constexpr std::int64_t kRowsSlowToScan = 100'000'000;
  if (segment.rows < kRowsSlowToScan || !retires_) {
    return unlist(segment);
  }
  segment.retired_ms = context_.clock.now_ms();
  listed_[segment.property()] = segment.property_value();
}

void IndexUpdate::tidy(const IndexSurvey& survey) {
  for (const auto* segments : {&survey.useless, &survey.unreadable}) {
    for (const data::ListedSegment& segment : *segments) {
      unlist(segment);
    }
  }
  for (const data::ListedSegment& segment : survey.retired) {
    if (!retires_ || segment.retired_ms < context_.clock.now_ms() - kHourMs) {
      unlist(segment);
    }
  }
}

data::ListedSegment IndexUpdate::write_one(const data::IndexKey& key, std::span<const iceberg::DataFile> files,
                                           std::span<const data::MergedSegment> merged) {
  const data::ListedSegment segment =
      data::write_segment(context_, table_, key, files, merged, [this](const data::Segment& damaged) {
        const std::scoped_lock lock(mutex_);
        has_met_damage_ = true;
        unlist(damaged.listed());
      });
  listed_[segment.property()] = segment.property_value();
  result_.bytes_added += segment.bytes;
  return segment;
}

void IndexUpdate::write(const data::IndexKey& key, SegmentPlan plan) {
  // Entries spill at about 40 bytes each, so more than this are sorted in parts, which merge with no spill.
  constexpr std::int64_t kMostRowsSortedAtOnce = std::int64_t{1} << 30;
  if (plan.empty()) {
    return;
  }
  std::vector<data::MergedSegment> merged(plan.merged.begin(), plan.merged.end());
  std::span<const iceberg::DataFile> files = plan.files;
  std::int64_t rows = 0;
  for (std::size_t count = 0; const iceberg::DataFile& file : plan.files) {
    if (rows >= kMostRowsSortedAtOnce && !is_dry_run_) {
      const auto part = std::make_shared<data::Segment>(context_, table_, write_one(key, files.first(count), {}));
      merged.push_back({.segment = part, .keeps = std::vector(count, true)});
      files = files.subspan(std::exchange(count, 0));
      rows = 0;
    }
    ++count;
    rows += file.record_count;
    result_.rows_indexed += file.record_count;
  }
  if (!is_dry_run_) {
    write_one(key, files, merged);
  }
  ++result_.segments_added;
  for (const data::MergedSegment& input : merged) {
    replace(input.segment->listed());
  }
}

std::vector<iceberg::Update> IndexUpdate::updates() const {
  std::vector<iceberg::Update> updates;
  if (!listed_.empty()) {
    updates.emplace_back(iceberg::SetProperties{listed_});
  }
  iceberg::RemoveProperties removed;
  for (const auto& [name, segment] : unlisted_) {
    removed.names.push_back(segment.property());
  }
  if (!removed.names.empty()) {
    updates.emplace_back(std::move(removed));
  }
  return updates;
}

void IndexUpdate::delete_unlisted() {
  try {
    for (const auto& [name, segment] : std::exchange(unlisted_, {})) {
      table_.storage->remove(segment.location(*table_.metadata));
    }
  } catch (const Error& error) {
    context_.events.info("Old segments of the index of {} were left behind: {}", table_.name, error.message());
  }
}

}  // namespace floeline::maintenance
