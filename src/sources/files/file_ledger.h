#pragma once

#include <map>
#include <set>

#include "base/context.h"
#include "commit/state.h"
#include "iceberg/metadata/table.h"

namespace floeline::sources {

/// The files that a target has taken from one source, known by content, and the columns that they had.
class FileLedger {
 public:
  /// Empty if `offset` is null, or that of another kind of source.
  FileLedger(const iceberg::Table& target, const commit::Offset* offset);

  /// Adds the files, and returns those that were not in it. Of several with the same content, that is the first.
  std::vector<std::string> take(const Context& context, std::span<const std::string> paths);

  /// The fingerprint of a file that take() was given.
  [[nodiscard]] const std::string& content_of(const std::string& path) const { return contents_.at(path); }

  [[nodiscard]] const std::vector<iceberg::Field>& columns() const { return columns_; }
  void remember(std::vector<iceberg::Field> columns);

  /// Stores it beside the target's metadata, unless it is as it was read.
  [[nodiscard]] commit::Offset store(const Context& context, const iceberg::Table& target) const;

  [[nodiscard]] std::string fingerprint() const;
  [[nodiscard]] bool has_same_files(const FileLedger& other) const { return fingerprints_ == other.fingerprints_; }

 private:
  std::set<std::string> fingerprints_;
  std::map<std::string, std::string> contents_;
  std::vector<iceberg::Field> columns_;
  /// Its location, which is empty if it lists no file. None once something has been added.
  std::optional<std::string> stored_;
};

}  // namespace floeline::sources
