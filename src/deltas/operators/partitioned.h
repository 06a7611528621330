#pragma once

#include "deltas/tree/operator.h"

namespace floeline::deltas {

/// `SELECT outputs FROM input clauses`, whose rows with one value of `key` depend only on the input's rows with it.
struct Partitioning {
  /// A column that the operator makes for its windows to order ties by: a struct of all its input's.
  struct Ties {
    Column column;
    /// Windows of different orders must also agree on the order of identical rows.
    bool numbers_copies = false;
  };

  std::string name;
  std::vector<Output> outputs;
  Expression clauses;
  Columns key;
  /// The same rows always give the same result, so the old one can be worked out again and need not be stored.
  bool is_deterministic = false;
  std::optional<Ties> ties;
};

OperatorPtr make_partitioned(OperatorPtr input, Partitioning partitioning);

/// A part of the query that runs as it was written.
struct Verbatim {
  struct Input {
    OperatorPtr rows;
    /// The name by which `select` reads it, and the select list that gives its columns their names.
    std::string name;
    Expression columns;
    /// Its counterparts of `key`, or none.
    Columns key;
  };

  std::string select;
  Columns columns;
  std::vector<Input> inputs;
  /// Those of `columns` that are a scope of the inputs that have a key.
  Columns key;
};

OperatorPtr make_verbatim(Verbatim verbatim);

}  // namespace floeline::deltas
