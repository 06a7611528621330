#include "deltas/operators/partitioned.h"

#include <algorithm>

#include "base/text.h"
#include "deltas/operators/select.h"
#include "deltas/tree/evaluator.h"

namespace floeline::deltas {
namespace {

class ByPartition : public Operator {
 public:
  std::string rows(Evaluator& evaluator, const Keys& keys) const override {
    const Keys of_partitions = keys.within(key_);
    if (of_partitions.empty()) {
      return Operator::rows(evaluator, {});
    }
    return select({evaluator.having_keys(evaluator.rows(*inputs[0], of_partitions), of_partitions)});
  }

  std::string delta(Evaluator& evaluator) const override {
    const auto has_changed = [&](const Operator& input) { return !evaluator.net_delta(input).empty(); };
    if (std::ranges::none_of(inputs, [&](const OperatorPtr& input) { return has_changed(*input); })) {
      return "";
    }
    const Touched touched{is_confined(has_changed) ? touched_keys(evaluator) : KeptRows{}};
    std::string before;
    std::string after;
    if (is_stored) {
      std::vector<std::string> input_rows;
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        const std::vector<Match> matches = matches_of(i);
        input_rows.push_back(touched.only(evaluator.rows(*inputs[i], touched.keys(matches)), matches));
      }
      const std::vector<Match> own = same_values(key_);
      before = touched.only(evaluator.stored_rows(*this, touched.keys(own)), own);
      after = touched.only(select(input_rows), own);
    } else {
      const Operator& input = *inputs[0];
      const std::string both = touched.only(evaluator.both_versions(input, touched.keys(matches_of(0))), matches_of(0));
      const std::string kept = evaluator.keep(both, with_weight(input.columns)).sql;
      before = select({version_of(kOld, kept, input.columns)});
      after = select({version_of(kNew, kept, input.columns)});
    }
    return union_all({weighing(kOld, before, columns), weighing(kNew, after, columns)}, with_weight(columns));
  }

  std::vector<Read> reads(const HasChanged& has_changed) const override {
    std::vector<Read> reads = is_stored ? std::vector<Read>{{this}} : std::vector<Read>{};
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      reads.push_back({inputs[i].get(), /*is_whole=*/!is_confined(has_changed) || input_keys_[i].empty()});
    }
    return reads;
  }

  Columns stored_key() const override { return key_; }
  bool reruns_partitions() const override { return true; }

  Description describe() const override {
    return {name_, key_.empty() ? "all of its input again" : "the partitions that changed, again"};
  }

 protected:
  ByPartition(std::string name, Columns columns, Columns key)
      : Operator({}, std::move(columns)), name_(std::move(name)), key_(std::move(key)) {}

  void add_input(OperatorPtr input, Columns key) {
    inputs.push_back(std::move(input));
    input_keys_.push_back(std::move(key));
  }

  [[nodiscard]] const Columns& key() const { return key_; }

 private:
  /// The keys of the partitions that changed. With no columns, they all did.
  struct Touched {
    KeptRows kept;

    [[nodiscard]] Keys keys(const std::vector<Match>& matches) const { return kept.rows ? kept.keys(matches) : Keys{}; }
    [[nodiscard]] std::string only(const std::string& rows, const std::vector<Match>& matches) const {
      return kept.rows && !matches.empty() ? matching(rows, kept.sql, matches) : rows;
    }
  };

  [[nodiscard]] bool is_confined(const HasChanged& has_changed) const {
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (input_keys_[i].empty() && has_changed(*inputs[i])) {
        return false;
      }
    }
    return true;
  }

  [[nodiscard]] std::vector<Match> matches_of(std::size_t input) const {
    std::vector<Match> matches;
    for (const Column& column : input_keys_[input]) {
      matches.push_back({column, key_[matches.size()], /*nulls_match=*/true});
    }
    return matches;
  }

  KeptRows touched_keys(Evaluator& evaluator) const {
    std::vector<std::string> selects;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      std::vector<Output> outputs;
      for (const Match& match : matches_of(i)) {
        outputs.push_back({match.right, compose("CAST({} AS {})", match.left, match.right.type)});
      }
      if (evaluator.has_delta(*inputs[i])) {
        selects.push_back(
            fmt::format("SELECT DISTINCT {} FROM ({})", select_list(outputs), evaluator.delta(*inputs[i])));
      }
    }
    return evaluator.keep(union_all(selects, key_), key_);
  }

  std::string name_;
  Columns key_;
  std::vector<Columns> input_keys_;
};

class Partitioned final : public ByPartition {
 public:
  Partitioned(OperatorPtr input, Partitioning partitioning)
      : ByPartition(std::move(partitioning.name), columns_of(partitioning.outputs), partitioning.key),
        outputs_(std::move(partitioning.outputs)),
        clauses_(std::move(partitioning.clauses)) {
    add_input(std::move(input), std::move(partitioning.key));
    is_stored = !partitioning.is_deterministic;
    require_within(needed(), inputs[0]->columns);
  }

  std::string select(const std::vector<std::string>& input_rows) const override {
    return fmt::format("SELECT {} FROM ({}) {}", select_list(outputs_), input_rows[0], clauses_.sql);
  }

  bool absorb(const Expression& condition) override {
    const bool is_on_key = !condition.columns.empty() && is_within(condition.columns, key()) &&
                           std::ranges::all_of(condition.columns, &Column::is_exact);
    if (is_on_key) {
      push_condition(inputs[0], condition);
    }
    return is_on_key;
  }

  ColumnSet prune(const ColumnSet& wanted) override {
    // One output stays, since it may be the aggregate that makes a single row of them all.
    const Column last = outputs_.back().column;
    std::erase_if(outputs_, [&](const Output& output) {
      return !wanted.contains(output.column) && !std::ranges::contains(key(), output.column) && output.column != last;
    });
    columns = columns_of(outputs_);
    return needed();
  }

 private:
  [[nodiscard]] ColumnSet needed() const {
    ColumnSet needed = clauses_.columns;
    for (const Output& output : outputs_) {
      needed.insert_range(output.value.columns);
    }
    return needed;
  }

  std::vector<Output> outputs_;
  Expression clauses_;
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
