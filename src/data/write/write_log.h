#pragma once

#include "base/hash.h"
#include "iceberg/manifests/file_changes.h"

namespace floeline::data {

/// What finished write tasks left, so that a rebase or a rerun need not repeat them. A task is known by a fingerprint
/// of all that decides its files, so a record can be missed but never misapplied. Thread-safe.
class WriteLog {
 public:
  virtual ~WriteLog() = default;

  /// The same only for change sets that have the same rows under the same ordinals.
  virtual std::string name_of_rows() = 0;
  virtual std::optional<iceberg::FileChanges> find(const Fingerprint& task) = 0;
  virtual void record(const Fingerprint& task, const iceberg::FileChanges& files) = 0;
  /// Whether another process may know of the files, which then must not be deleted.
  virtual bool is_shared() = 0;
};

}  // namespace floeline::data
