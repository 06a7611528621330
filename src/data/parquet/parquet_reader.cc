#include <algorithm>

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>

#include "base/text.h"
#include "data/parquet/arrow_io.h"
#include "data/parquet/cursors/arrow_column.h"
#include "data/parquet/cursors/flat_column.h"
#include "data/parquet/parquet_batches.h"
#include "data/parquet/row_group_plan.h"
#include "exec/arrow_status.h"

namespace floeline::data {
namespace {

using Shape = StoredField::Shape;

/// Each column is read through a buffer of this size, so memory does not grow with the row group. Most pages are
/// larger, and so are not copied through it.
constexpr std::int64_t kColumnBufferBytes = std::int64_t{32} << 10;
/// Row groups are prefetched in runs of at least this size, so that small ones share requests.
constexpr std::int64_t kAnnouncedBytes = std::int64_t{8} << 20;
constexpr std::int64_t kSmallBatchRows = 8192;
constexpr std::size_t kFooterLengthAndMagicBytes = 8;

StoredField describe(const parquet::arrow::SchemaField& source) {
  StoredField field{.name = source.field->name()};
  if (const auto& metadata = source.field->metadata()) {
    const auto id = parse_integer(metadata->Get("PARQUET:field_id").ValueOr(""));
    field.id = id ? std::optional(static_cast<iceberg::FieldId>(*id)) : std::nullopt;
  }
  if (source.is_leaf()) {
    field.type = source.field->type();
    field.column = source.column_index;
    return field;
  }
  const arrow::Type::type kind = source.field->type()->id();
  const Shape repeated = kind == arrow::Type::MAP ? Shape::Map : Shape::List;
  field.shape = kind == arrow::Type::STRUCT ? Shape::Struct : repeated;
  for (const auto& child : field.shape == Shape::Map ? source.children.at(0).children : source.children) {
    field.children.push_back(describe(child));
  }
  return field;
}

void check_depth(const parquet::schema::Node& node, int depth) {
  // A list or a map takes two levels.
  if (depth > 2 * iceberg::kMaxTypeDepth + 2) {
    throw Error(ErrorKind::Corrupt, "Its columns are nested more than {} deep", iceberg::kMaxTypeDepth);
  }
  if (node.is_group()) {
    const auto& group = static_cast<const parquet::schema::GroupNode&>(node);
    for (int i = 0; i < group.field_count(); ++i) {
      check_depth(*group.field(i), depth + 1);
    }
  }
}

void collect_selected(std::span<const StoredField> fields, std::vector<const StoredField*>& leaves) {
  for (const StoredField& field : fields) {
    if (field.selected && field.shape == Shape::Primitive) {
      leaves.push_back(&field);
    } else if (field.selected) {
      collect_selected(field.children, leaves);
    }
  }
}

parquet::ArrowReaderProperties decoding_properties() {
  parquet::ArrowReaderProperties properties(/*use_threads=*/false);
  properties.set_pre_buffer(false);
  properties.set_arrow_extensions_enabled(false);
  // In nanoseconds, dates outside 1677 to 2262 would overflow.
  properties.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);
  return properties;
}

parquet::ReaderProperties reading_properties() {
  parquet::ReaderProperties properties;
  properties.enable_buffered_stream();
  properties.set_buffer_size(kColumnBufferBytes);
  properties.set_page_checksum_verification(true);
  // Parquet would guess at 64 KB. A second read costs no request, since an object's end arrives as it is opened.
  properties.set_footer_read_size(kFooterLengthAndMagicBytes);
  return properties;
}

std::shared_ptr<parquet::FileMetaData> read_footer(const OpenParquet& file) {
  auto footer = parquet::ParquetFileReader::Open(file.bytes, file.properties)->metadata();
  if (footer->is_encryption_algorithm_set()) {
    throw Error(ErrorKind::Unsupported, "The file is encrypted");
  }
  // By the stored Arrow schema, Arrow would restore the writer's in-memory types, such as dictionaries.
  if (const auto metadata = std::const_pointer_cast<arrow::KeyValueMetadata>(footer->key_value_metadata())) {
    while (metadata->Contains("ARROW:schema")) {
      exec::check(metadata->Delete("ARROW:schema"));
    }
  }
  check_depth(*footer->schema()->group_node(), 0);
  return footer;
}

class ParquetFile final : public StoredFile {
 public:
  ParquetFile(const Context& context, std::shared_ptr<io::InputFile> input, FooterCache::Slot& footer,
              const iceberg::Schema& schema, const RowSelection& selection)
      : context_(context),
        schema_(schema),
        selection_(selection),
        input_(std::move(input)),
        file_{as_arrow_input(input_, context.events), reading_properties()} {
    file_.footer = footer.get([&] { return read_footer(file_); });
    parquet::arrow::SchemaManifest manifest;
    exec::check(parquet::arrow::SchemaManifest::Make(file_.footer->schema(), nullptr, decoding_properties(), &manifest),
                ErrorKind::Unsupported);
    for (const auto& field : manifest.schema_fields) {
      fields.push_back(describe(field));
    }
  }

