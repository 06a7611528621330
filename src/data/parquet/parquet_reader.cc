#include <algorithm>
#include <cmath>

#include <arrow/record_batch.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/statistics.h>

#include "base/text.h"
#include "data/columns/arrow_types.h"
#include "data/columns/projection.h"
#include "data/parquet/arrow_io.h"
#include "data/parquet/parquet_batches.h"
#include "data/parquet/parquet_bloom.h"
#include "data/parquet/parquet_pages.h"
#include "exec/arrow_status.h"

namespace floeline::data {
namespace {

using iceberg::TypeId;
using Shape = StoredField::Shape;

/// Each column is read through a buffer of this size, so memory does not grow with the row group. Most pages are
/// larger, and so are not copied through it.
constexpr std::int64_t kColumnBufferBytes = std::int64_t{32} << 10;
/// Row groups are prefetched in runs of at least this size, so that small ones share requests.
constexpr std::int64_t kAnnouncedBytes = std::int64_t{8} << 20;
constexpr std::int64_t kSmallBatchRows = 8192;
/// Reading single pages pays when at most one row in this many is wanted.
constexpr std::int64_t kRowsPerScatteredRow = 32;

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

/// Whether the column's bounds, as they are stored, are in the units and the order of the wanted type.
bool has_comparable_bounds(const arrow::DataType& stored, const iceberg::Type& wanted) {
  const ArrowType type = to_arrow(wanted);
  switch (stored.id()) {
    case arrow::Type::INT8:
    case arrow::Type::INT16:
    case arrow::Type::INT32:
      return wanted.id == TypeId::Int || wanted.id == TypeId::Long;
    case arrow::Type::FLOAT:
      return wanted.is_floating();
    case arrow::Type::DECIMAL128:
      return wanted.id == TypeId::Decimal && static_cast<const arrow::DecimalType&>(stored).scale() == wanted.scale;
    case arrow::Type::TIMESTAMP:
      return type->id() == stored.id() && static_cast<const arrow::TimestampType&>(stored).unit() ==
                                              static_cast<const arrow::TimestampType&>(*type).unit();
    case arrow::Type::FIXED_SIZE_BINARY:
      return wanted.id == TypeId::Uuid || wanted.id == TypeId::Fixed;
    default:
      return stored.Equals(*type) && wanted.id != TypeId::Geometry && wanted.id != TypeId::Geography;
  }
}

iceberg::ColumnRange range_of(const parquet::ColumnChunkMetaData& chunk, const arrow::DataType& stored,
                              const iceberg::Type& wanted) {
  iceberg::ColumnRange range{.may_hold_nan = wanted.is_floating()};
  const auto stats = chunk.statistics();
  if (!stats) {
    return range;
  }
  if (stats->HasNullCount()) {
    range.may_hold_null = stats->null_count() != 0;
    range.may_hold_others = stats->null_count() != chunk.num_values();
  }
  if (!stats->HasMinMax() || chunk.type() == parquet::Type::INT96 || !has_comparable_bounds(stored, wanted)) {
    return range;
  }
  const auto decode = [&](std::string bytes) {
    if (wanted.id == TypeId::Decimal &&
        (chunk.type() == parquet::Type::INT32 || chunk.type() == parquet::Type::INT64)) {
      std::ranges::reverse(bytes);
    }
    return iceberg::from_bytes(wanted, bytes);
  };
  const auto is_nan = [](const iceberg::Value& value) {
    return std::holds_alternative<double>(value) && std::isnan(std::get<double>(value));
  };
  iceberg::Value lower = decode(stats->EncodeMin());
  iceberg::Value upper = decode(stats->EncodeMax());
  if (!is_nan(lower) && !is_nan(upper)) {
    range.lower = std::move(lower);
    range.upper = std::move(upper);
  }
  return range;
}

parquet::ArrowReaderProperties decoding_properties() {
  parquet::ArrowReaderProperties properties(/*use_threads=*/false);
  properties.set_pre_buffer(false);
  properties.set_arrow_extensions_enabled(false);
  // In nanoseconds, dates outside 1677 to 2262 would overflow.
  properties.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);
  return properties;
}

class ParquetFile final : public StoredFile {
 public:
  ParquetFile(const Context& context, std::shared_ptr<io::InputFile> input, const iceberg::Schema& schema,
              const RowSelection& selection)
      : tuning_(context.tuning),
        schema_(schema),
        selection_(selection),
        input_(std::move(input)),
        scattered_{input_, context.events} {
    parquet::ReaderProperties& properties = scattered_.properties;
    properties.enable_buffered_stream();
    properties.set_buffer_size(kColumnBufferBytes);
    properties.set_page_checksum_verification(true);
    file_ = parquet::ParquetFileReader::Open(as_arrow_input(input_, context.events), properties);
    scattered_.footer = metadata_ = file_->metadata();
    if (metadata_->is_encryption_algorithm_set()) {
      throw Error(ErrorKind::Unsupported, "The file is encrypted");
    }
    forget_arrow_schema();
    check_depth(*metadata_->schema()->group_node(), 0);
    parquet::arrow::SchemaManifest manifest;
    exec::check(parquet::arrow::SchemaManifest::Make(metadata_->schema(), nullptr, decoding_properties(), &manifest),
                ErrorKind::Unsupported);
    for (const auto& field : manifest.schema_fields) {
      fields.push_back(describe(field));
    }
  }

