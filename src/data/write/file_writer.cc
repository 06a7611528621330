#include "data/write/file_writer.h"

#include <algorithm>
#include <ranges>

#include <arrow/array/array_binary.h>
#include <arrow/record_batch.h>
#include <arrow/type_traits.h>

#include "base/bytes.h"
#include "base/hash.h"
#include "data/columns/arrow_types.h"
#include "data/parquet/parquet_levels.h"
#include "data/parquet/parquet_output.h"
#include "data/scan/file_reader.h"
#include "data/write/stats_collector.h"
#include "exec/batch_ops.h"

namespace floeline::data {
namespace {

using iceberg::DataFile;
using iceberg::FieldId;
using iceberg::MetricsMode;

/// How many rows decide the encodings.
constexpr std::int64_t kSampleRows = 2048;
/// Rows are written in pieces of at most 1/N of a file or row group, which bounds how far those overshoot their size.
constexpr std::int64_t kPiecesPerLimit = 8;
/// A row group is worth copying if it has at least 1/N of a full one's bytes or rows.
constexpr std::int64_t kCopiedGroupsPerFullOne = 4;

/// The bytes of an element of a binary or fixed-width array.
std::string_view bytes_at(const arrow::Array& array, std::int64_t index) {
  if (arrow::is_binary_like(array.type_id())) {
    return static_cast<const arrow::BinaryArray&>(array).GetView(index);
  }
  const int width = array.type()->byte_width();
  return {array.data()->buffers[1]->data_as<char>() + (array.offset() + index) * width, std::size_t(width)};
}

/// Whether the values are a key that climbs through the file, as an order's does through its lines. A dictionary of
/// them would be large, and a lookup of one key would have to read all of it. Plain, they compress better too.
bool is_climbing_key(const Leaf& leaf, const std::vector<exec::Batch>& sample) {
  constexpr std::int64_t kMostRowsPerKey = 32;
  const iceberg::TypeId type = leaf.field().type.id;
  if (leaf.path.size() > 1 || (type != iceberg::TypeId::Int && type != iceberg::TypeId::Long)) {
    return false;
  }
  std::vector<std::int64_t> values;
  for (const exec::Batch& batch : sample) {
    const arrow::Array& column = *batch->columns()[leaf.places[0]];
    for (std::int64_t i = 0; i < column.length() && std::ssize(values) < kSampleRows; ++i) {
      if (const char* bytes = bytes_at(column, i).data(); column.IsValid(i)) {
        values.push_back(type == iceberg::TypeId::Int ? load<std::int32_t>(bytes) : load<std::int64_t>(bytes));
      }
    }
  }
  if (!std::ranges::is_sorted(values)) {
    return false;
  }
  const std::int64_t keys = std::ranges::unique(values).begin() - values.begin();
  return keys * kMostRowsPerKey >= kSampleRows;
}

/// Whether the column has only some thousands of values, by Chao's estimate from those that a full sample has once and
/// twice. Their codes are quicker to compress than they are.
bool has_few_values(std::span<const std::uint64_t> sorted_sample) {
  constexpr std::int64_t kMostUnseen = 3 * kSampleRows;
  std::int64_t once = 0;
  std::int64_t twice = 0;
  for (const auto copies : sorted_sample | std::views::chunk_by(std::equal_to())) {
    once += copies.size() == 1 ? 1 : 0;
    twice += copies.size() == 2 ? 1 : 0;
  }
  return std::ssize(sorted_sample) == kSampleRows && once * once < 2 * twice * kMostUnseen;
}

/// A dictionary pays for its hashing only where values repeat.
bool suits_dictionary(const Leaf& leaf, const std::vector<exec::Batch>& sample) {
  // Java gives fixed-length columns no dictionary, and its readers have failed on those that have one.
  const iceberg::Type& type = leaf.field().type;
  using enum iceberg::TypeId;
  if (type.id == Boolean || type.id == Uuid || type.id == Fixed || (type.id == Decimal && type.precision > 18)) {
    return false;
  }
  std::vector<std::uint64_t> hashes;
  for (const exec::Batch& batch : sample) {
    const exec::Array values = shred(leaf, batch->column(leaf.places[0])->Slice(0, kSampleRows)).values;
    for (std::int64_t i = 0; i < values->length() && std::ssize(hashes) < kSampleRows; ++i) {
      if (values->IsValid(i)) {
        hashes.push_back(hash_key(bytes_at(*values, i)));
      }
    }
  }
  std::ranges::sort(hashes);
  const bool are_few = has_few_values(hashes);
  const std::size_t repeats = std::ranges::unique(hashes).size();
  return repeats > 0 && (are_few || repeats >= hashes.size() / 2) && !is_climbing_key(leaf, sample);
}

/// A field for which the manifest records statistics.
struct Measured {
  /// The path down to the field. For a variant it ends at the variant, not at its leaves.
  std::span<const iceberg::Field* const> path;
  int column = 0;
  std::vector<std::size_t> leaves;
  MetricsMode mode;
  /// A field in a list or a map gets only a size, since its counts and bounds would not describe rows.
  bool is_repeated = false;
};

std::vector<Measured> fields_to_measure(const ParquetSchema& schema, const std::map<FieldId, MetricsMode>& modes) {
  std::vector<Measured> fields;
  for (std::size_t i = 0; i < schema.leaves.size(); ++i) {
    const Leaf& leaf = schema.leaves[i];
    std::span path = leaf.path;
    if (path.size() > 1 && path[path.size() - 2]->type.id == iceberg::TypeId::Variant) {
      path = path.first(path.size() - 1);
    }
    const auto mode = modes.find(path.back()->id);
    if (mode == modes.end() || mode->second.kind == MetricsMode::Kind::None) {
      continue;
    }
    if (fields.empty() || fields.back().path.back() != path.back()) {
      fields.push_back({path, leaf.places[0], {}, mode->second, leaf.is_repeated()});
    }
    fields.back().leaves.push_back(i);
  }
  std::ranges::sort(fields, {}, [](const Measured& field) { return field.path.back()->id; });
  return fields;
}

}  // namespace

std::int64_t target_file_bytes(const iceberg::TableMetadata& metadata) {
  const std::int64_t bytes = metadata.integer_property("write.target-file-size-bytes", std::int64_t{512} << 20);
  if (bytes <= 0) {
    throw Error(ErrorKind::Config, "Table property write.target-file-size-bytes is {}", bytes)
        .with_hint("Set it to a positive number.");
  }
  return bytes;
}

struct DataFileWriter::State {
  State(const Context& context, iceberg::Table target, Options given)
      : context(context),
        table(std::move(target)),
        options(std::move(given)),
        arrow_schema(to_arrow(options.schema.fields)),
        schema(options.schema.fields),
        measured(fields_to_measure(schema, iceberg::metrics_modes(*table.metadata, options.schema))),
        target_bytes(target_file_bytes(*table.metadata)),
        group_bytes(ParquetOutput::row_group_bytes(*table.metadata, iceberg::FileContent::Data)),
        namer(context.random, table.metadata) {
    piece_bytes = std::min(context.tuning.batch_bytes, std::min(target_bytes, group_bytes) / kPiecesPerLimit);
  }

