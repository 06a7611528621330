#include "formats/records/record_layout.h"

#include <algorithm>

#include <arrow/array/array_binary.h>
#include <arrow/record_batch.h>

#include "base/text.h"
#include "data/columns/array_parts.h"
#include "data/columns/arrow_types.h"
#include "data/columns/change_type.h"
#include "data/columns/unavailable.h"
#include "formats/avro/logical_types.h"
#include "formats/avro/typed_json.h"
#include "formats/json/column_builder.h"

namespace floeline::formats {
namespace {

const RecordEdit* edit_of(const RecordEdits& edits, const kafka::Record& record) {
  const auto edit = std::ranges::upper_bound(edits, std::pair(record.partition, record.offset), {},
                                             [](const RecordEdit& one) { return std::pair(one.partition, one.end); });
  return edit != edits.end() && edit->partition == record.partition && edit->begin <= record.offset ? &*edit : nullptr;
}

Fingerprint identifier_in(const EventDecoder& decoder, const JsonValue& row, const kafka::Record& record) {
  std::optional<Fingerprint> sum;
  for (const JsonValue* member = row.first(); member != row.after(); member = member->after()) {
    if (decoder.identifies(member->key)) {
      // A sum, since a key may have its fields in another order than a row.
      const Fingerprint part = fingerprint(member->full_text(), hash_key(member->key));
      sum = {.low = sum.value_or(Fingerprint{}).low + part.low, .high = sum.value_or(Fingerprint{}).high + part.high};
    }
  }
  return sum ? *sum : fingerprint(record.key.value_or(""));
}

void note_placeholders(DecodedRecords& decoded) {
  for (int column = 0; column < decoded.rows->num_columns(); ++column) {
    const arrow::Array& values = *decoded.rows->column(column);
    if (data::holds_unavailable(values)) {
      decoded.unavailable.by_placeholder.insert(decoded.rows->column_name(column));
      std::int64_t end = 0;
      for (EventMark& mark : decoded.marks) {
        end += mark.rows;
        mark.lacks_values |= mark.rows > 0 && data::is_unavailable(values, end - 1);
      }
    }
  }
}

/// It looks at the rows, since `_change_type` is a record's ordinary field where the topic does not offer it.
bool has_before_images(const arrow::RecordBatch& rows) {
  const auto types = std::dynamic_pointer_cast<arrow::StringArray>(rows.GetColumnByName(data::kChangeTypeColumn));
  return types && std::find(types->begin(), types->end(), to_string(data::ChangeType::UpdateBefore)) != types->end();
}

}  // namespace

/// Builds the rows of one chunk.
class RecordLayout::RowBuilder {
 public:
  explicit RowBuilder(const RecordLayout& layout)
      : options_(layout.options_),
        own_columns_(layout.own_column_count()),
        notes_{.untyped_places = layout.untyped_places_},
        rows_(layout.row_, notes_) {
    for (const iceberg::Field& field : layout.fields()) {
      names_.add(field.name);
    }
    const FileOptions& columns = options_.columns;
    for (const std::string& name : columns.not_null) {
      // Debezium's deletes need no sequence value.
      const bool applies_to_deletes =
          options_.format != RecordOptions::Format::Debezium || std::ranges::contains(columns.identifier, name);
      required_.push_back({.name = name, .column = names_.find(name), .applies_to_deletes = applies_to_deletes});
    }
    for (const iceberg::Field& field : columns.target) {
      if (field.required && !field.write_default) {
        required_.push_back({.name = field.name, .column = names_.find(field.name)});
      }
    }
    for (const std::string& name : columns.identifier) {
      if (names_.find(name) && !std::ranges::contains(columns.declared, name, &iceberg::Field::name)) {
        notes_.unpadded_columns.push_back(names_.names()[*names_.find(name)]);
      }
    }
  }

