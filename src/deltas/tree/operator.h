#pragma once

#include "deltas/tree/keys.h"
#include "deltas/tree/weights.h"

namespace floeline::deltas {

class Evaluator;
class Operator;
class SourceReader;

using OperatorPtr = std::shared_ptr<Operator>;
using HasChanged = std::function<bool(const Operator&)>;

/// The rows of an input that a rule may read, beyond its delta.
struct Read {
  const Operator* input = nullptr;
  /// It reads all of them, and for certain.
  bool is_whole = false;
};

/// What is known of the rows that share a value of some columns.
enum class Spread : std::uint8_t {
  /// They are few, or side by side, or in state.
  Close,
  Unknown,
  /// They are many, in a table that is identified by other columns.
  Wide,
};

/// What `floeline plan` says of an operator. One with no name is not shown.
struct Description {
  std::string name;
  std::string rule;
};

/// One step of a query. It writes the SQL that gives its rows and the SQL that gives its delta, and DuckDB runs both.
/// A CTE that is used twice is the input of two operators.
class Operator {
 public:
  Operator(std::vector<OperatorPtr> inputs, Columns columns) : inputs(std::move(inputs)), columns(std::move(columns)) {}
  virtual ~Operator() = default;

  /// A SELECT of its rows, given one of each input's.
  [[nodiscard]] virtual std::string select(const std::vector<std::string>& input_rows) const = 0;
  /// As Evaluator::rows(), from its inputs. By default each of them gets the keys for the columns that it has.
  [[nodiscard]] virtual std::string rows(Evaluator& evaluator, const Keys& keys) const;
  /// A SELECT of its delta, which reads no table. Each row that it removes was there, and each that it adds is, but
  /// they need not be net. It is called only if an input has a delta.
  [[nodiscard]] virtual std::string delta(Evaluator& evaluator) const = 0;

  /// Moves its conditions as far down as they can go. It is called from the root downwards.
  virtual void push_conditions() {}
  /// Takes on a condition on its columns, if it can do better than to test its rows.
  virtual bool absorb(const Expression& /*condition*/) { return false; }
  /// Drops the columns that nothing above it wants, where it can. Gives those that it needs of its inputs.
  virtual ColumnSet prune(const ColumnSet& wanted) = 0;

  [[nodiscard]] virtual std::vector<Read> reads(const HasChanged& /*has_changed*/) const { return {}; }
  /// False if its delta is known to only add rows.
  [[nodiscard]] virtual bool may_lose_rows(const HasChanged& has_changed) const { return has_changed(*this); }
  [[nodiscard]] virtual Spread spread_of(const Columns& /*key*/) const { return Spread::Unknown; }
  /// The columns by which its stored rows are looked up, and so sorted.
  [[nodiscard]] virtual Columns stored_key() const { return {}; }
  /// Null unless it is a scan.
  [[nodiscard]] virtual SourceReader* source() const { return nullptr; }
  /// Of its rows in the source, for a scan.
  [[nodiscard]] virtual std::int64_t source_bytes() const { return 0; }
  [[nodiscard]] virtual bool has_conditions() const { return false; }
  /// Whether its rule does just what the strategy by scope does for a whole query.
  [[nodiscard]] virtual bool reruns_partitions() const { return false; }
  /// Once it is pruned: the columns by which it orders rows that a window leaves tied.
  [[nodiscard]] virtual Columns tie_breakers() const { return {}; }
  [[nodiscard]] virtual Description describe() const = 0;

  std::vector<OperatorPtr> inputs;
  Columns columns;
  /// Its rows are state. Either its rule goes on from them, or they could come out otherwise if worked out again.
  bool is_stored = false;
  /// Set when the tree is complete: its place in the order of evaluation, and how many operators read it.
  int number = 0;
  int reader_count = 0;

 protected:
  void keep_only(const ColumnSet& wanted);
  [[nodiscard]] bool may_an_input_lose_rows(const HasChanged& has_changed) const;
};

/// Throws Unsupported, which makes the binder fall back for the query that it is in.
[[noreturn]] void refuse(std::string_view what);
/// Refuses an expression that reads other columns, as one of a correlated subquery may.
void require_within(const ColumnSet& read, const Columns& columns);
/// The inputs' columns. Refuses if two have one in common.
Columns columns_side_by_side(const std::vector<OperatorPtr>& inputs);

}  // namespace floeline::deltas
