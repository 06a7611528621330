#include "data/columns/conform.h"

#include <algorithm>
#include <unordered_map>

#include <arrow/array/array_dict.h>
#include <arrow/array/array_nested.h>
#include <arrow/array/util.h>
#include <arrow/compute/cast.h>
#include <arrow/extension_type.h>
#include <arrow/record_batch.h>

#include "base/text.h"
#include "data/columns/array_parts.h"
#include "data/columns/arrow_types.h"
#include "data/columns/exact_cast.h"
#include "exec/arrow_status.h"
#include "exec/batch_ops.h"

namespace floeline::data {
namespace {

using iceberg::Field;
using iceberg::TypeId;

constexpr int kAbsent = -1;
constexpr std::string_view kOtherRemedies =
    "write it to a new column or table, or change the type with floeline alter --retype. A column of files that is now "
    "declared "
    "as a string takes that type under run --full";

/// How one field, at any depth, gets its values.
struct Rule {
  const Field* field = nullptr;
  /// For messages: "stats.views".
  std::string path;
  ArrowType type;
  /// The field's index among the input's columns or struct members, or kAbsent.
  int source = kAbsent;
  std::vector<Rule> children;
};

/// The type without its dictionary encoding or extension.
const arrow::DataType* decoded(const arrow::DataType* type) {
  if (type->id() == arrow::Type::DICTIONARY) {
    return decoded(static_cast<const arrow::DictionaryType*>(type)->value_type().get());
  }
  if (type->id() == arrow::Type::EXTENSION) {
    return decoded(static_cast<const arrow::ExtensionType*>(type)->storage_type().get());
  }
  return type;
}

exec::Array decoded(const exec::Array& array) {
  if (array->type_id() == arrow::Type::DICTIONARY) {
    ArrowType type = static_cast<const arrow::DictionaryArray&>(*array).dictionary()->type();
    exec::Array coded = array;
    // Arrow cannot decode a dictionary of string or binary views, which is how Polars stores categories.
    if (type->id() == arrow::Type::STRING_VIEW || type->id() == arrow::Type::BINARY_VIEW) {
      const auto& views = static_cast<const arrow::DictionaryArray&>(*array);
      type = type->id() == arrow::Type::STRING_VIEW ? arrow::large_utf8() : arrow::large_binary();
      coded = exec::unwrap(arrow::DictionaryArray::FromArrays(
                               views.indices(), exec::unwrap(arrow::compute::Cast(*views.dictionary(), type))),
                           ErrorKind::Input);
    }
    return decoded(exec::unwrap(arrow::compute::Cast(*coded, type), ErrorKind::Input));
  }
  if (array->type_id() == arrow::Type::EXTENSION) {
    return decoded(static_cast<const arrow::ExtensionArray&>(*array).storage());
  }
  return array;
}

/// For each of `fields`, the index of the input with its name, or kAbsent. An exact name wins over another case.
std::vector<int> match_names(const arrow::FieldVector& inputs, std::span<const Field> fields,
                             const std::string& prefix) {
  constexpr int kSeveral = -2;
  std::unordered_map<std::string_view, int> by_name;
  std::unordered_map<std::string, int> by_lower_name;
  for (int i = 0; i < std::ssize(fields); ++i) {
    by_name.emplace(fields[i].name, i);
    if (const auto [entry, added] = by_lower_name.emplace(to_lower(fields[i].name), i); !added) {
      entry->second = kSeveral;
    }
  }
  std::vector<int> exact(fields.size(), kAbsent);
  std::vector<int> loose(fields.size(), kAbsent);
  const auto claim = [](int& source, int input) { source = source == kAbsent ? input : kSeveral; };
  for (int input = 0; input < std::ssize(inputs); ++input) {
    const std::string& name = inputs[input]->name();
    if (const auto same = by_name.find(name); same != by_name.end()) {
      claim(exact[same->second], input);
    } else if (const auto alike = by_lower_name.find(to_lower(name));
               alike != by_lower_name.end() && alike->second != kSeveral) {
      claim(loose[alike->second], input);
    }
  }
  for (std::size_t i = 0; i < fields.size(); ++i) {
    exact[i] = exact[i] == kAbsent ? loose[i] : exact[i];
    if (exact[i] == kSeveral) {
      throw Error(ErrorKind::Input, "The input has column {}{} more than once", prefix, printable(fields[i].name))
          .with_hint("Give each column its own name.");
    }
  }
  return exact;
}

std::vector<Rule> plan_members(const arrow::FieldVector& inputs, std::span<const Field> fields,
                               const std::string& prefix);

Rule plan_field(const arrow::DataType& encoded, const Field& field, const std::string& prefix, int source) {
  Rule rule{&field, prefix + printable(field.name), to_arrow(field.type), source};
  const arrow::DataType& input = *decoded(&encoded);
  const TypeId target = field.type.id;
  const bool is_map = input.id() == arrow::Type::MAP;
  if (input.id() == arrow::Type::STRUCT && rule.type->id() == arrow::Type::STRUCT) {
    const auto& members = target == TypeId::Variant ? variant_members() : field.type.fields;
    rule.children = plan_members(input.fields(), members, rule.path + ".");
  } else if (is_map ? target == TypeId::Map
                    : target == TypeId::List && (arrow::is_list(input.id()) || arrow::is_list_view(input.id()))) {
    const arrow::FieldVector& children = is_map ? input.field(0)->type()->fields() : input.fields();
    for (int i = 0; i < std::ssize(children); ++i) {
      rule.children.push_back(plan_field(*children[i]->type(), field.type.fields[i], rule.path + ".", i));
    }
  } else if (!can_cast(input, field.type)) {
    throw Error(ErrorKind::Input, "Column {} is {} in the input, which does not fit {}", rule.path,
                printable(input.ToString()), printable(iceberg::to_string(field.type)))
        .with_hint("Cast it to the column's type, {}.", kOtherRemedies);
  }
  return rule;
}

std::vector<Rule> plan_members(const arrow::FieldVector& inputs, std::span<const Field> fields,
                               const std::string& prefix) {
  const std::vector<int> sources = match_names(inputs, fields, prefix);
  std::vector<Rule> rules;
  for (std::size_t i = 0; i < fields.size(); ++i) {
    const Field& field = fields[i];
    if (sources[i] != kAbsent) {
      rules.push_back(plan_field(*inputs[sources[i]]->type(), field, prefix, sources[i]));
    } else if (field.required && !field.write_default) {
      throw Error(ErrorKind::Input, "The input lacks the required column {}{}", prefix, printable(field.name))
          .with_hint("Add it to the input.");
    } else {
      rules.push_back({&field, prefix + printable(field.name), to_arrow(field.type)});
    }
  }
  return rules;
}

/// Collects the misfits among one array's elements. An element keeps the first reason that it is given.
class Faults {
 public:
  explicit Faults(std::int64_t length) : length_(length) {}

