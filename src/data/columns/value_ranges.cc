#include "data/columns/value_ranges.h"

#include <algorithm>
#include <numeric>

#include <arrow/array/array_binary.h>

#include "base/json/json_optional.h"
#include "data/columns/arrow_types.h"
#include "data/columns/extremes.h"
#include "iceberg/planning/plan_json.h"

namespace floeline::data {
namespace {

using iceberg::Expression;
using iceberg::TypeId;
using Op = Expression::Op;

constexpr std::size_t kMostRanges = 64;
constexpr std::int64_t kMostListedValues = 16'384;
constexpr std::size_t kLongestListedText = 256;

std::int64_t margin_in_units(TypeId type, std::int64_t seconds) {
  switch (type) {
    case TypeId::Date:
      return (seconds + 86'399) / 86'400;
    case TypeId::TimestampNs:
    case TypeId::TimestampTzNs:
      return seconds * 1'000'000'000;
    default:
      return seconds * 1'000'000;
  }
}

/// One side of a range. It passes everything if the margin has pushed `value` outside the type's range.
Expression bound(Op op, iceberg::FieldId field, iceberg::Int128 value, TypeId type) {
  const std::int64_t limit = type == TypeId::Date || type == TypeId::Int ? INT32_MAX : INT64_MAX;
  if (value > limit || value < -limit - 1) {
    return {};
  }
  return {.op = op, .field_id = field, .value = static_cast<std::int64_t>(value)};
}

}  // namespace

void ValueRanges::add(const arrow::Array& values) {
  has_null_ |= values.null_count() > 0;
  const auto add_integers = [&](const auto* integers) {
    // The previous value's range is checked first: with sorted or clustered values it nearly always holds the next.
    Range* last = nullptr;
    for (std::int64_t row = 0; row < values.length(); ++row) {
      if (const std::int64_t value = integers[row];
          values.IsValid(row) && !(last && last->least <= value && value <= last->greatest)) {
        add_range({.least = value, .greatest = value});
        last = &integers_.at(value >> shift_);
      }
    }
  };
  switch (values.type_id()) {
    case arrow::Type::INT32:
    case arrow::Type::DATE32:
      add_integers(values.data()->GetValues<std::int32_t>(1));
      break;
    case arrow::Type::INT64:
    case arrow::Type::TIME64:
    case arrow::Type::TIMESTAMP:
      add_integers(values.data()->GetValues<std::int64_t>(1));
      break;
    case arrow::Type::STRING:
    case arrow::Type::BINARY:
      add_texts(static_cast<const arrow::BinaryArray&>(values));
      break;
    default:
      has_others_ |= values.null_count() < values.length();
  }
  list(values);
}

void ValueRanges::list(const arrow::Array& values) {
  if (has_others_ || (listed_ && std::ssize(*listed_) + values.length() > kMostListedValues)) {
    listed_.reset();
  }
  for (std::int64_t row = 0; listed_ && row < values.length(); ++row) {
    if (values.IsNull(row)) {
      continue;
    }
    if (const auto* text = std::get_if<std::string>(&listed_->emplace_back(value_at(values, row)));
        text != nullptr && text->size() > kLongestListedText) {
      listed_.reset();
    }
  }
}

Expression ValueRanges::among_listed(iceberg::FieldId field) const {
  std::vector<iceberg::Value> values = listed_.value();
  std::ranges::sort(values);
  values.erase(std::ranges::unique(values).begin(), values.end());
  if (values.size() <= kMostRanges && integers_.size() + (texts_ ? texts_->size() : 0) == values.size()) {
    return {};
  }
  return {.op = Op::In, .field_id = field, .values = std::make_shared<std::vector<iceberg::Value>>(std::move(values))};
}

void ValueRanges::add(const ValueRanges& other) {
  has_null_ |= other.has_null_;
  has_others_ |= other.has_others_;
  if (listed_ && other.listed_ && std::ssize(*listed_) + std::ssize(*other.listed_) <= kMostListedValues) {
    listed_->append_range(*other.listed_);
  } else {
    listed_.reset();
  }
  for (const auto& [group, range] : other.integers_) {
    add_range(range);
  }
  if (other.texts_) {
    std::ranges::for_each(*other.texts_, [&](const std::string& text) { add_text(text); });
  } else {
    texts_.reset();
    add_text(other.text_->first);
    add_text(other.text_->second);
  }
}

Json ValueRanges::to_json() const {
  Json integers = Json::array();
  for (const auto& [group, range] : integers_) {
    integers.push_back({range.least, range.greatest});
  }
  Json listed = listed_ ? Json::array() : Json();
  if (listed_) {
    std::ranges::transform(*listed_, std::back_inserter(listed), iceberg::untyped_json);
  }
  return {{"type", type_},        {"has-null", has_null_},       {"has-others", has_others_},
          {"integers", integers}, {"text", json_or_null(text_)}, {"texts", json_or_null(texts_)},
          {"listed", listed}};
}

ValueRanges ValueRanges::from_json(const Json& json) {
  ValueRanges ranges(json.at("type").get<TypeId>());
  ranges.has_null_ = json.at("has-null");
  ranges.has_others_ = json.at("has-others");
  for (const Json& range : json.at("integers")) {
    ranges.add_range({.least = range.at(0), .greatest = range.at(1)});
  }
  ranges.text_ = optional_from<std::pair<std::string, std::string>>(json.at("text"));
  ranges.texts_ = optional_from<std::set<std::string, std::less<>>>(json.at("texts"));
  if (const Json listed = json.value("listed", Json()); listed.is_null()) {
    ranges.listed_.reset();
  } else {
    std::ranges::transform(listed, std::back_inserter(*ranges.listed_), iceberg::value_from_untyped_json);
  }
  return ranges;
}

void ValueRanges::add_range(Range range) {
  const auto merge = [this](Range added) {
    Range& group = integers_.try_emplace(added.least >> shift_, added).first->second;
    group = {.least = std::min(group.least, added.least), .greatest = std::max(group.greatest, added.greatest)};
  };
  merge(range);
  while (integers_.size() > kMostRanges) {
    ++shift_;
    for (const auto& [group, old] : std::exchange(integers_, {})) {
      merge(old);
    }
  }
}

void ValueRanges::add_texts(const arrow::BinaryArray& texts) {
  for (std::int64_t row = 0; texts_ && row < texts.length(); ++row) {
    if (texts.IsValid(row)) {
      add_text(texts.GetView(row));
    }
  }
  if (const Extremes found = extremes_of(texts); found.least >= 0) {
    add_text(texts.GetView(found.least));
    add_text(texts.GetView(found.greatest));
  }
}

void ValueRanges::add_text(std::string_view text) {
  constexpr std::size_t kLongestKeptText = 1024;
  if (!text_) {
    text_.emplace(text, text);
  }
  if (text < text_->first) {
    text_->first = text;
  }
  if (text > text_->second) {
    text_->second = text;
  }
  if (texts_ && !texts_->contains(text)) {
    texts_->size() < kMostRanges&& text.size() <= kLongestKeptText ? void(texts_->emplace(text)) : texts_.reset();
  }
}

Expression ValueRanges::covering(iceberg::FieldId field, std::int64_t margin_seconds) const {
  if (has_others_) {
    return {};
  }
  std::vector<Expression> choices;
  // An equality also prunes by bucket partitions and Bloom filters, which a range cannot.
  if (texts_) {
    for (const std::string& text : *texts_) {
      choices.push_back({.op = Op::Eq, .field_id = field, .value = text});
    }
  } else {
    choices.push_back(Expression::all_of({{.op = Op::GtEq, .field_id = field, .value = text_->first},
                                          {.op = Op::LtEq, .field_id = field, .value = text_->second}}));
  }
  const iceberg::Int128 margin = margin_in_units(type_, margin_seconds);
  for (const auto& [group, range] : integers_) {
    choices.push_back(range.least == range.greatest && margin == 0
                          ? bound(Op::Eq, field, range.least, type_)
                          : Expression::all_of({bound(Op::GtEq, field, range.least - margin, type_),
                                                bound(Op::LtEq, field, range.greatest + margin, type_)}));
  }
  // The list goes first, since it takes only a binary search to rule most pages out.
  return Expression::any_of({has_null_ ? Expression{.op = Op::IsNull, .field_id = field} : Expression{.op = Op::False},
                             Expression::all_of({listed_ && margin == 0 ? among_listed(field) : Expression{},
                                                 Expression::any_of(std::move(choices))})});
}

}  // namespace floeline::data
