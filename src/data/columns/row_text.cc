#include "data/columns/row_text.h"

#include <algorithm>
#include <cmath>

#include <arrow/array/array_binary.h>
#include <arrow/array/array_decimal.h>
#include <arrow/array/array_nested.h>
#include <arrow/array/array_primitive.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>

#include "base/text.h"
#include "data/columns/arrow_types.h"
#include "exec/arrow_status.h"

namespace floeline::data {
namespace {

template <typename ArrayType>
auto value_of(const arrow::Array& column, std::int64_t row) {
  return static_cast<const ArrayType&>(column).GetView(row);
}

template <typename Number>
void append_floating(std::string& out, Number number) {
  if (!std::isfinite(number)) {
    out += std::isnan(number) ? "NaN" : number < 0 ? "-Infinity" : "Infinity";
    return;
  }
  const std::size_t start = out.size();
  fmt::format_to(std::back_inserter(out), "{}", number);
  // Without the point, a reader of the text would take the column for integers.
  out += out.find_first_of(".e", start) == std::string::npos ? ".0" : "";
}

void append_object(std::string& out, const arrow::FieldVector& fields, const arrow::ArrayVector& columns,
                   std::int64_t row) {
  out += '{';
  for (std::size_t i = 0; i < columns.size(); ++i) {
    out += i > 0 ? "," : "";
    append_json_string(out, fields[i]->name());
    out += ':';
    append_json(out, *columns[i], row);
  }
  out += '}';
}

void append_entries(std::string& out, const arrow::ListArray& lists, std::int64_t row) {
  const auto* maps = dynamic_cast<const arrow::MapArray*>(&lists);
  out += maps != nullptr ? '{' : '[';
  for (std::int64_t i = lists.value_offset(row); i < lists.value_offset(row + 1); ++i) {
    out += i > lists.value_offset(row) ? "," : "";
    if (maps != nullptr) {
      std::string key;
      append_text(key, *maps->keys(), i);
      append_json_string(out, key);
      out += ':';
    }
    append_json(out, maps != nullptr ? *maps->items() : *lists.values(), i);
  }
  out += maps != nullptr ? '}' : ']';
}

std::size_t display_width(std::string_view text) {
  return std::ranges::count_if(text, [](char c) { return (c & 0xC0) != 0x80; });
}

bool is_number(const arrow::DataType& type) { return arrow::is_numeric(type.id()) || arrow::is_decimal(type.id()); }

/// Such as a quarantined record, which may hold line breaks and tabs.
bool is_readable(std::string_view bytes) {
  std::string text(bytes);
  std::ranges::replace_if(text, [](char c) { return c == '\n' || c == '\r' || c == '\t'; }, ' ');
  return printable(text, SIZE_MAX) == text;
}

std::string cell(const arrow::Array& column, std::int64_t row) {
  constexpr std::size_t kWidestCell = 60;
  if (column.IsNull(row)) {
    return "NULL";
  }
  if (column.type_id() == arrow::Type::BINARY) {
    if (const std::string_view bytes = value_of<arrow::BinaryArray>(column, row); is_readable(bytes)) {
      return printable(bytes, kWidestCell);
    }
  }
  std::string text;
  append_text(text, column, row);
  return printable(text, kWidestCell);
}

}  // namespace

void append_text(std::string& out, const arrow::Array& column, std::int64_t row) {
  if (column.IsNull(row)) {
    return;
  }
  switch (column.type_id()) {
    case arrow::Type::STRING:
      out += value_of<arrow::StringArray>(column, row);
      break;
    case arrow::Type::INT32:
      out += fmt::format_int(value_of<arrow::Int32Array>(column, row)).c_str();
      break;
    case arrow::Type::INT64:
      out += fmt::format_int(value_of<arrow::Int64Array>(column, row)).c_str();
      break;
    case arrow::Type::FLOAT:
      append_floating(out, value_of<arrow::FloatArray>(column, row));
      break;
    case arrow::Type::DOUBLE:
      append_floating(out, value_of<arrow::DoubleArray>(column, row));
      break;
    case arrow::Type::STRUCT:
    case arrow::Type::LIST:
    case arrow::Type::MAP:
      append_json(out, column, row);
      break;
    case arrow::Type::BOOL:
    case arrow::Type::DECIMAL128:
    case arrow::Type::DATE32:
    case arrow::Type::TIME64:
    case arrow::Type::TIMESTAMP:
    case arrow::Type::BINARY:
    case arrow::Type::FIXED_SIZE_BINARY:
    case arrow::Type::EXTENSION:
      out += iceberg::to_display(from_arrow(arrow::Field("", column.type()), 3), value_at(column, row));
      break;
    default:
      // A query can give types that no table has, such as intervals.
      out += exec::unwrap(column.GetScalar(row))->ToString();
  }
}

void append_json(std::string& out, const arrow::Array& column, std::int64_t row) {
  if (column.IsNull(row)) {
    out += "null";
  } else if (column.type_id() == arrow::Type::STRUCT) {
    append_object(out, column.type()->fields(), static_cast<const arrow::StructArray&>(column).fields(), row);
  } else if (column.type_id() == arrow::Type::LIST || column.type_id() == arrow::Type::MAP) {
    append_entries(out, static_cast<const arrow::ListArray&>(column), row);
  } else {
    std::string text;
    append_text(text, column, row);
    const bool is_literal =
        column.type_id() == arrow::Type::BOOL || (is_number(*column.type()) && std::isdigit(text.back()) != 0);
    is_literal ? void(out += text) : append_json_string(out, text);
  }
}

void append_json(std::string& out, const arrow::RecordBatch& batch, std::int64_t row) {
  append_object(out, batch.schema()->fields(), batch.columns(), row);
}

std::string describe_row(const arrow::RecordBatch& batch, std::int64_t row) {
  std::vector<std::string> parts;
  for (int i = 0; i < batch.num_columns(); ++i) {
    const arrow::Array& column = *batch.column(i);
    const char* quote = column.type_id() == arrow::Type::STRING && column.IsValid(row) ? "'" : "";
    parts.push_back(fmt::format("{} = {}{}{}", printable(batch.column_name(i)), quote, cell(column, row), quote));
  }
  return join(parts);
}

std::string format_table(const arrow::RecordBatch& batch, std::string_view indent) {
  std::vector<std::string> lines(batch.num_rows() + 2, std::string(indent));
  for (int i = 0; i < batch.num_columns(); ++i) {
    std::vector<std::string> cells = {printable(batch.column_name(i)), ""};
    for (std::int64_t row = 0; row < batch.num_rows(); ++row) {
      cells.push_back(cell(*batch.column(i), row));
    }
    const std::size_t width = display_width(std::ranges::max(cells, {}, display_width));
    cells[1].assign(width, '-');
    for (std::size_t line = 0; line < lines.size(); ++line) {
      const std::string padding(width - display_width(cells[line]), ' ');
      const bool is_last = i + 1 == batch.num_columns();
      lines[line] +=
          is_number(*batch.column(i)->type()) ? padding + cells[line] : cells[line] + (is_last ? "" : padding);
      lines[line] += is_last ? "" : "  ";
    }
  }
  return join(lines, "\n");
}

}  // namespace floeline::data
