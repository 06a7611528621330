#pragma once

#include <optional>
#include <string>

#include "base/context.h"
#include "base/error.h"
#include "exec/rows.h"

namespace floeline::sql {

/// A table as a query names it: `videos`, `changes.videos`, or in `floeline sql` a catalog's `raw.videos`.
struct RelationName {
  /// Every part before the last, joined with dots. Empty for a bare name.
  std::string qualifier;
  std::string name;

  [[nodiscard]] std::string to_string() const { return qualifier.empty() ? name : qualifier + "." + name; }
  /// Quoted, for use in SQL.
  [[nodiscard]] std::string to_sql() const;
  /// Whether SQL takes both for one name, as it ignores case.
  [[nodiscard]] bool matches(const RelationName& other) const;
  auto operator<=>(const RelationName&) const = default;
};

/// Quote and escape any text for use in SQL.
std::string quote_identifier(std::string_view name);
std::string quote_literal(std::string_view text);

/// The line of the query that one of DuckDB's errors points at, from 1.
std::optional<std::int64_t> line_of(const Error& error);
/// Whether a query failed for want of memory, as another plan for it may not.
bool is_out_of_memory(const Error& error);

std::string_view duckdb_version();

enum class RowOrder : std::uint8_t {
  /// Sources are scanned on all threads. Only an ORDER BY orders the result.
  Any,
  /// Sources are scanned in order, and rows that pass straight through keep it.
  Arrival,
};

/// A result column as DuckDB's binder sees it.
struct BoundColumn {
  std::string name;
  /// Its SQL type, if values of that type are equal only when their bytes are. Empty for the others, such as floats.
  std::string exact_type;
  /// Its SQL type, whether exact or not. Empty for the few that a cast cannot restore from Arrow, such as enums.
  std::string type;
};

/// An embedded DuckDB over our row sources, within the context's threads, memory share and spill folder. Its time zone
/// is UTC, and it neither installs nor loads extensions. One query runs at a time.
///
/// A query that does not parse or bind is Config, one that fails on a value is Input, and an Error that a source
/// throws arrives as it was. The context's stop request interrupts a query.
class Session {
 public:
  explicit Session(const Context& context);
  ~Session();

  /// Makes `rows` queryable under `name`, in place of what was. Every scan opens it afresh, for the columns it needs.
  /// Columns whose names differ only in case are told apart by a suffix, as DuckDB does.
  void bind(const RelationName& name, exec::RowSourcePtr rows);
  /// What is bound to the name, or null.
  [[nodiscard]] exec::RowSourcePtr source(const RelationName& name) const;
  /// As bind(), for the result of a SELECT over other names.
  void define(const RelationName& name, const std::string& select);

  /// Lets go of every bound source, so that the session can outlive them. Names must be bound again before use.
  void release_sources();

  /// What `now()` and its like give from here on. At first, the time at which the session was opened.
  void set_time(std::int64_t time_ms);
  /// Call it before running text that reads the clock. Making a Query does.
  void fix_clock();
  /// None if no query has read the clock.
  [[nodiscard]] std::optional<std::int64_t> fixed_time() const;

  /// The result's columns, without running the query. They have the types that data/columns/arrow_types.h lists,
  /// wherever one holds the values: sums of integers are decimal(38, 0), enums and JSON are strings. Intervals and
  /// nanosecond times keep their own Arrow type, and the rest, such as BIT, are Unsupported. DuckDB has no fixed-length
  /// binary and no nanosecond timestamp with a zone, so a source's come back as binary and without the zone, with the
  /// same values.
  exec::SchemaPtr describe(const std::string& select);
  std::vector<BoundColumn> bound_columns(const std::string& select);

  /// Calls a SQL function from text to text. It must be deterministic, since recent results are cached.
  std::string call(std::string_view function, std::string_view argument);

  /// The result, streamed in batches of the context's size. It must end, or be destroyed, before the next call.
  exec::BatchStream query(const std::string& select, RowOrder order = RowOrder::Any);

 private:
  struct State;
  /// DuckDB is opened on first use, since that takes longer than all the rest of a small load.
  State& state() const;

  const Context& context_;
  mutable std::unique_ptr<State> state_;
};

}  // namespace floeline::sql
