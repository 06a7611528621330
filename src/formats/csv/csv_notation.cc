#include "formats/csv/csv_notation.h"

#include <algorithm>

#include "formats/text/spellings.h"
#include "iceberg/types/calendar.h"

namespace floeline::formats {
namespace {

using io::DateOrder;
using io::DecimalMark;

/// After this many records, sampling goes on only while a column's notation is ambiguous.
constexpr std::int64_t kSampledRecords = 10'000;

constexpr std::string_view kEitherMark = "may have a decimal mark, or a mark between thousands";
constexpr std::string_view kDecimalOptions = "--decimal point or --decimal comma (decimal:";

struct SampleValue {
  std::string text;
  std::int64_t line = 0;
};

/// The evidence for each of two ways to read a column: decimal point or comma, or day or month first.
struct Readings {
  std::int64_t values = 0;
  /// The first value that has only this reading.
  std::array<std::optional<SampleValue>, 2> only;
  /// The first that has both, with different results.
  std::optional<SampleValue> ambiguous;
  bool needs_respelling = false;

  /// `respell` takes a reading and gives the plain spelling, or false. False if the value has neither reading.
  template <typename Reading>
  bool see(std::string_view text, std::int64_t line, bool (*respell)(std::string_view, Reading, std::string&)) {
    const std::array fits = {respell(text, Reading{0}, plain[0]), respell(text, Reading{1}, plain[1])};
    if (!fits[0] && !fits[1]) {
      return false;
    }
    ++values;
    needs_respelling |= !fits[0] || (plain[0] != trim(text) && narrow(kNumbers | kInstants, trim(text)) == 0);
    std::optional<SampleValue>& first = fits[0] != fits[1] ? only.at(fits[1] ? 1 : 0) : ambiguous;
    if (!first && (fits[0] != fits[1] || plain[0] != plain[1])) {
      first = {.text = std::string(text), .line = line};
    }
    return true;
  }

  /// The reading of the first value that has only one. Values that have only the other are then not numbers or dates.
  [[nodiscard]] std::optional<int> shown() const {
    if (only[0] && only[1]) {
      return only[0]->line < only[1]->line ? 0 : 1;
    }
    return only[0] || only[1] ? std::optional(only[0] ? 0 : 1) : std::nullopt;
  }

  /// Its values contradict each other, and some would be read wrongly whichever were right.
  [[nodiscard]] bool is_mixed() const { return only[0] && only[1] && ambiguous; }

  std::array<std::string, 2> plain;
};

struct ColumnValues {
  enum class Kind : std::uint8_t { Inferred, Number, Instant, Other };

  Kind kind = Kind::Inferred;
  Readings numbers;
  Readings instants;
  std::int64_t other_values = 0;
  SampleValue first_other;

  void see(std::string_view text, std::int64_t line) {
    if ((kind == Kind::Instant || !numbers.see(text, line, respell_number)) &&
        (kind == Kind::Number || !instants.see(text, line, respell_instant)) && other_values++ == 0) {
      first_other = {.text = std::string(text), .line = line};
    }
  }

  [[nodiscard]] bool is_text() const { return kind == Kind::Other || (kind == Kind::Inferred && other_values > 0); }
  [[nodiscard]] bool holds_numbers() const { return !is_text() && numbers.values > 0 && instants.values == 0; }
  [[nodiscard]] bool holds_instants() const { return !is_text() && instants.values > 0 && numbers.values == 0; }
  [[nodiscard]] bool is_mostly_text() const { return is_text() && other_values > numbers.values + 20; }
};

ColumnValues::Kind kind_of(const FileOptions& options, const std::string& column) {
  using enum iceberg::TypeId;
  for (const auto* fields : {&options.declared, &options.target, &options.earlier}) {
    if (const iceberg::Field* field = find_field(*fields, column); field != nullptr && field->type.id != Unknown) {
      const iceberg::TypeId id = field->type.id;
      return is_numeric(field->type)                   ? ColumnValues::Kind::Number
             : id == Date || iceberg::is_timestamp(id) ? ColumnValues::Kind::Instant
                                                       : ColumnValues::Kind::Other;
    }
  }
  return ColumnValues::Kind::Inferred;
}

class NotationSurvey {
 public:
  NotationSurvey(const Context& context, const TextLocation& location, const FileOptions& options, CsvHeader& header)
      : context_(context), location_(location), options_(options), header_(header) {
    for (const CsvColumn& column : header.table.columns) {
      columns_.push_back({.kind = kind_of(options, column.name)});
    }
  }

