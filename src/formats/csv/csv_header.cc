#include "formats/csv/csv_header.h"

#include <algorithm>
#include <array>

#include "formats/text/spellings.h"

namespace floeline::formats {
namespace {

/// In order of preference.
constexpr std::array kSeparators = {',', '\t', ';', '|'};
constexpr const char* kIndexColumn = "index";
constexpr std::size_t kMostTitleRecords = 30;
constexpr std::size_t kJudgedRecords = 20;
constexpr std::string_view kTitleHint =
    "If the header is on another line, give its number with --header-line (header_line: in a pipeline).";

/// The separator that the first line has most of outside quotes, and the way that it ends.
CsvDialect dialect_of(const TextHead& head) {
  const std::string_view text = head.text.substr(std::min(head.text.find_first_not_of(" \r\n"), head.text.size()));
  std::array<int, kSeparators.size()> counts{};
  bool quoted = false;
  bool may_open = true;
  std::size_t at = 0;
  for (; at < text.size() && (quoted || (text[at] != '\n' && text[at] != '\r')); ++at) {
    const auto* separator = std::ranges::find(kSeparators, text[at]);
    if (text[at] == '"' && (quoted || may_open)) {
      quoted = !quoted;
      may_open = true;
    } else if (!quoted) {
      may_open = separator != kSeparators.end();
      if (may_open) {
        ++counts[separator - kSeparators.begin()];
      }
    }
  }
  const std::size_t after = text.find_first_not_of('\r', at);
  const bool ends_with_cr = at < text.size() && (after == std::string_view::npos || text[after] != '\n');
  const bool named_for_tabs = to_lower(head.location.path()).ends_with(".tsv") && (counts[1] > 0 || counts[0] == 0);
  return {.separator = named_for_tabs ? '\t' : kSeparators[std::ranges::max_element(counts) - counts.begin()],
          .newline = ends_with_cr ? '\r' : '\n'};
}

/// Whether every line that has a separator has a space after it, or every line ends with a space.
bool is_padded(std::string_view text, CsvDialect dialect) {
  constexpr std::size_t kJudgedBytes = 16 << 10;
  std::vector<std::string> lines = split(text.substr(0, kJudgedBytes), dialect.newline);
  lines.resize(lines.size() - (text.size() > kJudgedBytes ? 1 : 0));
  std::erase_if(lines, [&](const std::string& line) { return !line.contains(dialect.separator); });
  const auto spaces_follow = [&](const std::string& line) {
    const char next = line[line.find(dialect.separator) + 1];
    // Some writers put no space before a quote, or in an empty field.
    return next == ' ' || (&line != &lines.front() && (next == '"' || next == dialect.separator));
  };
  const auto space_ends = [](const std::string& line) { return line.ends_with(' ') || line.ends_with(" \r"); };
  return !lines.empty() && dialect.separator != ' ' &&
         (std::ranges::all_of(lines, spaces_follow) || std::ranges::all_of(lines, space_ends));
}

bool is_number_or_date(std::string_view text) {
  std::string plain;
  return respell_number(text, io::DecimalMark::Point, plain) || respell_number(text, io::DecimalMark::Comma, plain) ||
         respell_instant(text, io::DateOrder::DayFirst, plain) ||
         respell_instant(text, io::DateOrder::MonthFirst, plain);
}

struct HeadRecord {
  std::vector<std::string> fields;
  std::size_t field_count = 0;
  std::string bytes;
  std::string flaw;
  TextPosition start;
  TextPosition end;

