#include "sql/analysis/prover.h"

#include <algorithm>

#include "base/text.h"
#include "sql/syntax/functions.h"

namespace floeline::sql {
namespace {

/// Each query is bound by DuckDB, and a CTE is proved again wherever it is read.
constexpr int kStepsPerQuery = 1000;

constexpr Obstacle kUnknownShape{
    "{} is read through a recursive CTE, a PIVOT or another shape that has no rule",
    "Read it through joins, GROUP BY and subqueries, or move that step to its own target."};
constexpr Obstacle kLimit{
    "LIMIT or OFFSET makes each row depend on all of {}",
    "Drop it, or keep the first rows of each key with QUALIFY row_number() OVER (PARTITION BY ...)."};
constexpr Obstacle kGroupingSets{"ROLLUP, CUBE and GROUPING SETS add up rows of {} across keys",
                                 "Use a plain GROUP BY, and compute the totals in another target."};
constexpr Obstacle kGlobalAggregate{"An aggregate without GROUP BY depends on all of {}", "Group by a column of {}."};
constexpr Obstacle kGroupKeys{"No GROUP BY key is an exact value from {} or joined to one",
                              "Group by a column of {} too, other than a float, an interval or a nested value."};
constexpr Obstacle kWindow{"The windows have no PARTITION BY key from {} in common",
                           "Partition every window by the same column of {}."};
constexpr Obstacle kDistinct{"No DISTINCT key is an exact value from {} or joined to one",
                             "Add a column of {} to the DISTINCT."};
constexpr Obstacle kSubquery{"A subquery reads {} without an equality that ties it to the outer row",
                             "Correlate it on columns of one type, and write NOT EXISTS in place of NOT IN."};
constexpr Obstacle kNotSelected{"No result column is an exact value that tells which rows of {} it came from",
                                "Select the key by which {} is grouped, partitioned or joined."};
constexpr Obstacle kSetTypes{"A set operation changes the type of every column that comes from {}",
                             "Cast the key to the same type in every branch."};

void add_if_known(std::vector<Term>& terms, std::optional<Term> term) {
  if (term) {
    terms.push_back(std::move(*term));
  }
}

std::vector<Term> terms_of_items(const Frame& frame) {
  std::vector<Term> terms;
  for (const Item& item : frame.items) {
    add_if_known(terms, term_of(item, frame));
  }
  return terms;
}

/// The keys of a GROUP BY or DISTINCT ON, where a number means an item. Leaving a key out is always safe.
std::vector<Term> key_terms(const Json& keys, const Frame& frame, Precedence precedence) {
  const auto numbered = std::ranges::find(frame.items, true, &Item::expands) - frame.items.begin();
  std::vector<Term> terms;
  for (const Json& key : keys) {
    const Json& constant = member(key, "value");
    if (text_of(member(constant, "type"), "id") != "INTEGER") {
      add_if_known(terms, term_of(key, frame, precedence));
    } else if (const auto ordinal = constant.value("value", std::int64_t{0}); ordinal >= 1 && ordinal <= numbered) {
      add_if_known(terms, term_of(frame.items[ordinal - 1], frame));
    }
  }
  return terms;
}

/// The select list's item for each result column, or null where that is uncertain.
std::vector<const Item*> align(const std::vector<Item>& items, const std::vector<BoundColumn>& columns) {
  const std::size_t before = std::ranges::find(items, true, &Item::expands) - items.begin();
  const std::size_t after = std::ranges::find(items.rbegin(), items.rend(), true, &Item::expands) - items.rbegin();
  std::vector<const Item*> aligned(columns.size());
  if (before == items.size() ? items.size() != columns.size() : before + after > columns.size()) {
    return aligned;
  }
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const std::size_t from_end = columns.size() - i;
    aligned[i] = i < before ? &items[i] : from_end <= after ? &items[items.size() - from_end] : nullptr;
    // A check of our expansion against DuckDB's, which adds a suffix to repeated names.
    if (aligned[i] != nullptr && !to_lower(columns[i].name).starts_with(to_lower(aligned[i]->name))) {
      return std::vector<const Item*>(columns.size());
    }
  }
  return aligned;
}

bool is_tied(const Prover::Proof& proof, int use) {
  return proof.correlated.ties_use(use) || std::ranges::any_of(proof.outputs, [&](const Prover::Output& output) {
           return std::ranges::contains(output.ties, use, &Tie::use);
         });
}

bool all_tied(const Prover::Proof& proof) {
  return std::ranges::all_of(proof.uses, [&](int use) { return is_tied(proof, use); });
}

}  // namespace

