#include "formats/text/text_file.h"

#include <algorithm>
#include <limits>

#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <nlohmann/json.hpp>

#include "data/columns/array_parts.h"
#include "data/columns/arrow_types.h"

namespace floeline::formats {
namespace {

/// Text takes about this many times as long to read as the same bytes of Parquet, so its splits are smaller.
constexpr std::int64_t kTextCost = 8;
constexpr std::int64_t kRecordsBetweenStopChecks = 65'536;

struct TextSplit {
  TextPosition start;
  /// Its last record is the first to end here or later.
  std::int64_t end_offset = std::numeric_limits<std::int64_t>::max();
};

bool next_within(RecordReader& reader, const TextSplit& split) {
  return reader.end().offset < split.end_offset && reader.next();
}

std::int64_t leaf_count(const iceberg::Type& type) {
  std::int64_t count = 1;
  for (const iceberg::Field& field : type.fields) {
    count += leaf_count(field.type);
  }
  return count;
}

/// The batches of one split. Every column is parsed, since any of them can make a row bad.
class TextStream {
 public:
  TextStream(const TextLocation& location, const TextFormat& format, const TextSplit& split, const Layout& layout,
             std::vector<int> columns)
      : path_(location.path()),
        folders_(format.header ? std::span(format.folders) : std::span<const FolderColumn>()),
        split_(split),
        layout_(layout),
        columns_(std::move(columns)),
        reader_(format.open_reader(location, split.start)),
        row_(row_of(format, layout)),
        notes_(layout.notes()),
        rows_(row_, notes_),
        row_overhead_bytes_(leaf_count(row_.type) * 8) {
    reader_->expect_end(split.end_offset);
    layout.folder_values(path_, folders_, 0, folder_problem_);
    for (std::size_t i = 0; !format.header && i < format.folders.size(); ++i) {
      // Its column is missing only if every record is malformed.
      if (const iceberg::Field* field = find_field(layout.fields(), format.folders[i].name)) {
        rows_.member(layout.position_of(field->name)).stand_in(format.folders[i].text_for(field->type));
      }
    }
  }

  exec::Batch next() {
    const Tuning& tuning = layout_.context().tuning;
    std::int64_t bytes = 0;
    for (std::int64_t records = 0; rows_.length() < tuning.batch_rows; ++records) {
      if (records % kRecordsBetweenStopChecks == 0) {
        layout_.context().throw_if_stopped();
      }
      if ((bytes >= tuning.batch_bytes && rows_.length() > 0) || !next_within(*reader_, split_)) {
        break;
      }
      add_record();
      bytes += std::ssize(reader_->bytes()) + row_overhead_bytes_;
    }
    return rows_.length() > 0 ? finish_batch() : nullptr;
  }

 private:
  /// The file's own columns, in its order.
  static iceberg::Field row_of(const TextFormat& format, const Layout& layout) {
    iceberg::Field row{.type = {.id = iceberg::TypeId::Struct}};
    if (!format.header) {
      row.type.fields = layout.fields();
      return row;
    }
    for (const std::string& name : *format.header) {
      row.type.fields.push_back(layout.fields()[layout.position_of(name)]);
    }
    return row;
  }

  void add_record() {
    const std::int64_t length = rows_.length();
    bool fits = reader_->append(rows_, notes_);
    if (fits && !folder_problem_.reason.empty()) {
      fits = false;
      notes_.problem = folder_problem_;
    }
    for (const RowNotes::PaddedNumber& number : notes_.padded_numbers) {
      layout_.warn_of_padding(fmt::format("{}, line {}", path_, reader_->start().line), number);
    }
    notes_.padded_numbers.clear();
    if (!fits) {
      rows_.truncate(length);
      layout_.reject({path_, reader_->start().line, notes_.problem.reason, std::string(reader_->bytes())}, "line",
                     notes_.problem.column, std::exchange(notes_.problem.hint, {}));
    }
  }

