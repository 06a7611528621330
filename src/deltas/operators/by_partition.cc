#include "deltas/operators/by_partition.h"

#include <algorithm>

#include "deltas/tree/evaluator.h"

namespace floeline::deltas {
namespace {

/// The keys of the partitions that changed. With no columns, they all did.
struct Touched {
  KeptRows kept;

  [[nodiscard]] Keys keys(const std::vector<Match>& matches) const { return kept.rows ? kept.keys(matches) : Keys{}; }
  [[nodiscard]] std::string only(const std::string& rows, const std::vector<Match>& matches) const {
    return kept.rows && !matches.empty() ? matching(rows, kept.sql, matches) : rows;
  }
};

}  // namespace

std::string ByPartition::rows(Evaluator& evaluator, const Keys& keys) const {
  const Keys of_partitions = keys.within(key_);
  if (of_partitions.empty()) {
    return Operator::rows(evaluator, {});
  }
  return select({evaluator.having_keys(evaluator.rows(*inputs[0], of_partitions), of_partitions)});
}

std::string ByPartition::delta(Evaluator& evaluator) const {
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

std::vector<Read> ByPartition::reads(const HasChanged& has_changed) const {
  std::vector<Read> reads = is_stored ? std::vector<Read>{{this}} : std::vector<Read>{};
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    reads.push_back({inputs[i].get(), /*is_whole=*/!is_confined(has_changed) || input_keys_[i].empty()});
  }
  return reads;
}

Description ByPartition::describe() const {
  return {name_, key_.empty() ? "all of its input again" : "the partitions that changed, again"};
}

void ByPartition::add_input(OperatorPtr input, Columns key) {
  inputs.push_back(std::move(input));
  input_keys_.push_back(std::move(key));
}

bool ByPartition::is_confined(const HasChanged& has_changed) const {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (input_keys_[i].empty() && has_changed(*inputs[i])) {
      return false;
    }
  }
  return true;
}

std::vector<Match> ByPartition::matches_of(std::size_t input) const {
  std::vector<Match> matches;
  for (const Column& column : input_keys_[input]) {
    matches.push_back({column, key_[matches.size()], /*nulls_match=*/true});
  }
  return matches;
}

KeptRows ByPartition::touched_keys(Evaluator& evaluator) const {
  std::vector<std::string> selects;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    std::vector<Output> outputs;
    for (const Match& match : matches_of(i)) {
      outputs.push_back({match.right, compose("CAST({} AS {})", match.left, match.right.type)});
    }
    if (evaluator.has_delta(*inputs[i])) {
      selects.push_back(fmt::format("SELECT DISTINCT {} FROM ({})", select_list(outputs), evaluator.delta(*inputs[i])));
    }
  }
  return evaluator.keep(union_all(selects, key_), key_);
}

}  // namespace floeline::deltas
