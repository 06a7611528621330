#include "formats/text/text_file.h"

#include <algorithm>
#include <limits>

#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <fcntl.h>

#include "base/file_descriptor.h"
#include "data/columns/array_parts.h"
#include "data/columns/arrow_types.h"

namespace floeline::formats {
namespace {

/// Text takes about this many times as long to read as the same bytes of Parquet, so its splits are smaller.
constexpr std::int64_t kTextCost = 8;
constexpr std::int64_t kRecordsBetweenStopChecks = 65'536;

struct TextSplit {
  TextPosition start;
  /// Where its last record ends.
  std::int64_t end_offset = std::numeric_limits<std::int64_t>::max();
};

bool next_within(RecordReader& reader, const TextSplit& split) {
  return reader.end().offset < split.end_offset && reader.next();
}

std::int64_t size_of(const std::string& path) { return FileDescriptor(path, O_RDONLY).size(); }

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
  TextStream(const std::string& path, const TextFormat& format, const TextSplit& split, const Layout& layout,
             std::vector<int> columns)
      : path_(path),
        split_(split),
        layout_(layout),
        columns_(std::move(columns)),
        reader_(format.open_reader(split.start)),
        row_(row_of(format, layout)),
        notes_{.unpadded_columns = layout.unpadded_columns()},
        rows_(row_, notes_),
        row_overhead_bytes_(leaf_count(row_.type) * 8) {}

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
    const bool fits = reader_->append(rows_, notes_);
    for (const RowNotes::PaddedNumber& number : notes_.padded_numbers) {
      layout_.warn_of_padding(path_, reader_->start().line, number);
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

class TextFile final : public SourceFile {
 public:
  TextFile(const Context& context, const TextLocation& location, TextFormat format)
      : context_(context),
        path_(location.path),
        size_(size_of(path_)),
        format_(std::move(format)),
        splits_{{.start = format_.first_record}} {
    const std::int64_t split_bytes = context.tuning.split_bytes / kTextCost;
    if (location.is_seekable() && size_ > split_bytes) {
      find_splits(split_bytes);
    }
  }

  [[nodiscard]] std::optional<std::vector<std::string>> column_names() const override { return format_.header; }
  [[nodiscard]] std::size_t split_count() const override { return splits_.size(); }

  std::int64_t survey(std::size_t split, RowShape& shape) const override {
    constexpr std::int64_t kRecordsForEstimate = 100;
    const auto reader = format_.open_reader(splits_[split].start);
    std::int64_t records = 0;
    while (next_within(*reader, splits_[split])) {
      if (++records % kRecordsBetweenStopChecks == 0) {
        context_.throw_if_stopped();
      }
      if (!reader->survey(shape) && records >= kRecordsForEstimate) {
        const std::int64_t record_bytes = (reader->end().offset - splits_[split].start.offset) / records;
        return std::max(records, stored_bytes(split) / record_bytes);
      }
    }
    return records;
  }

  [[nodiscard]] exec::BatchStream read(std::size_t split, const Layout& layout,
                                       std::vector<int> columns) const override {
    context_.events.data_bytes_read += stored_bytes(split);
    return [this, stream = std::make_unique<TextStream>(path_, format_, splits_[split], layout, std::move(columns))] {
      check_unchanged();
      exec::Batch batch = stream->next();
      check_unchanged();
      return batch;
    };
  }

 private:
  void find_splits(std::int64_t split_bytes) {
    for (const auto reader = format_.open_reader(format_.first_record); reader->next();) {
      if (const TextPosition end = reader->end();
          end.offset - splits_.back().start.offset >= split_bytes && end.offset < size_) {
        context_.throw_if_stopped();
        splits_.back().end_offset = end.offset;
        splits_.push_back({.start = end});
      }
    }
  }

  [[nodiscard]] std::int64_t stored_bytes(std::size_t split) const {
    return std::min(splits_[split].end_offset, size_) - (split == 0 ? 0 : splits_[split].start.offset);
  }

  void check_unchanged() const {
    if (size_of(path_) != size_) {
      throw Error(ErrorKind::Transient, "{} changed while it was being read", path_)
          .with_hint("Run it again once the file is complete. Write files elsewhere, then move them into place.");
    }
  }

  const Context& context_;
  std::string path_;
  std::int64_t size_;
  TextFormat format_;
  std::vector<TextSplit> splits_;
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

}  // namespace floeline::formats