  void check_types(const arrow::RecordBatch& batch) const {
    ensure(batch.num_columns() == arrow_schema->num_fields(), "a batch has the writer's columns");
    for (int i = 0; i < batch.num_columns(); ++i) {
      ensure(batch.column_data(i)->type->id() == arrow_schema->field(i)->type()->id() &&
                 (batch.column_data(i)->type->num_fields() > 0 ||
                  batch.column_data(i)->type->Equals(arrow_schema->field(i)->type())),
             "a batch has the writer's types");
    }
  }

  /// Chooses the encodings, and writes the rows that waited for that.
  void end_sampling() {
    for (const Leaf& leaf : schema.leaves) {
      dictionaries.push_back(suits_dictionary(leaf, sample));
    }
    for (const exec::Batch& batch : std::exchange(sample, {})) {
      write_in_pieces(batch);
    }
  }

  void write_in_pieces(const exec::Batch& batch) {
    const std::int64_t row_bytes = exec::used_bytes(batch) / batch->num_rows() + 1;
    const std::int64_t piece_rows = std::clamp(piece_bytes / row_bytes, std::int64_t{1}, context.tuning.batch_rows);
    for (std::int64_t row = 0; row < batch->num_rows(); row += piece_rows) {
      context.throw_if_stopped();
      write_piece(batch->Slice(row, piece_rows));
    }
  }

