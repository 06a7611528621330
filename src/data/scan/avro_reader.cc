#include <arrow/type.h>

#include "avro/container_reader.h"
#include "base/text.h"
#include "data/columns/arrow_types.h"
#include "data/scan/stored_file.h"

namespace floeline::data {
namespace {

using iceberg::TypeId;
using iceberg::Value;
using Shape = StoredField::Shape;

iceberg::Type type_of_long(const avro::Type& type) {
  if (type.logical_type == "time-micros") {
    return {TypeId::Time};
  }
  if (type.logical_type.contains("timestamp-")) {
    return {type.logical_type.ends_with("-nanos") ? TypeId::TimestampNs : TypeId::Timestamp};
  }
  return {TypeId::Long};
}

/// The Iceberg type that an Avro primitive is decoded as. Nothing for a union of several types.
std::optional<iceberg::Type> primitive_type(const avro::Type& type) {
  if (type.logical_type == "decimal" && (type.kind == avro::Kind::Bytes || type.kind == avro::Kind::Fixed)) {
    const bool is_valid = type.precision >= 1 && type.precision <= iceberg::kMaxDecimalPrecision;
    return is_valid ? std::optional(iceberg::Type{TypeId::Decimal, type.precision, type.scale}) : std::nullopt;
  }
  switch (type.kind) {
    case avro::Kind::Null:
      return iceberg::Type{TypeId::Unknown};
    case avro::Kind::Boolean:
      return iceberg::Type{TypeId::Boolean};
    case avro::Kind::Int:
      if (type.logical_type == "time-millis") {
        return iceberg::Type{TypeId::Time};
      }
      return iceberg::Type{type.logical_type == "date" ? TypeId::Date : TypeId::Int};
    case avro::Kind::Long:
      return type_of_long(type);
    case avro::Kind::Float:
      return iceberg::Type{TypeId::Float};
    case avro::Kind::Double:
      return iceberg::Type{TypeId::Double};
    case avro::Kind::String:
    case avro::Kind::Enum:
      return iceberg::Type{TypeId::String};
    case avro::Kind::Bytes:
    case avro::Kind::Fixed:
      return iceberg::Type{TypeId::Binary};
    default:
      return std::nullopt;
  }
}

bool holds_entries(const avro::Type& array) {
  return array.logical_type == "map" && array.items->kind == avro::Kind::Record && array.items->fields.size() == 2;
}

/// The fields that a nested type's children are read from, in the order in which they are stored.
std::vector<avro::Field> fields_within(const avro::Type& type) {
  if (type.kind == avro::Kind::Map) {
    static const auto text = std::make_shared<const avro::Type>(avro::Type{.kind = avro::Kind::String});
    return {{"key", type.key_id, text}, {"value", type.value_id, type.items}};
  }
  if (type.kind == avro::Kind::Array && !holds_entries(type)) {
    return {{"element", type.element_id, type.items}};
  }
  return type.kind == avro::Kind::Array ? type.items->fields : type.fields;
}

StoredField describe(const avro::Field& source) {
  const avro::Type& type = source.type->without_null();
  StoredField field{.id = source.id, .name = source.name};
  if (type.kind == avro::Kind::Record) {
    field.shape = Shape::Struct;
  } else if (type.kind == avro::Kind::Map || type.kind == avro::Kind::Array) {
    field.shape = type.kind == avro::Kind::Map || holds_entries(type) ? Shape::Map : Shape::List;
  } else if (const auto primitive = primitive_type(type)) {
    field.type = to_arrow(*primitive);
  }
  for (const avro::Field& child : fields_within(type)) {
    field.children.push_back(describe(child));
  }
  return field;
}

/// Gathers one field's values, record by record.
class Column {
 public:
  Column(const StoredField& field, avro::TypePtr type)
      : field_(field),
        type_(std::move(type)),
        primitive_(primitive_type(type_->without_null()).value_or(iceberg::Type())),
        in_milliseconds_(type_->without_null().logical_type.ends_with("-millis")) {
    const std::vector<avro::Field> sources = fields_within(type_->without_null());
    for (std::size_t i = 0; field.selected && i < sources.size(); ++i) {
      children_.emplace_back(field.children[i], sources[i].type);
    }
  }

  void read(avro::Decoder& decoder) {
    if (!field_.selected) {
      decoder.skip(*type_);
      return;
    }
    const avro::Type& type = decoder.read_branch(*type_);
    if (type.kind == avro::Kind::Null) {
      add_null();
    } else if (field_.shape == Shape::Primitive) {
      values_.push_back(read_primitive(decoder, type));
    } else if (field_.shape == Shape::Struct) {
      valid_.push_back(true);
      read_children(decoder);
    } else {
      valid_.push_back(true);
      offsets_.push_back(offsets_.back());
      decoder.for_each_item(type, [&] {
        read_children(decoder);
        offsets_.back() = checked_offset(std::int64_t{offsets_.back()} + 1);
      });
    }
  }