  void add(std::int64_t index, std::string reason) {
    reasons_.resize(length_);
    if (reasons_[index].empty()) {
      reasons_[index] = std::move(reason);
    }
  }

  std::vector<Misfit> take() {
    std::vector<Misfit> misfits;
    for (std::int64_t i = 0; i < std::ssize(reasons_); ++i) {
      if (!reasons_[i].empty()) {
        misfits.push_back({i, std::move(reasons_[i])});
      }
    }
    return misfits;
  }

 private:
  std::int64_t length_;
  std::vector<std::string> reasons_;
};

exec::Array apply(const Rule& rule, const exec::Array& encoded, Faults& faults);

std::vector<exec::Array> apply_all(const std::vector<Rule>& rules, const std::vector<exec::Array>& inputs,
                                   std::int64_t length, Faults& faults) {
  std::vector<exec::Array> arrays;
  for (const Rule& rule : rules) {
    arrays.push_back(rule.source == kAbsent
                         ? repeat_default(rule.field->type, rule.field->write_default, length, DefaultKind::Write)
                         : apply(rule, inputs[rule.source], faults));
  }
  return arrays;
}

exec::Array apply_to_struct(const Rule& rule, const arrow::Array& input, Faults& faults) {
  Faults inner(input.length());
  const auto members = apply_all(rule.children, children_of(input), input.length(), inner);
  for (Misfit& misfit : inner.take()) {
    // The members of a NULL struct are not real values, so they cannot be misfits.
    if (input.IsValid(misfit.row)) {
      faults.add(misfit.row, std::move(misfit.reason));
    }
  }
  return with_children(input, rule.type, members);
}

/// The entries that a list or map array's rows use, made contiguous. NULL rows have none, as Parquet's writer requires.
struct Entries {
  std::vector<std::int32_t> offsets = {0};
  std::vector<exec::Array> children;
};

template <typename Lists>
Entries gather_entries(const arrow::Array& array) {
  const auto& lists = static_cast<const Lists&>(array);
  Entries entries{.children = children_of(lists)};
  std::int64_t first = 0;
  bool adjacent = true;
  for (std::int64_t row = 0; row < lists.length(); ++row) {
    const std::int64_t before = entries.offsets.back();
    const std::int64_t count = lists.IsValid(row) ? lists.value_length(row) : 0;
    if (count > 0) {
      first = before == 0 ? lists.value_offset(row) : first;
      adjacent = adjacent && lists.value_offset(row) == first + before;
    }
    entries.offsets.push_back(checked_offset(before + count));
  }
  std::vector<std::int32_t> scattered;
  for (std::int64_t row = 0; !adjacent && row < lists.length(); ++row) {
    for (std::int64_t i = 0; i < entries.offsets[row + 1] - entries.offsets[row]; ++i) {
      scattered.push_back(checked_offset(lists.value_offset(row) + i));
    }
  }
  for (exec::Array& child : entries.children) {
    child = adjacent ? child->Slice(first, entries.offsets.back()) : exec::take(child, scattered);
  }
  return entries;
}

Entries entries_of(const arrow::Array& array) {
  switch (array.type_id()) {
    case arrow::Type::LARGE_LIST:
      return gather_entries<arrow::LargeListArray>(array);
    case arrow::Type::FIXED_SIZE_LIST:
      return gather_entries<arrow::FixedSizeListArray>(array);
    case arrow::Type::LIST_VIEW:
      return gather_entries<arrow::ListViewArray>(array);
    case arrow::Type::LARGE_LIST_VIEW:
      return gather_entries<arrow::LargeListViewArray>(array);
    default:
      return gather_entries<arrow::ListArray>(array);
  }
}

exec::Array apply_to_repeated(const Rule& rule, const arrow::Array& input, Faults& faults) {
  Entries entries = entries_of(input);
  Faults inner(entries.offsets.back());
  const auto children = apply_all(rule.children, entries.children, entries.offsets.back(), inner);
  for (Misfit& misfit : inner.take()) {
    const auto next_row = std::ranges::upper_bound(entries.offsets, misfit.row) - entries.offsets.begin();
    faults.add(next_row - 1, std::move(misfit.reason));
  }
  return make_repeated(rule.type, std::move(entries.offsets), validity_of(input), children);
}

exec::Array apply(const Rule& rule, const exec::Array& encoded, Faults& faults) {
  const exec::Array input = decoded(encoded);
  if (rule.field->required && input->null_count() > 0) {
    for (std::int64_t i = 0; i < input->length(); ++i) {
      if (input->IsNull(i)) {
        faults.add(i, fmt::format("column {}: NULL in a required column", rule.path));
      }
    }
  }
  if (arrow::is_nested(rule.type->id()) && input->type_id() != arrow::Type::NA) {
    return rule.type->id() == arrow::Type::STRUCT ? apply_to_struct(rule, *input, faults)
                                                  : apply_to_repeated(rule, *input, faults);
  }
  const CastResult cast = cast_exactly(input, rule.field->type);
  for (const std::int64_t i : cast.failed) {
    faults.add(i, fmt::format("column {}: {} does not fit {}", rule.path, describe_element(*input, i),
                              iceberg::to_string(rule.field->type)));
  }
  return cast.values;
}

}  // namespace

struct Conformer::Plan {
  Plan(const arrow::Schema& input, std::vector<Field> table_fields)
      : fields(std::move(table_fields)), schema(to_arrow(fields)), rules(plan_members(input.fields(), fields, "")) {}