  void settle() {
    read();
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      CsvColumn& column = header_.table.columns[i];
      try {
        settle(column, columns_[i]);
      } catch (const Error&) {
        if (options_.uses(column.name)) {
          throw;
        }
        column.is_opaque = true;
      }
    }
  }

 private:
  void settle(CsvColumn& column, const ColumnValues& values) const {
    if (values.holds_numbers()) {
      column.decimal = decimal_of(column, values);
    } else if (values.holds_instants()) {
      column.date_order = date_order_of(column, values);
    } else if (values.kind == ColumnValues::Kind::Instant) {
      column.date_order = options_.text.date_order;
    } else if (!values.is_text()) {
      column.decimal = options_.text.decimal;
    } else if (options_.uses(column.name)) {
      warn_of_stray_text(column, values);
    }
  }

  void read() {
    CsvReader reader(location_, header_.end, options_.max_record_bytes, header_.dialect, header_.table);
    for (std::int64_t records = 1; reader.next(); ++records) {
      const bool is_whole = reader.flaw().empty() && reader.field_count() == header_.table.width &&
                            !reader.is_closing_total() && !reader.repeats_header() && !reader.is_row_of_units();
      for (std::size_t i = 0; is_whole && i < columns_.size(); ++i) {
        const std::size_t field = header_.table.columns[i].field;
        if (ColumnValues& values = columns_[i];
            values.kind != ColumnValues::Kind::Other && !values.is_mostly_text() && !reader.has_no_value(field)) {
          values.see(reader.field_text(field), reader.start().line);
        }
      }
      if (records % kSampledRecords == 0) {
        context_.throw_if_stopped();
        if (std::ranges::none_of(columns_, [&](const ColumnValues& values) { return is_unsettled(values); })) {
          return;
        }
      }
    }
  }

  [[nodiscard]] bool is_unsettled(const ColumnValues& values) const {
    const auto is_open = [](const Readings& readings) { return readings.needs_respelling && !readings.shown(); };
    return (values.holds_numbers() && !options_.text.decimal && is_open(values.numbers) && values.numbers.ambiguous) ||
           (values.holds_instants() && !options_.text.date_order && is_open(values.instants));
  }

  /// What the file's columns of one kind show, if they agree.
  [[nodiscard]] std::optional<int> shown_by_file(Readings ColumnValues::* kind) const {
    std::array<bool, 2> is_shown{};
    for (const ColumnValues& values : columns_) {
      if (const std::optional<int> reading = (values.*kind).shown(); reading && !values.is_text()) {
        is_shown.at(*reading) = true;
      }
    }
    return is_shown[0] == is_shown[1] ? std::nullopt : std::optional(is_shown[0] ? 0 : 1);
  }