Prover::Proof Prover::prove(const Json& node, const Frame* outer) {
  return prove(node, bind_query(session_, node, outer), outer);
}

Prover::Proof Prover::prove(const Json& node, const std::vector<BoundColumn>& columns, const Frame* outer) {
  context_.spend(kStepsPerQuery);
  if (uses_.count_in(node) > 0 && type_of(node) == "SELECT_NODE") {
    return prove_select(node, columns, enter_ctes(node, outer));
  }
  if (uses_.count_in(node) > 0 && type_of(node) == "SET_OPERATION_NODE") {
    return prove_set_operation(node, columns, enter_ctes(node, outer));
  }
  return opaque(node, columns);
}

Prover::Proof Prover::opaque(const Json& node, const std::vector<BoundColumn>& columns) {
  Proof proof{.correlated = Facts(context_)};
  for (const BoundColumn& column : columns) {
    proof.outputs.push_back({column});
  }
  if (uses_.count_in(node) > 0) {
    proof.uses.insert(next_use_++);
    combines_rows_ = true;
    note(kUnknownShape);
  }
  return proof;
}

const Frame* Prover::enter_ctes(const Json& node, const Frame* outer) {
  const Frame* frame = outer;
  std::vector<const Json*> visible;
  for (const Json& entry : member(member(node, "cte_map"), "map")) {
    cte_frames_[&entry["value"]] = frame;
    visible.push_back(&entry);
    frame = &frames_.emplace_back(Frame{.outer = outer, .ctes = visible});
  }
  return frame;
}

Prover::Proof Prover::prove_set_operation(const Json& node, const std::vector<BoundColumn>& columns,
                                          const Frame* outer) {
  const Json& modifiers = node["modifiers"];
  if (std::ranges::any_of(modifiers, [](const Json& modifier) { return type_of(modifier) != "ORDER_MODIFIER"; })) {
    note(kLimit);
    return opaque(node, columns);
  }
  if (uses_.count_in(modifiers) > 0 || !has(node, "left") || !has(node, "right")) {
    return opaque(node, columns);
  }
  combines_rows_ = true;
  const bool by_name = text_of(node, "setop_type") == "UNION_BY_NAME";
  Proof proof = opaque({}, columns);
  for (const char* side : {"left", "right"}) {
    if (uses_.count_in(node[side]) == 0) {
      continue;
    }
    const Proof branch = prove(node[side], outer);
    for (std::size_t i = 0; i < branch.outputs.size(); ++i) {
      const auto& [column, ties] = branch.outputs[i];
      for (std::size_t place = 0; place < columns.size(); ++place) {
        if (by_name ? equals_ignoring_case(column.name, columns[place].name) : place == i) {
          proof.outputs[place].ties.append_range(convert(ties, column.exact_type, columns[place].exact_type));
        }
      }
    }
    proof.correlated.add(branch.correlated);
    proof.uses.insert_range(branch.uses);
  }
  if (!all_tied(proof)) {
    note(kSetTypes);
  }
  return proof;
}

Prover::Proof Prover::prove_select(const Json& node, const std::vector<BoundColumn>& columns, const Frame* outer) {
  if (node["group_sets"].size() > 1) {
    note(kGroupingSets);
    return opaque(node, columns);
  }
  Rows rows = read(node["from_table"], outer);
  Frame& frame = frames_.emplace_back(frame_of(node["from_table"], rows, outer));
  frame.items = expand_select_list(node["select_list"], frame);

  filter(rows, node["where_clause"], frame);
  for (const char* clause : {"select_list", "group_expressions", "having", "qualify", "modifiers"}) {
    add_subqueries(rows, node[clause], frame);
  }
  if (is_grouped(node)) {
    group(rows, node, frame);
  }
  apply_windows(rows, node["select_list"], frame, Precedence::Column);
  apply_windows(rows, node["qualify"], frame, Precedence::Unknown);
  apply_modifiers(rows, node, frame);
  return project(rows, columns, frame);
}

