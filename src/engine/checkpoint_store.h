#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>

#include "base/context.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/json/json.h"
#include "io/storage.h"

namespace floeline::engine {

/// A folder that maps each finished unit of work to its result and the files that it left. A unit is a step of a query,
/// a write task or a cluster's task. It is named by a fingerprint of all that decides its result, so a record can be
/// missed but never misapplied. Thread-safe.
///
/// A unit leaves either scratch files, in this folder, or files of a table.
class CheckpointStore {
 public:
  /// Sizes in bytes, by location.
  using Files = std::map<std::string, std::int64_t>;

  CheckpointStore(const Context& context, std::shared_ptr<io::Storage> storage, std::string folder)
      : context_(context), storage_(std::move(storage)), folder_(std::move(folder)) {}

  [[nodiscard]] io::Storage& storage() const { return *storage_; }
  [[nodiscard]] const std::string& folder() const { return folder_; }
  /// Where a scratch file is now. In a copy of a project, records still name the original's.
  [[nodiscard]] std::string relocate(const std::string& location) const;

  /// Whether it has a record, good or not.
  [[nodiscard]] bool contains(const Fingerprint& unit) const;
  /// The unit's result, if its record is intact and all its files still have their sizes. For a unit that writes to a
  /// table, give that table's storage. Its record is then good only in the folder where it was made, so that a copy of
  /// a project never publishes the original's files.
  [[nodiscard]] std::optional<Json> find(const Fingerprint& unit, io::Storage* table = nullptr);
  /// False if the unit has a record already, which stays.
  bool add(const Fingerprint& unit, const Json& result, const Files& files = {});

  // Neither throws, since what they leave behind is an orphan like any other.

  void remove(const Fingerprint& unit) noexcept;
  /// Removes every record and scratch file, and no file of a table.
  void clear() noexcept;

 private:
  [[nodiscard]] std::string location_of(const Fingerprint& unit) const;
  void remember(const std::string& location);

  const Context& context_;
  std::shared_ptr<io::Storage> storage_;
  std::string folder_;
  std::mutex mutex_;
  /// The files here that add() and find() have met, which clear() can remove even if the storage refuses to list.
  std::set<std::string> known_;
};

/// Calls `action` and gives its error, for work that a run can do without. Interruptions and our own faults still
/// throw.
std::optional<Error> failure_of(const std::function<void()>& action);

}  // namespace floeline::engine
