#include <algorithm>

#include "data/columns/change_type.h"
#include "data/columns/unavailable.h"
#include "formats/avro/logical_types.h"
#include "formats/avro/typed_json.h"
#include "formats/json/known_columns.h"
#include "formats/records/record_layout.h"

namespace floeline::formats {
namespace {

bool is_offered(const RecordOptions& options, std::string_view name) {
  return std::ranges::contains(options.offered, name);
}

bool is_debezium_delete(const RecordOptions& options, const RecordEvent& event) {
  return options.format == RecordOptions::Format::Debezium && event.change_type == to_string(data::ChangeType::Delete);
}

/// A record that is sure to be a bad row must not add columns to the table.
bool may_become_row(const RecordOptions& options, const RecordEvent& event) {
  const JsonValue& row = *event.row;
  std::size_t members = 0;
  std::size_t keys = 0;
  for (const JsonValue* member = row.first(); member != row.after(); member = member->after()) {
    if (member->key.empty() || ++members > kMaxColumns) {
      return false;
    }
    keys += std::ranges::count_if(options.columns.not_null, [&](const std::string& name) {
      return member->kind != JsonValue::Kind::Null && equals_ignoring_case(name, member->key);
    });
  }
  return keys >= options.columns.not_null.size() || is_debezium_delete(options, event);
}

RowShape settled_shape(RecordOptions options, const std::function<RecordSurvey(const RecordOptions&)>& look) {
  FileOptions& columns = options.columns;
  std::erase_if(columns.declared, [&](const iceberg::Field& field) { return is_offered(options, field.name); });
  // Schemas are found by reading. Values must be checked against their types, so new columns need another pass.
  for (std::size_t typed_count = 0;;) {
    auto [shape, typed] = look(options);
    std::erase_if(typed, [&](const iceberg::Field& field) { return is_offered(options, field.name); });
    if (std::exchange(typed_count, typed.size()) == typed.size()) {
      for (const iceberg::Field& field : columns.declared) {
        shape.mention(field.name);
      }
      std::ranges::for_each(columns.not_null, [&](const std::string& name) { shape.mention(name); });
      return shape;
    }
    columns.earlier.insert(columns.earlier.begin(), typed.begin(), typed.end());
  }
}

void add_unnamed(std::vector<iceberg::Field>& fields, std::span<const iceberg::Field> more) {
  std::ranges::copy_if(more, std::back_inserter(fields), [&](const iceberg::Field& field) {
    return !std::ranges::contains(fields, field.name, &iceberg::Field::name);
  });
}

iceberg::Field offered_field(const RecordOptions& options, const std::string& name) {
  using enum iceberg::TypeId;
  const std::vector<iceberg::Field>& declared = options.columns.declared;
  if (const auto found = std::ranges::find(declared, name, &iceberg::Field::name); found != declared.end()) {
    return *found;
  }
  return {.name = name,
          .type = {.id = name == "_partition"                             ? Int
                         : name == "_offset" || name == "_lsn"            ? Long
                         : name == "_timestamp" || name == "_source_time" ? TimestampTz
                                                                          : String}};
}

}  // namespace

RecordSurvey::RecordSurvey(const RecordOptions& options) : shape(known_columns({}, {}, options.columns)) {}

void RecordSurvey::see(const RecordOptions& options, const RecordChunk& chunk, const kafka::Offsets& from) {
  EventDecoder decoder(options);
  avro::TypePtr last_type;
  for (std::size_t i = 0; i < chunk.size(); ++i) {
    const kafka::Record record = chunk[i];
    const auto event = !from.empty() && record.offset < from[record.partition] ? RecordEvent{} : decoder.decode(record);
    if (!event || event->row == nullptr || !may_become_row(options, *event)) {
      continue;
    }
    if (event->type && std::exchange(last_type, event->type) != event->type) {
      const std::string_view connector = member_text(event->source, "connector");
      add_unnamed(typed, columns_of_record(*event->type, options.columns.format_version,
                                           connector == "mysql" || connector == "mariadb"));
    }
    const bool has_fillers = is_debezium_delete(options, *event);
    for (const JsonValue* member = event->row->first(); member != event->row->after(); member = member->after()) {
      if (has_fillers && member->kind == JsonValue::Kind::String && member->text.empty()) {
        shape.mention(member->key);
      } else if ((!member->key.starts_with('_') || !is_offered(options, member->key)) &&
                 find_member(member, data::kUnavailableText) == nullptr) {
        shape.column(shape.mention(member->key)).see(*member);
      }
    }
  }
}

void RecordSurvey::merge(const RecordSurvey& other) {
  shape.merge(other.shape);
  add_unnamed(typed, other.typed);
}

std::shared_ptr<const RecordLayout> RecordLayout::of(RecordOptions options, std::vector<iceberg::Field> fields,
                                                     std::vector<std::string> untyped_places) {
  auto layout = std::make_shared<RecordLayout>();
  layout->untyped_places_ = std::move(untyped_places);
  layout->row_.type = {.id = iceberg::TypeId::Struct, .fields = std::move(fields)};
  layout->options_ = std::move(options);
  return layout;
}

std::shared_ptr<const RecordLayout> RecordLayout::survey(const Context& context, RecordOptions options,
                                                         std::span<const RecordChunk> chunks,
                                                         const kafka::Offsets& from) {
  return survey(std::move(options), [&](const RecordOptions& terms) {
    RecordSurvey all(terms);
    std::vector<RecordSurvey> surveys(chunks.size(), all);
    context.pool.for_each(chunks.size(), [&](std::size_t i) {
      context.throw_if_stopped();
      surveys[i].see(terms, chunks[i], from);
    });
    std::ranges::for_each(surveys, [&](const RecordSurvey& survey) { all.merge(survey); });
    return all;
  });
}

std::shared_ptr<const RecordLayout> RecordLayout::survey(
    RecordOptions options, const std::function<RecordSurvey(const RecordOptions&)>& look) {
  const RowShape shape = settled_shape(options, look);
  auto layout = std::make_shared<RecordLayout>();
  Evidence& evidence = layout->evidence_ = {
      .typed = shape.typed_fields(), .untyped = shape.untyped_names(), .shown = shape.shown_fields()};
  layout->untyped_places_ = formats::untyped_places(evidence.shown);
  std::vector<iceberg::Field> fields = shape.fields();
  // A field that has only been null or `{}` gets no column until a value shows its type.
  std::erase_if(fields, [&](const iceberg::Field& field) {
    return std::ranges::contains(evidence.untyped, field.name) && !options.is_needed(field.name) &&
           !std::ranges::contains(options.columns.not_null, field.name);
  });
  layout->is_reusable_ = fields == evidence.typed;
  for (iceberg::Field& field : fields) {
    field.required = false;
  }
  for (const std::string& name : options.offered) {
    fields.push_back(offered_field(options, name));
  }
  layout->row_.type = {.id = iceberg::TypeId::Struct, .fields = std::move(fields)};
  options.is_needed = nullptr;
  layout->options_ = std::move(options);
  return layout;
}

}  // namespace floeline::formats