void Prover::filter(Rows& rows, const Json& condition, const Frame& frame) {
  for (const Json* part : conjuncts(condition)) {
    if (type_of(*part) == "COMPARE_EQUAL" || type_of(*part) == "COMPARE_NOT_DISTINCT_FROM") {
      const std::optional<Term> left = term_of(member(*part, "left"), frame);
      const std::optional<Term> right = term_of(member(*part, "right"), frame);
      if (left && right) {
        rows.facts.equate(*left, *right);
      }
    }
    // IN is a semi join only as a conjunct of a filter, where NULL and false both drop the row.
    const bool is_in = text_of(*part, "subquery_type") == "ANY" && text_of(*part, "comparison_type") == "COMPARE_EQUAL";
    add_subqueries(rows, *part, frame, is_in ? part : nullptr);
  }
}

void Prover::add_subqueries(Rows& rows, const Json& clause, const Frame& frame, const Json* membership_test) {
  walk(clause, [&](const Json& node) {
    if (class_of(node) == "SUBQUERY" && uses_.count_in(node["subquery"]) > 0) {
      const Proof proof = prove(node["subquery"]["node"], &frame);
      rows.facts.add(proof.correlated);
      rows.uses.insert_range(proof.uses);
      if (const auto tested = &node == membership_test ? term_of(node["child"], frame) : std::nullopt;
          tested && proof.outputs.size() == 1) {
        const auto& [column, ties] = proof.outputs[0];
        rows.facts.add(*tested, convert(ties, column.exact_type, context_.exact_type(*tested)));
      }
      combines_rows_ = true;
      note_untied(rows, kSubquery);
    }
    return !has(node, "node");
  });
}

void Prover::group(Rows& rows, const Json& select, const Frame& frame) {
  const bool by_all = text_of(select, "aggregate_handling") == "FORCE_AGGREGATES";
  const Json& keys = select["group_expressions"];
  combine(rows, by_all ? terms_of_items(frame) : key_terms(keys, frame, Precedence::Column),
          by_all || !keys.empty() ? kGroupKeys : kGlobalAggregate);
}

void Prover::apply_windows(Rows& rows, const Json& clause, const Frame& frame, Precedence precedence) {
  walk(clause, [&](const Json& node) {
    if (class_of(node) == "WINDOW") {
      std::vector<Term> keys;
      for (const Json& key : node["partitions"]) {
        add_if_known(keys, term_of(key, frame, precedence));
      }
      combine(rows, keys, kWindow);
    }
    return !has(node, "node");
  });
}

void Prover::apply_modifiers(Rows& rows, const Json& select, const Frame& frame) {
  apply_windows(rows, select["modifiers"], frame, Precedence::Unknown);
  for (const Json& modifier : select["modifiers"]) {
    if (type_of(modifier) == "DISTINCT_MODIFIER") {
      const Json& keys = modifier["distinct_on_targets"];
      combine(rows, keys.empty() ? terms_of_items(frame) : key_terms(keys, frame, Precedence::Unknown), kDistinct);
    } else if (type_of(modifier) != "ORDER_MODIFIER") {
      combine(rows, {}, kLimit);
    }
  }
}

void Prover::combine(Rows& rows, const std::vector<Term>& keys, const Obstacle& obstacle) {
  combines_rows_ = true;
  rows.facts = rows.facts.after_grouping(keys, correlated_facts(rows));
  note_untied(rows, obstacle);
}

Prover::Proof Prover::project(const Rows& rows, const std::vector<BoundColumn>& columns, const Frame& frame) {
  Proof proof{.correlated = correlated_facts(rows), .uses = rows.uses};
  const std::vector<const Item*> items = align(frame.items, columns);
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const std::optional<Term> term = items[i] == nullptr ? std::nullopt : term_of(*items[i], frame);
    proof.outputs.push_back({columns[i], term ? rows.facts.ties_of(*term) : Ties()});
  }
  if (!all_tied(proof)) {
    note(kNotSelected);
  }
  return proof;
}

Facts Prover::correlated_facts(const Rows& rows) {
  return rows.facts.extract([&](const Json& tree) { return !reads_columns(tree, rows.first_id); }, rows.uses);
}

void Prover::note_untied(const Rows& rows, const Obstacle& obstacle) {
  if (!std::ranges::all_of(rows.uses, [&](int use) { return rows.facts.ties_use(use); })) {
    note(obstacle);
  }
}

}  // namespace floeline::sql
