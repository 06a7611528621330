#include "pipeline/strategies/source_pieces.h"

#include <algorithm>

#include "exec/reshape.h"

namespace floeline::pipeline {
std::optional<SourcePieces> cut_into_pieces(RunScope& scope, const TargetPlan& plan) {
  constexpr std::size_t kMostPieces = 32;
  if (!plan.journal || scope.environment.cluster || plan.tables.empty() || !plan.files.empty() ||
      plan.reads_batches()) {
    return std::nullopt;
  }
  const auto rows_of = [](const TableUse& use) { return use.reader->whole()->estimated_rows(); };
  const TableUse& largest = *std::ranges::max_element(plan.tables, {}, rows_of);
  const std::int64_t rows = rows_of(largest);
  // Each piece reads the other sources again, which must stay cheap beside its own rows.
  const std::int64_t rows_per_piece = (plan.source_rows() - rows) * 8;
  const std::size_t most_pieces = std::min<std::size_t>(kMostPieces, rows / std::max<std::int64_t>(1, rows_per_piece));
  if (most_pieces < 2) {
    return std::nullopt;
  }
  const exec::RowSourcePtr whole =
      largest.reader->whole(plan.query.filter_on(largest.relation(), largest.reader->schema()));
  const std::size_t splits = whole->split_count();
  const std::size_t threads = plan.journal->parallelism();
  if (splits <= threads || !sql::derive_scope(scope.session, plan.query, largest.relation()).row_by_row) {
    return std::nullopt;
  }
  const std::size_t size = ((splits / (most_pieces * threads)) + 1) * threads;
  SourcePieces pieces{.relation = largest.relation()};
  for (std::size_t first = 0; first < splits; first += size) {
    pieces.rows.push_back(exec::split_range(whole, first, std::min(size, splits - first)));
  }
  return pieces.rows.size() < 2 ? std::nullopt : std::optional(std::move(pieces));
}

}  // namespace floeline::pipeline
