#pragma once

// A kind of source is a Source and an Input, in a folder of its own, and one line in sources/kinds.cc.

#include <expected>

#include "sources/input.h"
#include "sources/read_context.h"

namespace floeline::sources {

/// What the rest of a run may assume about a kind of source.
struct SourceTraits {
  /// Its key in a pipeline file, such as "files".
  std::string_view kind;
  /// What its lag is counted in, such as "file".
  std::string_view unit;
  /// A run sees only the rows that have arrived since the last. Otherwise it sees a version of the whole source.
  bool gives_batches = false;
  /// Rows that it has given leave again as a matter of course, so that a target is best kept equal to it.
  bool withdraws_rows = false;
  /// It has no end. Its batches are small, and their rows are in an order that matters.
  bool is_stream = false;
  /// A target with no query takes its rows as they are, without passing them through SQL.
  bool copies_without_sql = false;
};

/// How far a target is behind a source.
struct Backlog {
  /// In the source's unit.
  std::int64_t pending = 0;
  /// When the oldest of those arrived.
  std::optional<std::int64_t> since_ms;
  /// What the numbers do not say.
  std::string note;
};

/// A dataset as OpenLineage names it.
struct Dataset {
  std::string name_space;
  std::string name;
};

/// A target, for a command that does not run it.
struct StoredTarget {
  config::TableRef name;
  /// Without metadata until it is created.
  iceberg::Table table;
};

/// The version of a source that a run reads.
struct Version {
  iceberg::Table table;
  /// Null if the table is empty.
  const iceberg::Snapshot* snapshot = nullptr;
  /// How `floeline sql --with` would reach the same rows.
  std::string address;
  std::vector<std::string> identifier;
  std::function<exec::RowSourcePtr()> rows;
};

/// An earlier offset, made ready for a rollback to publish again.
struct RestoredOffset {
  commit::Offset offset;
  /// If set, it is called just before publishing, to keep what the offset needs from expiring.
  std::function<void()> pin;
};

/// A source that reads a test's rows in place of the real one.
struct StandIn {
  std::shared_ptr<const Source> source;
  std::function<void(const config::FixtureRows&)> give;
};

/// One entry of a pipeline's `sources:`. It is immutable and connects to nothing until it is asked to.
class Source {
 public:
  Source(SourceTraits traits, std::string name, std::string place)
      : traits(traits), name(std::move(name)), place(std::move(place)) {}
  virtual ~Source() = default;

  /// The table, pattern or topic, for people. It holds no secret.
  [[nodiscard]] virtual std::string address() const = 0;
  /// Begins one target's reading. Throws Config if the target cannot read the source in that way.
  [[nodiscard]] virtual std::unique_ptr<Input> open(ReadContext& reading, TargetInfoPtr target, Use use) const = 0;

  /// What lies after `offset`, which is null if `target` has read nothing yet. It changes nothing.
  [[nodiscard]] virtual Backlog backlog(ReadContext& /*reading*/, const StoredTarget& /*target*/,
                                        const commit::Offset* /*offset*/) const {
    return {.note = "not measured"};
  }
  [[nodiscard]] virtual std::vector<Dataset> lineage() const { return {{std::string(traits.kind), address()}}; }
  /// The catalog table that it reads, which another pipeline may publish. Null if it reads none.
  [[nodiscard]] virtual const config::TableRef* table() const { return nullptr; }
  /// Nothing if it gives batches. Every call within a run gives the same version.
  [[nodiscard]] virtual std::optional<Version> version(ReadContext& /*reading*/) const { return std::nullopt; }
  /// Whether the run's version is the one at `offset`, or follows from it.
  [[nodiscard]] virtual bool descends_from(ReadContext& /*reading*/, const commit::Offset& /*offset*/) const {
    return false;
  }
  /// Whether the target's sequence column is a place in this source, which means nothing to another writer.
  [[nodiscard]] virtual bool orders_by_position(const config::Target& /*target*/, const sql::Query& /*query*/) const {
    return false;
  }
  /// For a rollback of `target`. Gives the reason instead if the source can no longer be read from there.
  [[nodiscard]] virtual std::expected<RestoredOffset, std::string> restore(ReadContext& /*reading*/,
                                                                           const StoredTarget& /*target*/,
                                                                           const commit::Offset& offset) const {
    return RestoredOffset{offset};
  }
  /// For `floeline test`, which may keep files in `folder`. It is not asked of a source that has a table().
  [[nodiscard]] virtual StandIn stand_in(const Context& /*context*/, const std::string& /*folder*/) const {
    throw Error(ErrorKind::Unsupported, "A test cannot give rows to the source {}", name);
  }

  const SourceTraits traits;
  const std::string name;
  /// "file:line", for messages.
  const std::string place;
};

using SourcePtr = std::shared_ptr<const Source>;

}  // namespace floeline::sources
