#include "formats/text/text_rows.h"

#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/util/byte_size.h>

#include "data/columns/array_parts.h"
#include "data/columns/arrow_types.h"

namespace floeline::formats {
namespace {

std::int64_t leaf_count(const iceberg::Type& type) {
  std::int64_t count = 1;
  for (const iceberg::Field& field : type.fields) {
    count += leaf_count(field.type);
  }
  return count;
}

/// The file's own columns, in its order.
iceberg::Field row_of(const TextFormat& format, const Layout& layout) {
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

class TextStream {
 public:
  TextStream(const TextLocation& location, const TextFormat& format, const TextSplit& split, const Layout& layout,
             std::vector<int> columns, std::unique_ptr<DraftRows> draft)
      : path_(location.path()),
        folders_(format.header ? std::span(format.folders) : std::span<const FolderColumn>()),
        split_(split),
        layout_(layout),
        columns_(std::move(columns)),
        rows_(format, layout) {
    if (layout.folder_values(path_, folders_, 0, folder_problem_) && draft && layout.options().only_records.empty()) {
      // The draft's share of memory goes to whoever keeps the rows next.
      drafted_ = std::move(draft->batches);
    } else {
      reader_ = format.open_reader(location, split.start);
      reader_->expect_end(split.end_offset);
    }
  }

  exec::Batch next() {
    if (!drafted_.empty()) {
      const exec::Array rows = std::move(drafted_.front());
      drafted_.pop_front();
      return batch_of(*rows);
    }
    for (std::int64_t records = 0; reader_ && !rows_.is_full() && split_.next(*reader_); ++records) {
      if (records % kRecordsBetweenStopChecks == 0) {
        layout_.context().throw_if_stopped();
      }
      if (const FileOptions& options = layout_.options();
          options.only_records.empty() || options.wants(path_, reader_->start().line, reader_->bytes())) {
        add_record();
      }
    }
    return rows_.is_empty() ? nullptr : batch_of(*rows_.finish());
  }

 private:
  void add_record() {
    RowNotes& notes = rows_.notes();
    const bool fits = folder_problem_.reason.empty() && rows_.add(*reader_);
    for (const RowNotes::PaddedNumber& number : notes.padded_numbers) {
      layout_.warn_of_padding(fmt::format("{}, line {}", path_, reader_->start().line), number);
    }
    notes.padded_numbers.clear();
    if (!fits) {
      const Problem problem = folder_problem_.reason.empty() ? std::exchange(notes.problem, {}) : folder_problem_;
      layout_.reject({path_, reader_->start().line, problem.reason, std::string(reader_->bytes())}, "line",
                     problem.column, problem.hint);
    }
  }

  exec::Batch batch_of(const arrow::Array& rows) {
    const std::int64_t length = rows.length();
    const std::vector<exec::Array> built = data::children_of(rows);
    std::vector<exec::Array> by_position(layout_.fields().size());
    for (std::size_t i = 0; i < built.size(); ++i) {
      by_position[layout_.position_of(rows_.fields()[i].name)] = built[i];
    }
    const auto folders = layout_.folder_values(path_, folders_, length, folder_problem_);
    for (std::size_t i = 0; folders && i < folders->size(); ++i) {
      by_position[layout_.position_of(folders_[i].name)] = (*folders)[i];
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
  RecordRows rows_;
  std::deque<exec::Array> drafted_;
  /// Null if the rows are drafted.
  std::unique_ptr<RecordReader> reader_;
};

}  // namespace

RecordRows::RecordRows(const TextFormat& format, const Layout& layout)
    : tuning_(layout.context().tuning),
      row_(row_of(format, layout)),
      notes_(layout.notes()),
      rows_(row_, notes_),
      row_overhead_bytes_(leaf_count(row_.type) * 8) {
  for (std::size_t i = 0; !format.header && i < format.folders.size(); ++i) {
    // Its column is missing only if every record is malformed.
    if (const iceberg::Field* field = find_field(layout.fields(), format.folders[i].name)) {
      rows_.member(layout.position_of(field->name)).stand_in(format.folders[i].text_for(field->type));
    }
  }
}

bool RecordRows::add(RecordReader& reader) {
  const std::int64_t length = rows_.length();
  if (!reader.append(rows_, notes_)) {
    rows_.truncate(length);
    return false;
  }
  bytes_ += std::ssize(reader.bytes()) + row_overhead_bytes_;
  return true;
}

exec::Array RecordRows::finish() {
  bytes_ = 0;
  return rows_.finish();
}

bool DraftRows::add(exec::Array rows) {
  batches.push_back(std::move(rows));
  return memory.try_grow(arrow::util::TotalBufferSize(*batches.back()));
}

exec::BatchStream read_text_split(const TextLocation& location, const TextFormat& format, const TextSplit& split,
                                  const Layout& layout, std::vector<int> columns, std::unique_ptr<DraftRows> draft) {
  return [stream = std::make_unique<TextStream>(location, format, split, layout, std::move(columns),
                                                std::move(draft))] { return stream->next(); };
}

}  // namespace floeline::formats