  void write_piece(const exec::Batch& piece) {
    if (!output) {
      open_file();
    }
    output->write(piece);
    for (std::size_t i = 0; i < measured.size(); ++i) {
      if (!measured[i].is_repeated) {
        collectors[i].add(nested_column(piece->column(measured[i].column), measured[i].path));
      }
    }
    if (output->size_bytes() < target_bytes) {
      return;
    }
    // The estimate counts pages in progress as uncompressed. Ending the row group gives the true size.
    output->end_row_group();
    if (!options.fills_files || is_nearly_full()) {
      close_file();
    }
  }

  [[nodiscard]] bool is_nearly_full() const { return output->size_bytes() >= target_bytes - (target_bytes / 8); }

  void copy_group(const DataFile& file, const RowGroupSource& source, const RowGroupRange& group) {
    if (output) {
      output->end_row_group();
      if (output->size_bytes() >= target_bytes / 2 && output->size_bytes() > target_bytes - (group.bytes / 2)) {
        close_file();
      }
    }
    if (!output) {
      open_file();
    }
    output->copy(source, group.index);
    measure_copied(file, source, group);
    if (is_nearly_full()) {
      close_file();
    }
  }

  /// Collects a copied row group's statistics from its footer where possible, and else by decoding the column.
  void measure_copied(const DataFile& file, const RowGroupSource& source, const RowGroupRange& group) {
    std::map<int, std::vector<std::size_t>> to_decode;
    for (std::size_t i = 0; i < measured.size(); ++i) {
      const std::size_t leaf = measured[i].leaves.front();
      if (auto summary = source.summarize(group.index, static_cast<int>(leaf), schema.leaves[leaf])) {
        collectors[i].add_summary(group.end - group.begin, summary->null_count, std::move(summary->least),
                                  std::move(summary->greatest));
      } else if (!measured[i].is_repeated) {
        to_decode[measured[i].column].push_back(i);
      }
    }
    if (to_decode.empty()) {
      return;
    }
    std::vector<iceberg::Field> columns;
    for (const auto& [column, fields] : to_decode) {
      columns.push_back(options.schema.fields[column]);
    }
    const FileReader reader(context, table, options.schema);
    exec::BatchStream stream = reader.read(file, columns, {.part = group.index, .part_count = source.group_count()});
    while (const exec::Batch batch = stream()) {
      for (int place = 0; const auto& [column, fields] : to_decode) {
        for (const std::size_t i : fields) {
          collectors[i].add(nested_column(batch->column(place), measured[i].path));
        }
        ++place;
      }
    }
  }

  void open_file() {
    output.emplace(context, table,
                   DataFile{.path = namer.next(options.spec_id, options.partition, ".parquet"),
                            .spec_id = options.spec_id,
                            .partition = options.partition,
                            .sort_order_id = options.sort_order_id},
                   schema, dictionaries);
    collectors.clear();
    for (const Measured& field : measured) {
      collectors.emplace_back(*field.path.back(), field.mode);
    }
  }