  void add(EventDecoder& decoder, const kafka::Record& record, const RecordEdit* edit, DecodedRecords& decoded) {
    const std::int64_t length = rows_.length();
    std::expected<RecordEvent, std::string> event = edit != nullptr && edit->kind == RecordEdit::Kind::Refuse
                                                        ? std::unexpected(edit->text)
                                                        : decoder.decode(record);
    notes_.problem = {.reason = event ? "" : event.error()};
    supplied_ = edit != nullptr && event ? supplied_parser_.parse(edit->text, notes_.problem.reason) : nullptr;
    if (event && (event->row == nullptr || append_rows(decoder, record, *event))) {
      decoded.deletes += is_delete(*event) || event->replaced != nullptr ? 1 : 0;
    } else {
      rows_.truncate(length);
      decoded.wants_other_columns |= !notes_.problem.column.empty();
      decoded.bad.push_back({.file = fmt::format("{}/{}", options_.topic, record.partition),
                             .line = record.offset,
                             .reason = notes_.problem.reason,
                             .bytes = std::string(record.value.value_or(record.key.value_or("")))});
    }
    if (options_.format == RecordOptions::Format::Debezium) {
      add_mark(decoder, record, event.value_or(RecordEvent{}), rows_.length() - length, decoded);
    }
    for (const RowNotes::PaddedNumber& number : std::exchange(notes_.padded_numbers, {})) {
      decoded.warning =
          fmt::format("{}/{}, offset {}: column {} is numeric, so '{}' loses its leading zeros", options_.topic,
                      record.partition, record.offset, printable(number.path), printable(number.text));
    }
  }

  exec::Batch finish() {
    const std::int64_t length = rows_.length();
    return arrow::RecordBatch::Make(data::to_arrow(rows_.type().fields), length, data::children_of(*rows_.finish()));
  }

 private:
  /// A column that cannot be NULL.
  struct RequiredColumn {
    std::string name;
    std::optional<std::size_t> column;
    bool applies_to_deletes = false;
  };

  static bool is_delete(const RecordEvent& event) { return event.change_type == to_string(data::ChangeType::Delete); }

  bool refuse(std::string reason, std::string column = "") {
    notes_.problem = {.reason = std::move(reason), .column = std::move(column)};
    return false;
  }

  bool append_rows(EventDecoder& decoder, const kafka::Record& record, RecordEvent& event) {
    if (event.replaced != nullptr) {
      RecordEvent removal = event;
      removal.row = std::exchange(removal.replaced, nullptr);
      removal.change_type = to_string(data::ChangeType::Delete);
      if (!append_rows(decoder, record, removal)) {
        return false;
      }
    }
    if (!append_members(event) || !append_offered(decoder, record, event)) {
      return false;
    }
    rows_.close_value();
    return true;
  }

  void add_mark(const EventDecoder& decoder, const kafka::Record& record, const RecordEvent& event, std::int64_t rows,
                DecodedRecords& decoded) const {
    using enum EventMark::Op;
    EventMark& mark = decoded.marks.emplace_back(EventMark{.offset = record.offset,
                                                           .timestamp_ms = record.timestamp_ms,
                                                           .partition = record.partition,
                                                           .op = event.is_tombstone ? Tombstone : Other,
                                                           .rows = static_cast<std::uint8_t>(rows),
                                                           .is_key_change = record.is_key_change,
                                                           .strays_from_key = event.strays_from_key});
    if (event.envelope != nullptr) {
      mark_envelope(*event.envelope, mark);
    }
    if (rows == 0) {
      return;
    }
    mark.row = identifier_in(decoder, *event.row, record);
    mark.old_row = event.replaced == nullptr ? mark.row : identifier_in(decoder, *event.replaced, record);
    // If Debezium has the old row, it copies the unchanged values from there, so none is missing.
    const JsonValue* before = find_member(event.envelope, "before");
    const bool is_partial = mark.op == Update ? before == nullptr || before->kind == JsonValue::Kind::Null
                                              : mark.op == Create && record.is_key_change;
    if (is_partial && is_from_postgres(event)) {
      mark.may_lack_values = note_ambiguous_nulls(event, decoded.unavailable.by_null);
    }
  }

