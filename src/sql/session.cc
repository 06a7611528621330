#include "sql/session.h"

#include <arrow/array/array_binary.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "base/text.h"
#include "sql/duckdb/column_builder.h"
#include "sql/duckdb/session_clock.h"
#include "sql/duckdb/type_names.h"
#include "sql/duckdb/views.h"

namespace floeline::sql {
namespace {

Statement prepare_select(Database& database, const std::string& select) {
  Statement statement = database.prepare(select);
  if (duckdb_prepared_statement_type(statement.get()) != DUCKDB_STATEMENT_TYPE_SELECT) {
    throw Error(ErrorKind::Config, "The query must be one SELECT");
  }
  if (duckdb_nparams(statement.get()) > 0) {
    throw Error(ErrorKind::Config, "The query cannot have parameters").with_hint("Write the values in its text.");
  }
  return statement;
}

std::string column_name(const Statement& statement, idx_t column) {
  return take_string(duckdb_prepared_statement_column_name(statement.get(), column));
}

LogicalType column_type(const Statement& statement, idx_t column) {
  return LogicalType(duckdb_prepared_statement_column_logical_type(statement.get(), column));
}

/// The columns of a result, on their way to Arrow.
struct ResultColumns {
  explicit ResultColumns(const Statement& statement) {
    arrow::FieldVector fields;
    for (idx_t i = 0; i < duckdb_prepared_statement_column_count(statement.get()); ++i) {
      const std::string name = column_name(statement, i);
      try {
        fields.push_back(arrow::field(name, builders.emplace_back(column_type(statement, i).get()).type()));
      } catch (const Error& error) {
        throw error.at("column " + printable(name));
      }
    }
    schema = arrow::schema(std::move(fields));
  }

  /// Gives the bytes that the batch now holds.
  std::int64_t append(const Chunk& chunk, std::int64_t start, std::int64_t count) {
    std::int64_t bytes = 0;
    for (std::size_t i = 0; i < builders.size(); ++i) {
      builders[i].append(duckdb_data_chunk_get_vector(chunk.get(), i), start, count);
      bytes += builders[i].bytes();
    }
    return bytes;
  }

  exec::Batch finish(std::int64_t rows) {
    arrow::ArrayDataVector arrays;
    for (ColumnBuilder& builder : builders) {
      arrays.push_back(builder.finish());
    }
    return arrow::RecordBatch::Make(schema, rows, std::move(arrays));
  }

  std::vector<ColumnBuilder> builders;
  exec::SchemaPtr schema;
};

class RunningQuery {
 public:
  RunningQuery(Database& database, Statement statement)
      : database_(database),
        statement_(std::move(statement)),
        columns_(statement_),
        watcher_(database.watch()),
        result_(database.start(statement_)) {}
  RunningQuery(const RunningQuery&) = delete;
  RunningQuery& operator=(const RunningQuery&) = delete;
  ~RunningQuery() {
    if (!ended_) {
      database_.cancel();
    }
  }

  [[nodiscard]] bool ended() const { return ended_; }

  exec::Batch next() {
    database_.context().throw_if_stopped();
    const Tuning& tuning = database_.context().tuning;
    std::int64_t rows = 0;
    std::int64_t bytes = 0;
    while (rows < tuning.batch_rows && bytes < tuning.batch_bytes && has_rows()) {
      const std::int64_t count = std::min(chunk_rows_ - row_, tuning.batch_rows - rows);
      bytes = columns_.append(chunk_, row_, count);
      row_ += count;
      rows += count;
    }
    return rows == 0 ? nullptr : columns_.finish(rows);
  }

 private:
  bool has_rows() {
    while (!ended_ && row_ == chunk_rows_) {
      chunk_ = database_.fetch(statement_, result_);
      ended_ = chunk_.get() == nullptr;
      chunk_rows_ = ended_ ? 0 : duckdb_data_chunk_get_size(chunk_.get());
      row_ = 0;
    }
    return !ended_;
  }

  Database& database_;
  Statement statement_;
  ResultColumns columns_;
  std::jthread watcher_;
  Result result_;
  Chunk chunk_;
  std::int64_t chunk_rows_ = 0;
  std::int64_t row_ = 0;
  bool ended_ = false;
};

}  // namespace

std::string_view duckdb_version() { return duckdb_library_version(); }

struct Session::State {
  explicit State(const Context& context) : database(context), views(database), clock(database) {}

