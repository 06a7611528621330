#pragma once

#include <map>

#include "data/scan/stored_file.h"
#include "iceberg/metadata/name_mapping.h"

namespace floeline::data {

/// Values that stand in for fields that a file does not store under their id.
using Constants = std::map<iceberg::FieldId, iceberg::Value>;

/// If the file has no field ids, assigns them from the name mapping. Throws Unsupported if the mapping is empty.
void apply_name_mapping(std::vector<StoredField>& stored, const iceberg::NameMapping& mapping,
                        const Constants& constants);

/// The stored field with this id, or null. It searches within structs, but not within lists or maps.
const StoredField* find_stored(const std::vector<StoredField>& stored, iceberg::FieldId id);

/// Converts one file's columns to the wanted fields, which must outlive it. Used by one thread at a time.
class Projection {
 public:
  /// Marks the `stored` fields that it needs as selected. Throws Corrupt if a stored type cannot become the wanted one.
  Projection(std::vector<StoredField>& stored, std::span<const iceberg::Field> wanted, const Constants& constants);
  ~Projection();

  /// Takes an array for each selected stored field, and returns one for each wanted field.
  std::vector<exec::Array> apply(const std::vector<exec::Array>& columns, std::int64_t length);

  struct Step;

 private:
  std::vector<Step> steps_;
};

}  // namespace floeline::data
