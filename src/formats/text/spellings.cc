#include "formats/text/spellings.h"

#include <algorithm>
#include <cctype>

#include <fmt/format.h>

#include "base/iso_time.h"
#include "base/text.h"

namespace floeline::formats {
namespace {

/// Takes parts from the front of a text.
class PrefixReader {
 public:
  explicit PrefixReader(std::string_view text) : rest_(trim(text)) {}

  [[nodiscard]] std::string_view rest() const { return rest_; }

  std::string_view digits() { return take_while(::isdigit); }
  std::string_view letters() { return take_while(::isalpha); }

  /// The first of them that comes next, or nothing.
  std::string_view one_of(std::initializer_list<std::string_view> choices) {
    for (const std::string_view choice : choices) {
      if (rest_.size() >= choice.size() && equals_ignoring_case(rest_.substr(0, choice.size()), choice)) {
        rest_.remove_prefix(choice.size());
        return choice;
      }
    }
    return {};
  }

 private:
  std::string_view take_while(int (*belongs)(int)) {
    const auto end = std::ranges::find_if(rest_, [&](unsigned char next) { return belongs(next) == 0; });
    const std::string_view taken(rest_.begin(), end);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view rest_;
};

/// From 1, for an English name or its first three letters or more. Otherwise 0.
std::int64_t month_named(std::string_view name) {
  constexpr std::array<std::string_view, 12> kMonths = {"january",   "february", "march",    "april",
                                                        "may",       "june",     "july",     "august",
                                                        "september", "october",  "november", "december"};
  const std::string lower = to_lower(name);
  const auto* found = std::ranges::find_if(kMonths, [&](std::string_view month) { return month.starts_with(lower); });
  return name.size() < 3 || found == kMonths.end() ? 0 : found - kMonths.begin() + 1;
}

std::int64_t small_number(std::string_view digits) {
  return digits.size() > 2 ? -1 : parse_integer(digits).value_or(-1);
}

bool add_plain_date(PrefixReader& text, io::DateOrder order, std::string& plain) {
  std::string_view year;
  std::int64_t month = 0;
  std::int64_t day = 0;
  const std::string_view first = text.digits();
  // Points are not allowed after a year, since "2024.1.2" is more often a version number.
  const std::string_view mark = first.empty()       ? ""
                                : first.size() == 4 ? text.one_of({"/", "-"})
                                                    : text.one_of({"/", "-", ".", " "});
  if (const std::string_view name = text.letters(); !name.empty() && first.size() != 4) {
    month = month_named(name);
    text.one_of({". ", " ", "-", "/"});
    day = small_number(first.empty() ? text.digits() : first);
    text.one_of({", ", " ", "-"});
    year = text.digits();
  } else if (name.empty() && !mark.empty() && mark != " ") {
    const std::int64_t second = small_number(text.digits());
    const std::string_view third = text.one_of({mark}).empty() ? "" : text.digits();
    const bool is_year_first = first.size() == 4;
    const bool is_month_second = is_year_first || order == io::DateOrder::DayFirst;
    const std::int64_t other = small_number(is_year_first ? third : first);
    year = is_year_first ? first : third;
    month = is_month_second ? second : other;
    day = is_month_second ? other : second;
  }
  if (year.size() != 4) {
    return false;
  }
  plain = fmt::format("{}-{:02}-{:02}", year, month, day);
  return true;
}

bool add_plain_time(PrefixReader& text, std::string& plain) {
  if (text.one_of({", ", " ", "T"}).empty()) {
    return false;
  }
  std::int64_t hour = small_number(text.digits());
  const std::string_view after_hour = text.rest();
  const std::string_view minutes_on = after_hour.substr(0, after_hour.find_first_not_of("0123456789:."));
  text.one_of({minutes_on});
  text.one_of({" ", "\u202F"});
  if (const std::string_view half = text.one_of({"AM", "PM"}); !half.empty()) {
    if (hour < 1 || hour > 12) {
      return false;
    }
    hour = (hour % 12) + (half == "PM" ? 12 : 0);
    text.one_of({" "});
  }
  const bool is_utc = text.rest() == "UTC" || text.rest() == "GMT";
  plain += fmt::format("T{:02}{}{}", hour, minutes_on, is_utc ? "Z" : text.rest());
  return true;
}

}  // namespace

bool respell_number(std::string_view text, io::DecimalMark mark, std::string& plain) {
  const bool has_comma = mark == io::DecimalMark::Comma;
  PrefixReader number(text);
  const std::string_view sign = number.one_of({"-", "\u2212", "+"});
  plain = sign.size() > 1 ? "-" : sign;
  const std::string_view first = number.digits();
  plain += first;
  // "5." shows neither mark, since those who write a decimal comma write ordinals so.
  if (number.rest() == "." && !first.empty()) {
    plain += ".0";
    return true;
  }
  const bool may_be_grouped = !first.empty() && first.size() <= 3 && first[0] != '0';
  // With a decimal point, a plain space does not group digits: "555 123 456" is more likely a telephone number.
  std::string_view grouping = has_comma ? number.one_of({".", " ", "\u00A0", "\u202F", "'", "\u2019"})
                                        : number.one_of({",", "\u00A0", "\u202F", "'", "\u2019"});
  for (; !grouping.empty(); grouping = number.one_of({grouping})) {
    const std::string_view group = number.digits();
    if (!may_be_grouped || group.size() != 3) {
      return false;
    }
    plain += group;
  }
  bool has_digits = !first.empty();
  if (!number.one_of({has_comma ? "," : "."}).empty()) {
    const std::string_view fraction = number.digits();
    if (fraction.empty() && has_comma) {
      return false;
    }
    has_digits |= !fraction.empty();
    plain.append(".").append(fraction.empty() ? "0" : fraction);
  }
  if (const std::string_view exponent = number.one_of({"e+", "e-", "e"}); !exponent.empty()) {
    plain.append(exponent).append(number.digits());
  }
  return has_digits && number.rest().empty() && std::isdigit(static_cast<unsigned char>(plain.back())) != 0;
}

bool respell_instant(std::string_view text, io::DateOrder order, std::string& plain) {
  PrefixReader instant(text);
  return add_plain_date(instant, order, plain) && (instant.rest().empty() || add_plain_time(instant, plain)) &&
         parse_instant(plain).has_value();
}

}  // namespace floeline::formats
