#include <algorithm>

#include "base/text.h"
#include "sql/analysis/prover.h"

namespace floeline::sql {
namespace {

constexpr Obstacle kOuterJoin{"{} is on the optional side of a join, and no equality ties it to the other side",
                              "Join it on an equality between columns of one type, and select the other side's."};
constexpr Obstacle kFullJoin{"A FULL JOIN can put NULL in any column of {}",
                             "Join two tables with USING, and select that column."};
constexpr Obstacle kOtherJoin{"An ASOF or POSITIONAL join matches rows of {} by their order",
                              "Write it as an equality join with QUALIFY."};

using ColumnPairs = std::vector<std::pair<Column, Column>>;

bool merges_columns(const Json& join) { return has(join, "using_columns") || text_of(join, "ref_type") == "NATURAL"; }

bool hides_right(const Json& join) {
  return text_of(join, "join_type") == "SEMI" || text_of(join, "join_type") == "ANTI";
}

/// The columns that USING or NATURAL makes one.
ColumnPairs shared_columns(const Json& join, const std::vector<Column>& left, const std::vector<Column>& right) {
  const Json& names = join["using_columns"];
  ColumnPairs pairs;
  for (const Column& column : left) {
    const auto is_named = [&](const Json& name) { return equals_ignoring_case(name.get<std::string>(), column.name); };
    const auto has_name = [&](const Column& other) { return equals_ignoring_case(other.name, column.name); };
    if (text_of(join, "ref_type") == "NATURAL" ? std::ranges::any_of(right, has_name)
                                               : std::ranges::any_of(names, is_named)) {
      const Column* other = find_column(right, column.name);
      if (other == nullptr || find_column(left, column.name) == nullptr) {
        throw TooComplex();
      }
      pairs.emplace_back(column, *other);
    }
  }
  return pairs;
}

/// Whether USING follows or precedes a FULL JOIN's, where DuckDB coalesces the columns of all of the tables.
bool chains_full_using(const Json& from) {
  int merging = 0;
  bool full = false;
  walk(from, [&](const Json& join) {
    merging += merges_columns(join) ? 1 : 0;
    full = full || (merges_columns(join) && text_of(join, "join_type") == "FULL");
    return type_of(join) == "JOIN";
  });
  return full && merging > 1;
}

void rename(std::vector<Prover::Output>& outputs, const std::vector<BoundColumn>& columns) {
  ensure(outputs.size() == columns.size(), "an item of FROM has its query's columns");
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    outputs[i].column = columns[i];
  }
}

}  // namespace

const Frame& Prover::frame_of(const Json& from, const Rows& rows, const Frame* outer) {
  return frames_.emplace_back(Frame{.outer = outer, .from = &from, .columns = rows.columns, .merged = rows.merged});
}

Prover::Rows Prover::read(const Json& table, const Frame* outer) {
  if (type_of(table) == "JOIN") {
    return join(table, outer);
  }
  const int first_id = next_column_id_;
  Proof proof = type_of(table) == "EMPTY" ? opaque(table, {}) : prove_table(table, outer);
  Rows rows{.facts = std::move(proof.correlated), .uses = std::move(proof.uses), .first_id = first_id};
  const std::string qualifier = text_of(table, "alias").empty() ? to_lower(relation_name(table).qualifier) : "";
  for (const auto& [column, ties] : proof.outputs) {
    rows.columns.push_back({next_column_id_++, column.name, column.exact_type, alias_of(table), qualifier});
    rows.facts.add(term_of(rows.columns.back()), ties);
  }
  rows.merged = rows.columns;
  return rows;
}

Prover::Proof Prover::prove_table(const Json& table, const Frame* outer) {
  const Json* cte = names_.cte_of(table);
  if (type_of(table) == "BASE_TABLE" && cte == nullptr) {
    Proof proof = prove_source(table);
    if (has(table, "column_name_alias")) {
      rename(proof.outputs, bind_table(session_, table, nullptr));
    }
    return proof;
  }
  const std::vector<BoundColumn> columns = bind_table(session_, table, outer);
  if (cte == nullptr && type_of(table) != "SUBQUERY") {
    return opaque(table, columns);
  }
  const Json& query = cte == nullptr ? table["subquery"]["node"] : member(*cte, "query")["node"];
  if (uses_.count_in(query) == 0) {
    return opaque(table, columns);
  }
  const Frame* frame = cte == nullptr ? outer : cte_frames_.at(cte);
  const bool is_renamed = has(table, "column_name_alias") || (cte != nullptr && has(*cte, "aliases"));
  Proof proof = is_renamed ? prove(query, frame) : prove(query, columns, frame);
  rename(proof.outputs, columns);
  return proof;
}

