#include "deltas/operators/partitioned.h"

#include <algorithm>

#include "base/text.h"
#include "deltas/operators/by_partition.h"
#include "deltas/operators/select.h"

namespace floeline::deltas {
namespace {

class Partitioned final : public ByPartition {
 public:
  Partitioned(OperatorPtr input, Partitioning partitioning)
      : ByPartition(std::move(partitioning.name), columns_of(partitioning.outputs), partitioning.key),
        outputs_(std::move(partitioning.outputs)),
        clauses_(std::move(partitioning.clauses)),
        ties_(std::move(partitioning.ties)) {
    add_input(std::move(input), std::move(partitioning.key));
    is_stored = !partitioning.is_deterministic;
    require_within(needed(), inputs[0]->columns);
  }

  std::string select(const std::vector<std::string>& input_rows) const override {
    return fmt::format("SELECT {} FROM ({}) {}", select_list(outputs_), with_ties(input_rows[0]), clauses_.sql);
  }

  bool absorb(const Expression& condition) override { return push_condition_on(key(), inputs[0], condition); }

  ColumnSet prune(const ColumnSet& wanted) override {
    // One output stays, since it may be the aggregate that makes a single row of them all.
    const Column last = outputs_.back().column;
    std::erase_if(outputs_, [&](const Output& output) {
      return !wanted.contains(output.column) && !std::ranges::contains(key(), output.column) && output.column != last;
    });
    columns = columns_of(outputs_);
    return needed();
  }

  Columns tie_breakers() const override { return ties_ ? inputs[0]->columns : Columns(); }

 private:
  [[nodiscard]] std::string with_ties(const std::string& rows) const {
    if (!ties_) {
      return rows;
    }
    const std::string values = strict_order({.sql = "TRUE"}, tie_breakers());
    return fmt::format("SELECT *, row({}{}) AS {} FROM ({})", values,
                       ties_->numbers_copies ? fmt::format(", row_number() OVER (PARTITION BY {})", values) : "",
                       ties_->column, rows);
  }

  [[nodiscard]] ColumnSet needed() const {
    ColumnSet needed = clauses_.columns;
    for (const Output& output : outputs_) {
      needed.insert_range(output.value.columns);
    }
    if (ties_) {
      needed.erase(ties_->column);
    }
    return needed;
  }

  std::vector<Output> outputs_;
  Expression clauses_;
  std::optional<Partitioning::Ties> ties_;
};

class AsWritten final : public ByPartition {
 public:
  explicit AsWritten(Verbatim verbatim)
      : ByPartition(verbatim.inputs.empty() ? "" : "query as written", verbatim.columns, verbatim.key),
        verbatim_(std::move(verbatim)) {
    for (Verbatim::Input& input : verbatim_.inputs) {
      add_input(std::move(input.rows), input.key);
    }
    is_stored = !inputs.empty();
  }

  std::string select(const std::vector<std::string>& input_rows) const override {
    std::vector<std::string> tables;
    for (const Verbatim::Input& input : verbatim_.inputs) {
      tables.push_back(
          fmt::format("{} AS (SELECT {} FROM ({}))", input.name, input.columns.sql, input_rows[tables.size()]));
    }
    return fmt::format("{}{} SELECT {} FROM ({}) AS t{}", tables.empty() ? "" : "WITH ", join(tables),
                       select_list(columns), verbatim_.select, list_of(verbatim_.columns));
  }

  ColumnSet prune(const ColumnSet& wanted) override {
    ColumnSet kept = wanted;
    kept.insert_range(key());
    keep_only(kept);
    ColumnSet needed;
    for (const Verbatim::Input& input : verbatim_.inputs) {
      needed.insert_range(input.columns.columns);
    }
    return needed;
  }

 private:
  Verbatim verbatim_;
};

}  // namespace

OperatorPtr make_partitioned(OperatorPtr input, Partitioning partitioning) {
  return std::make_shared<Partitioned>(std::move(input), std::move(partitioning));
}

OperatorPtr make_verbatim(Verbatim verbatim) { return std::make_shared<AsWritten>(std::move(verbatim)); }

}  // namespace floeline::deltas
