#include "pipeline/strategies/source_pieces.h"

#include <algorithm>

#include "exec/reshape.h"

namespace floeline::pipeline {
std::optional<SourcePieces> cut_into_pieces(Transformer& transformer) {
  constexpr std::size_t kMostPieces = 32;
  const TargetPlan& plan = transformer.plan();
  const std::vector<const sources::VersionedInput*> inputs = plan.versioned_inputs();
  if (transformer.checkpoint() == nullptr || transformer.engine().checkpoints_tasks() || inputs.empty() ||
      !plan.batch_inputs().empty() || plan.latest_wins) {
    return std::nullopt;
  }
  const auto rows_of = [](const sources::VersionedInput* input) { return input->whole()->estimated_rows(); };
  const sources::VersionedInput& largest = **std::ranges::max_element(inputs, {}, rows_of);
  const std::int64_t rows = rows_of(&largest);
  // Each piece reads the other sources again, which must stay cheap beside its own rows.
  const std::int64_t rows_per_piece = (transformer.source_rows() - rows) * 8;
  const std::size_t most_pieces = std::min<std::size_t>(kMostPieces, rows / std::max<std::int64_t>(1, rows_per_piece));
  if (most_pieces < 2) {
    return std::nullopt;
  }
  const exec::RowSourcePtr whole =
      largest.whole(plan.query().filter_on(largest.relation(), largest.schema()), std::nullopt);
  const std::size_t splits = whole->split_count();
  const std::size_t threads = transformer.checkpoint()->parallelism();
  if (splits <= threads || !sql::derive_scope(transformer.session(), plan.query(), largest.relation()).row_by_row) {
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
