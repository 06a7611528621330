#include "sources/input.h"

#include <arrow/type.h>

#include "config/columns.h"
#include "data/columns/arrow_types.h"
#include "exec/reshape.h"
#include "sources/source.h"

namespace floeline::sources {

const std::string& Input::name() const { return source_.name; }

bool Input::is_stream() const { return source_.traits.is_stream; }

std::vector<iceberg::Field> Input::typed_columns() const {
  return data::from_arrow(*batch_.rows->schema(), target_->format_version());
}

void Input::explain(Extent extent, Explanation& explanation) const {
  if (extent != Extent::Nothing && has_moved()) {
    explanation.read = fmt::format("{}s", source_.traits.unit);
  }
}

SourceSize VersionedInput::size(const iceberg::Expression& /*filter*/, std::span<const int> columns) const {
  return {.rows = whole()->estimated_rows(), .column_bytes = std::vector<std::int64_t>(columns.size())};
}

const data::RowDiff& VersionedInput::changes() const { return changes(config::all_columns(schema()), {}); }

exec::RowSourcePtr without_change_type(const exec::RowSourcePtr& changes) {
  return exec::first_columns(changes, changes->schema()->num_fields() - 1);
}

}  // namespace floeline::sources
