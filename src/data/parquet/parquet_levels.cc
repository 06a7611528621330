#include "data/parquet/parquet_levels.h"

#include <arrow/array/array_nested.h>
#include <arrow/array/util.h>
#include <arrow/extension_type.h>

#include "base/error.h"
#include "base/text.h"
#include "data/columns/array_parts.h"
#include "exec/batch_ops.h"

namespace floeline::data {
namespace {

/// One entry of the result, whose levels are worked out while descending from the row to the leaf.
struct Slot {
  /// The slot's index in the array at the current depth, or kNoElement below a list that is NULL or empty.
  std::int32_t element;
  std::int16_t definition;
  std::int16_t repetition;
};

constexpr std::int32_t kNoElement = -1;

[[noreturn]] void refuse_null(const Leaf& leaf, std::size_t depth) {
  const Leaf field{.path = {leaf.path.begin(), leaf.path.begin() + depth + 1}};
  throw Error(ErrorKind::Input, "Column {} is required, but a row has NULL there", printable(field.name()))
      .with_hint("Give it a value, or make the column optional.");
}

exec::Array without_extension(const exec::Array& array) {
  return array->type_id() == arrow::Type::EXTENSION ? static_cast<const arrow::ExtensionArray&>(*array).storage()
                                                    : array;
}

exec::Array without_validity(const exec::Array& array) {
  const auto data = array->data()->Copy();
  data->buffers[0] = nullptr;
  data->null_count = 0;
  return arrow::MakeArray(data);
}

LeafValues shred_flat(const Leaf& leaf, const exec::Array& column) {
  LeafValues result{.level_count = column->length(), .values = without_extension(column)};
  const bool has_nulls = column->null_count() > 0;
  if (leaf.field().required) {
    if (has_nulls) {
      refuse_null(leaf, 0);
    }
    return result;
  }
  result.definitions.assign(column->length(), 1);
  for (std::int64_t i = 0; has_nulls && i < column->length(); ++i) {
    result.definitions[i] = column->IsValid(i) ? 1 : 0;
  }
  return result;
}

/// Replaces each slot that is defined up to `definition` with one for each of its list's entries, if it has any.
std::vector<Slot> expand(const std::vector<Slot>& slots, const arrow::ListArray& lists, std::int16_t definition,
                         std::int16_t repetition) {
  std::vector<Slot> entries;
  for (const Slot& slot : slots) {
    const std::int32_t count = slot.definition == definition ? lists.value_length(slot.element) : 0;
    if (count == 0) {
      entries.push_back({kNoElement, slot.definition, slot.repetition});
    }
    for (std::int32_t i = 0; i < count; ++i) {
      entries.push_back({lists.value_offset(slot.element) + i, static_cast<std::int16_t>(definition + 1),
                         i == 0 ? slot.repetition : repetition});
    }
  }
  return entries;
}

}  // namespace

LeafValues shred(const Leaf& leaf, const exec::Array& column) {
  if (leaf.path.size() == 1) {
    return shred_flat(leaf, column);
  }
  std::vector<Slot> slots(column->length());
  for (std::int32_t row = 0; row < column->length(); ++row) {
    slots[row].element = row;
  }
  exec::Array array = column;
  // The levels of a slot that is defined all the way down to `array`.
  std::int16_t definition = 0;
  std::int16_t repetition = 0;
  for (std::size_t depth = 0; depth < leaf.path.size(); ++depth) {
    array = depth == 0 ? array : children_of(*array)[leaf.places[depth]];
    const iceberg::Field& field = *leaf.path[depth];
    for (Slot& slot : slots) {
      if (slot.definition == definition && array->IsValid(slot.element)) {
        slot.definition += field.required ? 0 : 1;
      } else if (slot.definition == definition && field.required) {
        refuse_null(leaf, depth);
      }
    }
    definition += field.required ? 0 : 1;
    if (field.type.id == iceberg::TypeId::List || field.type.id == iceberg::TypeId::Map) {
      slots = expand(slots, static_cast<const arrow::ListArray&>(*array), definition++, ++repetition);
    }
  }

  LeafValues result{.level_count = std::ssize(slots), .values = without_extension(array)};
  std::vector<std::int32_t> elements;
  for (const Slot& slot : slots) {
    result.definitions.push_back(slot.definition);
    if (repetition > 0) {
      result.repetitions.push_back(slot.repetition);
    }
    if (slot.element != kNoElement) {
      elements.push_back(slot.element);
    }
  }
  if (!elements.empty() && elements.back() - elements.front() + 1 == std::ssize(elements)) {
    result.values = result.values->Slice(elements.front(), std::ssize(elements));
  } else {
    result.values = exec::take(result.values, elements);
  }
  result.values = leaf.field().required ? without_validity(result.values) : result.values;
  return result;
}

}  // namespace floeline::data
