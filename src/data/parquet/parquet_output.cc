#include "data/parquet/parquet_output.h"

#include <algorithm>

#include <arrow/io/interfaces.h>
#include <arrow/record_batch.h>
#include <arrow/util/compression.h>
#include <parquet/column_writer.h>
#include <parquet/file_writer.h>

#include "base/text.h"
#include "data/columns/exact_number.h"
#include "data/parquet/arrow_io.h"
#include "data/parquet/page_size.h"
#include "data/parquet/parquet_errors.h"
#include "data/parquet/parquet_levels.h"
#include "exec/arrow_status.h"
#include "exec/batch_ops.h"

namespace floeline::data {
namespace {

using iceberg::FileContent;
using iceberg::TableMetadata;
using Builder = parquet::WriterProperties::Builder;

constexpr int kFastZstdLevel = 1;
/// In a write of at least this many rows, idle threads help to encode the columns.
constexpr std::int64_t kRowsWorthSharing = 4096;
/// Rows normally come in far smaller pieces, so a piece of this size must hold a giant value.
constexpr std::int64_t kGiantPieceBytes = std::int64_t{64} << 20;
constexpr std::int64_t kSmallestUsefulGroupBytes = std::int64_t{8} << 20;

/// Reads the `write.parquet.*` properties. For delete files, `write.delete.parquet.*` overrides them.
struct Settings {
  const TableMetadata& metadata;
  FileContent content;

  [[nodiscard]] std::string key(std::string_view name) const {
    std::string own = fmt::format("write.delete.parquet.{}", name);
    return content != FileContent::Data && metadata.properties.contains(own) ? own
                                                                             : fmt::format("write.parquet.{}", name);
  }

  [[nodiscard]] bool has(std::string_view name) const { return metadata.properties.contains(key(name)); }

  [[noreturn]] void refuse(std::string_view name, std::string_view choices) const {
    throw Error(ErrorKind::Config, "Table property {} is '{}'", printable(key(name)),
                printable(metadata.property(key(name), "")))
        .with_hint("Set it to {}.", choices);
  }

