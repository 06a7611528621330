#pragma once

#include "iceberg/metadata/table.h"
#include "iceberg/metadata/updates.h"
#include "iceberg/metadata/view.h"

namespace floeline::catalog {

struct TableName {
  /// Levels are joined with dots.
  std::string name_space;
  std::string table;

  /// From "namespace.table". Throws Usage if a part is missing, or could not safely be a folder's name.
  static TableName parse(std::string_view text);
  [[nodiscard]] std::string to_string() const { return name_space + "." + table; }
  auto operator<=>(const TableName&) const = default;
};

struct TableCommit {
  TableName name;
  std::vector<iceberg::Requirement> requirements;
  std::vector<iceberg::Update> updates;
};

struct CommitResult {
  enum class Outcome : std::uint8_t {
    Committed,
    /// The commit did not land, and never will.
    Conflicted,
    /// It may have landed, or may still. Delete nothing.
    Unknown,
  };

  Outcome outcome = Outcome::Committed;
  /// The reason for a conflict or an unknown outcome.
  std::string reason;
  /// If it committed, each table as it then stood.
  std::vector<iceberg::Table> tables;
};

/// What a catalog allows of one of its tables.
struct Abilities {
  /// A service compacts, expires and cleans it, as S3 Tables does, and lets nobody else list or remove its files.
  bool is_managed = false;
  /// It may have branches and tags beside main.
  bool has_refs = true;
  /// Its metadata has earlier snapshots. Nessie shows only the current one.
  bool keeps_history = true;
  /// In format v2. Deletion vectors are another matter.
  bool takes_position_deletes = true;
  /// It is production's, and the command runs under --env.
  bool is_read_only = false;
};

/// The views of a catalog, which share its names with its tables. Thread-safe.
class ViewCatalog {
 public:
  virtual ~ViewCatalog() = default;

  virtual std::optional<iceberg::View> find(const TableName& name) = 0;
  virtual std::vector<TableName> list() = 0;
  virtual std::vector<TableName> list_in(const std::string& name_space) = 0;
  /// Creates the view and its namespace, or gives it a new version. Throws Usage if a table has the name.
  virtual void put(const TableName& name, const iceberg::View& view) = 0;
  /// Does nothing if there is no such view.
  virtual void drop(const TableName& name) = 0;
};

/// Names tables and swaps their metadata atomically. Thread-safe.
class Catalog {
 public:
  virtual ~Catalog() = default;

  virtual std::optional<iceberg::Table> find(const TableName& name) = 0;
  virtual std::vector<TableName> list() = 0;
  virtual std::vector<TableName> list_in(const std::string& name_space);
  /// Null if the catalog has no views.
  virtual ViewCatalog* views() { return nullptr; }

  /// A table that is not in the catalog yet but has its place, so that files can be written before it is created.
  /// A catalog that gives a table its place only by creating it does so here, and leaves it empty. The ids of fields
  /// and specs may differ from the definition's.
  virtual iceberg::Table prepare(const TableName& name, const iceberg::TableDefinition& definition) = 0;
  /// Where files could be kept for a table that has not been prepared yet. Nothing if the catalog chooses the location
  /// only when it creates the table.
  virtual std::optional<iceberg::Table> foresee(const TableName& name) { return prepare(name, placeholder()); }
  /// Creates a prepared table, and its namespace if need be. It conflicts if the name is taken.
  virtual CommitResult create(const TableName& name, const iceberg::Table& prepared) = 0;

  /// Takes the table out of the catalog, if it is there. Its files stay, unless a service manages them.
  virtual void drop(const TableName& name) = 0;
  /// The table keeps its location. Throws Usage if the name is taken, and Unsupported if the catalog cannot rename.
  virtual void rename(const TableName& from, const TableName& to) = 0;

  /// All the commits or none. It conflicts only if a requirement or an update does not hold on the newest metadata.
  /// More than one commit needs commits_several_tables().
  virtual CommitResult commit(std::span<const TableCommit> commits) = 0;
  [[nodiscard]] virtual bool commits_several_tables() const = 0;
  /// Ask once the table has been found or prepared. A commit that conflicts may have shown that it allows less.
  [[nodiscard]] virtual Abilities abilities(const TableName& /*name*/) const { return {}; }

  /// find(), or NotFound with the nearest name.
  iceberg::Table load(const TableName& name);

  /// The tables among which to look for a misspelt name, where list() could take long.
  virtual std::vector<TableName> list_near(const TableName& /*name*/) { return list(); }

 protected:
  /// A table of one column.
  static iceberg::TableDefinition placeholder();
};

}  // namespace floeline::catalog