  [[nodiscard]] bool has_value(std::size_t field) const { return field < fields.size() && !fields[field].empty(); }
  [[nodiscard]] std::size_t values() const { return fields.size() - std::ranges::count(fields, ""); }
  [[nodiscard]] bool may_be_names() const { return flaw.empty() && std::ranges::none_of(fields, is_number_or_date); }
};

/// The first records that are not empty, as one dialect reads them.
class HeadRecords {
 public:
  HeadRecords(const TextHead& head, CsvDialect dialect, std::int64_t max_record_bytes) : dialect(dialect) {
    constexpr std::int64_t kMostBytes = 1 << 20;
    const CsvTable no_table;
    CsvReader reader(head.location, head.start, max_record_bytes, dialect, no_table);
    while (records.size() < kMostTitleRecords + kJudgedRecords &&
           reader.end().offset - head.start.offset < kMostBytes && reader.next()) {
      HeadRecord& record = records.emplace_back(HeadRecord{.field_count = reader.field_count(),
                                                           .bytes = std::string(reader.bytes()),
                                                           .flaw = reader.flaw(),
                                                           .start = reader.start(),
                                                           .end = reader.end()});
      for (std::size_t i = 0; record.flaw.empty() && i < std::min(record.field_count, kMaxColumns); ++i) {
        record.fields.emplace_back(trim(reader.field_text(i)));
      }
    }
  }

  [[nodiscard]] std::span<const HeadRecord> below(std::size_t place) const {
    return std::span(records).subspan(place + 1, std::min(kJudgedRecords, records.size() - place - 1));
  }

  /// The number of fields that most records below this one have. With none, its own.
  [[nodiscard]] std::size_t usual_width(std::size_t place) const {
    const auto times = [&](std::size_t width) {
      return std::ranges::count(below(place), width, &HeadRecord::field_count);
    };
    std::size_t usual = records[place].field_count;
    for (const HeadRecord& record : below(place)) {
      usual = times(record.field_count) > times(usual) ? record.field_count : usual;
    }
    return usual;
  }

  /// Whether the record names the fields that hold values below it, and they have a field for each name.
  [[nodiscard]] bool names_all_below(std::size_t place) const {
    const std::size_t width = usual_width(place);
    const HeadRecord& header = records[place];
    for (std::size_t field = 0; field < std::min(std::max(width, header.field_count), kMaxColumns); ++field) {
      const auto uses_field = [&](const HeadRecord& row) { return row.field_count == width && row.has_value(field); };
      if (header.has_value(field) ? field >= width : std::ranges::any_of(below(place), uses_field)) {
        return false;
      }
    }
    return true;
  }

  [[nodiscard]] bool is_plain_header(std::size_t place) const {
    return records[place].values() >= 2 && records[place].may_be_names() && names_all_below(place);
  }

  /// A row of words looks like a header too. So a header under a title also needs two of three signs: an empty line
  /// above it, far fewer values in the lines above, and a column of numbers or dates below.
  [[nodiscard]] std::optional<std::size_t> header_under_title() const {
    for (std::size_t place = 1; place < std::min(records.size(), kMostTitleRecords); ++place) {
      const HeadRecord& header = records[place];
      const bool follows_gap = header.start.line > records[place - 1].end.line;
      const bool is_fuller = std::ranges::all_of(std::span(records).first(place), [&](const HeadRecord& above) {
        return above.values() * 2 <= header.values() || above.field_count < header.field_count;
      });
      if ((follows_gap || is_fuller) && is_plain_header(place) &&
          ((follows_gap && is_fuller && !below(place).empty()) || has_typed_column(place))) {
        return place;
      }
    }
    return std::nullopt;
  }

  CsvDialect dialect;
  std::vector<HeadRecord> records;

 private:
  [[nodiscard]] bool has_typed_column(std::size_t place) const {
    for (std::size_t field = 0; field < records[place].fields.size(); ++field) {
      const auto is_typed = [&](const HeadRecord& row) {
        return row.has_value(field) && is_number_or_date(row.fields[field]);
      };
      if (std::ranges::count_if(below(place), is_typed) * 2 > std::ssize(below(place))) {
        return true;
      }
    }
    return false;
  }
};

class HeaderSearch {
 public:
  HeaderSearch(Events& events, const TextHead& head, const FileOptions& options)
      : events_(events), head_(head), options_(options), separator_(options.text.separator) {}

