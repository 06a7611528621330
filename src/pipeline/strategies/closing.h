#pragma once

#include "pipeline/strategies/transformer.h"

namespace floeline::pipeline {

/// For a history target: adds a delete for each current version, which closes it unless the changes give its row too.
/// `join_clause` keeps that to some of them, which it calls `result`; `filter` and `match` pass at least those. Call it
/// before any rows are added.
void close_versions(Transformer& transformer, engine::Changes& changes, const std::string& join_clause = "",
                    const iceberg::Expression& filter = {}, const std::optional<engine::KeyMatch>& match = {});

}  // namespace floeline::pipeline
