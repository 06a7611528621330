#include <algorithm>

#include "formats/formats.h"

namespace floeline::formats {
namespace {

/// A record is one object.
class JsonReader : public RecordReader {
 public:
  /// `folders` outlive it.
  JsonReader(const TextLocation& location, TextPosition start, std::int64_t max_record_bytes,
             std::span<const FolderColumn> folders)
      : RecordReader(location, start, max_record_bytes), folders_(folders) {}

  bool survey(RowShape& shape) override {
    if (const JsonValue* object = parse()) {
      for (const JsonValue* member = object->first(); member != object->after(); member = member->after()) {
        shape.column(shape.mention(member->key)).see(*member);
      }
      for (const FolderColumn& folder : folders_) {
        if (!has_key(*object, folder.name)) {
          folder.show_to(shape);
        }
      }
    }
    return true;
  }

  bool append(ColumnBuilder& rows, RowNotes& notes) override {
    const JsonValue* object = parse();
    if (object == nullptr) {
      notes.problem = flaw_ == JsonParser::kNotUtf8 ? encoding_problem(flaw_) : Problem{flaw_};
      return false;
    }
    return rows.append(*object);
  }

 private:
  static bool has_key(const JsonValue& object, std::string_view name) {
    for (const JsonValue* member = object.first(); member != object.after(); member = member->after()) {
      if (equals_ignoring_case(member->key, name)) {
        return true;
      }
    }
    return false;
  }

  /// Null, with the flaw noted, unless the record is an object whose keys can be columns.
  const JsonValue* parse() {
    if (std::exchange(parsed_offset_, start_.offset) != start_.offset) {
      parsed_ = parse_anew();
    }
    return parsed_;
  }

  const JsonValue* parse_anew() {
    const JsonValue* value = flaw_.empty() ? parser_.parse(bytes_, flaw_) : nullptr;
    if (value == nullptr) {
      return nullptr;
    }
    if (value->kind != JsonValue::Kind::Object) {
      flaw_ = "not a JSON object";
      return nullptr;
    }
    std::size_t keys = 0;
    for (const JsonValue* member = value->first(); member != value->after(); member = member->after()) {
      if (member->key.empty()) {
        flaw_ = "a key is empty, so it cannot name a column";
      } else if (++keys == kMaxColumns + 1) {
        flaw_ = fmt::format("the object has more than {} keys", format_count(kMaxColumns));
      }
    }
    return flaw_.empty() ? value : nullptr;
  }

  std::span<const FolderColumn> folders_;
  JsonParser parser_;
  /// A record may be both appended and surveyed.
  std::int64_t parsed_offset_ = -1;
  const JsonValue* parsed_ = nullptr;
};

class JsonLinesReader final : public JsonReader {
 public:
  JsonLinesReader(const TextLocation& location, TextPosition start, std::int64_t max_record_bytes,
                  std::span<const FolderColumn> folders, char newline)
      : JsonReader(location, start, max_record_bytes, folders), newline_(newline) {}

  bool next() override {
    do {
      if (window_.text().empty() && !window_.extend()) {
        return false;
      }
      flaw_.clear();
      start_ = window_.position();
      take_line(newline_);
    } while (flaw_.empty() && !bytes_.starts_with('{') && trim(bytes_).empty());
    return true;
  }

 private:
  char newline_;
};

/// Values that end where their brackets do, within an array or one after another. With no line to go on from, one that
/// never ends stops the reading.
class JsonValuesReader final : public JsonReader {
 public:
  JsonValuesReader(const TextLocation& location, TextPosition start, std::int64_t max_record_bytes,
                   std::span<const FolderColumn> folders, bool is_in_array)
      : JsonReader(location, start, max_record_bytes, folders), path_(location.path()), is_in_array_(is_in_array) {}

  bool next() override {
    flaw_.clear();
    if (!skip(is_in_array_ ? " \t\r\n," : " \t\r\n")) {
      return is_in_array_ ? refuse("the array is never closed") : false;
    }
    start_ = window_.position();
    if (is_in_array_ && window_.text().starts_with(']')) {
      window_.consume(1, 0);
      is_in_array_ = false;
      return skip(" \t\r\n") ? refuse("text follows the end of the array") : false;
    }
    std::size_t length = 0;
    while ((length = value_length(window_.text())) > max_record_bytes_) {
      if (window_.text().size() > max_record_bytes_) {
        refuse(fmt::format("a value does not end within the limit of {}", format_bytes(max_record_bytes_)));
      }
      if (!window_.extend()) {
        is_open_ = true;
        refuse("a bracket or a quote is never closed");
      }
    }
    bytes_ = window_.text().substr(0, length);
    window_.consume(length, std::ranges::count(bytes_, '\n'));
    return true;
  }

 private:
  /// False at the end of the file.
  bool skip(std::string_view characters) {
    do {
      const std::string_view skipped = window_.text().substr(0, window_.text().find_first_not_of(characters));
      window_.consume(skipped.size(), std::ranges::count(skipped, '\n'));
    } while (window_.text().empty() && window_.extend());
    return !window_.text().empty();
  }

  /// npos if it goes on past the text.
  static std::size_t value_length(std::string_view text) {
    std::int64_t depth = 0;
    bool is_in_string = false;
    for (std::size_t at = 0; at < text.size(); ++at) {
      const char next = text[at];
      if (is_in_string || next == '"') {
        is_in_string = is_in_string != (next == '"');
        at += next == '\\' ? 1 : 0;
      } else if (next == '{' || next == '[') {
        ++depth;
      } else if (depth == 0 && (next == ',' || next == ']' || next == '}' || next == '\n')) {
        return std::max<std::size_t>(at, 1);
      } else if ((next == '}' || next == ']') && --depth == 0) {
        return at + 1;
      }
    }
    return std::string_view::npos;
  }

  [[noreturn]] bool refuse(std::string_view cause) const {
    throw Error(ErrorKind::Input, "{}, line {}: {}", path_, window_.position().line, cause)
        .with_hint("The JSON is damaged, or was not written to its end. Get a whole copy.");
  }

  std::string path_;
  bool is_in_array_;
};

}  // namespace

TextFormat json_format(const TextHead& head, const FileOptions& options) {
  const std::string_view text = trim(head.text);
  const char newline = text.contains('\r') && !text.contains('\n') ? '\r' : '\n';
  const std::string_view first_line = trim(text.substr(0, text.find(newline)));
  const bool is_array = text.starts_with('[') && (!first_line.ends_with(']') || first_line == text);
  const bool is_spread = first_line == "{" || (text.starts_with('{') && first_line.ends_with(',') &&
                                               trim(text.substr(first_line.size())).starts_with('"'));
  TextPosition first = head.start;
  if (is_array) {
    const std::string_view opening = head.text.substr(0, head.text.find('[') + 1);
    first = {.offset = first.offset + std::ssize(opening), .line = first.line + std::ranges::count(opening, '\n')};
  }
  const std::vector<FolderColumn> folders =
      folder_columns(head.location.file->found().name, {}, options.text.null_values);
  return {.folders = folders,
          .first_record = first,
          .newline = newline,
          .has_lines = !is_array && !is_spread,
          .is_one_value = is_array,
          .open_reader = [=, limit = options.max_record_bytes](const TextLocation& location,
                                                               TextPosition start) -> std::unique_ptr<RecordReader> {
            if (is_array || is_spread) {
              return std::make_unique<JsonValuesReader>(location, start, limit, folders, is_array);
            }
            return std::make_unique<JsonLinesReader>(location, start, limit, folders, newline);
          }};
}

}  // namespace floeline::formats