  std::optional<StoredRows> next() override {
    if (!reader_) {
      start();
    }
    while (true) {
      while (unread_.empty()) {
        if (next_group_ == groups_.size()) {
          return std::nullopt;
        }
        enter_group(next_group_++);
      }
      RowRange& range = unread_.front();
      StoredRows rows = batches_ ? decode_all(range) : decode_selected(range);
      range.begin += rows.length;
      unread_ = unread_.subspan(range.begin == range.end ? 1 : 0);
      if (!rows.positions || !rows.positions->empty()) {
        return rows;
      }
    }
  }

 private:
  void start() {
    reader_ = exec::unwrap(
        parquet::arrow::FileReader::Make(arrow::default_memory_pool(), open_reader(file_), select_columns()),
        ErrorKind::Corrupt);
    groups_ = plan_row_groups(file_, *reader_->parquet_reader(), *input_, selection_,
                              StoredFilter(selection_.filter, schema_, fields), leaves_of_fields_);
    announce_run();
  }

  /// Notes the selected columns, and gives the properties with which to decode them.
  parquet::ArrowReaderProperties select_columns() {
    std::optional<bool> int96_in_nanoseconds;
    for (std::size_t place = 0; place < fields.size(); ++place) {
      std::vector<const StoredField*> leaves;
      collect_selected({&fields[place], 1}, leaves);
      if (!leaves.empty()) {
        places_.push_back(place);
        leaves_of_fields_.emplace_back();
      }
      for (const StoredField* leaf : leaves) {
        columns_.push_back(leaf->column);
        leaves_of_fields_.back().push_back(leaf->column);
        if (file_.footer->schema()->Column(leaf->column)->physical_type() == parquet::Type::INT96 &&
            std::exchange(int96_in_nanoseconds, leaf->wants_nanoseconds) == !leaf->wants_nanoseconds) {
          throw Error(ErrorKind::Unsupported, "INT96 columns cannot be read as microseconds and nanoseconds at once");
        }
      }
    }
    parquet::ArrowReaderProperties properties = decoding_properties();
    if (int96_in_nanoseconds == true) {
      properties.set_coerce_int96_timestamp_unit(arrow::TimeUnit::NANO);
    }
    return properties;
  }

  void announce_run() {
    last_run_start_ = announced_groups_;
    std::vector<io::ByteRange> ranges;
    for (std::int64_t bytes = 0; bytes < kAnnouncedBytes && announced_groups_ < groups_.size(); ++announced_groups_) {
      for (const io::ByteRange& range : groups_[announced_groups_].bytes) {
        ranges.push_back(range);
        bytes += std::clamp<std::int64_t>(range.length, 0, kAnnouncedBytes);
      }
    }
    input_->prefetch(ranges);
  }

  void enter_group(std::size_t place) {
    // Prefetch the next run of row groups while this one is decoded.
    if (place == last_run_start_) {
      announce_run();
    }
    RowGroupPlan& group = groups_[place];
    batches_.reset();
    cursors_ = {};
    unread_ = group.rows;
    sizer_ = BatchSizer(context_, *file_.footer, {&group.index, 1}, columns_);
    if (group.pages.empty() && !columns_.empty()) {
      batches_ = exec::unwrap(read_batches(*reader_, {group.index}, columns_), ErrorKind::Corrupt);
    }
    for (std::size_t field = 0; field < group.pages.size(); ++field) {
      cursors_.add(open_cursor(group.index, field, std::move(group.pages[field])));
    }
  }