  std::optional<StoredRows> next() override {
    if (!reader_) {
      start();
    }
    while (position_ == stop_position_) {
      if (next_group_ == groups_.size()) {
        return std::nullopt;
      }
      if (enter_group(next_group_++); is_scattered(groups_[next_group_ - 1])) {
        return read_scattered(groups_[next_group_ - 1]);
      }
    }
    const std::int64_t length = std::min(batch_rows(), stop_position_ - position_);
    StoredRows rows = columns_.empty() ? StoredRows{position_, length} : decode(length);
    position_ += rows.length;
    return rows;
  }

 private:
  /// Removes the stored Arrow schema, by which Arrow would restore the writer's in-memory types, such as dictionaries.
  void forget_arrow_schema() {
    if (const auto metadata = std::const_pointer_cast<arrow::KeyValueMetadata>(metadata_->key_value_metadata())) {
      while (metadata->Contains("ARROW:schema")) {
        exec::check(metadata->Delete("ARROW:schema"));
      }
    }
  }

  void start() {
    std::vector<const StoredField*> leaves;
    collect_selected(fields, leaves);
    parquet::ArrowReaderProperties properties = decoding_properties();
    std::optional<bool> int96_in_nanoseconds;
    for (const StoredField* leaf : leaves) {
      columns_.push_back(leaf->column);
      if (metadata_->schema()->Column(leaf->column)->physical_type() != parquet::Type::INT96) {
        continue;
      }
      if (std::exchange(int96_in_nanoseconds, leaf->wants_nanoseconds) == !leaf->wants_nanoseconds) {
        throw Error(ErrorKind::Unsupported, "INT96 columns cannot be read as microseconds and nanoseconds at once");
      }
    }
    if (int96_in_nanoseconds == true) {
      properties.set_coerce_int96_timestamp_unit(arrow::TimeUnit::NANO);
    }
    reader_ = exec::unwrap(parquet::arrow::FileReader::Make(arrow::default_memory_pool(), std::move(file_), properties),
                           ErrorKind::Corrupt);
    scattered_.decoding = properties;
    for (const StoredField& field : fields) {
      leaves.clear();
      if (collect_selected({&field, 1}, leaves); !leaves.empty()) {
        std::ranges::transform(leaves, std::back_inserter(scattered_.fields.emplace_back()), &StoredField::column);
      }
    }

    const std::int64_t groups = metadata_->num_row_groups();
    for (int group = 0; group < groups; ++group) {
      const std::int64_t rows = metadata_->RowGroup(group)->num_rows();
      if (rows < 0 || rows > metadata_->num_rows() - group_starts_.back()) {
        throw Error(ErrorKind::Corrupt, "Its row groups do not add up to its {}",
                    format_count(metadata_->num_rows(), "row"));
      }
      group_starts_.push_back(group_starts_.back() + rows);
    }
    const auto end = static_cast<int>(groups * (selection_.part + 1) / selection_.part_count);
    for (auto group = static_cast<int>(groups * selection_.part / selection_.part_count); group < end; ++group) {
      if (end_of_wanted(group_starts_[group], group_starts_[group + 1]) > group_starts_[group] &&
          might_match(*metadata_->RowGroup(group)) && might_hold_values(group)) {
        groups_.push_back(group);
      }
    }
    announce_run();
  }

  void announce_run() {
    last_run_start_ = announced_groups_;
    std::vector<io::ByteRange> ranges;
    for (std::int64_t bytes = 0; bytes < kAnnouncedBytes && announced_groups_ < groups_.size(); ++announced_groups_) {
      const auto group = metadata_->RowGroup(groups_[announced_groups_]);
      for (const int column : is_scattered(groups_[announced_groups_]) ? std::span<int>() : columns_) {
        ranges.push_back(bytes_of_chunk(*group->ColumnChunk(column)));
        bytes += std::clamp<std::int64_t>(ranges.back().length, 0, kAnnouncedBytes);
      }
    }
    input_->prefetch(ranges);
  }

  [[nodiscard]] bool might_match(const parquet::RowGroupMetaData& group) const {
    return iceberg::might_match(selection_.filter, [&](iceberg::FieldId id) {
      const StoredField* stored = filtered_field(id);
      return stored == nullptr ? iceberg::ColumnRange()
                               : range_of(*group.ColumnChunk(stored->column), *stored->type, schema_.find(id)->type);
    });
  }

  [[nodiscard]] bool might_hold_values(int group) const {
    return passes_bloom_filters(*reader_->parquet_reader(), group, selection_.filter, [&](iceberg::FieldId id) {
      const StoredField* stored = filtered_field(id);
      return stored != nullptr && has_comparable_bounds(*stored->type, schema_.find(id)->type)
                 ? std::optional(stored->column)
                 : std::nullopt;
    });
  }