  [[nodiscard]] std::int64_t positive(std::string_view name, std::int64_t fallback) const {
    const std::int64_t value = metadata.integer_property(key(name), fallback);
    if (value <= 0) {
      refuse(name, "a positive number");
    }
    return value;
  }
};

parquet::Compression::type codec_of(const Settings& settings) {
  using enum parquet::Compression::type;
  const std::string codec = to_lower(settings.metadata.property(settings.key("compression-codec"), "zstd"));
  // Java's "lz4" is the framing that Hadoop gave it.
  for (const auto& [name, value] : {std::pair{"zstd", ZSTD},
                                    {"snappy", SNAPPY},
                                    {"gzip", GZIP},
                                    {"brotli", BROTLI},
                                    {"lz4", LZ4_HADOOP},
                                    {"lz4_raw", LZ4},
                                    {"uncompressed", UNCOMPRESSED},
                                    {"none", UNCOMPRESSED}}) {
    if (codec == name) {
      return value;
    }
  }
  settings.refuse("compression-codec", "zstd, snappy, gzip, brotli, lz4, lz4_raw or uncompressed");
}

void set_compression(Builder& builder, const Settings& settings) {
  using arrow::util::Codec;
  const parquet::Compression::type codec = codec_of(settings);
  builder.compression(codec);
  if (settings.has("compression-level") && Codec::SupportsCompressionLevel(codec)) {
    const std::int64_t level = settings.metadata.integer_property(settings.key("compression-level"), 0);
    const int lowest = exec::unwrap(Codec::MinimumCompressionLevel(codec));
    const int highest = exec::unwrap(Codec::MaximumCompressionLevel(codec));
    builder.compression_level(static_cast<int>(std::clamp<std::int64_t>(level, lowest, highest)));
  } else if (codec == parquet::Compression::ZSTD) {
    builder.compression_level(kFastZstdLevel);
  }
}

void set_bloom_filter(Builder& builder, const Settings& settings, const Leaf& leaf, const std::string& path) {
  const std::string name = leaf.name();
  if (leaf.field().type.id == iceberg::TypeId::Boolean ||
      !settings.metadata.boolean_property(settings.key("bloom-filter-enabled.column." + name), false)) {
    return;
  }
  const std::string fpp_name = "bloom-filter-fpp.column." + name;
  parquet::BloomFilterOptions options;
  options.fpp = parse_double(settings.metadata.property(settings.key(fpp_name), "0.01")).value_or(0);
  if (!(options.fpp > 0 && options.fpp < 1)) {
    settings.refuse(fpp_name, "a number between 0 and 1");
  }
  if (const std::string ndv_name = "bloom-filter-ndv.column." + name; settings.has(ndv_name)) {
    options.ndv = settings.positive(ndv_name, 1);
  }
  builder.enable_bloom_filter(path, options);
}

/// Only PLAIN and dictionary encodings are used, since Spark's vectorised reader long supported no others.
std::shared_ptr<parquet::WriterProperties> writer_properties(const Settings& settings, const ParquetSchema& schema,
                                                             const std::vector<bool>& dictionaries) {
  Builder builder;
  builder.disable_dictionary()
      ->enable_page_checksum()
      ->set_size_statistics_level(parquet::SizeStatisticsLevel::ColumnChunk)
      ->data_pagesize(settings.positive("page-size-bytes", std::int64_t{1} << 20))
      ->max_rows_per_page(settings.positive("page-row-limit", kRowsPerDataPage))
      ->dictionary_pagesize_limit(settings.positive("dict-size-bytes", std::int64_t{2} << 20));
  set_compression(builder, settings);

  parquet::SchemaDescriptor columns;
  columns.Init(schema.root);
  for (int i = 0; i < columns.num_columns(); ++i) {
    const std::string path = columns.Column(i)->path()->ToDotString();
    if (dictionaries[i]) {
      builder.enable_dictionary(path);
    }
    // No statistics for a delete file's path: it has only one, which the manifest records, and they would compare it
    // for every row. None for UUIDs either: Java compares them as signed numbers, and would skip row groups that match.
    const iceberg::Field& field = schema.leaves[i].field();
    if (field.id == iceberg::kDeleteFilePathId || field.type.id == iceberg::TypeId::Uuid) {
      builder.disable_statistics(path);
    }
    set_bloom_filter(builder, settings, schema.leaves[i], path);
  }
  return builder.build();
}

/// Stands between Parquet's writer and the file, so that the writer's footer can be left out.
class GatedOutput final : public io::OutputFile {
 public:
  explicit GatedOutput(io::OutputFile& file) : file_(file) {}

  void write(std::string_view bytes) override {
    if (muted_bytes_) {
      *muted_bytes_ += std::ssize(bytes);
    } else {
      file_.write(bytes);
    }
  }
  [[nodiscard]] std::int64_t size() const override { return file_.size() + muted_bytes_.value_or(0); }
  void finish() override { file_.finish(); }
  void mute() { muted_bytes_ = 0; }

 private:
  io::OutputFile& file_;
  std::optional<std::int64_t> muted_bytes_;
};

}  // namespace

FileNamer::FileNamer(Random& random, std::shared_ptr<const TableMetadata> metadata)
    : metadata_(std::move(metadata)), uuid_(random.uuid()) {}

std::string FileNamer::next(int spec_id, const iceberg::Partition& partition, std::string_view ending) {
  const iceberg::PartitionSpec& spec = metadata_->spec(spec_id);
  if (spec.is_unpartitioned()) {
    return next(ending);
  }
  return metadata_->data_location(iceberg::partition_path(spec, metadata_->partition_types(spec), partition) + "/" +
                                  next_name(ending));
}

std::string FileNamer::next(std::string_view ending) { return metadata_->data_location(next_name(ending)); }

std::string FileNamer::next_name(std::string_view ending) {
  return fmt::format("00000-0-{}-{:05}{}", uuid_, ++count_, ending);
}

struct ParquetOutput::State {
  const Context& context;
  const ParquetSchema& schema;
  iceberg::DataFile file;
  std::int64_t row_group_bytes;

