#pragma once

#include "base/context.h"
#include "catalog/catalog.h"
#include "data/merge/erased_keys.h"

// What `floeline erase` has removed from a table is remembered as salted hashes in a table beside it, so that a file or
// a record that comes again does not bring it back. docs/stored-state.md gives the form.

namespace floeline::sources {

constexpr const char* kErasedSuffix = "__erased";
/// Both tables have it. Its value is the version of the format.
constexpr const char* kErasedProperty = "floeline.erased";
constexpr const char* kErasedVersion = "1";

/// Hashes of the same columns.
struct ErasedGroup {
  enum class Place : std::uint8_t { Target, KeptRows, Quarantine };

  Place place = Place::Target;
  std::string salt;
  /// Each is found by its id, or else by its name.
  std::vector<iceberg::Field> columns;
  std::optional<iceberg::Field> sequence;
  /// If there are any, the group counts only once one of these is gone.
  std::vector<iceberg::Field> in_place_of;
  /// As in data::ErasedKeys.
  std::map<Fingerprint, std::string> up_to;

  /// The rows have `columns`, and then `sequence`.
  void add(const exec::RowSource& rows);
};

/// The columns of the table beside the target, and the groups' rows in them.
std::vector<iceberg::Field> erased_columns();
exec::RowSourcePtr erased_rows_of(std::span<const ErasedGroup> groups);

class ErasedRows {
 public:
  /// Null if nothing was erased from the table.
  static std::shared_ptr<const ErasedRows> read(const Context& context, catalog::Catalog& catalog,
                                                catalog::TableName name, const iceberg::TableMetadata& metadata);

  /// The rows, which start with `fields`, less those that were erased.
  [[nodiscard]] exec::RowSourcePtr leave_out(exec::RowSourcePtr rows, ErasedGroup::Place place,
                                             std::span<const iceberg::Field> fields) const;

  std::vector<ErasedGroup> groups;

 private:
  std::function<void()> tell_of_repeat_;
};

}  // namespace floeline::sources