  /// The stored column whose statistics can be tested for this field, or null if they would prove nothing.
  [[nodiscard]] const StoredField* filtered_field(iceberg::FieldId id) const {
    const StoredField* stored = find_stored(fields, id);
    // A stored NULL in a lineage column stands for an inherited value.
    const bool inherits = id == iceberg::kRowIdId || id == iceberg::kLastUpdatedSequenceNumberId;
    return stored == nullptr || stored->shape != Shape::Primitive || schema_.find(id) == nullptr || inherits ? nullptr
                                                                                                             : stored;
  }

  /// Whether so few of the row group's rows are wanted that they make one batch, and most pages hold none.
  [[nodiscard]] bool is_scattered(int group) const {
    if (!selection_.only) {
      return false;
    }
    const std::int64_t rows = group_starts_[group + 1] - group_starts_[group];
    const std::int64_t wanted = selection_.only->count_between(group_starts_[group], group_starts_[group + 1]);
    const auto bytes = static_cast<double>(metadata_->RowGroup(group)->total_byte_size());
    return wanted * kRowsPerScatteredRow <= rows && wanted <= rows_that_fit(tuning_, bytes, rows) &&
           scattered_.can_skip_pages(group);
  }

  StoredRows read_scattered(int group) {
    StoredRows rows{.first_position = position_,
                    .length = stop_position_ - position_,
                    .positions = selection_.only->between(position_, stop_position_)};
    std::vector<std::int64_t> within = *rows.positions;
    std::ranges::for_each(within, [&](std::int64_t& position) { position -= position_; });
    rows.columns = scattered_.read(group, within, batch_rows());
    position_ = stop_position_;
    return rows;
  }

  /// The position after the last one in [begin, end) that may be wanted, or `begin`.
  [[nodiscard]] std::int64_t end_of_wanted(std::int64_t begin, std::int64_t end) const {
    if (selection_.except && selection_.except->count_between(begin, end) == end - begin) {
      return begin;
    }
    for (std::int64_t low = begin; selection_.only && low < end;) {
      const std::int64_t middle = low + (end - low) / 2;
      if (selection_.only->count_between(middle, end) > 0) {
        low = middle + 1;
      } else {
        end = middle;
      }
    }
    return end;
  }

  void enter_group(std::size_t place) {
    // Prefetch the next run of row groups while this one is decoded.
    if (place == last_run_start_) {
      announce_run();
    }
    const int index = groups_[place];
    batches_.reset();
    position_ = group_starts_[index];
    stop_position_ = end_of_wanted(position_, group_starts_[index + 1]);
    sizer_ = BatchSizer(tuning_, *metadata_, {&index, 1}, columns_);
    if (!columns_.empty() && !is_scattered(index)) {
      batches_ = exec::unwrap(read_batches(*reader_, {index}, columns_), ErrorKind::Corrupt);
    }
  }

  [[nodiscard]] std::int64_t batch_rows() const {
    return selection_.in_small_batches ? std::min(sizer_.rows(), kSmallBatchRows) : sizer_.rows();
  }

  StoredRows decode(std::int64_t length) {
    reader_->set_batch_size(length);
    exec::Batch batch;
    exec::check(batches_->ReadNext(&batch), ErrorKind::Corrupt);
    if (!batch || batch->num_rows() == 0 || batch->num_rows() > stop_position_ - position_) {
      throw Error(ErrorKind::Corrupt, "A row group does not hold as many rows as the footer says");
    }
    exec::check(batch->Validate(), ErrorKind::Corrupt);
    sizer_.learn_from(batch);
    return {position_, batch->num_rows(), batch->columns()};
  }

  const Tuning& tuning_;
  const iceberg::Schema& schema_;
  const RowSelection& selection_;
  std::shared_ptr<io::InputFile> input_;
  ScatteredRowReader scattered_;

  /// Handed to `reader_` once the columns are selected.
  std::unique_ptr<parquet::ParquetFileReader> file_;
  std::shared_ptr<parquet::FileMetaData> metadata_;
  std::unique_ptr<parquet::arrow::FileReader> reader_;
  std::vector<int> columns_;
  std::vector<std::int64_t> group_starts_ = {0};
  /// The row groups to read. The three members that follow are indices into this list.
  std::vector<int> groups_;
  std::size_t next_group_ = 0;
  std::size_t last_run_start_ = 0;
  std::size_t announced_groups_ = 0;

  std::unique_ptr<arrow::RecordBatchReader> batches_;
  std::int64_t position_ = 0;
  std::int64_t stop_position_ = 0;
  BatchSizer sizer_;
};

}  // namespace

std::unique_ptr<StoredFile> open_parquet(const Context& context, std::shared_ptr<io::InputFile> input,
                                         const iceberg::Schema& schema, const RowSelection& selection) {
  return std::make_unique<ParquetFile>(context, std::move(input), schema, selection);
}

}  // namespace floeline::data
