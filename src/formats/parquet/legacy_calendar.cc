#include "formats/parquet/legacy_calendar.h"

#include <algorithm>

#include <arrow/array/data.h>
#include <arrow/buffer.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/schema.h>

#include "base/error.h"
#include "base/iso_time.h"
#include "base/text.h"
#include "iceberg/types/calendar.h"

namespace floeline::formats {
namespace {

using iceberg::floor_div;
using iceberg::floor_mod;
using iceberg::kSecondsPerDay;

constexpr std::int64_t kFirstGregorianDay = iceberg::days_from_civil({1582, 10, 15});
constexpr std::int64_t kFirstZonedSecond = iceberg::days_from_civil({1900, 1, 1}) * kSecondsPerDay;

/// The day with the same year, month and number. A leap day that only the Julian calendar has becomes 1 March.
std::int64_t rebase_day(std::int64_t day) {
  constexpr std::int64_t kDaysInFourYears = 1461;
  // From 1 March of the Julian year 0, so that the leap day comes last.
  const std::int64_t count = day + iceberg::kDaysFromFirstEraToEpoch + 2;
  const std::int64_t within = floor_mod(count, kDaysInFourYears);
  const std::int64_t year = std::min<std::int64_t>(within / 365, 3);
  return day >= kFirstGregorianDay ? day
                                   : iceberg::days_from_civil({(floor_div(count, kDaysInFourYears) * 4) + year, 3, 1}) +
                                         within - (year * 365);
}

template <typename T, typename Rebase>
std::shared_ptr<arrow::ArrayData> with_values(const arrow::ArrayData& data, const Rebase& rebase) {
  const T* stored = data.GetValues<T>(1, 0);
  std::vector<T> values(data.offset + data.length);
  for (std::int64_t i = 0; i < data.length; ++i) {
    values[data.offset + i] = data.IsValid(i) ? static_cast<T>(rebase(stored[data.offset + i])) : 0;
  }
  auto copy = data.Copy();
  copy->buffers[1] = arrow::Buffer::FromVector(std::move(values));
  return copy;
}

/// For a zone such as "UTC", "Z", "+01:00" or "GMT-08:00".
std::optional<std::int64_t> fixed_offset_of(std::string_view zone) {
  zone.remove_prefix(zone.starts_with("UTC") || zone.starts_with("GMT") ? 3 : 0);
  const auto instant = parse_instant(fmt::format("2000-01-01T00:00{}", zone));
  return instant ? std::optional<std::int64_t>(instant->offset_seconds) : std::nullopt;
}

}  // namespace

LegacyCalendar::LegacyCalendar(const parquet::FileMetaData& footer, std::span<const int> leaves) {
  const auto& keys = footer.key_value_metadata();
  if (!keys || !keys->Contains("org.apache.spark.version")) {
    return;
  }
  const std::string version = keys->Get("org.apache.spark.version").ValueOr("");
  const bool has_legacy_dates = version < "3.0.0" || keys->Contains("org.apache.spark.legacyDateTime");
  const bool has_legacy_int96 = version < "3.1.0" || keys->Contains("org.apache.spark.legacyINT96");
  zone_name_ = keys->Get("org.apache.spark.timeZone").ValueOr(zone_name_);
  for (const int leaf : leaves) {
    const parquet::ColumnDescriptor& column = *footer.schema()->Column(leaf);
    const parquet::LogicalType& type = *column.logical_type();
    // Times with no zone came to Spark after the change of calendar.
    const bool is_instant =
        type.is_timestamp() && static_cast<const parquet::TimestampLogicalType&>(type).is_adjusted_to_utc();
    is_legacy_.push_back(column.physical_type() == parquet::Type::INT96
                             ? has_legacy_int96
                             : has_legacy_dates && (type.is_date() || is_instant));
  }
}

exec::Batch LegacyCalendar::rebase(const exec::Batch& batch) {
  if (!std::ranges::contains(is_legacy_, true)) {
    return batch;
  }
  std::size_t leaf = 0;
  arrow::ArrayDataVector columns = batch->column_data();
  for (Data& column : columns) {
    column = rebase(column, leaf);
  }
  return arrow::RecordBatch::Make(batch->schema(), batch->num_rows(), std::move(columns));
}

LegacyCalendar::Data LegacyCalendar::rebase(const Data& data, std::size_t& leaf) {
  if (!data->child_data.empty()) {
    Data copy = data->Copy();
    for (Data& child : copy->child_data) {
      child = rebase(child, leaf);
    }
    return copy;
  }
  if (!is_legacy_.at(leaf++)) {
    return data;
  }
  if (data->type->id() == arrow::Type::DATE32) {
    return with_values<std::int32_t>(*data, rebase_day);
  }
  const auto* type = dynamic_cast<const arrow::TimestampType*>(data->type.get());
  // Spark writes no other unit.
  if (type == nullptr || (type->unit() != arrow::TimeUnit::MILLI && type->unit() != arrow::TimeUnit::MICRO)) {
    return data;
  }
  const std::int64_t ticks = type->unit() == arrow::TimeUnit::MILLI ? 1'000 : 1'000'000;
  return with_values<std::int64_t>(*data, [&](std::int64_t value) {
    const std::int64_t seconds = floor_div(value, ticks);
    return seconds >= kFirstZonedSecond ? value : value + ((rebase_seconds(seconds) - seconds) * ticks);
  });
}

/// The time on the clock stays. The old calendar set that by the zone's standard offset of today.
std::int64_t LegacyCalendar::rebase_seconds(std::int64_t seconds) {
  if (!standard_offset_seconds_) {
    find_zone();
  }
  const std::int64_t old_clock = seconds + *standard_offset_seconds_;
  const std::int64_t clock =
      (rebase_day(floor_div(old_clock, kSecondsPerDay)) * kSecondsPerDay) + floor_mod(old_clock, kSecondsPerDay);
  if (zone_ == nullptr) {
    return clock - *standard_offset_seconds_;
  }
  // No zone changed before 1800, and the library's years end long before Spark's.
  constexpr std::int64_t kEarliestLookup = iceberg::days_from_civil({1800, 1, 1}) * kSecondsPerDay;
  const auto info = zone_->get_info(std::chrono::local_seconds(std::chrono::seconds(std::max(clock, kEarliestLookup))));
  return clock - (info.result == std::chrono::local_info::ambiguous ? info.second : info.first).offset.count();
}

void LegacyCalendar::find_zone() {
  standard_offset_seconds_ = fixed_offset_of(zone_name_ == "Etc/UTC" ? "UTC" : zone_name_);
  if (standard_offset_seconds_) {
    return;
  }
  try {
    zone_ = std::chrono::locate_zone(zone_name_);
  } catch (const std::runtime_error&) {
    throw Error(ErrorKind::Input, "It has times before 1900 in Spark's legacy calendar, and its zone '{}' is not known",
                printable(zone_name_))
        .with_hint("Install tzdata, or have Spark write it again with its rebase modes set to CORRECTED.");
  }
  const auto offset_in = [&](std::chrono::month month) {
    return zone_->get_info(std::chrono::sys_days(std::chrono::year(2036) / month / 1)).offset.count();
  };
  standard_offset_seconds_ = std::min(offset_in(std::chrono::January), offset_in(std::chrono::July));
}

}  // namespace floeline::formats