  CsvHeader find() {
    skip_to_given_line();
    const CsvDialect guess = dialect_of(head_);
    const HeadRecords own = read_with({.separator = separator_.value_or(guess.separator), .newline = guess.newline});
    if (own.records.empty()) {
      throw Error(ErrorKind::Input, "{} has no header from line {} on", head_.location.path(), head_.start.line);
    }
    if (own.is_plain_header(0) || options_.text.header_line || options_.text.as_is) {
      return header_at(own, 0);
    }
    std::vector<HeadRecords> readings = {own};
    for (const char separator : kSeparators) {
      if (!separator_ && separator != own.dialect.separator && head_.text.contains(separator)) {
        readings.push_back(read_with({.separator = separator, .newline = guess.newline}));
      }
    }
    if (std::optional<CsvHeader> header = find_under_title(readings)) {
      return std::move(*header);
    }
    refuse_title(readings);
    refuse_data(own);
    return header_at(own, 0);
  }

 private:
  /// Excel's `sep=;` counts as a line, and names the separator.
  void skip_to_given_line() {
    const char newline = dialect_of(head_).newline;
    const std::string_view first_line = head_.text.substr(0, head_.text.find_first_of("\r\n"));
    const bool names_separator = first_line.size() == 5 && first_line.starts_with("sep=");
    if (names_separator && !separator_) {
      separator_ = first_line.back();
    }
    const std::int64_t line = options_.text.header_line.value_or(names_separator ? 2 : 1);
    if (line > 1) {
      window_.emplace(head_.location, head_.start);
      while (window_->position().line < line && (!window_->text().empty() || window_->extend())) {
        window_->skip_line(newline);
      }
      window_->extend();
      head_.start = window_->position();
      head_.text = window_->text();
    }
  }

  [[nodiscard]] HeadRecords read_with(CsvDialect dialect) const {
    dialect.is_padded = !options_.text.as_is && is_padded(head_.text, dialect);
    return {head_, dialect, options_.max_record_bytes};
  }

  std::optional<CsvHeader> find_under_title(std::span<const HeadRecords> readings) {
    const HeadRecords* best = nullptr;
    std::size_t best_place = 0;
    for (const HeadRecords& reading : readings) {
      const std::optional<std::size_t> place = reading.header_under_title();
      if (place && (best == nullptr || reading.records[*place].values() > best->records[best_place].values())) {
        best = &reading;
        best_place = *place;
      }
    }
    if (best == nullptr) {
      return std::nullopt;
    }
    events_.info("{}: line {} is taken as the header, and what is above it is skipped", head_.location.path(),
                 best->records[best_place].start.line);
    return header_at(*best, best_place);
  }

  /// Throws if the first line is a title, which has fewer fields than every line below it. If it could also be a header
  /// above ragged rows, or above one column of values such as `a|b`, it is a title only if it contains a space.
  void refuse_title(std::span<const HeadRecords> readings) const {
    const HeadRecord& first = readings.front().records.front();
    const bool has_one_field = first.field_count == 1;
    for (const HeadRecords& reading : readings) {
      const bool is_own = &reading == &readings.front();
      if (reading.records.size() < 3 ||
          (first.bytes.contains(' ') ? !is_own && !has_one_field : !is_own || !has_one_field)) {
        continue;
      }
      const std::size_t width = reading.usual_width(0);
      const auto is_usual = [&](const HeadRecord& row) { return row.flaw.empty() && row.field_count == width; };
      if (width > first.field_count && std::ranges::all_of(reading.below(0), is_usual) && !reading.names_all_below(0)) {
        throw error_at(first, fmt::format("'{}' looks like a title, not a header: the lines below it have {} fields",
                                          printable(first.bytes), width))
            .with_hint("{}", kTitleHint);
      }
    }
  }

