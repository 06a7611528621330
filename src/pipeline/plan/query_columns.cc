#include "pipeline/plan/query_columns.h"

#include <algorithm>
#include <ranges>

#include <arrow/type.h>

#include "base/text.h"
#include "data/columns/arrow_types.h"
#include "sources/files/files_source.h"

namespace floeline::pipeline {
namespace {

using iceberg::Field;
using iceberg::TypeId;
using Names = std::vector<std::string>;

bool has_column(const arrow::Schema& rows, std::string_view name) {
  return std::ranges::any_of(rows.fields(),
                             [&](const auto& field) { return equals_ignoring_case(field->name(), name); });
}

exec::SchemaPtr describe_if_it_binds(RunContext& run_context, const std::string& select) {
  try {
    return run_context.session().describe(select);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Config) {
      throw;
    }
    return nullptr;
  }
}

/// Whether some of the batch's records, like JSON, leave out the columns that are NULL.
bool omits_nulls(const sources::Input* input) {
  return !std::ranges::all_of(input->batch().parts, &sources::Batch::Part::has_header);
}

/// Those of the `absent` columns that the result would lack even if the records had them. A star would bring the
/// others, so they are NULL whether or not another record of the batch has the field.
Names lacked_despite_records(RunContext& run_context, const TargetPlan& plan, std::span<const Field> absent) {
  if (absent.empty() || plan.config().is_copy()) {
    return {};
  }
  for (const sources::Input* input : plan.batch_inputs()) {
    const arrow::Schema& rows = *input->batch().rows->schema();
    arrow::FieldVector fields = rows.fields();
    for (const Field& field : absent) {
      if (omits_nulls(input) && !has_column(rows, field.name)) {
        fields.push_back(arrow::field(field.name, data::to_arrow(field.type)));
      }
    }
    run_context.session().bind(input->relation(), exec::rows_of(arrow::schema(std::move(fields)), {}));
  }
  const exec::SchemaPtr widened = describe_if_it_binds(run_context, plan.query().text());
  plan.bind_inputs(run_context);
  Names lacked;
  for (const Field& field : absent) {
    if (!widened || !has_column(*widened, field.name)) {
      lacked.push_back(field.name);
    }
  }
  return lacked;
}

/// The result's columns that can only have come from this input, and that a part of its batch lacks.
Names passed_on_but_lacked(const TargetPlan& plan, const sources::Input& input, const sources::Batch::Part& part,
                           const arrow::Schema& result) {
  const sql::OutputNames& names = plan.names();
  Names lacked;
  std::ranges::copy_if(part.lacked, std::back_inserter(lacked), [&](const std::string& name) {
    const auto is_in_table = [&](const sources::VersionedInput* table) {
      return table->schema().find_ignoring_case(name) != nullptr;
    };
    return !input.added_columns().contains(name) && has_column(result, name) &&
           has_column(*input.batch().rows->schema(), name) && !names.computes(name) &&
           std::ranges::none_of(plan.versioned_inputs(), is_in_table);
  });
  return lacked;
}

/// An expression that has the shape of `given`, and a boolean wherever that has an int that `stored` has not.
std::optional<std::string> boolean_in_place_of_int(const iceberg::Type& given, const iceberg::Type& stored) {
  if (given.id == TypeId::Int) {
    return stored.id == TypeId::Int ? std::nullopt : std::optional<std::string>("NULL::BOOLEAN");
  }
  if (given.id != stored.id || !given.is_nested()) {
    return std::nullopt;
  }
  const iceberg::Schema members{.fields = stored.fields};
  Names parts;
  bool has_any = false;
  for (std::size_t i = 0; i < given.fields.size(); ++i) {
    const Field& field = given.fields[i];
    const Field* known = given.id == TypeId::Struct ? members.find_ignoring_case(field.name) : &stored.fields[i];
    const auto part = known == nullptr ? std::nullopt : boolean_in_place_of_int(field.type, known->type);
    has_any |= part.has_value();
    parts.push_back(given.id == TypeId::Struct
                        ? fmt::format("{} := {}", sql::quote_identifier(field.name), part.value_or("NULL"))
                        : fmt::format("[{}]", part.value_or("NULL")));
  }
  if (!has_any) {
    return std::nullopt;
  }
  return given.id == TypeId::List ? parts.front()
                                  : fmt::format("{}({})", given.id == TypeId::Map ? "map" : "struct_pack", join(parts));
}

/// False if there is no such int.
bool mark_ints_that_gave_way(iceberg::Type& given, const iceberg::Type& combined) {
  if (given.id == TypeId::Int && combined.id == TypeId::Boolean) {
    given = {.id = TypeId::Unknown};
    return true;
  }
  bool has_any = false;
  for (std::size_t i = 0; i < std::min(given.fields.size(), combined.fields.size()); ++i) {
    has_any |= mark_ints_that_gave_way(given.fields[i].type, combined.fields[i].type);
  }
  return has_any;
}

}  // namespace

