#include "pipeline/plan/kept_sources.h"

#include <algorithm>

#include "pipeline/modes/write_mode.h"
#include "sql/analysis/record_flow.h"

namespace floeline::pipeline {

void choose_kept_sources(const config::Target& config, const sql::Query& query, std::span<SourceUse> uses) {
  const bool owns_table = config.write && write_mode_named(*config.write).traits.owns_table;
  const auto are_matched = [&](const SourceUse& one, const SourceUse& other) {
    const sql::RelationName others{.qualifier = other.use.reads_changes ? "changes" : "", .name = other.source->name};
    return &one != &other && sql::matches_rows(query, {.name = one.source->name}, others);
  };
  for (SourceUse& one : uses) {
    // Files that a topic or a table's changes are joined to are a lookup, as a table would be.
    const auto needs_it = [&](const SourceUse& other) {
      const sources::SourceTraits& traits = other.source->traits;
      return (one.source->traits.is_stream ? traits.is_stream : traits.gives_batches || other.use.reads_changes) &&
             are_matched(one, other);
    };
    one.is_kept = one.source->traits.gives_batches &&
                  (owns_table || (one.source->traits.withdraws_rows && !config.write) ||
                   sql::looks_across_rows(query, {.name = one.source->name}) || std::ranges::any_of(uses, needs_it));
  }
  // Kept rows that stand beside a batch in the result, and are not looked up by it, would be given again with each.
  for (bool is_settled = false; !std::exchange(is_settled, true);) {
    for (SourceUse& one : uses) {
      if (one.is_batch() && std::ranges::any_of(uses, [&](const SourceUse& other) {
            return other.is_kept && !are_matched(one, other);
          })) {
        one.is_kept = true;
        is_settled = false;
      }
    }
  }
}

}  // namespace floeline::pipeline
