#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace floeline::iceberg {

using SnapshotId = std::int64_t;
using Properties = std::map<std::string, std::string, std::less<>>;

struct Snapshot {
  SnapshotId id = 0;
  std::optional<SnapshotId> parent_id;
  std::int64_t sequence_number = 0;
  std::int64_t timestamp_ms = 0;
  std::string manifest_list;
  /// Early v1 snapshots name their manifests here and have no list.
  std::vector<std::string> manifests;
  /// Includes "operation".
  Properties summary;
  std::optional<int> schema_id;
  std::optional<std::int64_t> first_row_id;
  std::optional<std::int64_t> added_rows;
  /// A JSON object of the keys not modelled here, or empty. They are written back.
  std::string other_keys;

  /// "append", "replace", "overwrite", "delete", or empty if the summary does not say.
  [[nodiscard]] std::string_view operation() const;
};

/// A table's snapshots, in order of id. Copies share them, since a commit copies the metadata several times.
class Snapshots {
  struct Entry {
    SnapshotId id = 0;
    std::shared_ptr<const Snapshot> snapshot;
  };

 public:
  class Iterator {
   public:
    using value_type = Snapshot;
    using difference_type = std::ptrdiff_t;

    Iterator() = default;
    explicit Iterator(const Entry* entry) : entry_(entry) {}
    const Snapshot& operator*() const { return *entry_->snapshot; }
    Iterator& operator++() { return *this = Iterator(entry_ + 1); }
    Iterator operator++(int) { return Iterator(entry_++); }
    bool operator==(const Iterator&) const = default;

   private:
    const Entry* entry_ = nullptr;
  };

  Snapshots() = default;
  /// Throws Corrupt if two have one id.
  explicit Snapshots(std::vector<Snapshot> snapshots);

  [[nodiscard]] Iterator begin() const { return Iterator(entries_.data()); }
  [[nodiscard]] Iterator end() const { return Iterator(entries_.data() + entries_.size()); }
  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  [[nodiscard]] bool empty() const { return entries_.empty(); }

  /// Null if there is none.
  [[nodiscard]] const Snapshot* find(SnapshotId id) const;
  [[nodiscard]] bool contains(SnapshotId id) const { return find(id) != nullptr; }
  [[nodiscard]] const Snapshot& at(SnapshotId id) const;

  /// These two replace a snapshot that has the same id.
  const Snapshot& put(Snapshot snapshot);
  void put_all(const Snapshots& others);
  /// Returns how many it removed.
  std::size_t remove_if(const std::function<bool(SnapshotId)>& is_removed);

 private:
  std::vector<Entry> entries_;
};

}  // namespace floeline::iceberg