  void forget(const RelationName& name) {
    std::erase_if(bound, [&](const auto& entry) { return entry.first.matches(name); });
  }

  /// Planning takes most of a small query's time, and one is often described just before it is run.
  Statement plan(const std::string& select, RowOrder order) {
    const bool is_at_hand = described && described->first == select && order == last_order;
    last_order = order;
    database.set_order(order);
    auto earlier = std::exchange(described, std::nullopt);
    return is_at_hand ? std::move(earlier->second) : prepare_select(database, select);
  }

  Database database;
  Views views;
  SessionClock clock;
  /// The columns of each name that is bound to a source. Its view serves any other source with the same ones.
  std::map<RelationName, exec::SchemaPtr> bound;
  std::map<std::pair<std::string, std::string>, std::string> answers;
  /// Dropped by whatever could change its meaning.
  std::optional<std::pair<std::string, Statement>> described;
  RowOrder last_order = RowOrder::Any;
};

Session::Session(const Context& context) : context_(context) {}

Session::State& Session::state() const {
  if (!state_) {
    state_ = std::make_unique<State>(context_);
  }
  return *state_;
}

Session::~Session() = default;

void Session::bind(const RelationName& name, exec::RowSourcePtr rows) {
  state().described.reset();
  const exec::SchemaPtr schema = rows->schema();
  const std::string select = state().database.scans().add(to_lower(name.to_sql()), std::move(rows));
  if (const auto found = state().bound.find(name); found == state().bound.end() || !found->second->Equals(*schema)) {
    state().forget(name);
    state().views.create(name, select);
    state().bound[name] = schema;
  }
}

exec::RowSourcePtr Session::source(const RelationName& name) const {
  return state().database.scans().find(to_lower(name.to_sql()));
}

void Session::define(const RelationName& name, const std::string& select) {
  state().described.reset();
  state().forget(name);
  try {
    state().views.create(name, select);
  } catch (const Error&) {
    // If the mistake is in the SELECT, this reports it without our CREATE VIEW around it.
    prepare_select(state().database, select);
    throw;
  }
  state().database.scans().remove(to_lower(name.to_sql()));
}

void Session::release_sources() {
  if (state_) {
    state_->described.reset();
    state_->database.scans().clear();
  }
}

void Session::set_time(std::int64_t time_ms) {
  state().described.reset();
  state().clock.set(time_ms);
}

void Session::fix_clock() {
  state().described.reset();
  state().clock.install();
}

std::optional<std::int64_t> Session::fixed_time() const { return state().clock.time_ms(); }

exec::SchemaPtr Session::describe(const std::string& select) {
  return ResultColumns(state().described.emplace(select, prepare_select(state().database, select)).second).schema;
}

std::vector<BoundColumn> Session::bound_columns(const std::string& select) {
  const Statement statement = prepare_select(state().database, select);
  std::vector<BoundColumn> columns;
  for (idx_t i = 0; i < duckdb_prepared_statement_column_count(statement.get()); ++i) {
    const LogicalType type = column_type(statement, i);
    columns.push_back({column_name(statement, i), exact_type_name(type.get()), type_name(type.get())});
  }
  return columns;
}

std::string Session::call(std::string_view function, std::string_view argument) {
  constexpr std::size_t kMostAnswers = 64;
  const std::pair<std::string, std::string> question(function, argument);
  if (const auto found = state().answers.find(question); found != state().answers.end()) {
    return found->second;
  }
  if (state().answers.size() >= kMostAnswers) {
    state().answers.clear();
  }
  return state().answers.emplace(question, state().database.call(question.first, argument)).first->second;
}

exec::BatchStream Session::query(const std::string& select, RowOrder order) {
  Database& database = state().database;
  database.context().throw_if_stopped();
  return [running = std::make_unique<RunningQuery>(database, state().plan(select, order))]() mutable {
    // Held here, so that the query is gone as soon as it ends or fails.
    std::unique_ptr<RunningQuery> query = std::move(running);
    exec::Batch batch = query ? query->next() : nullptr;
    if (batch && !query->ended()) {
      running = std::move(query);
    }
    return batch;
  };
}

}  // namespace floeline::sql
