#pragma once

// What the tables should hold, in plain containers, and the promises that each commit must keep.

#include <array>
#include <set>

#include "base/context.h"
#include "config/pipeline.h"

namespace floeline::simulation {

/// Every table has the columns id, grp and v. A negative v fails the audit.
using Row = std::array<std::int64_t, 3>;
using Rows = std::multiset<Row>;

constexpr const char* kSource = "raw.s";
constexpr const char* kPipeline = "p";

enum class Kind : std::uint8_t { Filter, Totals, Bag, Leaders, Upsert, Append };
constexpr int kKinds = 6;

config::Target target_of(Kind kind);
inline bool is_sync(Kind kind) { return kind < Kind::Upsert; }
inline bool has_state(Kind kind) { return kind == Kind::Totals || kind == Kind::Leaders; }
inline bool has_identifier(Kind kind) { return kind != Kind::Bag && kind != Kind::Leaders && kind != Kind::Append; }
/// The model makes no promise of such a table, since it is only a cache.
bool is_state(std::string_view table);

/// The rows of a snapshot, as Floeline reads them. In v3 their row ids must be distinct.
Rows read_rows(const Context& context, const iceberg::Table& table, const iceberg::Snapshot* snapshot);

/// A promise that was not kept. It is no Error, so that the code under test cannot take it for one of its own.
struct Violation {
  std::string what;
};

class Model {
 public:
  enum class Author : std::uint8_t { Floeline, AdoptingRun, Outsider };

  explicit Model(const Context& context) : context_(context) {}

  void add_target(const std::string& table, Kind kind) { targets_[table].kind = kind; }

  /// Checks a commit that has just landed, and takes it in. The tables are read through `storage`.
  void observe(const iceberg::TableMetadata& before, const iceberg::Table& after, Author author);

  /// Checks that the target has caught up with the source.
  void check_current(const iceberg::Table& target, const iceberg::Table& source) const;

  [[nodiscard]] const Rows& rows_at(std::optional<iceberg::SnapshotId> snapshot) const {
    return version(snapshot).rows;
  }

 private:
  using Id = std::optional<iceberg::SnapshotId>;

  struct Version {
    Id parent;
    Rows rows;
    /// For a target, the source's snapshot.
    Id offset;
    /// It changed rows, and Floeline did not write it.
    bool is_foreign = false;
  };

  struct Target {
    Kind kind = Kind::Filter;
    bool was_disturbed = false;
  };

  [[nodiscard]] const Version& version(Id id) const;
  [[nodiscard]] bool is_ancestor(Id ancestor, Id of) const;
  void check_run(const Target& target, const Version& before, const Version& after, bool is_stale, Author author) const;
  void check_rollback(Id before, const Version& after) const;

  const Context& context_;
  std::map<std::string, Target> targets_;
  /// Of every table. Snapshots that expire stay here.
  std::map<iceberg::SnapshotId, Version> versions_;
  bool source_was_rolled_back_ = false;
};

}  // namespace floeline::simulation