LackedColumns lacked_columns(RunContext& run_context, const TargetPlan& plan, const arrow::Schema& result) {
  const std::vector<const sources::Input*> batches = plan.batch_inputs();
  if (plan.copies_rows) {
    return {std::from_range, batches.front()->batch().parts | std::views::transform(&sources::Batch::Part::lacked)};
  }
  std::vector<Field> absent = plan.target.stored_fields();
  std::erase_if(absent, [&](const Field& field) { return has_column(result, field.name); });
  Names all_absent;
  std::ranges::transform(absent, std::back_inserter(all_absent), &Field::name);
  const Names despite_records =
      std::ranges::any_of(batches, omits_nulls) ? lacked_despite_records(run_context, plan, absent) : all_absent;
  if (!plan.mode->traits.applies_changes || plan.config().patches || batches.size() != 1 || plan.reads_changes()) {
    return {despite_records};
  }
  const sources::Input& input = *batches.front();
  LackedColumns by_part;
  for (const sources::Batch::Part& part : input.batch().parts) {
    Names& lacked = by_part.emplace_back(part.has_header ? all_absent : despite_records);
    lacked.append_range(passed_on_but_lacked(plan, input, part, result));
  }
  const bool are_alike = std::ranges::count(by_part, by_part.front()) == std::ssize(by_part);
  if (are_alike || plan.query().aggregates(input.relation())) {
    // The parts are queried together, and lack what all of them do.
    Names common = by_part.front();
    for (const Names& part : by_part) {
      std::erase_if(common, [&](const std::string& name) { return !std::ranges::contains(part, name); });
    }
    return {common};
  }
  return by_part;
}

/// Only such an int gives way to a boolean beside it, which tells it from a real one.
std::vector<Field> untyped_columns(RunContext& run_context, const TargetPlan& plan, const arrow::Schema& result) {
  const iceberg::Schema stored{.fields = plan.target.stored_fields()};
  std::vector<Field> untyped;
  for (int i = 0; i < result.num_fields(); ++i) {
    const Field* known = stored.find_ignoring_case(result.field(i)->name());
    if (known == nullptr || data::to_arrow(known->type)->Equals(result.field(i)->type())) {
      continue;
    }
    Field column{.name = result.field(i)->name(), .type = data::from_arrow(*result.field(i), 3)};
    const std::optional<std::string> other = boolean_in_place_of_int(column.type, known->type);
    const exec::SchemaPtr combined =
        other ? describe_if_it_binds(run_context, fmt::format("SELECT CASE WHEN true THEN #{} ELSE {} END FROM ({}\n)",
                                                              i + 1, *other, plan.query().text()))
              : nullptr;
    if (combined && mark_ints_that_gave_way(column.type, data::from_arrow(*combined->field(0), 3))) {
      untyped.push_back(std::move(column));
    }
  }
  return untyped;
}

}  // namespace floeline::pipeline
