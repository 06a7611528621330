#pragma once

#include "sources/source.h"

namespace floeline::sources {

/// For a query that needs all the rows that a source of batches has ever given. They are kept in a journal beside the
/// target, and so have versions like a table's. `target` is copied.
std::unique_ptr<Input> open_kept_input(ReadContext& reading, const Source& source, const TargetInfoPtr& target);

/// Set if the offset names kept rows that are no longer there.
std::optional<std::string> why_kept_rows_are_lost(ReadContext& reading, const config::TableRef& target,
                                                  const Source& source, const commit::Offset& offset);

}  // namespace floeline::sources
