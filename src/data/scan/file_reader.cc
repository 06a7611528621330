#include "data/scan/file_reader.h"

#include <algorithm>
#include <numeric>

#include <arrow/record_batch.h>

#include "base/text.h"
#include "data/columns/arrow_types.h"
#include "data/columns/projection.h"
#include "data/parquet/parquet_errors.h"
#include "exec/batch_ops.h"

namespace floeline::data {
namespace {

using iceberg::DataFile;
using iceberg::Field;
using iceberg::FieldId;

/// What the streams of one reader share.
struct TableView {
  const Context& context;
  iceberg::Table table;
  iceberg::Schema schema;
  iceberg::NameMapping mapping;
  FooterCache footers{context.pool.threads()};
  std::atomic<bool> warned_of_size = false;
};

Constants constants_of(const DataFile& file, const iceberg::TableMetadata& metadata) {
  Constants constants = {{iceberg::kFilePathId, file.path}};
  if (!file.partition.empty()) {
    const iceberg::PartitionSpec& spec = metadata.spec(file.spec_id);
    for (std::size_t i = 0; i < std::min(spec.fields.size(), file.partition.size()); ++i) {
      if (spec.fields[i].transform.kind == iceberg::Transform::Kind::Identity) {
        constants.emplace(spec.fields[i].source_id, file.partition[i]);
      }
    }
  }
  return constants;
}

/// Throws if a delete file lacks a column that it needs. Reading it as NULL would delete the wrong rows.
void check_delete_columns(const DataFile& file, const std::vector<StoredField>& stored, const Constants& constants) {
  const std::vector<FieldId> position_ids = {iceberg::kDeleteFilePathId, iceberg::kDeletePositionId};
  for (const FieldId id : file.content == iceberg::FileContent::PositionDeletes ? position_ids : file.equality_ids) {
    if (find_stored(stored, id) == nullptr && !constants.contains(id)) {
      throw Error(ErrorKind::Corrupt, "The delete file lacks the column with field id {}", id);
    }
  }
}

/// Fills the NULLs of a row lineage column with the inherited value, `base + step * position`.
exec::Array inherit(const exec::Array& stored, const exec::Array& positions, std::int64_t base, std::int64_t step) {
  if (stored->null_count() == 0) {
    return stored;
  }
  const auto own = exec::int64_values(stored);
  const auto position = exec::int64_values(positions);
  std::vector<std::int64_t> values(own.size());
  for (std::int64_t i = 0; i < std::ssize(values); ++i) {
    values[i] = stored->IsValid(i) ? own[i] : base + step * position[i];
  }
  return exec::int64_array(std::move(values));
}

class FileStream {
 public:
  FileStream(TableView& view, DataFile file, std::vector<Field> columns, RowSelection selection)
      : view_(view), file_(std::move(file)), columns_(std::move(columns)), selection_(std::move(selection)) {}

  exec::Batch next() {
    try {
      if (!schema_) {
        open();
      }
      while (stored_) {
        view_.context.throw_if_stopped();
        std::optional<StoredRows> rows = stored_->next();
        if (!rows) {
          stored_.reset();
        } else if (exec::Batch batch = to_batch(std::move(*rows))) {
          return batch;
        }
      }
      return nullptr;
    } catch (...) {
      rethrow_for_file(file_.path, ErrorKind::Corrupt);
    }
  }

 private:
  void open() {
    if (file_.format != iceberg::FileFormat::Parquet && file_.format != iceberg::FileFormat::Avro) {
      throw Error(ErrorKind::Unsupported, "Floeline reads rows from Parquet and Avro files, not from {}",
                  file_.format == iceberg::FileFormat::Orc ? "ORC" : "Puffin")
          .with_hint("Rewrite the table's files as Parquet.");
    }
    if (file_.key_metadata && !file_.key_metadata->empty()) {
      throw Error(ErrorKind::Unsupported, "The file is encrypted");
    }
    std::shared_ptr<io::InputFile> input = view_.table.storage->open(file_.path);
    const std::int64_t size_bytes = input->size();
    stored_ = file_.format == iceberg::FileFormat::Parquet
                  ? open_parquet(view_.context, std::move(input), *view_.footers.slot_of(file_.path), view_.schema,
                                 selection_)
                  : open_avro(view_.context, std::move(input), file_.record_count, selection_);
    if (size_bytes != file_.size_bytes && !view_.warned_of_size.exchange(true)) {
      view_.context.events.warn("{} has {}, but table {} records {}. It is read as it is.", printable(file_.path, 4096),
                                format_count(size_bytes, "byte"), view_.table.name, format_count(file_.size_bytes));
    }
    const Constants constants = constants_of(file_, *view_.table.metadata);
    apply_name_mapping(stored_->fields, view_.mapping, constants);
    if (file_.content != iceberg::FileContent::Data) {
      check_delete_columns(file_, stored_->fields, constants);
    }
    projection_.emplace(stored_->fields, columns_, constants);
    schema_ = to_arrow(columns_);
  }

