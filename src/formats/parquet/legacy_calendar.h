#pragma once

#include <chrono>

#include <parquet/metadata.h>

#include "exec/rows.h"

namespace floeline::formats {

/// Spark 2, and later ones on request, count days before 15 October 1582 in the Julian calendar, and ignore what time
/// zones did before 1900. The footer says so. This gives such values as Spark reads them back.
class LegacyCalendar {
 public:
  /// `leaves` are the columns that will be read, in order.
  LegacyCalendar(const parquet::FileMetaData& footer, std::span<const int> leaves);

  /// Throws Input for a time before 1900 in a zone that is not known.
  exec::Batch rebase(const exec::Batch& batch);

 private:
  using Data = std::shared_ptr<arrow::ArrayData>;

  Data rebase(const Data& data, std::size_t& leaf);
  std::int64_t rebase_seconds(std::int64_t seconds);
  void find_zone();

  /// For each leaf.
  std::vector<bool> is_legacy_;
  std::string zone_name_ = "UTC";
  /// Null for a fixed offset.
  const std::chrono::time_zone* zone_ = nullptr;
  std::optional<std::int64_t> standard_offset_seconds_;
};

}  // namespace floeline::formats