  std::unique_ptr<io::OutputFile> output;
  std::optional<GatedOutput> gate;
  std::shared_ptr<arrow::io::OutputStream> stream;
  std::shared_ptr<parquet::WriterProperties> properties;
  std::unique_ptr<parquet::ParquetFileWriter> writer;
  /// One for each leaf.
  std::vector<parquet::ArrowWriteContext> scratch;
  /// The row group in progress, if any. Its pages wait in memory, compressed.
  parquet::RowGroupWriter* group = nullptr;
  std::int64_t group_rows = 0;
  /// Parquet's writer cannot append an encoded row group, so once one is copied the footer is built here instead.
  std::unique_ptr<parquet::FileMetaDataBuilder> own_footer;
  parquet::SchemaDescriptor own_columns;
  int groups_in_own_footer = 0;
  /// Set once the file is finished.
  std::shared_ptr<parquet::FileMetaData> footer;

  ~State() {
    // Parquet's writer would complete the file in its destructor. Closing the stream first prevents that.
    if (stream) {
      std::ignore = stream->Close();
    }
  }

  [[nodiscard]] std::int64_t group_bytes() const {
    if (group == nullptr) {
      return 0;
    }
    const auto unflushed = group->estimated_buffered_stats();
    return group->total_compressed_bytes() + group->total_compressed_bytes_written() + unflushed.value_bytes +
           unflushed.dict_bytes;
  }

  /// The caller ensures that the rows fit within the row group's limit on rows.
  void write_to_group(const arrow::RecordBatch& rows) {
    group = group != nullptr ? group : writer->AppendBufferedRowGroup();
    const std::vector<exec::Array>& columns = rows.columns();
    const auto write_leaf = [&](std::size_t i) {
      const Leaf& leaf = schema.leaves[i];
      const LeafValues shredded = shred(leaf, columns[leaf.places[0]]);
      exec::check(group->column(static_cast<int>(i))
                      ->WriteArrow(shredded.definitions.data(), shredded.repetitions.data(), shredded.level_count,
                                   *shredded.values, &scratch[i], !leaf.field().required));
    };
    if (rows.num_rows() >= kRowsWorthSharing) {
      context.pool.for_each(schema.leaves.size(), write_leaf);
    } else {
      for (std::size_t i = 0; i < schema.leaves.size(); ++i) {
        write_leaf(i);
      }
    }
    group_rows += rows.num_rows();
    if (group_rows == context.tuning.row_group_rows || group_bytes() >= row_group_bytes) {
      end_group();
    }
  }

  /// Parquet would copy a giant value three times for bounds that it then finds too long to store. So such rows get
  /// their own row group without statistics. Swapping the properties works because a row group reads them as it starts.
  void write_giant(const arrow::RecordBatch& rows) {
    end_group();
    Builder plain(*properties);
    for (int column = 0; column < writer->num_columns(); ++column) {
      if (const auto* leaf = writer->schema()->Column(column); leaf->physical_type() == parquet::Type::BYTE_ARRAY) {
        plain.disable_statistics(leaf->path())->disable_dictionary(leaf->path());
      }
    }
    const parquet::WriterProperties usual = std::exchange(*properties, *plain.build());
    write_to_group(rows);
    end_group();
    *properties = usual;
  }

  void end_group() {
    if (group != nullptr) {
      std::exchange(group, nullptr)->Close();
      group_rows = 0;
    }
  }

  void describe(const parquet::RowGroupMetaData& row_group, std::optional<std::int64_t> offset) {
    describe_row_group(row_group, offset, groups_in_own_footer++, *properties, *own_footer->AppendRowGroup());
  }

  void take_over_footer() {
    end_group();
    gate->mute();
    writer->Close();
    own_columns.Init(schema.root);
    own_footer = parquet::FileMetaDataBuilder::Make(&own_columns, properties);
    for (int index = 0; index < writer->metadata()->num_row_groups(); ++index) {
      describe(*writer->metadata()->RowGroup(index), std::nullopt);
    }
  }

