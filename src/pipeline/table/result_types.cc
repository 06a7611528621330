#include "pipeline/table/result_types.h"

#include <algorithm>

#include <arrow/type.h>

#include "base/error.h"
#include "base/text.h"
#include "data/columns/arrow_types.h"
#include "data/columns/change_type.h"

namespace floeline::pipeline {
namespace {

using iceberg::Field;
using iceberg::Schema;

/// SQL knows no fixed length, no variant and no zone on nanoseconds. A column that it only passed on gets them back.
void restore_type(iceberg::Type& type, const iceberg::Type& source, int format_version) {
  using enum iceberg::TypeId;
  const bool lost_kind =
      (type.id == Binary && (source.id == Fixed || source.id == Geometry || source.id == Geography)) ||
      (type.id == Struct && source.id == Variant);
  if (lost_kind && iceberg::minimum_format_version(source) <= format_version) {
    type = source;
  } else if (source.id == TimestampTzNs && (type.id == TimestampNs || type.id == Timestamp)) {
    type.id = type.id == TimestampNs ? TimestampTzNs : TimestampTz;
  } else if (type.id == source.id && type.fields.size() == source.fields.size()) {
    for (std::size_t i = 0; i < type.fields.size(); ++i) {
      restore_type(type.fields[i].type, source.fields[i].type, format_version);
    }
  }
}

/// `type` is what `given` maps to. If it `may_have_lost_kind`, nothing shows what it was before it passed through SQL.
void keep_stored_type(iceberg::Type& type, const arrow::DataType& given, const iceberg::Type& stored,
                      bool may_have_lost_kind) {
  using enum iceberg::TypeId;
  const bool has_lost_kind =
      (type.id == Binary && stored.id == Fixed) || (type.id == TimestampNs && stored.id == TimestampTzNs);
  if (given.id() == arrow::Type::NA || data::to_arrow(stored)->Equals(given) || (may_have_lost_kind && has_lost_kind)) {
    type = stored;
    return;
  }
  const arrow::FieldVector& children =
      given.id() == arrow::Type::MAP ? given.field(0)->type()->fields() : given.fields();
  if (type.id != stored.id || children.size() != type.fields.size()) {
    return;
  }
  const Schema members{.fields = stored.fields};
  for (std::size_t i = 0; i < children.size(); ++i) {
    if (const Field* known = type.id == Struct ? members.find_ignoring_case(type.fields[i].name) : &stored.fields[i]) {
      keep_stored_type(type.fields[i].type, *children[i]->type(), known->type, may_have_lost_kind);
    }
  }
}

}  // namespace

Schema columns_of(const arrow::Schema& rows, const Schema* stored, std::span<const Field> passed_on, int format_version,
                  bool applies_changes) {
  Schema incoming;
  for (const auto& field : rows.fields()) {
    if (applies_changes && field->name() == data::kChangeTypeColumn) {
      continue;
    }
    if (incoming.find(field->name()) != nullptr) {
      throw Error(ErrorKind::Config, "The result has two columns named '{}'", printable(field->name()))
          .with_hint("Rename one with AS, or leave one out with EXCLUDE.");
    }
    const bool is_passed_on = std::ranges::count(passed_on, field->name(), &Field::name) == 1;
    iceberg::Type type = data::from_arrow(*field, format_version);
    if (const Field* known = stored == nullptr ? nullptr : stored->find_ignoring_case(field->name())) {
      keep_stored_type(type, *field->type(), known->type, !is_passed_on);
    }
    if (is_passed_on) {
      restore_type(type, std::ranges::find(passed_on, field->name(), &Field::name)->type, format_version);
    }
    incoming.fields.push_back({.name = field->name(), .type = std::move(type)});
  }
  if (incoming.fields.empty()) {
    throw Error(ErrorKind::Input, "The rows to write have no columns");
  }
  return incoming;
}

}  // namespace floeline::pipeline
