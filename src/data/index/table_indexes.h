#pragma once

// What a table's properties say of its indexes. Each segment has a property of its own, so that commits which add and
// remove different segments cannot undo each other.

#include "iceberg/metadata/metadata.h"

namespace floeline::data {

/// The columns of one index, in the order of their ids.
class IndexKey {
 public:
  /// Nothing unless all are top-level columns of types that can be indexed.
  static std::optional<IndexKey> of(const iceberg::Schema& schema, std::vector<iceberg::FieldId> ids);
  /// Nothing if one of the columns is gone or has another type.
  static std::optional<IndexKey> parse(const iceberg::Schema& schema, std::string_view signature);

  [[nodiscard]] const std::vector<iceberg::Field>& fields() const { return fields_; }
  [[nodiscard]] std::vector<std::string> names() const;
  /// The ids and types, such as "1:string;4:long".
  [[nodiscard]] std::string signature() const;
  /// The property that asks for this index, or forbids it.
  [[nodiscard]] std::string property() const;

  bool operator==(const IndexKey&) const = default;

 private:
  std::vector<iceberg::Field> fields_;
};

/// A segment as the table lists it.
struct ListedSegment {
  std::string name;
  /// An IndexKey's signature.
  std::string key;
  std::int64_t rows = 0;
  std::int64_t bytes = 0;
  std::int64_t written_ms = 0;
  /// Set once another has replaced it. Its file stays for a time, for those who have not heard yet.
  std::optional<std::int64_t> retired_ms;

  [[nodiscard]] std::string location(const iceberg::TableMetadata& metadata) const;
  [[nodiscard]] std::string property() const;
  [[nodiscard]] std::string property_value() const;
};

/// The names of an index's columns follow it, in the property that asks for the index.
constexpr std::string_view kIndexColumnsPrefix = "floeline.index.columns.";

/// The folder of the segments, within a table's.
constexpr std::string_view kIndexFolder = "_floeline/index/";

/// The largest come first. Those of a later release's format are left out.
std::vector<ListedSegment> list_segments(const iceberg::TableMetadata& metadata);

class IndexSettings {
 public:
  /// A property that makes no sense is ignored, since an index only saves time. `metadata` must outlive it.
  explicit IndexSettings(const iceberg::TableMetadata& metadata);

  /// A smaller table gets no index. At 0 every file is indexed at once and every lookup uses it, whatever the cost.
  [[nodiscard]] std::int64_t least_rows() const { return least_rows_; }
  [[nodiscard]] bool is_enabled() const { return is_enabled_; }
  /// Whether a property asks for the index or forbids it, if one does.
  [[nodiscard]] std::optional<bool> choice_for(const IndexKey& key) const;
  [[nodiscard]] bool allows(const IndexKey& key) const { return is_enabled_ && choice_for(key) != false; }
  /// The indexes that properties ask for, and the identifier's.
  [[nodiscard]] std::vector<IndexKey> declared(const iceberg::Schema& schema) const;
  /// A sentence for each property that is ignored.
  [[nodiscard]] std::vector<std::string> problems(const iceberg::Schema& schema) const;
  /// Whether a lookup that must scan so much has grounds for a new segment.
  [[nodiscard]] bool is_worth_a_segment(std::int64_t files, std::int64_t rows) const;

 private:
  const iceberg::TableMetadata& metadata_;
  bool is_enabled_;
  std::int64_t least_rows_;
};

}  // namespace floeline::data