  std::vector<Field> fields;
  exec::SchemaPtr schema;
  /// The rules point into `fields`.
  std::vector<Rule> rules;
};

Conformer::Conformer(const arrow::Schema& input, std::vector<Field> fields)
    : plan_(std::make_unique<Plan>(input, std::move(fields))) {}
Conformer::Conformer(Conformer&&) noexcept = default;
Conformer::~Conformer() = default;

exec::Batch Conformer::conform(const exec::Batch& batch, std::vector<Misfit>& misfits) const {
  const std::int64_t length = batch->num_rows();
  Faults faults(length);
  exec::Batch all =
      arrow::RecordBatch::Make(plan_->schema, length, apply_all(plan_->rules, batch->columns(), length, faults));
  std::vector<Misfit> found = faults.take();
  if (found.empty()) {
    return all;
  }
  std::vector<std::int32_t> kept;
  auto next = found.begin();
  for (std::int32_t row = 0; row < length; ++row) {
    if (next != found.end() && next->row == row) {
      misfits.push_back(std::move(*next++));
    } else {
      kept.push_back(row);
    }
  }
  return exec::take(all, kept);
}

exec::Batch Conformer::conform(const exec::Batch& batch) const {
  std::vector<Misfit> misfits;
  exec::Batch result = conform(batch, misfits);
  if (!misfits.empty()) {
    throw Error(ErrorKind::Input, "A row does not fit the table: {}", misfits.front().reason)
        .with_hint("Correct the value or cast it to the column's type, {}.", kOtherRemedies);
  }
  return result;
}

}  // namespace floeline::data
