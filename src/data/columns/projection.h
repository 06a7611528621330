#pragma once

#include <map>

#include "data/scan/stored_file.h"
#include "iceberg/metadata/name_mapping.h"

namespace floeline::data {

/// Values that stand in for fields that a file does not store under their id.
using Constants = std::map<iceberg::FieldId, iceberg::Value>;

/// Gives ids to the stored fields that have none, as far as the mapping knows them.
void apply_name_mapping(std::vector<StoredField>& stored, const iceberg::NameMapping& mapping,
                        const Constants& constants);

/// The stored field with this id, looking through structs alone, or null.
const StoredField* find_stored(const std::vector<StoredField>& stored, iceberg::FieldId id);

/// Brings one file's columns to the fields that are wanted, which outlive it. Used by one thread at a time.
class Projection {
 public:
  /// Selects what it needs among `stored`. Throws Corrupt if a stored type cannot become the wanted one.
  Projection(std::vector<StoredField>& stored, std::span<const iceberg::Field> wanted, const Constants& constants);
  ~Projection();

  /// An array for each wanted field, from those of the selected ones.
  std::vector<exec::Array> apply(const std::vector<exec::Array>& columns, std::int64_t length);

  struct Step;

 private:
  std::vector<Step> steps_;
};

}  // namespace floeline::data