  void leave_out_unselected(StoredRows& rows) const {
    rows.positions = selected_positions(selection_, rows.first_position, rows.first_position + rows.length);
    if (!rows.positions) {
      return;
    }
    std::vector<std::int32_t> indices(rows.positions->size());
    std::ranges::transform(*rows.positions, indices.begin(), [&](std::int64_t position) {
      return static_cast<std::int32_t>(position - rows.first_position);
    });
    for (exec::Array& column : rows.columns) {
      column = exec::take(column, indices);
    }
  }

  /// Null if none of the rows is selected.
  exec::Batch to_batch(StoredRows rows) {
    if (!rows.positions) {
      leave_out_unselected(rows);
    }
    exec::Array positions;
    if (rows.positions) {
      if (rows.positions->empty()) {
        return nullptr;
      }
      rows.length = std::ssize(*rows.positions);
      positions = exec::int64_array(std::move(*rows.positions));
    }
    const auto row_positions = [&] {
      positions = positions ? positions : exec::counting_array(rows.first_position, rows.length);
      return positions;
    };

    std::vector<exec::Array> arrays = projection_->apply(rows.columns, rows.length);
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      const FieldId id = columns_[i].id;
      if (id == iceberg::kPositionId) {
        arrays[i] = row_positions();
      } else if (id == iceberg::kRowIdId && file_.first_row_id) {
        arrays[i] = inherit(arrays[i], row_positions(), *file_.first_row_id, 1);
      } else if (id == iceberg::kLastUpdatedSequenceNumberId && file_.first_row_id) {
        arrays[i] = inherit(arrays[i], row_positions(), file_.data_sequence_number, 0);
      }
    }
    return arrow::RecordBatch::Make(schema_, rows.length, std::move(arrays));
  }

  TableView& view_;
  DataFile file_;
  std::vector<Field> columns_;
  RowSelection selection_;

  /// Set once the file is open.
  exec::SchemaPtr schema_;
  /// Released at the end, which closes the file.
  std::unique_ptr<StoredFile> stored_;
  std::optional<Projection> projection_;
};

}  // namespace

std::optional<std::vector<std::int64_t>> selected_positions(const RowSelection& selection, std::int64_t begin,
                                                            std::int64_t end) {
  const bool wants_all = !selection.only || selection.only->count_between(begin, end) == end - begin;
  const auto excluded = selection.except ? selection.except->between(begin, end) : std::vector<std::int64_t>();
  if (wants_all && excluded.empty()) {
    return std::nullopt;
  }
  auto positions = wants_all ? std::vector<std::int64_t>(end - begin) : selection.only->between(begin, end);
  if (wants_all) {
    std::ranges::iota(positions, begin);
  }
  if (excluded.empty()) {
    return positions;
  }
  auto next_excluded = excluded.begin();
  std::size_t kept = 0;
  for (const std::int64_t position : positions) {
    while (next_excluded != excluded.end() && *next_excluded < position) {
      ++next_excluded;
    }
    if (next_excluded == excluded.end() || *next_excluded != position) {
      positions[kept++] = position;
    }
  }
  positions.resize(kept);
  return positions;
}

struct FileReader::State {
  TableView view;
};

FileReader::FileReader(const Context& context, iceberg::Table table, iceberg::Schema schema)
    : state_(new State{{context, std::move(table), std::move(schema)}}) {
  state_->view.mapping = iceberg::name_mapping_of(*state_->view.table.metadata);
}

FileReader::~FileReader() = default;

exec::BatchStream FileReader::read(const DataFile& file, std::vector<Field> columns, RowSelection selection) const {
  ensure(selection.part >= 0 && selection.part < selection.part_count, "the part is one of the file's");
  return [stream = std::make_unique<FileStream>(state_->view, file, std::move(columns), std::move(selection))] {
    return stream->next();
  };
}

}  // namespace floeline::data
