#include "sql/duckdb/scan_function.h"

#include <algorithm>
#include <cstring>

#include <arrow/array/data.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "base/text.h"
#include "sql/duckdb/column_builder.h"
#include "sql/duckdb/vector_writer.h"

namespace floeline::sql {
namespace {

constexpr const char* kFunctionName = "floeline_rows";

// DuckDB reads the first column even for a query that needs none, such as a count. So the first is a cheap dummy.
constexpr const char* kFiller = "filler";
constexpr int kFillerPlace = -1;

/// One scan of a source, shared by its threads.
struct Scan {
  exec::RowSourcePtr source;
  std::size_t split_count = 0;
  std::vector<int> columns;
  /// For each vector that DuckDB wants, its place in `columns`.
  std::vector<int> places;
  std::atomic<std::size_t> next_split = 0;
};

/// Where one thread is in a scan.
struct Cursor {
  /// DuckDB may destroy the Scan first, and a source must outlive its streams.
  exec::RowSourcePtr source;
  exec::BatchStream stream;
  exec::Batch batch;
  std::int64_t row = 0;
};

template <typename T>
void destroy(void* object) {
  delete static_cast<T*>(object);
}

void check_types(const arrow::RecordBatch& batch, const Scan& scan) {
  const exec::SchemaPtr schema = scan.source->schema();
  ensure(batch.num_columns() == std::ssize(scan.columns), "a source gives the columns asked for");
  for (int i = 0; i < batch.num_columns(); ++i) {
    ensure(batch.column_data(i)->type->Equals(schema->field(scan.columns[i])->type()),
           "a source's batches have its schema's types");
  }
}

/// Moves to a row that has not been read. False at the end of the scan.
bool advance(Cursor& cursor, Scan& scan) {
  while (!cursor.batch || cursor.row == cursor.batch->num_rows()) {
    cursor.row = 0;
    cursor.batch = cursor.stream ? cursor.stream() : nullptr;
    if (cursor.batch) {
      check_types(*cursor.batch, scan);
      continue;
    }
    cursor.stream = nullptr;
    const std::size_t split = scan.next_split++;
    if (split >= scan.split_count) {
      return false;
    }
    cursor.source = scan.source;
    cursor.stream = scan.source->open(split, scan.columns);
  }
  return true;
}

void fill(duckdb_data_chunk chunk, Cursor& cursor, const Scan& scan) {
  const auto count = std::min<std::int64_t>(duckdb_vector_size(), cursor.batch->num_rows() - cursor.row);
  for (std::size_t i = 0; i < scan.places.size(); ++i) {
    duckdb_vector vector = duckdb_data_chunk_get_vector(chunk, i);
    if (scan.places[i] == kFillerPlace) {
      std::memset(duckdb_vector_get_data(vector), 0, count);
    } else {
      write_vector(*cursor.batch->column_data(scan.places[i]), cursor.row, count, vector);
    }
  }
  duckdb_data_chunk_set_size(chunk, count);
  cursor.row += count;
}

}  // namespace

void ScanFunction::register_in(duckdb_connection connection) {
  const Handle<duckdb_table_function, duckdb_destroy_table_function> owner(duckdb_create_table_function());
  duckdb_table_function function = owner.get();
  duckdb_table_function_set_name(function, kFunctionName);
  duckdb_table_function_add_parameter(function, LogicalType(duckdb_create_logical_type(DUCKDB_TYPE_VARCHAR)).get());
  duckdb_table_function_set_extra_info(function, this, nullptr);
  duckdb_table_function_set_bind(function, bind);
  duckdb_table_function_set_init(function, start_scan);
  duckdb_table_function_set_local_init(function, start_thread);
  duckdb_table_function_set_function(function, produce);
  duckdb_table_function_supports_projection_pushdown(function, true);
  ensure(duckdb_register_table_function(connection, function) == DuckDBSuccess, "the scan function registers");
}

std::string ScanFunction::add(const std::string& key, exec::RowSourcePtr rows) {
  const exec::SchemaPtr schema = rows->schema();
  std::vector<std::string> columns;
  for (const auto& field : schema->fields()) {
    const std::string column = fmt::format("c{}", columns.size());
    columns.push_back(field->name().empty() ? column : column + " AS " + quote_identifier(field->name()));
  }
  sources_[key] = std::move(rows);
  return fmt::format("SELECT {} FROM {}({})", columns.empty() ? kFiller : join(columns), kFunctionName,
                     quote_literal(key));
}

void ScanFunction::start_query(RowOrder order) {
  const std::scoped_lock lock(failure_mutex_);
  order_ = order;
  failure_.reset();
}

void ScanFunction::rethrow_failure() {
  const std::scoped_lock lock(failure_mutex_);
  if (failure_) {
    throw Error(*std::exchange(failure_, std::nullopt));
  }
}

const char* ScanFunction::record_failure() {
  const std::scoped_lock lock(failure_mutex_);
  if (!failure_) {
    failure_ = current_error();
  }
  return "A source failed";
}

void ScanFunction::bind(duckdb_bind_info info) {
  auto& self = *static_cast<ScanFunction*>(duckdb_bind_get_extra_info(info));
  try {
    const Handle<duckdb_value, duckdb_destroy_value> key(duckdb_bind_get_parameter(info, 0));
    const auto found = duckdb_is_null_value(key.get()) ? self.sources_.end()
                                                       : self.sources_.find(take_string(duckdb_get_varchar(key.get())));
    if (found == self.sources_.end()) {
      // The session may have served an earlier run, which had a table of that name.
      throw Error(ErrorKind::Config, "The query reads {}, which is not one of its tables",
                  printable(take_string(duckdb_get_varchar(key.get()))));
    }
    const exec::RowSourcePtr& source = found->second;
    const exec::SchemaPtr schema = source->schema();
    duckdb_bind_add_result_column(info, kFiller, LogicalType(duckdb_create_logical_type(DUCKDB_TYPE_BOOLEAN)).get());
    for (int i = 0; i < schema->num_fields(); ++i) {
      try {
        const LogicalType type = to_duckdb_type(*schema->field(i)->type());
        duckdb_bind_add_result_column(info, fmt::format("c{}", i).c_str(), type.get());
      } catch (const Error& error) {
        throw error.at("column " + printable(schema->field(i)->name()));
      }
    }
    duckdb_bind_set_cardinality(info, std::max<std::int64_t>(source->estimated_rows(), 1), false);
    duckdb_bind_set_bind_data(info, new exec::RowSourcePtr(source), destroy<exec::RowSourcePtr>);
  } catch (...) {
    duckdb_bind_set_error(info, self.record_failure());
  }
}

void ScanFunction::start_scan(duckdb_init_info info) {
  auto& self = *static_cast<ScanFunction*>(duckdb_init_get_extra_info(info));
  try {
    auto scan = std::make_unique<Scan>();
    scan->source = *static_cast<exec::RowSourcePtr*>(duckdb_init_get_bind_data(info));
    scan->split_count = scan->source->split_count();
    std::vector<int> place_of(scan->source->schema()->num_fields() + 1, kFillerPlace);
    for (idx_t i = 0; i < duckdb_init_get_column_count(info); ++i) {
      const idx_t column = duckdb_init_get_column_index(info, i);
      if (column > 0 && place_of.at(column) == kFillerPlace) {
        place_of[column] = static_cast<int>(scan->columns.size());
        scan->columns.push_back(static_cast<int>(column - 1));
      }
      scan->places.push_back(place_of[column]);
    }
    const std::size_t threads = self.order_ == RowOrder::Arrival ? 1 : self.context_.pool.threads();
    duckdb_init_set_max_threads(info, std::clamp<std::size_t>(scan->split_count, 1, threads));
    duckdb_init_set_init_data(info, scan.release(), destroy<Scan>);
  } catch (...) {
    duckdb_init_set_error(info, self.record_failure());
  }
}

void ScanFunction::start_thread(duckdb_init_info info) { duckdb_init_set_init_data(info, new Cursor, destroy<Cursor>); }

void ScanFunction::produce(duckdb_function_info info, duckdb_data_chunk chunk) {
  auto& self = *static_cast<ScanFunction*>(duckdb_function_get_extra_info(info));
  auto& scan = *static_cast<Scan*>(duckdb_function_get_init_data(info));
  auto& cursor = *static_cast<Cursor*>(duckdb_function_get_local_init_data(info));
  try {
    if (advance(cursor, scan)) {
      fill(chunk, cursor, scan);
    }
  } catch (...) {
    duckdb_function_set_error(info, self.record_failure());
  }
}

}  // namespace floeline::sql