  void close_file() {
    DataFile file = output->finish();
    const std::vector<std::int64_t> leaf_bytes = output->leaf_bytes();
    for (std::size_t i = 0; i < measured.size(); ++i) {
      const Measured& field = measured[i];
      file.stats.push_back(field.is_repeated ? iceberg::ColumnStats{field.path.back()->id} : collectors[i].result());
      std::int64_t& size_bytes = file.stats.back().size_bytes.emplace(0);
      for (const std::size_t leaf : field.leaves) {
        size_bytes += leaf_bytes[leaf];
      }
    }
    files.push_back(std::move(file));
    output.reset();
  }

  const Context& context;
  iceberg::Table table;
  Options options;
  exec::SchemaPtr arrow_schema;
  ParquetSchema schema;
  std::vector<Measured> measured;
  std::int64_t target_bytes;
  std::int64_t group_bytes;
  std::int64_t piece_bytes = 0;
  FileNamer namer;

  std::vector<exec::Batch> sample;
  std::int64_t sample_rows = 0;
  std::int64_t sample_bytes = 0;
  /// One for each leaf, once the sample is complete.
  std::vector<bool> dictionaries;

  std::optional<ParquetOutput> output;
  /// One for each measured field.
  std::vector<StatsCollector> collectors;
  std::vector<DataFile> files;
};

DataFileWriter::DataFileWriter(const Context& context, iceberg::Table table, Options options)
    : state_(std::make_unique<State>(context, std::move(table), std::move(options))) {}

DataFileWriter::~DataFileWriter() = default;

void DataFileWriter::write(const exec::Batch& batch) {
  State& state = *state_;
  if (batch->num_rows() == 0) {
    return;
  }
  state.check_types(*batch);
  if (!state.dictionaries.empty()) {
    state.write_in_pieces(batch);
    return;
  }
  state.sample.push_back(batch);
  state.sample_rows += batch->num_rows();
  state.sample_bytes += exec::retained_bytes(batch);
  if (state.sample_rows >= kSampleRows || state.sample_bytes >= state.context.tuning.batch_bytes) {
    state.end_sampling();
  }
}

std::vector<RowGroupRange> DataFileWriter::find_copyable(const DataFile& file,
                                                         const iceberg::PositionSet& deleted) const {
  const State& state = *state_;
  const auto is_worthwhile = [&](std::int64_t rows, std::int64_t bytes) {
    return rows >= state.context.tuning.row_group_rows / kCopiedGroupsPerFullOne ||
           bytes >= std::min(state.group_bytes, state.target_bytes) / kCopiedGroupsPerFullOne;
  };
  const bool is_one_group = file.split_offsets.size() == 1;
  if (file.format != iceberg::FileFormat::Parquet || !is_worthwhile(file.record_count, file.size_bytes) ||
      (is_one_group && !deleted.empty())) {
    return {};
  }
  const RowGroupSource source(state.context, *state.table.storage, file.path);
  if (source.row_count() != file.record_count) {
    return {};
  }
  std::vector<RowGroupRange> groups = ParquetOutput::copyable_groups(*state.table.metadata, state.schema, source);
  std::erase_if(groups, [&](const RowGroupRange& group) {
    return !is_worthwhile(group.end - group.begin, group.bytes) || group.bytes > state.target_bytes ||
           deleted.count_between(group.begin, group.end) > 0;
  });
  return groups;
}

void DataFileWriter::copy(const DataFile& file, std::span<const RowGroupRange> groups) {
  State& state = *state_;
  if (state.dictionaries.empty()) {
    state.end_sampling();
  }
  const RowGroupSource source(state.context, *state.table.storage, file.path);
  for (const RowGroupRange& group : groups) {
    state.copy_group(file, source, group);
  }
}

std::vector<DataFile> DataFileWriter::abandon() {
  state_->output.reset();
  return std::exchange(state_->files, {});
}

std::vector<DataFile> DataFileWriter::finish() {
  if (!state_->sample.empty()) {
    state_->end_sampling();
  }
  if (state_->output) {
    state_->output->end_row_group();
    state_->context.pool.lend_core_during([&] { state_->close_file(); });
  }
  return std::exchange(state_->files, {});
}

}  // namespace floeline::data
