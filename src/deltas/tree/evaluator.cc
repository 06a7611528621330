#include "deltas/tree/evaluator.h"

#include <algorithm>

#include <arrow/type.h>

#include "base/text.h"
#include "deltas/storage/source_reader.h"
#include "deltas/storage/state_table.h"
#include "exec/reshape.h"

namespace floeline::deltas {
namespace {

/// A layer is merged into the one after it unless it is this many times as large, so n rows take about log n layers.
constexpr std::int64_t kGrowthOfLayers = 2;
constexpr std::size_t kMostLayers = 32;

/// Arrow has fewer types than DuckDB, and an expression's meaning depends on them.
bool survives_arrow(const Column& column) {
  constexpr std::array kSame = {"BIGINT",  "BLOB", "BOOLEAN",   "DATE",        "DOUBLE", "FLOAT",
                                "INTEGER", "TIME", "TIMESTAMP", "TIMESTAMPTZ", "UUID",   "VARCHAR"};
  return column.type.starts_with("DECIMAL") || std::ranges::contains(kSame, column.type);
}

Columns sort_order_of(const Operator& op) {
  constexpr std::size_t kMostSortColumns = 3;
  Columns order = op.stored_key();
  std::erase_if(order, [](const Column& column) { return !column.can_be_looked_up(); });
  order.resize(std::min(order.size(), kMostSortColumns));
  return order;
}

}  // namespace

Size size_of(const Operator& op, StateTable* state) {
  if (op.source() != nullptr) {
    return {.rows = op.source()->size().rows, .bytes = op.source_bytes()};
  }
  Size size;
  if (op.is_stored) {
    for (const StateTable::Layer& layer : state->layers(op)) {
      size = {.rows = size.rows + layer.rows, .bytes = size.bytes + layer.bytes_to_read()};
    }
    return size;
  }
  for (const OperatorPtr& input : op.inputs) {
    const Size part = size_of(*input, state);
    size = {.rows = std::max(size.rows, part.rows), .bytes = size.bytes + part.bytes};
  }
  return size;
}

void Evaluator::rebuild(const Operator& op) {
  const KeptRows kept =
      keep(weighing(kNew, op.rows(*this, {}), op.columns), with_weight(op.columns), sort_order_of(op));
  whole_rows_[&op] = fmt::format("SELECT {} FROM ({})", select_list(op.columns), kept.sql);
  state_->replace_layers(op, 0, kept.rows);
}

void Evaluator::advance(const Operator& op) {
  is_incremental_ = true;
  if (std::string sql = op.delta(*this); !sql.empty()) {
    deltas_[&op].sql = std::move(sql);
  }
  if (op.is_stored || op.reader_count > 1) {
    net_delta(op);
  }
}

void Evaluator::store_delta(const Operator& op, std::int64_t most_bytes) {
  const KeptRows& delta = net_delta(op);
  if (delta.empty()) {
    return;
  }
  const std::vector<StateTable::Layer>& layers = state_->layers(op);
  std::size_t first = layers.size();
  for (std::int64_t rows = delta.count(); first > 0; rows += layers[first].rows) {
    most_bytes -= layers[first - 1].bytes_to_read();
    if (first < kMostLayers && (layers[first - 1].rows > rows * kGrowthOfLayers || most_bytes < 0)) {
      break;
    }
    --first;
  }
  const Columns columns = with_weight(op.columns);
  if (first == layers.size() && delta.count() <= kRowsReadWhole) {
    return state_->replace_layers(op, first, delta.rows);
  }
  const std::string merged = net(union_all({layers_from(first, op, {}), delta.sql}, columns), op.columns);
  state_->replace_layers(op, first, keep(merged, columns, sort_order_of(op)).rows);
}

void Evaluator::merge_layers(const Operator& op) {
  const KeptRows& delta = net_delta(op);
  if (!delta.empty() || state_->layers(op).size() > 1) {
    const Columns columns = with_weight(op.columns);
    const std::string merged = net(union_all({layers_from(0, op, {}), delta.sql}, columns), op.columns);
    state_->replace_layers(op, 0, keep(merged, columns, sort_order_of(op)).rows);
  }
}

std::string Evaluator::rows(const Operator& op, const Keys& keys) {
  if (const auto found = whole_rows_.find(&op); found != whole_rows_.end()) {
    return found->second;
  }
  if (op.is_stored) {
    return state_with(delta(op), op, keys);
  }
  const std::string select = op.rows(*this, keys);
  return keys.empty() && op.reader_count > 1 ? whole_rows_[&op] = keep(select, op.columns).sql : select;
}

std::string Evaluator::unchanged_rows(const Operator& op, const Keys& keys) {
  const KeptRows& delta = net_delta(op);
  if (delta.empty()) {
    return rows(op, keys);
  }
  const std::string gained = weighing(kOld, version_of(kNew, delta.sql, op.columns), op.columns);
  return net_rows(union_all({weighing(kNew, rows(op, keys), op.columns), gained}, with_weight(op.columns)), op.columns);
}

std::string Evaluator::both_versions(const Operator& op, const Keys& keys) {
  const std::string unchanged = unchanged_rows(op, keys);
  return union_all({in_both_versions(unchanged), delta(op)}, with_weight(op.columns));
}

std::string Evaluator::stored_rows(const Operator& op, const Keys& keys) { return state_with("", op, keys); }

std::string Evaluator::state_with(const std::string& delta, const Operator& op, const Keys& keys) {
  // A scan gives other rows too, and might not give the later layer's row that cancels one of them.
  const std::string weighted = having_keys(union_all({layers_from(0, op, keys), delta}, with_weight(op.columns)), keys);
  return delta.empty() && state_->layers(op).size() <= 1 ? version_of(kNew, weighted, op.columns)
                                                         : net_rows(weighted, op.columns);
}

std::string Evaluator::layers_from(std::size_t first, const Operator& op, const Keys& keys) {
  return select_from(state_->read(engine_, op, first, keys), with_weight(op.columns));
}

const KeptRows& Evaluator::net_delta(const Operator& op) {
  static const KeptRows none;
  const auto found = deltas_.find(&op);
  if (found == deltas_.end()) {
    return none;
  }
  KeptRows& delta = found->second;
  if (!delta.rows) {
    delta = keep(net(delta.sql, op.columns), with_weight(op.columns));
  }
  if (delta.empty()) {
    deltas_.erase(found);
    return none;
  }
  return delta;
}

KeptRows Evaluator::keep(const std::string& select, const Columns& columns, const Columns& order) {
  std::vector<Output> outputs = passing_on(columns);
  for (auto& [column, value] : outputs) {
    value = column.is_kept_as_text() ? compose("{}::VARCHAR", column) : value;
  }
  const std::string sql = fmt::format("SELECT {} FROM ({}){}", select_list(outputs), select,
                                      order.empty() ? "" : " ORDER BY " + list_of(order).sql);
  const exec::RowSourcePtr rows = engine_.keep("Querying", engine_.query(session_, sql, std::nullopt));
  return {.sql = select_from(rows, columns), .rows = rows, .columns = columns};
}

std::string Evaluator::bind(const exec::RowSourcePtr& rows, const Columns& columns) {
  arrow::FieldVector fields;
  for (const Column& column : columns) {
    fields.push_back(rows->schema()->field(static_cast<int>(fields.size()))->WithName(column.name()));
  }
  const sql::RelationName name{.name = fmt::format("floeline {}", ++bound_count_)};
  session_.bind(name, exec::rearrange(rows, arrow::schema(fields), exec::leading_columns(fields.size())));
  return name.to_sql();
}

std::string Evaluator::select_from(const exec::RowSourcePtr& rows, const Columns& columns) {
  std::vector<Output> outputs = passing_on(columns);
  for (auto& [column, value] : outputs) {
    if (!survives_arrow(column)) {
      value = column.type == kNullType ? null_like(column) : compose("CAST({} AS {})", column, column.type);
    }
  }
  return fmt::format("SELECT {} FROM {}", select_list(outputs), bind(rows, columns));
}

std::string Evaluator::having_keys(const std::string& rows, const Keys& keys) {
  if (keys.empty()) {
    return rows;
  }
  std::vector<Match> matches;
  for (const Column& column : keys.columns) {
    matches.push_back({column, column, keys.nulls_match});
  }
  return matching(rows, "FROM " + bind(keys.values, keys.columns), matches);
}

}  // namespace floeline::deltas
