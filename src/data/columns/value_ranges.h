#pragma once

#include <map>
#include <set>

#include "exec/rows.h"
#include "iceberg/planning/expression.h"

namespace floeline::data {

/// A few ranges that cover the values seen in a column, for skipping the files that hold none of them.
/// Numbers and times get several, so that one late row does not widen the range of a recent batch to years.
/// Up to some thousands of values are also listed, so that scattered keys skip the pages between them.
class ValueRanges {
 public:
  explicit ValueRanges(iceberg::TypeId type) : type_(type) {}

  void add(const arrow::Array& values);
  void add(const ValueRanges& other);

  /// A filter that passes every value seen, and every date or timestamp within `margin_seconds` of one.
  [[nodiscard]] iceberg::Expression covering(iceberg::FieldId field, std::int64_t margin_seconds = 0) const;

  [[nodiscard]] Json to_json() const;
  static ValueRanges from_json(const Json& json);

 private:
  struct Range {
    std::int64_t least;
    std::int64_t greatest;
  };

  void list(const arrow::Array& values);
  [[nodiscard]] iceberg::Expression among_listed(iceberg::FieldId field) const;
  void add_range(Range range);
  void add_texts(const arrow::BinaryArray& texts);
  void add_text(std::string_view text);

  iceberg::TypeId type_;
  bool has_null_ = false;
  /// Integers are grouped by `value >> shift_`, with one range per group. The shift grows to keep the groups few.
  int shift_ = 0;
  std::map<std::int64_t, Range> integers_;
  std::optional<std::pair<std::string, std::string>> text_;
  /// The distinct strings seen, while they are few and short. After that only their range, `text_`, is kept.
  std::optional<std::set<std::string, std::less<>>> texts_{std::in_place};
  /// Whether any value had a type for which no range is kept. The filter then passes everything.
  bool has_others_ = false;
  /// The values that are not NULL, in no order and perhaps repeated, until they are too many.
  std::optional<std::vector<iceberg::Value>> listed_{std::in_place};
};

}  // namespace floeline::data
