#pragma once

#include <deque>

#include "sql/analysis/ties.h"
#include "sql/syntax/syntax.h"

namespace floeline::sql {

/// Why no scope can be proved. "{}" stands for the source's name. ties.h defines "use" and "tie".
struct Obstacle {
  std::string_view what;
  std::string_view remedy;
};

/// Carries ties from the uses of one source up through a query, by a rule for each shape that it knows. A use within
/// any other shape is left without ties.
class Prover {
 public:
  struct Output {
    BoundColumn column;
    Ties ties;
  };

  /// What holds for the result of a query.
  struct Proof {
    std::vector<Output> outputs;
    /// Ties of the enclosing queries' terms: for one row of theirs, the whole result depends only on the tied rows.
    Facts correlated;
    std::set<int> uses;
  };

  Prover(Session& session, const TableNames& names, const RelationName& source)
      : session_(session), names_(names), uses_(names, source), context_(session) {}

  /// `columns` are the query's own, as DuckDB binds them. Throws TooComplex.
  Proof prove(const Json& node, const std::vector<BoundColumn>& columns, const Frame* outer);

  /// The first thing that left a use without ties.
  [[nodiscard]] const std::optional<Obstacle>& obstacle() const { return obstacle_; }
  /// Whether some result row depends on several rows of a use, or on there being none.
  [[nodiscard]] bool combines_rows() const { return combines_rows_; }

 private:
  /// The rows of a FROM or a part of one, and of the clauses that then act on them.
  struct Rows {
    std::vector<Column> columns;
    std::vector<Column> merged;
    Facts facts;
    std::set<int> uses;
    /// Columns with lower ids belong to enclosing queries.
    int first_id = 0;
  };

  // Queries, in prover.cc.
  Proof prove(const Json& node, const Frame* outer);
  const Frame* enter_ctes(const Json& node, const Frame* outer);
  Proof prove_set_operation(const Json& node, const std::vector<BoundColumn>& columns, const Frame* outer);
  Proof prove_select(const Json& node, const std::vector<BoundColumn>& columns, const Frame* outer);
  void filter(Rows& rows, const Json& condition, const Frame& frame);
  void add_subqueries(Rows& rows, const Json& clause, const Frame& frame, const Json* membership_test = nullptr);
  void group(Rows& rows, const Json& select, const Frame& frame);
  void apply_windows(Rows& rows, const Json& clause, const Frame& frame, Precedence precedence);
  void apply_modifiers(Rows& rows, const Json& select, const Frame& frame);
  void combine(Rows& rows, const std::vector<Term>& keys, const Obstacle& obstacle);
  Proof project(const Rows& rows, const std::vector<BoundColumn>& columns, const Frame& frame);

  // FROM, in prover_from.cc.
  Rows read(const Json& table, const Frame* outer);
  Proof prove_table(const Json& table, const Frame* outer);
  Proof prove_source(const Json& table);
  Rows join(const Json& node, const Frame* outer);
  Rows match(const Json& node, const Rows& left, const Rows& right, const Frame* outer);
  void join_fully(Rows& joined, const Json& node, const Rows& left, const Rows& right);
  const Frame& frame_of(const Json& from, const Rows& rows, const Frame* outer);

  /// A result of which nothing is known. If `node` reads the source, that is a use without ties.
  Proof opaque(const Json& node, const std::vector<BoundColumn>& columns);
  [[nodiscard]] static Facts correlated_facts(const Rows& rows);
  void note_untied(const Rows& rows, const Obstacle& obstacle);
  void note(const Obstacle& obstacle) { obstacle_ = obstacle_.value_or(obstacle); }

  Session& session_;
  const TableNames& names_;
  Uses uses_;
  ProofContext context_;
  /// Terms point into these.
  std::deque<Frame> frames_;
  std::map<const Json*, const Frame*> cte_frames_;
  std::map<RelationName, std::vector<BoundColumn>> table_columns_;
  int next_column_id_ = 0;
  int next_use_ = 0;
  std::optional<Obstacle> obstacle_;
  bool combines_rows_ = false;
};

}  // namespace floeline::sql
