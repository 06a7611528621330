#pragma once

// Schemas and rows written as text.

#include <arrow/array/array_nested.h>
#include <arrow/json/from_string.h>
#include <arrow/record_batch.h>
#include <gtest/gtest.h>

#include "data/columns/arrow_types.h"
#include "exec/arrow_status.h"

namespace floeline::test {

inline void number_fields(std::vector<iceberg::Field>& fields, iceberg::FieldId& last_id) {
  for (iceberg::Field& field : fields) {
    field.id = ++last_id;
    number_fields(field.type.fields, last_id);
  }
}

/// From "a: int, b: list<string>". Ids count from 1 in the order of the text.
inline std::vector<iceberg::Field> fields_from_text(const std::string& text) {
  std::vector<iceberg::Field> fields = iceberg::parse_type("struct<" + text + ">").fields;
  iceberg::FieldId last_id = 0;
  number_fields(fields, last_id);
  return fields;
}

inline exec::Array array_from_text(const std::shared_ptr<arrow::DataType>& type, const std::string& json) {
  return exec::unwrap(arrow::json::ArrayFromJSONString(type, json));
}

/// From a JSON array with an array for each row.
inline exec::Batch batch_from_text(const exec::SchemaPtr& schema, const std::string& json) {
  const exec::Array rows = array_from_text(arrow::struct_(schema->fields()), json);
  return arrow::RecordBatch::Make(schema, rows->length(), static_cast<const arrow::StructArray&>(*rows).fields());
}

/// The same types and values, where NaN equals NaN and -0.0 does not equal 0.0.
inline ::testing::AssertionResult same_batch(const exec::Batch& actual, const exec::Batch& expected) {
  if (const arrow::Status status = actual->ValidateFull(); !status.ok()) {
    return ::testing::AssertionFailure() << status.ToString();
  }
  if (actual->schema()->Equals(expected->schema()) &&
      actual->Equals(*expected, arrow::EqualOptions().nans_equal(true).signed_zeros_equal(false))) {
    return ::testing::AssertionSuccess();
  }
  return ::testing::AssertionFailure() << "got\n" << actual->ToString() << "expected\n" << expected->ToString();
}

}  // namespace floeline::test
