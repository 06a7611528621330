#pragma once

// The rows of a tree's stored operators are kept in one Iceberg table beside the target. An operator's rows are the sum
// of a few layers of weighted rows, each a partition of that table. A run adds a layer just before publishing, and a
// layer counts only once the target's snapshot names it. So the two need no common commit, and a rollback of the target
// takes its state back too. It is only a cache: whatever is amiss with it costs a recompute.

#include <map>

#include "deltas/tree/operator.h"
#include "iceberg/planning/scan_plan.h"
#include "sources/read_context.h"

namespace floeline::deltas {

class QueryTree;

constexpr const char* kStateSuffix = "__state";
constexpr const char* kStateVersionProperty = "floeline.delta-state";

/// 0 for a file that someone else has partitioned otherwise.
std::int64_t layer_of(const iceberg::DataFile& file);
/// From what a target's snapshot says of its state.
std::set<std::int64_t> layers_named_by(const std::string& named);

class StateTable {
 public:
  struct Layer {
    std::int64_t id = 0;
    std::int64_t rows = 0;
    std::int64_t bytes = 0;
    /// Set once a small layer has been read.
    exec::RowSourcePtr kept;

    [[nodiscard]] std::int64_t bytes_to_read() const { return kept ? 0 : bytes; }
  };

  /// `named` is what the target's snapshot says of its state. For a tree that stores no rows that is all the state
  /// there is, and no table is made. Throws Unsupported if some other table has the name.
  StateTable(sources::ReadContext& reading, config::TableRef target, const QueryTree& tree, const std::string& named);
  ~StateTable();

  /// Set if the named layers cannot be gone on from.
  [[nodiscard]] const std::optional<std::string>& why_unusable() const { return why_unusable_; }
  /// The oldest first.
  [[nodiscard]] const std::vector<Layer>& layers(const Operator& op) { return layers_[op.number]; }

  /// The weighted rows of the layers from `first` on: at least those that have one of the keys.
  exec::RowSourcePtr read(engine::Engine& engine, const Operator& op, std::size_t first, const Keys& keys);

  /// Puts one layer in place of those from `first` on. It cannot be read.
  void replace_layers(const Operator& op, std::size_t first, exec::RowSourcePtr rows);
  /// What the target's snapshot must say to name the layers as they now are.
  [[nodiscard]] std::string to_json() const;
  /// Writes and commits the new layers. False if another run came first.
  [[nodiscard]] bool commit(engine::Engine& engine);
  /// After a commit, keeps the table's snapshots few, and so frees the files of merged layers.
  void maintain_if_due();

 private:
  struct NewLayer {
    const Operator* op = nullptr;
    std::int64_t id = 0;
    exec::RowSourcePtr rows;
  };

  [[nodiscard]] std::optional<std::string> find_layers(const QueryTree& tree, const std::string& named);
  [[nodiscard]] std::vector<iceberg::LiveFile> files_of(const iceberg::Table& table) const;
  [[nodiscard]] bool has_shape() const;
  [[nodiscard]] iceberg::Schema next_schema() const;
  [[nodiscard]] iceberg::FileChanges write(engine::Engine& engine, const iceberg::Schema& schema,
                                           const NewLayer& layer) const;
  [[nodiscard]] bool publish(engine::Engine& engine);

  sources::ReadContext& reading_;
  config::TableRef name_;
  std::string shape_;
  /// It has no metadata until it is found or prepared.
  iceberg::Table table_;
  bool exists_ = false;
  std::optional<std::string> why_unusable_;
  /// By the operator's number.
  std::map<int, std::vector<Layer>> layers_;
  /// Those of the published run, which stay for one more so that it can be rolled back to.
  std::set<std::int64_t> published_;
  std::vector<NewLayer> new_layers_;
  std::optional<bool> has_committed_;
};

}  // namespace floeline::deltas