  /// Throws if the first line is data. Numbers such as years may name columns, so it throws only if no name is a column
  /// of the table, and either the table exists or the first name is a number or a date.
  void refuse_data(const HeadRecords& reading) const {
    const HeadRecord& first = reading.records.front();
    if (!first.flaw.empty() || first.may_be_names()) {
      return;
    }
    const iceberg::Schema target{.fields = options_.target};
    const auto is_stored = [&](const std::string& name) { return target.find_ignoring_case(name) != nullptr; };
    if (std::ranges::none_of(first.fields, is_stored) &&
        (is_number_or_date(first.fields.front()) || !target.fields.empty())) {
      throw error_at(first, fmt::format("'{}' looks like data, not a header", printable(first.bytes)))
          .with_hint(
              "Add a line of names above it. If it is the header, say --header-line {0} (header_line: {0} in a "
              "pipeline).",
              first.start.line);
    }
  }

  [[nodiscard]] Error error_at(const HeadRecord& record, std::string_view cause) const {
    return {ErrorKind::Input, "{}, line {}: {}", head_.location.path(), record.start.line, cause};
  }

  void check_is_readable(const HeadRecord& header) const {
    if (!header.flaw.empty()) {
      throw error_at(header, "the header cannot be read: " + header.flaw);
    }
    if (!is_utf8(header.bytes)) {
      throw error_at(header, "the header is not valid UTF-8, so the file may need `encoding`")
          .with_hint("{}", kEncodingHint);
    }
    if (header.field_count > kMaxColumns) {
      throw error_at(header, fmt::format("the header has more than {} columns", format_count(kMaxColumns)));
    }
  }

  [[nodiscard]] CsvHeader header_at(const HeadRecords& reading, std::size_t place) const {
    const HeadRecord& header = reading.records[place];
    check_is_readable(header);
    // The header and the rows need not agree on the separators that end them.
    const bool fits =
        !options_.text.as_is && reading.usual_width(place) <= kMaxColumns && reading.names_all_below(place);
    CsvTable table{.width = fits ? reading.usual_width(place) : header.field_count,
                   .null_values = options_.text.null_values,
                   .as_is = options_.text.as_is,
                   .header = header.bytes,
                   .header_end = header.end.offset};
    const auto is_index = [](const std::string& name) { return equals_ignoring_case(name, kIndexColumn); };
    const bool has_unnamed_index = !fits && !header.has_value(0) && header.values() > 0;
    // pandas names the labels so too, when the usual name is taken.
    const std::string index = std::ranges::any_of(header.fields, is_index) ? "level_0" : kIndexColumn;
    std::set<std::string> seen;
    for (std::size_t field = 0; field < header.field_count; ++field) {
      const std::string& name = field == 0 && has_unnamed_index ? index : header.fields[field];
      if (name.empty() && (!fits || header.values() == 0)) {
        throw error_at(header, fmt::format("column {} of the header has no name", field + 1))
            .with_hint("Give it one. {}", kTitleHint);
      }
      if (!name.empty() && !seen.insert(name).second && options_.decodes(name)) {
        throw error_at(header, fmt::format("the header has two columns named '{}'", printable(name)))
            .with_hint("Rename one. If this line is data, add a header above it.");
      }
      if (!name.empty()) {
        table.columns.push_back({.name = name, .field = field});
      }
    }
    return {.dialect = reading.dialect,
            .table = std::move(table),
            .end = header.end,
            .has_unnamed_index = has_unnamed_index};
  }

  Events& events_;
  TextHead head_;
  const FileOptions& options_;
  std::optional<char> separator_;
  /// Holds the head's text once lines have been skipped.
  std::optional<TextWindow> window_;
};

}  // namespace

CsvHeader find_header(Events& events, const TextHead& head, const FileOptions& options) {
  return HeaderSearch(events, head, options).find();
}

}  // namespace floeline::formats