  std::unique_ptr<ColumnCursor> open_cursor(int group, std::size_t field, PagePlan plan) {
    const parquet::FileMetaData& footer = *file_.footer;
    const parquet::arrow::SchemaField& stored = reader_->manifest().schema_fields[places_[field]];
    if (!is_flat_column(footer, {&group, 1}, stored)) {
      return open_arrow_column(file_, reader_->properties(), group, leaves_of_fields_[field], std::move(plan),
                               std::min(sizer_.rows(), kSmallBatchRows));
    }
    const int column = stored.column_index;
    auto pages = plan.pages.empty() ? reader_->parquet_reader()->RowGroup(group)->GetColumnPageReader(column)
                                    : open_pages(file_, *footer.RowGroup(group)->ColumnChunk(column),
                                                 *footer.schema()->Column(column), plan);
    return open_flat_column(footer, {&group, 1}, stored, std::move(pages), std::move(plan.runs));
  }

  [[nodiscard]] std::int64_t batch_rows() const {
    return selection_.in_small_batches ? std::min(sizer_.rows(), kSmallBatchRows) : sizer_.rows();
  }

  /// A batch from the start of `range`, with every row whether it is selected or not.
  StoredRows decode_all(RowRange range) {
    reader_->set_batch_size(std::min(batch_rows(), range.end - range.begin));
    exec::Batch batch;
    exec::check(batches_->ReadNext(&batch), ErrorKind::Corrupt);
    if (!batch || batch->num_rows() == 0 || batch->num_rows() > range.end - range.begin) {
      throw Error(ErrorKind::Corrupt, "A row group does not hold as many rows as the footer says");
    }
    exec::check(batch->Validate(), ErrorKind::Corrupt);
    sizer_.learn_from(batch);
    return {range.begin, batch->num_rows(), batch->columns()};
  }

  /// A batch of the first selected rows in `range`. It may have none.
  StoredRows decode_selected(RowRange range) {
    StoredRows rows{range.begin, length_of_batch(range)};
    range.end = range.begin + rows.length;
    rows.positions = selected_positions(selection_, range.begin, range.end);
    if (cursors_.empty() || (rows.positions && rows.positions->empty())) {
      return rows;
    }
    const WantedRows wanted{range, rows.positions ? std::span(*rows.positions) : std::span<std::int64_t>()};
    rows.columns = cursors_.read(wanted);
    const WantedRows given = wanted.head(rows.columns.front()->length());
    rows.length = given.range.end - given.range.begin;
    if (rows.positions) {
      rows.positions->resize(given.picks.size());
    }
    arrow::FieldVector types;
    for (const exec::Array& column : rows.columns) {
      types.push_back(arrow::field("", column->type()));
    }
    sizer_.learn_from(arrow::RecordBatch::Make(arrow::schema(std::move(types)), given.size(), rows.columns));
    return rows;
  }

  /// Where few rows are selected, a batch spans more than its own number of rows.
  [[nodiscard]] std::int64_t length_of_batch(RowRange range) const {
    const std::int64_t most = range.end - range.begin;
    std::int64_t length = std::min(batch_rows(), most);
    while (selection_.only && length < most) {
      const std::int64_t longer = length + std::min(length, most - length);
      if (selection_.only->count_between(range.begin, range.begin + longer) > batch_rows()) {
        break;
      }
      length = longer;
    }
    return length;
  }

  const Context& context_;
  const iceberg::Schema& schema_;
  const RowSelection& selection_;
  std::shared_ptr<io::InputFile> input_;
  OpenParquet file_;

  /// Set once the columns are selected.
  std::unique_ptr<parquet::arrow::FileReader> reader_;
  std::vector<int> columns_;
  /// For each selected top-level field, its place among all of them, and its part of `columns_`.
  std::vector<std::size_t> places_;
  std::vector<std::vector<int>> leaves_of_fields_;
  /// The row groups to read. The three members that follow are indices into this list.
  std::vector<RowGroupPlan> groups_;
  std::size_t next_group_ = 0;
  std::size_t last_run_start_ = 0;
  std::size_t announced_groups_ = 0;

  /// The row group in progress is read through either `batches_` or `cursors_`.
  std::span<RowRange> unread_;
  std::unique_ptr<arrow::RecordBatchReader> batches_;
  ColumnsInStep cursors_;
  BatchSizer sizer_;
};

}  // namespace

std::unique_ptr<StoredFile> open_parquet(const Context& context, std::shared_ptr<io::InputFile> input,
                                         FooterCache::Slot& footer, const iceberg::Schema& schema,
                                         const RowSelection& selection) {
  return std::make_unique<ParquetFile>(context, std::move(input), footer, schema, selection);
}

}  // namespace floeline::data
