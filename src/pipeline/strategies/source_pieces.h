#pragma once

#include "pipeline/strategies/transformer.h"

namespace floeline::pipeline {

/// A source in consecutive pieces, such that the query's results over the pieces add up to its result over the whole.
struct SourcePieces {
  sql::RelationName relation;
  std::vector<exec::RowSourcePtr> rows;
};

/// Divides a recompute by its source's splits, so that a killed run loses one piece of it and not all. That takes a
/// query that treats the rows of its largest source one by one. The same inputs give the same pieces on any machine.
std::optional<SourcePieces> cut_into_pieces(Transformer& transformer);

}  // namespace floeline::pipeline