  void write_footer() {
    group = nullptr;
    if (own_footer) {
      footer = own_footer->Finish();
      parquet::WriteFileMetaData(*footer, as_arrow_output(*output).get());
    } else {
      writer->Close();
      footer = writer->metadata();
    }
  }
};

std::int64_t ParquetOutput::row_group_bytes(const TableMetadata& metadata, FileContent content) {
  return Settings{metadata, content}.positive("row-group-size-bytes", std::int64_t{128} << 20);
}

std::vector<RowGroupRange> ParquetOutput::copyable_groups(const TableMetadata& metadata, const ParquetSchema& schema,
                                                          const RowGroupSource& source) {
  return source.stored_like(
      schema, *writer_properties({metadata, FileContent::Data}, schema, std::vector<bool>(schema.leaves.size())));
}

ParquetOutput::ParquetOutput(const Context& context, const iceberg::Table& table, iceberg::DataFile file,
                             const ParquetSchema& schema, const std::vector<bool>& dictionaries) {
  const Settings settings{*table.metadata, file.content};
  auto properties = writer_properties(settings, schema, dictionaries);
  // Each thread holds a row group, in buffers that grow by doubling.
  const std::int64_t affordable = context.memory.task_bytes() / static_cast<std::int64_t>(context.pool.threads()) / 2;
  const std::int64_t group_bytes =
      std::min(row_group_bytes(*table.metadata, settings.content), std::max(affordable, kSmallestUsefulGroupBytes));
  state_ = std::make_unique<State>(context, schema, std::move(file), group_bytes);
  State& state = *state_;
  try {
    while (state.scratch.size() < schema.leaves.size()) {
      state.scratch.emplace_back(arrow::default_memory_pool(), parquet::default_arrow_writer_properties().get());
    }
    state.output = table.storage->create(state.file.path);
    state.stream = as_arrow_output(state.gate.emplace(*state.output));
    state.properties = properties;
    state.writer = parquet::ParquetFileWriter::Open(state.stream, schema.root, std::move(properties));
  } catch (...) {
    rethrow_for_file(state.file.path, ErrorKind::Internal);
  }
}

ParquetOutput::~ParquetOutput() = default;

void ParquetOutput::write(const exec::Batch& batch) {
  State& state = *state_;
  ensure(!state.own_footer, "rows are written before any row group is copied");
  try {
    for (std::int64_t row = 0; row < batch->num_rows();) {
      const exec::Batch rows = batch->Slice(row, state.context.tuning.row_group_rows - state.group_rows);
      exec::used_bytes(rows) >= kGiantPieceBytes ? state.write_giant(*rows) : state.write_to_group(*rows);
      row += rows->num_rows();
    }
  } catch (const Error&) {
    throw;
  } catch (...) {
    rethrow_for_file(state.file.path, ErrorKind::Internal);
  }
}

void ParquetOutput::end_row_group() {
  try {
    state_->end_group();
  } catch (...) {
    rethrow_for_file(state_->file.path, ErrorKind::Internal);
  }
}

void ParquetOutput::copy(const RowGroupSource& source, int group) {
  State& state = *state_;
  try {
    if (!state.own_footer) {
      state.take_over_footer();
    }
    state.describe(*source.footer()->RowGroup(group), state.output->size());
  } catch (...) {
    rethrow_for_file(state.file.path, ErrorKind::Internal);
  }
  source.copy(group, *state.output);
}

std::int64_t ParquetOutput::size_bytes() const { return state_->output->size() + state_->group_bytes(); }

iceberg::DataFile ParquetOutput::finish() {
  State& state = *state_;
  try {
    state.write_footer();
    state.file.size_bytes = state.output->size();
    state.output->finish();
  } catch (...) {
    rethrow_for_file(state.file.path, ErrorKind::Internal);
  }
  state.file.record_count = state.footer->num_rows();
  for (int group = 0; group < state.footer->num_row_groups(); ++group) {
    state.file.split_offsets.push_back(start_of(*state.footer->RowGroup(group)));
  }
  return state.file;
}

std::vector<std::int64_t> ParquetOutput::leaf_bytes() const {
  const auto& metadata = state_->footer;
  std::vector<std::int64_t> bytes(metadata->num_columns());
  for (int index = 0; index < metadata->num_row_groups(); ++index) {
    const auto group = metadata->RowGroup(index);
    for (int column = 0; column < group->num_columns(); ++column) {
      bytes[column] += group->ColumnChunk(column)->total_compressed_size();
    }
  }
  return bytes;
}

}  // namespace floeline::data