  /// Returns the values read since the last call.
  exec::Array take() {
    if (field_.shape == Shape::Primitive) {
      return array_of(primitive_, std::exchange(values_, {}));
    }
    std::vector<exec::Array> arrays;
    arrow::FieldVector fields;
    for (Column& child : children_) {
      if (child.field_.selected) {
        arrays.push_back(child.take());
        fields.push_back(arrow::field(child.field_.name, arrays.back()->type()));
      }
    }
    const std::vector<bool> valid = std::exchange(valid_, {});
    if (field_.shape == Shape::Struct) {
      return make_struct(arrow::struct_(fields), std::ssize(valid), bitmap_of(valid), arrays);
    }
    if (field_.shape == Shape::Map && arrays[0]->null_count() > 0) {
      throw Error(ErrorKind::Corrupt, "Column {} has a NULL map key", printable(field_.name));
    }
    ArrowType type = field_.shape == Shape::Map ? arrow::map(fields[0]->type(), fields[1]) : arrow::list(fields[0]);
    return make_repeated(std::move(type), std::exchange(offsets_, {0}), bitmap_of(valid), arrays);
  }

 private:
  void read_children(avro::Decoder& decoder) {
    for (Column& child : children_) {
      child.read(decoder);
    }
  }

  void add_null() {
    if (!field_.selected) {
      return;
    }
    if (field_.shape == Shape::Primitive) {
      values_.emplace_back();
      return;
    }
    valid_.push_back(false);
    if (field_.shape != Shape::Struct) {
      offsets_.push_back(offsets_.back());
      return;
    }
    for (Column& child : children_) {
      child.add_null();
    }
  }

  Value read_primitive(avro::Decoder& decoder, const avro::Type& type) const {
    switch (type.kind) {
      case avro::Kind::Boolean:
        return decoder.read_boolean();
      case avro::Kind::Int:
        return from_integer(decoder.read_int());
      case avro::Kind::Long:
        return from_integer(decoder.read_long());
      case avro::Kind::Float:
        return double{decoder.read_float()};
      case avro::Kind::Double:
        return decoder.read_double();
      case avro::Kind::Enum:
        return decoder.read_symbol(type);
      case avro::Kind::Fixed:
        return from_bytes(decoder.read_fixed(type.size_bytes));
      default:
        return from_bytes(decoder.read_bytes());
    }
  }

  [[nodiscard]] Value from_integer(std::int64_t value) const {
    if (in_milliseconds_ && __builtin_mul_overflow(value, 1000, &value)) {
      refuse_value();
    }
    return value;
  }

  [[nodiscard]] Value from_bytes(std::string_view bytes) const {
    Value value = primitive_.id == TypeId::Decimal ? iceberg::from_bytes(primitive_, bytes) : std::string(bytes);
    if (iceberg::is_null(value)) {
      refuse_value();
    }
    return value;
  }

  [[noreturn]] void refuse_value() const {
    throw Error(ErrorKind::Corrupt, "Column {} holds a value that does not fit {}", printable(field_.name),
                iceberg::to_string(primitive_));
  }

  const StoredField& field_;
  avro::TypePtr type_;
  iceberg::Type primitive_;
  bool in_milliseconds_;
  std::vector<Column> children_;

  std::vector<Value> values_;
  std::vector<bool> valid_;
  std::vector<std::int32_t> offsets_ = {0};
};

/// Avro has no row groups, so if a file is divided among tasks, part 0 reads all of it.
class AvroFile final : public StoredFile {
 public:
  AvroFile(const Context& context, std::shared_ptr<io::InputFile> input, std::int64_t record_count,
           const RowSelection& selection)
      : context_(context), reader_(std::move(input)), record_count_(record_count), at_end_(selection.part != 0) {
    if (reader_.schema().kind != avro::Kind::Record) {
      throw Error(ErrorKind::Corrupt, "It does not hold records");
    }
    for (const avro::Field& field : reader_.schema().fields) {
      fields.push_back(describe(field));
    }
  }

  std::optional<StoredRows> next() override {
    for (std::size_t i = columns_.size(); i < fields.size(); ++i) {
      columns_.emplace_back(fields[i], reader_.schema().fields[i].type);
    }
    StoredRows rows{.first_position = position_};
    for (std::int64_t bytes = 0;
         !at_end_ && rows.length < context_.tuning.batch_rows && bytes < context_.tuning.batch_bytes;) {
      bytes += read_record();
      rows.length = position_ - rows.first_position;
    }
    context_.events.data_bytes_read +=
        reader_.bytes_consumed() - std::exchange(bytes_counted_, reader_.bytes_consumed());
    for (std::size_t i = 0; i < fields.size(); ++i) {
      if (fields[i].selected) {
        rows.columns.push_back(columns_[i].take());
      }
    }
    return rows.length > 0 ? std::optional(std::move(rows)) : std::nullopt;
  }

 private:
  /// Reads one record, and returns its size in bytes.
  std::int64_t read_record() {
    avro::Decoder* record = reader_.next();
    if (record == nullptr) {
      at_end_ = true;
      if (position_ < record_count_) {
        throw Error(ErrorKind::Corrupt, "It ends after {} of its {}", format_count(position_),
                    format_count(record_count_, "row"));
      }
      return 0;
    }
    const std::int64_t bytes_before = record->remaining_bytes();
    for (Column& column : columns_) {
      column.read(*record);
    }
    ++position_;
    return bytes_before - record->remaining_bytes();
  }

  const Context& context_;
  avro::ContainerReader reader_;
  std::int64_t record_count_;
  bool at_end_;
  std::vector<Column> columns_;
  std::int64_t position_ = 0;
  std::int64_t bytes_counted_ = 0;
};

}  // namespace

std::unique_ptr<StoredFile> open_avro(const Context& context, std::shared_ptr<io::InputFile> input,
                                      std::int64_t record_count, const RowSelection& selection) {
  return std::make_unique<AvroFile>(context, std::move(input), record_count, selection);
}

}  // namespace floeline::data
