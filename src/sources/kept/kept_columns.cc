#include "sources/kept/kept_columns.h"

#include <algorithm>

#include "formats/json/name_index.h"
#include "iceberg/types/schema_difference.h"
#include "iceberg/types/schema_evolution.h"

namespace floeline::sources {
namespace {

using iceberg::Field;
using iceberg::Type;
using iceberg::TypeId;

std::string name_of_form(const std::string& name, std::size_t form) {
  return form == 0 ? name : fmt::format("{}_floeline_{}", name, form + 1);
}

/// Where nothing holds both, an unused column becomes text. A used one takes the later type, which the earlier values
/// must then fit.
Type merge_types(Type earlier, const Type& later, bool is_used) {
  const auto is_whole = [](const Type& type) { return type.id == TypeId::Int || type.id == TypeId::Long; };
  if (later.id == TypeId::Unknown || iceberg::is_promotion(later, earlier, 2) || earlier.id == TypeId::String) {
    return earlier;
  }
  if (earlier.is_nested() && earlier.id == later.id) {
    for (const Field& member : later.fields) {
      if (const Field* same = formats::find_field(earlier.fields, member.name)) {
        Type& type = earlier.fields[same - earlier.fields.data()].type;
        type = merge_types(type, member.type, is_used);
      } else {
        earlier.fields.push_back(member);
      }
    }
    return earlier;
  }
  if ((is_whole(earlier) && later.is_floating()) || (earlier.is_floating() && is_whole(later))) {
    return {.id = TypeId::Double};
  }
  const bool agree = earlier == later || iceberg::is_promotion(earlier, later, 3);
  return agree || is_used || earlier.is_nested() || later.is_nested() ? later : Type{.id = TypeId::String};
}

}  // namespace

std::vector<Field> merge_columns(std::vector<Field> earlier, const BatchColumns& batch, const TargetInfo& target) {
  for (const Field& column : batch.shown) {
    const Field* same = formats::find_field(earlier, column.name);
    Field& merged = same == nullptr ? earlier.emplace_back(Field{.name = column.name}) : earlier[same - earlier.data()];
    merged.type = formats::find_field(batch.declared, column.name) != nullptr
                      ? column.type
                      : merge_types(merged.type, column.type, target.uses(column.name));
  }
  return earlier;
}

std::vector<Field> stored_forms(const iceberg::Schema& journal, const std::string& name) {
  std::vector<Field> forms;
  while (const Field* form = journal.find_ignoring_case(name_of_form(name, forms.size()))) {
    forms.push_back(*form);
  }
  return forms;
}

std::string stored_name(const iceberg::Schema& journal, const Field& column) {
  const std::vector<Field> forms = stored_forms(journal, column.name);
  const auto holds_it = [&](const Field& form) {
    const std::vector<Field> incoming = {{.name = form.name, .type = column.type}};
    const iceberg::Schema widened = iceberg::evolve({.fields = {form}}, incoming, journal.highest_field_id(), 2).schema;
    return std::ranges::none_of(iceberg::differences(widened, incoming),
                                [](const iceberg::Difference& difference) { return difference.incoming.has_value(); });
  };
  const auto found = std::ranges::find_if(forms, holds_it);
  return found != forms.end() ? found->name : name_of_form(column.name, forms.size());
}

}  // namespace floeline::sources
