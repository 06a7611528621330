#pragma once

#include <map>

#include "data/columns/intervals.h"
#include "engine/engine.h"

namespace floeline::sources {

/// A take is a file, or the part by which a file has grown, as a target took it. Takes are numbered in the order in
/// which they arrived. A later run may withdraw one, and its rows then leave the target. This is one run's view of
/// them. The defaults are for takes that are not recorded.
class Takes {
 public:
  virtual ~Takes() = default;

  /// How many the batch has.
  [[nodiscard]] virtual std::size_t count() const = 0;
  /// Whether the batch has every row that the target is to hold, so that any other row must go.
  [[nodiscard]] virtual bool is_everything() const { return false; }

  // For a target that keeps the source's rows.

  /// The earlier takes that still stand after this run, and those that it withdraws.
  [[nodiscard]] virtual data::Intervals standing() const { return {}; }
  [[nodiscard]] virtual data::Intervals withdrawn() const { return {}; }
  /// Those that were withdrawn before the target's oldest snapshot. Most runs do not look for them.
  [[nodiscard]] virtual data::Intervals forgotten() const { return {}; }

  // Any other target finds a take's rows again by their hashes; see data/columns/row_hashes.h.

  /// Is told how many changes the batch has made for the target.
  virtual void count_given_rows(std::int64_t /*rows*/) {}
  /// The takes of the batch that may be withdrawn one day.
  [[nodiscard]] virtual data::Intervals to_hash() const { return {}; }
  /// `hashes` are by take, of rows in that schema of the target.
  virtual void remember_hashes(const exec::RowSourcePtr& /*hashes*/, int /*schema_id*/) {}
  /// The lists of hashes of the rows that must leave, by the schema that they were hashed in. Throws Config if rows
  /// must leave whose hashes are not known.
  [[nodiscard]] virtual std::map<int, exec::RowSourcePtr> hashes_to_remove(engine::Engine& /*engine*/) const {
    return {};
  }
  /// Beside those, the lists of the takes that stand.
  [[nodiscard]] virtual exec::RowSourcePtr standing_hashes(engine::Engine& /*engine*/) const { return {}; }
};

}  // namespace floeline::sources