  [[nodiscard]] std::optional<DecimalMark> decimal_of(const CsvColumn& column, const ColumnValues& values) const {
    const Readings& numbers = values.numbers;
    if (options_.text.decimal || options_.text.as_is) {
      return options_.text.decimal;
    }
    const std::optional<int> file = shown_by_file(&ColumnValues::numbers);
    const bool is_new = values.kind == ColumnValues::Kind::Inferred;
    if (!is_new && numbers.shown() == 1 && numbers.is_mixed()) {
      throw doubt(column, values, *numbers.ambiguous, kEitherMark, kDecimalOptions);
    }
    if (numbers.shown() == 1) {
      const SampleValue& value = *numbers.only[1];
      // Addresses and telephone numbers are grouped like this too. Among commas, "1,2" may as well be a list.
      if (is_new && !value.text.contains(',')) {
        return has_decimal_commas() ? std::optional(DecimalMark::Comma) : std::nullopt;
      }
      if (is_new && header_.dialect.separator == ',' && !numbers.only[0]) {
        throw doubt(column, values, value, "may have a decimal comma, or be text", "--decimal comma (decimal:");
      }
      return DecimalMark::Comma;
    }
    // Points stay decimal points, unless other columns have decimal commas, or semicolons hint that they could.
    const bool doubts_points = has_decimal_commas() || (header_.dialect.separator == ';' && !file);
    if (!numbers.shown() && numbers.ambiguous && (numbers.ambiguous->text.contains(',') ? !file : doubts_points)) {
      throw doubt(column, values, *numbers.ambiguous, kEitherMark, kDecimalOptions);
    }
    if (!numbers.shown() && has_decimal_commas()) {
      return DecimalMark::Comma;
    }
    return numbers.needs_respelling ? std::optional(DecimalMark::Point) : std::nullopt;
  }

  [[nodiscard]] bool has_decimal_commas() const {
    return shown_by_file(&ColumnValues::numbers) == 1 && std::ranges::any_of(columns_, [](const ColumnValues& values) {
             return values.holds_numbers() && values.numbers.only[1] && values.numbers.only[1]->text.contains(',');
           });
  }

  [[nodiscard]] std::optional<DateOrder> date_order_of(const CsvColumn& column, const ColumnValues& values) const {
    const Readings& instants = values.instants;
    if (options_.text.date_order || options_.text.as_is || !instants.needs_respelling) {
      return options_.text.date_order;
    }
    const std::optional<int> reading = instants.shown().or_else([&] { return shown_by_file(&ColumnValues::instants); });
    // A date written with points, such as 01.02.2024, always has the day first.
    if ((!reading && instants.ambiguous && instants.ambiguous->text.find('.') > 2) ||
        (instants.is_mixed() && values.kind == ColumnValues::Kind::Instant)) {
      throw doubt(column, values, *instants.ambiguous, "may have the day or the month first",
                  "--date-order dmy or --date-order mdy (date_order:");
    }
    return static_cast<DateOrder>(reading.value_or(0));
  }

  [[nodiscard]] Error doubt(const CsvColumn& column, const ColumnValues& values, const SampleValue& value,
                            std::string_view readings, std::string_view options) const {
    const std::string as_text =
        fmt::format(", or keep it as text with --column {}", shell_word(printable(column.name) + ":string"));
    return Error(ErrorKind::Input, "{}, line {}: column {}: '{}' {}, and the file does not show which",
                 location_.path(), value.line, printable(column.name), printable(value.text), readings)
        .with_hint("Say {} in a pipeline){}.", options, values.kind == ColumnValues::Kind::Inferred ? as_text : "");
  }

  void warn_of_stray_text(const CsvColumn& column, const ColumnValues& values) const {
    const SampleValue& stray = values.first_other;
    if (values.kind == ColumnValues::Kind::Inferred && values.numbers.values > values.other_values &&
        !options_.text.as_is) {
      context_.events.warn(
          "{}, line {}: column {} is text, though most of it is numbers, because of '{}'. If that means NULL, say "
          "--null-values {} (null_values: in a pipeline). If that line is the header, say --header-line.",
          location_.path(), stray.line, printable(column.name), printable(stray.text),
          shell_word(printable(stray.text)));
    }
  }

  const Context& context_;
  const TextLocation& location_;
  const FileOptions& options_;
  CsvHeader& header_;
  std::vector<ColumnValues> columns_;
};

}  // namespace

void settle_notation(const Context& context, const TextLocation& location, const FileOptions& options,
                     CsvHeader& header) {
  NotationSurvey(context, location, options, header).settle();
}

}  // namespace floeline::formats
