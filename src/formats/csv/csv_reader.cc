#include "formats/csv/csv_reader.h"

#include <algorithm>
#include <array>

#include "formats/text/byte_block.h"
#include "formats/text/spellings.h"
#include "iceberg/types/calendar.h"

namespace floeline::formats {
namespace {

constexpr std::size_t kNone = std::string_view::npos;

/// The first of either character from `at` on, or the text's size.
std::size_t find_either(std::string_view text, std::size_t at, char first, char second) {
  for (; at + sizeof(ByteBlock) <= text.size(); at += sizeof(ByteBlock)) {
    const auto block = load<ByteBlock>(text.data() + at);
    const std::uint64_t found =
        bits_of((block == static_cast<unsigned char>(first)) | (block == static_cast<unsigned char>(second)));
    if (found != 0) {
      return at + std::countr_zero(found);
    }
  }
  while (at < text.size() && text[at] != first && text[at] != second) {
    ++at;
  }
  return at;
}

std::size_t find_closing_quote(std::string_view text, std::size_t at, bool& has_doubled_quotes) {
  for (at = text.find('"', at); at != kNone && at + 1 < text.size() && text[at + 1] == '"';) {
    has_doubled_quotes = true;
    at = text.find('"', at + 2);
  }
  return at;
}

std::int64_t count_of(std::string_view text, char c) {
  std::int64_t count = 0;
  for (std::size_t at = text.find(c); at != kNone; at = text.find(c, at + 1)) {
    ++count;
  }
  return count;
}

std::string_view without_trailing_cr(std::string_view text) {
  while (text.ends_with('\r')) {
    text.remove_suffix(1);
  }
  return text;
}

}  // namespace

CsvReader::CsvReader(const TextLocation& location, TextPosition start, std::int64_t max_record_bytes,
                     CsvDialect dialect, const CsvTable& table)
    : RecordReader(location, start, max_record_bytes),
      location_(location),
      dialect_(dialect),
      table_(table),
      first_offset_(start.offset) {}

[[gnu::always_inline]] inline void CsvReader::add_field(std::string_view text, bool is_quoted,
                                                        bool has_doubled_quotes) {
  if (++field_count_ <= kMaxColumns) {
    // Member by member, since copying a struct that was just written stalls the processor.
    Field& field = fields_.emplace_back();
    field.text = text;
    field.is_quoted = is_quoted;
    field.has_doubled_quotes = has_doubled_quotes;
  }
}

std::size_t CsvReader::add_leading_fields(std::string_view text) {
  constexpr std::size_t kStepBytes = 64;
  const auto separator = static_cast<unsigned char>(dialect_.separator);
  const auto newline = static_cast<unsigned char>(dialect_.newline);
  std::size_t start = 0;
  for (std::size_t at = 0; at + kStepBytes <= text.size(); at += kStepBytes) {
    std::uint64_t separators = 0;
    std::uint64_t stops = 0;
#pragma GCC unroll 4
    for (std::size_t i = 0; i < kStepBytes; i += sizeof(ByteBlock)) {
      const auto block = load<ByteBlock>(text.data() + at + i);
      separators |= bits_of(block == separator) << i;
      stops |= bits_of((block == newline) | (block == '"')) << i;
    }
    for (separators &= (stops - 1) & ~stops; separators != 0; separators &= separators - 1) {
      const std::size_t end = at + std::countr_zero(separators);
      add_field({text.data() + start, end - start}, false, false);
      start = end + 1;
    }
    if (stops != 0) {
      break;
    }
  }
  return start;
}

CsvReader::Scan CsvReader::scan(std::string_view text, bool is_all) {
  using enum Scan::Outcome;
  fields_.clear();
  field_count_ = 0;
  has_quotes_ = false;
  for (std::size_t start = dialect_.is_padded ? 0 : add_leading_fields(text);;) {
    if (dialect_.is_padded) {
      start = std::min(text.find_first_not_of(' ', start), text.size());
    }
    Field field{.is_quoted = start < text.size() && text[start] == '"'};
    const std::size_t quote = field.is_quoted ? find_closing_quote(text, start + 1, field.has_doubled_quotes) : 0;
    if (quote == kNone) {
      return {is_all ? Unclosed : NeedsMore, start, text.size()};
    }
    const std::size_t unquoted = field.is_quoted ? quote + 1 : start;
    const std::size_t end = find_either(text, unquoted, dialect_.separator, dialect_.newline);
    if (end == text.size() && !is_all) {
      return {NeedsMore, start, end};
    }
    const bool is_last = end == text.size() || text[end] == dialect_.newline;
    field.text = text.substr(unquoted, end - unquoted);
    field.text = is_last ? without_trailing_cr(field.text) : field.text;
    if (dialect_.is_padded) {
      field.text = field.text.substr(0, field.text.find_last_not_of(' ') + 1);
    }
    if (field.is_quoted) {
      if (!field.text.empty()) {
        return {TextAfterQuote, start, end};
      }
      field.text = text.substr(start + 1, quote - start - 1);
      has_quotes_ = true;
    }
    add_field(field.text, field.is_quoted, field.has_doubled_quotes);
    if (is_last) {
      return {Record, end, end};
    }
    start = end + 1;
  }
}

void CsvReader::take_record(std::size_t length) {
  const std::string_view text = window_.text();
  bytes_ = without_trailing_cr(text.substr(0, length));
  window_.consume(std::min(length + 1, text.size()), 1 + (has_quotes_ ? count_of(bytes_, dialect_.newline) : 0));
}

void CsvReader::take_broken_record(const Scan& scan) {
  is_open_ = scan.outcome == Scan::Outcome::Unclosed;
  const std::size_t line_end = window_.text().substr(0, max_record_bytes_).find(dialect_.newline, scan.position);
  const bool spans_lines = line_end < scan.reach;
  if (scan.outcome == Scan::Outcome::NeedsMore) {
    flaw_ = fmt::format("a quote is not closed within the limit of {} for a record", format_bytes(max_record_bytes_));
  } else if (scan.outcome == Scan::Outcome::Unclosed || spans_lines) {
    flaw_ = fmt::format("the quote that opens field {} is never closed", field_count_ + 1);
  } else {
    flaw_ = fmt::format("text follows the closing quote of field {}; a quote within a field is written twice",
                        field_count_ + 1);
  }
  if (line_end != kNone || (window_.reaches_end() && window_.text().size() <= max_record_bytes_)) {
    take_record(std::min(line_end, window_.text().size()));
  } else {
    take_line(dialect_.newline);
  }

  // An unclosed quote makes the parser look far ahead. Many of them must not add up to quadratic time.
  constexpr std::int64_t kMostPasses = 16;
  const auto reach = static_cast<std::int64_t>(scan.reach);
  rescanned_bytes_ += reach;
  if (rescanned_bytes_ > kMostPasses * (start_.offset - first_offset_ + reach + (1 << 20))) {
    throw Error(ErrorKind::Input, "{}, line {}: too many quotes are never closed", location_.path(), start_.line)
        .with_hint("Export the file again as standard CSV, where a quote within a quoted field is written twice.");
  }
}

bool CsvReader::next() {
  is_open_ = false;
  for (flaw_.clear();;) {
    start_ = window_.position();
    // What lies past the limit and a CRLF is not looked at, so that the outcome is the same for any window.
    const std::string_view text = window_.text().substr(0, max_record_bytes_ + 2);
    const bool is_full = text.size() == max_record_bytes_ + 2;
    if (text.empty() && window_.reaches_end()) {
      return false;
    }
    const Scan found = scan(text, window_.reaches_end() && !is_full);
    if (found.outcome == Scan::Outcome::Record) {
      take_record(found.position);
      if (!is_blank()) {
        return true;
      }
      // With one column, a blank line is how NULL is written, except at the end of the file.
      if (table_.width == 1) {
        return has_more_records();
      }
    } else if (!is_full && !window_.reaches_end() && text.find(dialect_.newline, found.reach) == kNone) {
      // A broken record needs its whole last line too.
      window_.extend();
    } else {
      take_broken_record(found);
      return true;
    }
  }
}

bool CsvReader::has_more_records() {
  constexpr std::int64_t kMaxBlankBytes = std::int64_t{256} << 20;
  const std::string_view line_ends = dialect_.newline == '\n' ? "\r\n" : "\r";
  while (blank_until_offset_ < window_.position().offset) {
    if (const std::size_t found = window_.text().find_first_not_of(line_ends); found != kNone) {
      blank_until_offset_ = window_.position().offset + static_cast<std::int64_t>(found);
    } else if (std::ssize(window_.text()) > kMaxBlankBytes) {
      throw Error(ErrorKind::Input, "{}, line {}: more than {} of blank lines follow", location_.path(), start_.line,
                  format_bytes(kMaxBlankBytes));
    } else if (!window_.extend()) {
      return false;
    }
  }
  return true;
}

bool CsvReader::is_blank() const {
  // With one column, spaces are a value.
  if (field_count_ == 1) {
    return (table_.width == 1 ? bytes_ : trim(bytes_)).empty();
  }
  // A spreadsheet saves an empty row as bare separators.
  return !table_.as_is && field_count_ == fields_.size() &&
         std::ranges::all_of(fields_, &std::string_view::empty, &Field::text);
}

std::string_view CsvReader::field_text(std::size_t index) {
  const Field& field = fields_[index];
  if (!field.has_doubled_quotes) {
    return field.text;
  }
  unescaped_.clear();
  std::string_view rest = field.text;
  for (std::size_t quote = 0; (quote = rest.find('"')) != kNone; rest.remove_prefix(quote + 2)) {
    unescaped_ += rest.substr(0, quote + 1);
  }
  unescaped_ += rest;
  return unescaped_;
}

bool CsvReader::has_no_value(std::size_t index) const {
  return fields_[index].text.empty() || std::ranges::contains(table_.null_values, fields_[index].text);
}

bool CsvReader::is_closing_total() const {
  const auto first = std::ranges::find_if(table_.columns,
                                          [&](const CsvColumn& column) { return !fields_[column.field].text.empty(); });
  const std::string_view label = first == table_.columns.end() ? "" : fields_[first->field].text;
  const auto is_label = [&](std::string_view word) { return equals_ignoring_case(label, word); };
  if (label.empty() || !std::string_view("tTgG").contains(label.front()) || table_.as_is || table_.width == 1 ||
      !(is_label("total") || is_label("totals") || is_label("grand total"))) {
    return false;
  }
  const std::string blanks = {' ', '\r', '\n', '"', dialect_.separator};
  return window_.text().find_first_not_of(blanks) == kNone &&
         !CsvReader(location_, end(), static_cast<std::int64_t>(max_record_bytes_), dialect_, table_).next();
}

bool CsvReader::is_row_of_units() const {
  if (start().offset != table_.header_end || table_.as_is || table_.width == 1 || !fields_.front().text.empty()) {
    return false;
  }
  const auto is_unit_or_empty = [&](const CsvColumn& column) {
    constexpr std::array<std::string_view, 6> kSigns = {"", "%", "$", "€", "£", "¥"};
    const std::string_view text = fields_[column.field].text;
    const bool has_brackets =
        (text.starts_with('(') && text.ends_with(')')) || (text.starts_with('[') && text.ends_with(']'));
    return std::ranges::contains(kSigns, text) ||
           (has_brackets && text.size() > 2 && text.find_first_of("0123456789\"") == kNone);
  };
  return std::ranges::all_of(table_.columns, is_unit_or_empty) &&
         std::ranges::any_of(table_.columns, [&](const CsvColumn& column) { return !has_no_value(column.field); });
}

bool CsvReader::repeats_header() const {
  constexpr std::string_view kMark = "\uFEFF";
  return !table_.as_is && table_.width > 1 &&
         bytes().substr(bytes().starts_with(kMark) ? kMark.size() : 0) == table_.header;
}

bool CsvReader::is_well_formed(Problem& problem) {
  // Before the fields are counted, since a byte of another encoding can pass for a separator.
  if (flaw_.empty() && !is_utf8(bytes_)) {
    const auto column = std::ranges::find_if(table_.columns, [&](const CsvColumn& next) {
      return field_count_ == table_.width && !is_utf8(fields_[next.field].text);
    });
    problem = encoding_problem(column == table_.columns.end()
                                   ? "the record is not valid UTF-8"
                                   : fmt::format("column {}: '{}' is not valid UTF-8", printable(column->name),
                                                 printable(fields_[column->field].text)));
    return false;
  }
  if (!flaw_.empty()) {
    problem = {flaw_};
    return false;
  }
  if (field_count_ != table_.width) {
    problem = {fmt::format("expected {}, found {}", format_count(static_cast<std::int64_t>(table_.width), "field"),
                           field_count_)};
    return false;
  }
  for (std::size_t i = 0; table_.columns.size() < table_.width && i < table_.width; ++i) {
    if (!fields_[i].text.empty() && !std::ranges::binary_search(table_.columns, i, {}, &CsvColumn::field) &&
        !std::ranges::contains(table_.dropped_fields, i)) {
      problem = {
          fmt::format("field {} holds '{}', but the header gives it no name", i + 1, printable(fields_[i].text))};
      return false;
    }
  }
  if (is_closing_total() || repeats_header() || is_row_of_units()) {
    problem = {.reason = repeats_header()    ? "it repeats the header"
                         : is_row_of_units() ? "it looks like a row of units"
                                             : "the last row looks like a row of totals",
               .hint = "If it is data, say --as-is (as_is: true in a pipeline)."};
    return false;
  }
  return true;
}

std::optional<std::string_view> CsvReader::plain_text(const CsvColumn& column) {
  const std::string_view text = field_text(column.field);
  if ((column.decimal && respell_number(text, *column.decimal, respelt_)) ||
      (column.date_order && respell_instant(text, *column.date_order, respelt_))) {
    return respelt_;
  }
  return column.decimal == io::DecimalMark::Comma && text.contains('.') ? std::nullopt : std::optional(text);
}

bool CsvReader::survey(RowShape& shape) {
  while (shape_positions_.size() < table_.columns.size()) {
    shape_positions_.push_back(shape.mention(table_.columns[shape_positions_.size()].name));
  }
  Problem ignored;
  const bool is_usable = is_well_formed(ignored);
  bool needs_more = false;
  for (std::size_t i = 0; i < table_.columns.size(); ++i) {
    const CsvColumn& column = table_.columns[i];
    if (Shape& values = shape.column(shape_positions_[i]); values.needs_values()) {
      needs_more = true;
      if (is_usable && !has_no_value(column.field)) {
        const std::optional<std::string_view> plain = column.is_opaque ? std::nullopt : plain_text(column);
        plain ? values.see_text(*plain) : values.see_opaque_text();
      }
    }
  }
  return needs_more;
}

bool CsvReader::append_field(const CsvColumn& column, ColumnBuilder& values, RowNotes& notes) {
  using enum iceberg::TypeId;
  Problem& problem = notes.problem;
  notes.may_show_more |= column.is_opaque;
  const Field& field = fields_[column.field];
  const iceberg::Type& type = values.type();
  const bool is_empty_string = field.text.empty() && field.is_quoted && (type.id == String || type.id == Binary);
  if ((has_no_value(column.field) && !is_empty_string) || values.is_ignored()) {
    return values.append_null();
  }
  if (type.is_nested()) {
    notes.may_show_more = true;
    std::string ignored;
    if (const JsonValue* value = json_.parse(field_text(column.field), ignored)) {
      return values.append(*value);
    }
  }
  const bool is_number = is_numeric(type);
  if (!is_number && type.id != Date && !iceberg::is_timestamp(type.id)) {
    return values.append_text(field_text(column.field));
  }
  const std::optional<std::string_view> plain = plain_text(column);
  if (plain && values.append_text(*plain)) {
    return true;
  }
  if (!plain) {
    problem = {.reason = fmt::format("column {}: '{}' does not fit {} with a decimal comma", printable(column.name),
                                     printable(field.text), iceberg::to_string(type)),
               .column = column.name};
  }
  if (field.text.find_first_of("123456789") == kNone || field.text.starts_with('#')) {
    problem.hint = fmt::format("If it means NULL, say --null-values {} (null_values: in a pipeline).",
                               shell_word(printable(field.text)));
  } else if (is_number ? field.text.contains(',') : field.text.contains('/')) {
    problem.hint = is_number ? "--decimal point|comma (decimal: in a pipeline) says how numbers are written."
                             : "--date-order dmy|mdy (date_order: in a pipeline) says how dates are written.";
  }
  return false;
}

bool CsvReader::append(ColumnBuilder& rows, RowNotes& notes) {
  if (!is_well_formed(notes.problem)) {
    return false;
  }
  for (std::size_t i = 0; const CsvColumn& column : table_.columns) {
    const Field& field = fields_[column.field];
    ColumnBuilder& values = rows.member(i++);
    const bool is_as_written = !field.text.empty() && !field.has_doubled_quotes && table_.null_values.empty() &&
                               !column.decimal && !column.date_order && !column.is_opaque && !values.is_ignored();
    if (!(is_as_written && values.append_plain(field.text)) && !append_field(column, values, notes)) {
      return false;
    }
  }
  rows.close_value();
  return true;
}

}  // namespace floeline::formats
