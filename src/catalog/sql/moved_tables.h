#pragma once

// Iceberg records absolute locations, so the catalog of a warehouse that was copied or moved still points at the old
// place. Writing through it would change the original's files.

#include "catalog/sql/sqlite_catalog.h"

namespace floeline::catalog {

/// What lay under one folder now lies under another. Neither ends in a slash.
struct Move {
  std::string from;
  std::string to;

  /// The rest of `path` after `from`: empty, or starting with a slash. Nothing if the path did not move.
  [[nodiscard]] std::optional<std::string> moved_part(const std::string& path) const;
};

struct MovedTable {
  TableName name;
  /// As the catalog has it.
  std::string metadata_location;
  /// The move of the folder in which the table was found, and then perhaps that of the project around it.
  std::vector<Move> moves;
};

/// The tables that the catalog places elsewhere, though their files are here. Nothing has to have been recorded: a
/// metadata file's name is unique, so finding it in another folder proves a copy or a move.
std::vector<MovedTable> find_moved_tables(const Context& context, const SqliteCatalogOptions& options);

/// Where the path was before the moves. Nothing if it is in none of their folders.
std::optional<std::string> path_before(std::span<const Move> moves, const std::string& path);

/// The metadata file that the catalog names. Nothing if there is no such table.
std::optional<std::string> metadata_location_of(const Context& context, const SqliteCatalogOptions& options,
                                                const TableName& name);

/// Readies the database for relocating: breaks hard links to its file, records where it was copied from, and updates
/// the locations of namespaces and views.
void settle_database(const Context& context, const SqliteCatalogOptions& options, std::span<const Move> moves);

/// Points the catalog at the table's new metadata file. False if the table has changed since it was found.
bool commit_relocation(const Context& context, const SqliteCatalogOptions& options, const MovedTable& table,
                       const std::string& metadata_location);

/// The same catalog, which refuses tables that were moved, and lets a copy only read the tables whose files it still
/// shares with its original.
std::shared_ptr<Catalog> guard_against_copies(const Context& context, SqliteCatalogOptions options,
                                              std::shared_ptr<Catalog> catalog);

}  // namespace floeline::catalog