  static bool is_from_postgres(const RecordEvent& event) {
    return member_text(event.source, "connector") == "postgresql";
  }

  bool note_ambiguous_nulls(const RecordEvent& event, std::set<std::string>& columns) const {
    const std::span sent = event.type ? std::span(event.type->without_null().fields) : std::span<const avro::Field>();
    bool found = false;
    std::size_t place = 0;
    for (const JsonValue* member = event.row->first(); member != event.row->after();
         member = member->after(), ++place) {
      const auto column = member->kind == JsonValue::Kind::Null ? names_.find(member->key, place) : std::nullopt;
      const bool is_typed = place < sent.size() && sent[place].name == member->key;
      if (column &&
          has_no_placeholder(rows_.type().fields[*column].type, is_typed ? sent[place].type.get() : nullptr)) {
        columns.insert(rows_.type().fields[*column].name);
        found = true;
      }
    }
    return found;
  }

  bool append_value(const RecordEvent& event, const JsonValue& member, ColumnBuilder& column) {
    const JsonValue* supplied = supplied_ == nullptr ? nullptr : find_member(supplied_, column_name(member));
    const std::int64_t length = column.length();
    if (column.append(supplied != nullptr ? *supplied : member)) {
      return true;
    }
    if (event.envelope == nullptr) {
      return false;
    }
    column.truncate(length);
    const auto finite = member.text != kEndOfDay || is_from_postgres(event)
                            ? nearest_finite(member.text, column.type().id)
                            : std::nullopt;
    return finite ? column.append_text(*finite) : is_delete(event) && is_filler(member) && column.append_null();
  }

  [[nodiscard]] std::string_view column_name(const JsonValue& member) const {
    return rows_.type().fields[*names_.find(member.key)].name;
  }

  bool append_members(RecordEvent& event) {
    given_.assign(own_columns_, false);
    std::size_t guess = 0;
    for (const JsonValue* member = event.row->first(); member != event.row->after(); member = member->after()) {
      if (member->kind != JsonValue::Kind::Null && !append_member(event, *member, guess)) {
        return false;
      }
      ++guess;
    }
    for (const RequiredColumn& required : required_) {
      if ((required.applies_to_deletes || !is_delete(event)) &&
          !(required.column && (*required.column >= own_columns_ || given_[*required.column]))) {
        return refuse(null_reason(event, required.name));
      }
    }
    for (std::size_t column = 0; column < own_columns_; ++column) {
      if (!given_[column]) {
        rows_.member(column).append_null();
      }
    }
    return true;
  }

  bool append_member(RecordEvent& event, const JsonValue& member, std::size_t& place) {
    const std::optional<std::size_t> column = names_.find(member.key, place);
    if (!column && member.is_empty_object() && !member.key.empty()) {
      // Like null, it shows no type for a column to have.
      return true;
    }
    if (!column) {
      return member.key.empty() ? refuse("a key is empty, so it cannot name a column")
                                : refuse(lacking_reason(event, member.key), std::string(member.key));
    }
    place = *column;
    if (place < own_columns_) {
      if (given_[place]) {
        return refuse(fmt::format("column {}: two keys differ only in case", printable(member.key)));
      }
      if (rows_.member(place).type().id != iceberg::TypeId::Map &&
          find_member(&member, data::kUnavailableText) != nullptr) {
        return refuse(
            fmt::format("column {}: Debezium left its value out, which only a map can show", printable(member.key)));
      }
      given_[place] = true;
      return append_value(event, member, rows_.member(place));
    }
    if (member.key != data::kChangeTypeColumn || options_.format == RecordOptions::Format::Debezium) {
      return refuse(fmt::format("it has a field {}, which is the name of a column that the topic offers", member.key));
    }
    event.change_type = member.text;
    return std::ranges::contains(data::kChangeTypeNames, member.text) ||
           refuse(fmt::format("{} is '{}', not INSERT, DELETE, UPDATE_BEFORE or UPDATE_AFTER", member.key,
                              printable(member.full_text())));
  }