  exec::Batch finish_batch() {
    const std::int64_t length = rows_.length();
    const std::vector<exec::Array> built = data::children_of(*rows_.finish());
    std::vector<exec::Array> by_position(layout_.fields().size());
    for (std::size_t i = 0; i < built.size(); ++i) {
      by_position[layout_.position_of(row_.type.fields[i].name)] = built[i];
    }
    const std::vector<exec::Array> folders = layout_.folder_values(path_, folders_, length, folder_problem_).value();
    for (std::size_t i = 0; i < folders.size(); ++i) {
      by_position[layout_.position_of(folders_[i].name)] = folders[i];
    }
    arrow::FieldVector fields;
    std::vector<exec::Array> arrays;
    for (const int column : columns_) {
      const iceberg::Field& field = layout_.fields()[column];
      fields.push_back(layout_.schema()->field(column));
      arrays.push_back(by_position[column] ? by_position[column]
                                           : data::repeat_default(field.type, field.write_default, length));
    }
    return arrow::RecordBatch::Make(arrow::schema(std::move(fields)), length, std::move(arrays));
  }

  const std::string& path_;
  /// Those that every row has.
  std::span<const FolderColumn> folders_;
  Problem folder_problem_;
  TextSplit split_;
  const Layout& layout_;
  std::vector<int> columns_;
  std::unique_ptr<RecordReader> reader_;
  iceberg::Field row_;
  RowNotes notes_;
  ColumnBuilder rows_;
  /// What each row takes in memory even if all its values are NULL.
  std::int64_t row_overhead_bytes_;
};

/// Only a pass from the start can be sure where records end, since a quote may hold line ends. To need no such pass,
/// the survey of each split guesses its start, and the end of the split before it confirms that.
class TextFile final : public SourceFile {
 public:
  TextFile(const Context& context, TextLocation location, TextFormat format)
      : context_(context), location_(std::move(location)), format_(std::move(format)) {}

  [[nodiscard]] std::optional<std::vector<std::string>> column_names() const override {
    std::optional<std::vector<std::string>> names = format_.header;
    if (names) {
      std::ranges::transform(format_.folders, std::back_inserter(*names), &FolderColumn::name);
    }
    return names;
  }

  std::size_t find_splits() override {
    const TextPosition first = first_new_record();
    splits_ = {{.range = {.start = first}, .is_certain = true}};
    // Each split of an object costs a request to open it.
    const std::int64_t step =
        std::max<std::int64_t>(context_.tuning.split_bytes / (location_.file->is_remote() ? 2 : kTextCost), 1);
    if (!location_.is_seekable() || location_.size - first.offset <= step) {
      return 1;
    }
    if (format_.has_lines) {
      for (std::int64_t offset = first.offset + step; offset < location_.size; offset += step) {
        splits_.back().range.end_offset = offset;
        splits_.push_back({.range = {.start = {.offset = offset}}});
      }
      return splits_.size();
    }
    for (const auto reader = format_.open_reader(location_, first); reader->next();) {
      if (const TextPosition end = reader->end();
          end.offset - splits_.back().range.start.offset >= step && end.offset < location_.size) {
        context_.throw_if_stopped();
        splits_.back().range.end_offset = end.offset;
        splits_.push_back({.range = {.start = end}, .is_certain = true});
      }
    }
    return splits_.size();
  }

  std::int64_t survey(std::size_t index, RowShape& shape) override {
    Split& split = splits_[index];
    if (split.is_certain) {
      return survey_from(*format_.open_reader(location_, split.range.start), split, shape);
    }
    try {
      const auto reader = guess_start(split.range);
      return reader ? survey_from(*reader, split, shape) : 0;
    } catch (const Error& error) {
      // It may come of a wrong guess. If not, it comes again, with the right line.
      if (error.kind() != ErrorKind::Input) {
        throw;
      }
      return 0;
    }
  }

  bool confirm_start(std::size_t index) override {
    Split& split = splits_[index];
    if (std::exchange(split.is_certain, true)) {
      return true;
    }
    const TextPosition start = splits_[index - 1].end.value();
    const TextPosition guess = std::exchange(split.range.start, start);
    if (!split.end || guess.offset != start.offset) {
      return false;
    }
    split.end->line += start.line - guess.line;
    return true;
  }

  [[nodiscard]] Json describe_split(std::size_t index) const override {
    const TextSplit& range = splits_[index].range;
    return Json::array({range.start.offset, range.start.line, range.end_offset});
  }

  std::size_t adopt_split(const Json& description) override {
    splits_.push_back(
        {.range = {.start = {.offset = description.at(0), .line = description.at(1)}, .end_offset = description.at(2)},
         .is_certain = true});
    return splits_.size() - 1;
  }

  [[nodiscard]] exec::BatchStream read(std::size_t index, const Layout& layout,
                                       std::vector<int> columns) const override {
    const TextSplit& range = splits_[index].range;
    context_.events.data_bytes_read += stored_bytes(range);
    return [stream = std::make_unique<TextStream>(location_, format_, range, layout, std::move(columns))] {
      return stream->next();
    };
  }