/// A real table. If it is the source, each column is tied to itself.
Prover::Proof Prover::prove_source(const Json& table) {
  const RelationName name = relation_name(table);
  const auto [entry, is_new] = table_columns_.try_emplace(name);
  if (is_new) {
    entry->second = session_.bound_columns("FROM " + name.to_sql());
  }
  Proof proof = opaque({}, entry->second);
  if (uses_.is_use(table)) {
    const int use = next_use_++;
    proof.uses.insert(use);
    for (auto& [column, ties] : proof.outputs) {
      const Json reference = {
          {"class", "COLUMN_REF"}, {"type", "COLUMN_REF"}, {"column_names", Json::array({column.name})}};
      ties.push_back({use, reference, column.name, column.exact_type});
    }
  }
  return proof;
}

Prover::Rows Prover::join(const Json& node, const Frame* outer) {
  if (chains_full_using(node)) {
    throw TooComplex();
  }
  const std::string_view kind = text_of(node, "join_type");
  const std::string_view method = text_of(node, "ref_type");
  const Rows left = read(node["left"], outer);
  // Any item of FROM may be lateral.
  const Rows right = read(node["right"], &frame_of(node["left"], left, outer));
  const int end_id = next_column_id_;
  Rows joined = match(node, left, right, outer);

  // A row of the kept side depends on the other's uses only through the rows that it matches.
  const auto keep = [&](const Rows& kept, int other_first_id, int other_end_id) {
    std::set<int> others = joined.uses;
    std::erase_if(others, [&](int use) { return kept.uses.contains(use); });
    combines_rows_ = combines_rows_ || !others.empty();
    const auto is_kept = [&](const Json& tree) { return !reads_columns(tree, other_first_id, other_end_id); };
    joined.facts = joined.facts.extract(is_kept, others);
    joined.facts.add(kept.facts);
    note_untied(joined, kOuterJoin);
  };
  if (method != "REGULAR" && method != "CROSS" && method != "NATURAL") {
    if (kind == "FULL") {
      throw TooComplex();
    }
    combines_rows_ = combines_rows_ || !joined.uses.empty();
    joined.facts = Facts(context_);
    note_untied(joined, kOtherJoin);
  } else if (kind == "LEFT" || hides_right(node)) {
    keep(left, right.first_id, end_id);
  } else if (kind == "RIGHT") {
    keep(right, left.first_id, right.first_id);
  } else if (kind != "INNER") {
    join_fully(joined, node, left, right);
  }
  if (hides_right(node)) {
    joined.columns = left.columns;
    joined.merged = left.merged;
  }
  return joined;
}

/// The pairs of rows that pass a join's condition.
Prover::Rows Prover::match(const Json& node, const Rows& left, const Rows& right, const Frame* outer) {
  Rows rows = left;
  rows.columns.append_range(right.columns);
  rows.merged.append_range(right.merged);
  rows.facts.add(right.facts);
  rows.uses.insert_range(right.uses);
  for (const auto& [first, second] : shared_columns(node, left.merged, right.merged)) {
    rows.facts.equate(term_of(first), term_of(second));
    std::erase_if(rows.merged, [&](const Column& column) { return column.id == second.id; });
    if (text_of(node, "join_type") == "RIGHT") {
      *std::ranges::find(rows.merged, first.id, &Column::id) = second;
    }
  }
  filter(rows, node["condition"], frame_of(node, rows, outer));
  return rows;
}

/// Only a column of USING is never padded with NULL, since it comes from whichever side has a row.
void Prover::join_fully(Rows& joined, const Json& node, const Rows& left, const Rows& right) {
  if (text_of(node, "join_type") != "FULL") {
    throw TooComplex();
  }
  combines_rows_ = combines_rows_ || !joined.uses.empty();
  joined.facts = Facts(context_);
  for (const auto& [first, second] : shared_columns(node, left.merged, right.merged)) {
    Column& merged = *std::ranges::find(joined.merged, first.id, &Column::id);
    merged = {next_column_id_++, first.name, first.exact_type == second.exact_type ? first.exact_type : ""};
    if (!merged.exact_type.empty()) {
      joined.facts.add(term_of(merged), left.facts.ties_of(term_of(first)));
      joined.facts.add(term_of(merged), right.facts.ties_of(term_of(second)));
    }
  }
  note_untied(joined, kFullJoin);
}

}  // namespace floeline::sql
