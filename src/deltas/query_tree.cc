#include "deltas/query_tree.h"

#include <algorithm>
#include <ranges>

#include <arrow/type.h>

#include "base/hash.h"
#include "base/text.h"
#include "deltas/binding/binder.h"
#include "deltas/binding/ties.h"
#include "sql/syntax/functions.h"
#include "sql/syntax/syntax.h"

namespace floeline::deltas {
namespace {

/// A stamp must not differ between the run that adds a row and the one that removes it, so it is this until the end.
constexpr std::string_view kUnstamped = "0001-02-03 04:05:06.789012+00";

void hold_back_stamps(Json& root) {
  sql::rewrite(root, [](Json& node) {
    if (sql::reads_time(node)) {
      replace_node(node, {{"class", "CAST"},
                          {"type", "OPERATOR_CAST"},
                          {"try_cast", false},
                          {"cast_type", {{"id", "TIMESTAMP WITH TIME ZONE"}}},
                          {"child", sql::text_constant(kUnstamped)}});
    }
  });
}

void visit_inputs_first(const OperatorPtr& op, std::set<Operator*>& seen, const std::function<void(Operator&)>& visit) {
  if (seen.insert(op.get()).second) {
    for (const OperatorPtr& input : op->inputs) {
      visit_inputs_first(input, seen, visit);
    }
    visit(*op);
  }
}

std::vector<Operator*> inputs_first(const OperatorPtr& root) {
  std::set<Operator*> seen;
  std::vector<Operator*> order;
  visit_inputs_first(root, seen, [&](Operator& op) { order.push_back(&op); });
  return order;
}

}  // namespace

QueryTree::QueryTree(sql::Session& session, const Definition& definition) {
  for (const sources::VersionedInput* input : definition.sources) {
    sources_.emplace_back(*input, definition.query.filter_on(input->relation(), input->schema()));
  }
  Json root = sql::without_layout(definition.query.tree()["node"]);
  if (sql::contains(root,
                    [](const Json& node) { return sql::class_of(node) == "COLLATE" || sql::has(node, "collation"); })) {
    refuse("it has a collation");
  }
  breaks_ties_ = choose_among_values(root);
  number_nodes(root);
  Json as_written = root;
  if (definition.has_stamps) {
    hold_back_stamps(root);
  }

  Binder binder(session, sources_);
  const BoundQuery query = binder.bind_root(root);
  root_ = query.rows;
  for (const Column& column : query.columns) {
    result_.push_back(definition.has_stamps && column.type == "TIMESTAMPTZ"
                          ? compose("CASE WHEN {0} = '{1}' THEN now() ELSE {0} END", column, kUnstamped)
                          : expression_of(column));
  }
  number_operators();
  for (Operator* op : inputs_first(root_) | std::views::reverse) {
    op->push_conditions();
  }
  number_operators();
  prune();
  breaks_ties_ |= binder.has_chosen_row ||
                  std::ranges::any_of(operators_, [](const Operator* op) { return !op->tie_breakers().empty(); });
  if (breaks_ties_ || !binder.ties.empty()) {
    break_ties(as_written, binder.ties);
    without_ties_ = std::make_unique<Json>(std::move(as_written));
  }
  check_types(session, *definition.result_schema);
}

QueryTree::~QueryTree() = default;

void QueryTree::number_operators() {
  operators_.clear();
  for (Operator* op : inputs_first(root_)) {
    operators_.push_back(op);
    op->number = static_cast<int>(operators_.size());
    op->reader_count = 0;
    for (const OperatorPtr& input : op->inputs) {
      ++input->reader_count;
    }
  }
}

void QueryTree::prune() {
  std::map<const Operator*, ColumnSet> wanted;
  for (const Expression& column : result_) {
    wanted[root_.get()].insert_range(column.columns);
  }
  for (Operator* op : inputs_first(root_) | std::views::reverse) {
    const ColumnSet needed = op->prune(wanted[op]);
    if (std::ranges::contains(op->columns, "", &Column::type)) {
      refuse("a value has a type that cannot be passed between queries, such as an enum");
    }
    for (const OperatorPtr& input : op->inputs) {
      for (const Column& column : input->columns) {
        if (needed.contains(column)) {
          wanted[input.get()].insert(column);
        }
      }
    }
  }
}

/// DuckDB has bound the query as it was written, so this checks the binder's work.
void QueryTree::check_types(sql::Session& session, const arrow::Schema& expected) const {
  std::vector<Output> nulls;
  for (const Column& column : root_->columns) {
    nulls.push_back({column, null_like(column)});
  }
  const exec::SchemaPtr found = session.describe(result_of("SELECT " + select_list(nulls)));
  if (!std::ranges::equal(found->fields(), expected.fields(),
                          [](const auto& one, const auto& other) { return one->type()->Equals(other->type()); })) {
    refuse("its operators would give other types than it does");
  }
}

bool QueryTree::stores_rows() const { return std::ranges::any_of(operators_, &Operator::is_stored); }

std::string QueryTree::shape() const {
  // Another release of DuckDB may give a removed row another value than it had when it was added.
  std::string text(sql::duckdb_version());
  for (const Operator* op : operators_) {
    std::vector<std::string> inputs;
    for (const OperatorPtr& input : op->inputs) {
      inputs.push_back(std::to_string(input->number));
    }
    text += fmt::format("\n{} {}", op->is_stored, op->select(inputs));
    for (const Column& column : op->columns) {
      text += " " + column.type;
    }
  }
  return fingerprint(text).hex().substr(0, 16);
}

std::string QueryTree::result_of(const std::string& rows) const {
  std::vector<std::string> items;
  for (const Expression& column : result_) {
    items.push_back(fmt::format("{} AS result_{}", column, items.size()));
  }
  return fmt::format("SELECT {} FROM ({})", join(items), rows);
}

std::optional<std::string> QueryTree::without_ties(sql::Session& session) const {
  if (!without_ties_) {
    return std::nullopt;
  }
  // Text is better where it can be had, since sums of floats can be found in it.
  const auto texts = sql::selects_to_sql(session, std::vector<Json>(1, *without_ties_));
  return texts ? texts->front() : sql::select_from_tree(*without_ties_);
}

}  // namespace floeline::deltas