  static std::string null_reason(const RecordEvent& event, const std::string& column) {
    if (event.is_tombstone) {
      return fmt::format("the record has no value, and its key does not give the {} that a delete needs",
                         printable(column));
    }
    const bool is_envelope = find_member(event.row, "op") != nullptr && find_member(event.row, "after") != nullptr;
    return fmt::format("column {}: NULL is not allowed{}", printable(column),
                       is_envelope ? "; the record looks like one for format: debezium" : "");
  }

  /// After a survey, a field has no column only if the survey skipped its record, as it does when a key column is NULL.
  [[nodiscard]] std::string lacking_reason(const RecordEvent& event, std::string_view key) const {
    for (const std::string& name : options_.columns.not_null) {
      if (member_text(event.row, name).empty()) {
        return null_reason(event, name);
      }
    }
    return fmt::format("its field {} cannot be a column", printable(key));
  }

  bool append_offered(EventDecoder& decoder, const kafka::Record& record, const RecordEvent& event) {
    for (std::size_t i = 0; i < options_.offered.size(); ++i) {
      const std::string& name = options_.offered[i];
      ColumnBuilder& column = rows_.member(own_columns_ + i);
      const auto append_integer = [&](std::optional<std::int64_t> value) {
        return value ? column.append_text(fmt::to_string(*value)) : column.append_null();
      };
      const auto append_time = [&](std::optional<std::int64_t> ms) {
        return ms && *ms >= 0 && *ms < INT64_MAX / 1000
                   ? column.append_text(iceberg::to_display({.id = iceberg::TypeId::TimestampTz}, *ms * 1000))
                   : column.append_null();
      };
      const bool fits = name == data::kChangeTypeColumn ? column.append_text(event.change_type)
                        : name == "_partition"          ? append_integer(record.partition)
                        : name == "_offset"             ? append_integer(record.offset)
                        : name == "_timestamp"          ? append_time(record.timestamp_ms)
                        : name == "_key"                ? append_key(decoder, record, column)
                        : name == "_lsn" ? append_integer(parse_integer(member_text(event.source, "lsn")))
                                         : append_time(parse_integer(member_text(event.source, "ts_ms")));
      if (!fits) {
        return false;
      }
    }
    return true;
  }

  bool append_key(EventDecoder& decoder, const kafka::Record& record, ColumnBuilder& column) {
    if (!record.key) {
      return column.append_null();
    }
    if (column.type().id == iceberg::TypeId::Binary) {
      return column.append_text(iceberg::to_display(column.type(), std::string(*record.key)));
    }
    const std::expected<std::string, std::string> text = decoder.key_text(*record.key);
    return text ? column.append_text(*text) : refuse(text.error());
  }

  const RecordOptions& options_;
  std::size_t own_columns_;
  RowNotes notes_;
  ColumnBuilder rows_;
  NameIndex names_;
  std::vector<RequiredColumn> required_;
  std::vector<bool> given_;
  JsonParser supplied_parser_;
  /// The values that replace those of the record in hand, or null.
  const JsonValue* supplied_ = nullptr;
};

DecodedRecords RecordLayout::decode(const RecordChunk& chunk, const kafka::Offsets& from,
                                    const RecordEdits& edits) const {
  DecodedRecords decoded{.layout = shared_from_this()};
  RowBuilder rows(*this);
  {
    // The decoder holds two copies of the largest record, so it goes before the rows are copied out.
    EventDecoder decoder(options_);
    for (std::size_t i = 0; i < chunk.size(); ++i) {
      const kafka::Record record = chunk[i];
      const RecordEdit* edit = edit_of(edits, record);
      if ((from.empty() || record.offset >= from[record.partition]) &&
          (edit == nullptr || edit->kind != RecordEdit::Kind::Skip)) {
        rows.add(decoder, record, edit, decoded);
      }
    }
  }
  decoded.rows = rows.finish();
  decoded.has_before_images = has_before_images(*decoded.rows);
  if (!decoded.marks.empty()) {
    note_placeholders(decoded);
  }
  return decoded;
}

}  // namespace floeline::formats