 private:
  struct Split {
    TextSplit range;
    bool is_certain = false;
    /// Where its survey ended.
    std::optional<TextPosition> end;
  };

  [[nodiscard]] TextPosition first_new_record() const {
    const std::int64_t begin = location_.file->found().begin;
    std::optional<TextPosition> last_old;
    if (begin > 0) {
      for (const auto old = format_.open_reader(location_.first_bytes(begin), format_.first_record); old->next();) {
        context_.throw_if_stopped();
        last_old = old->start();
      }
    }
    if (!last_old) {
      return format_.first_record;
    }
    // Its line end may be among the new bytes.
    const auto reader = format_.open_reader(location_, *last_old);
    reader->next();
    return reader->end();
  }

  /// A reader that has run up to the split from some lines before it, or null if no line starts near enough.
  std::unique_ptr<RecordReader> guess_start(TextSplit& range) const {
    constexpr std::int64_t kRunUpBytes = std::int64_t{32} << 10;
    const std::int64_t offset = range.start.offset;
    const std::int64_t length = std::min(range.end_offset, location_.size) - offset;
    const std::int64_t from = std::max(offset - std::min(kRunUpBytes, length), splits_.front().range.start.offset);
    TextWindow window(location_, {.offset = from});
    const auto line = static_cast<std::int64_t>(window.line_length(format_.newline, length));
    if (line > length || line == std::ssize(window.text())) {
      return nullptr;
    }
    auto reader = format_.open_reader(location_, {.offset = from + line + 1});
    reader->expect_end(range.end_offset);
    while (next_within(*reader, {.end_offset = offset})) {
    }
    range.start = reader->end();
    return reader;
  }

  std::int64_t survey_from(RecordReader& reader, Split& split, RowShape& shape) const {
    constexpr std::int64_t kRecordsForEstimate = 100;
    const TextSplit& range = split.range;
    const bool is_last = &split == &splits_.back();
    reader.expect_end(range.end_offset);
    std::int64_t records = 0;
    for (bool needs_values = true; next_within(reader, range);) {
      if (++records % kRecordsBetweenStopChecks == 0) {
        context_.throw_if_stopped();
      }
      needs_values = needs_values && reader.survey(shape);
      if (!needs_values && is_last && records >= kRecordsForEstimate) {
        records = std::max(records, stored_bytes(range) / ((reader.end().offset - range.start.offset) / records));
        break;
      }
    }
    if (records > 0 && format_.header) {
      std::ranges::for_each(format_.folders, [&](const FolderColumn& folder) { folder.show_to(shape); });
    }
    split.end = reader.end();
    return records;
  }

  [[nodiscard]] std::int64_t stored_bytes(const TextSplit& range) const {
    const bool is_first = !location_.is_seekable() || range.start.offset == format_.first_record.offset;
    return std::max<std::int64_t>(std::min(range.end_offset, location_.size) - (is_first ? 0 : range.start.offset), 0);
  }

  const Context& context_;
  TextLocation location_;
  TextFormat format_;
  std::vector<Split> splits_;
};

}  // namespace

void RecordReader::take_line(char newline) {
  constexpr std::size_t kKeptBytes = 4096;
  // One more byte, for the CR of a CRLF.
  const std::size_t length = window_.line_length(newline, max_record_bytes_ + 1);
  bytes_ = window_.text().substr(0, length);
  bytes_.remove_suffix(bytes_.ends_with('\r') ? 1 : 0);
  if (bytes_.size() > max_record_bytes_) {
    flaw_ = fmt::format("the record is longer than the limit of {}", format_bytes(max_record_bytes_));
    start_of_long_line_ = bytes_.substr(0, std::min(kKeptBytes, max_record_bytes_));
    bytes_ = start_of_long_line_;
    window_.skip_line(newline);
  } else {
    window_.consume(std::min(length + 1, window_.text().size()), 1);
  }
}

std::unique_ptr<SourceFile> open_text_file(const Context& context, const TextLocation& location, TextFormat format) {
  return std::make_unique<TextFile>(context, location, std::move(format));
}

Problem encoding_problem(std::string_view reason) {
  return {.reason = fmt::format("{}, so the file may need `encoding`", reason),
          .hint = "If the file has another encoding, name it with --encoding (encoding: in a pipeline)."};
}

}  // namespace floeline::formats
