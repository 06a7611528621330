#pragma once

#include <deque>

#include "deltas/storage/source_reader.h"
#include "deltas/tree/operator.h"

namespace floeline::deltas {

/// What a tree is made from. Everything must outlive the tree.
struct Definition {
  const sql::Query& query;
  /// Each is bound in the session.
  std::vector<const sources::VersionedInput*> sources;
  exec::SchemaPtr result_schema;
  /// The query reads the clock only for columns that say when a row was written.
  bool has_stamps = false;
};

/// A query as operators.
class QueryTree {
 public:
  /// Throws Unsupported, with a clause that says why, if it cannot be had.
  QueryTree(sql::Session& session, const Definition& definition);
  QueryTree(const QueryTree&) = delete;
  QueryTree& operator=(const QueryTree&) = delete;
  ~QueryTree();

  [[nodiscard]] const Operator& root() const { return *root_; }
  /// Each once, after its inputs.
  [[nodiscard]] const std::vector<const Operator*>& operators() const { return operators_; }
  [[nodiscard]] bool stores_rows() const;
  /// Whether it chooses among answers, where the query as it was written would give any of them. Its deltas then hold
  /// only for a target that it has built itself.
  [[nodiscard]] bool breaks_ties() const { return breaks_ties_; }
  /// Equal for trees whose state is interchangeable.
  [[nodiscard]] std::string shape() const;

  /// The query's columns, from a SELECT of the root's rows.
  [[nodiscard]] std::string result_of(const std::string& rows) const;
  /// The query, made to give the answer that the tree gives where SQL allows several. Nothing if it does already.
  [[nodiscard]] std::optional<std::string> without_ties(sql::Session& session) const;

 private:
  void number_operators();
  void prune();
  void check_types(sql::Session& session, const arrow::Schema& expected) const;

  std::deque<SourceReader> sources_;
  OperatorPtr root_;
  std::vector<const Operator*> operators_;
  std::vector<Expression> result_;
  bool breaks_ties_ = false;
  /// The query's syntax tree for without_ties(), or null.
  std::unique_ptr<Json> without_ties_;
};

}  // namespace floeline::deltas
