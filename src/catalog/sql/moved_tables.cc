#include "catalog/sql/moved_tables.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include <fcntl.h>

#include "base/file_descriptor.h"
#include "base/text.h"
#include "catalog/sql/sql_tables.h"
#include "catalog/sql/sqlite_connection.h"
#include "catalog/wrapped_catalog.h"
#include "iceberg/metadata/metadata_json.h"
#include "io/local_storage.h"
#include "io/read_only_storage.h"

namespace floeline::catalog {
namespace {

namespace fs = std::filesystem;

std::unique_ptr<SqliteConnection> connect(const Context& context, const SqliteCatalogOptions& options) {
  return std::make_unique<SqliteConnection>(options.path, options.busy_timeout_ms, &context.stop_requested);
}

std::optional<fs::path> path_if_local(const std::string& location) {
  return location.starts_with("file:") || location.starts_with('/')
             ? std::optional(fs::path(io::local_path(location)).lexically_normal())
             : std::nullopt;
}

bool is_there(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

/// Also true if the two paths reach one file through links or mounts.
bool is_same_place(const fs::path& left, const fs::path& right) {
  std::error_code ignored;
  return fs::equivalent(left, right, ignored);
}

bool lies_in(const std::string& path, const std::string& folder) {
  return path == folder || path.starts_with(folder + "/");
}

/// Whether `folder` was copied or moved from the one in which the catalog places the metadata file `recorded`.
bool is_copy_of(const fs::path& folder, const fs::path& recorded) {
  constexpr std::size_t kUuidLength = 36;
  const auto is_proof = [&](const fs::path& file) {
    if (file.filename().native().size() < kUuidLength || !file.filename().native().contains(".metadata.json")) {
      return false;
    }
    try {
      io::LocalStorage storage;
      // A table that was sent elsewhere on purpose may have left its first files here.
      const auto home = path_if_local(iceberg::read_metadata(storage, file).metadata_location("file"));
      return home && !is_same_place(home->parent_path(), folder);
    } catch (const Error&) {
      return false;
    }
  };
  if (is_proof(folder / recorded.filename())) {
    return true;
  }
  // The newest file is missing if it was written during the copy, or through the copy into the original.
  std::error_code failure;
  for (fs::directory_iterator next(folder, failure), end; !failure && next != end; next.increment(failure)) {
    if (is_there(recorded.parent_path() / next->path().filename()) && is_proof(next->path())) {
      return true;
    }
  }
  return false;
}

/// Looks for the table's folder under each root, by ever longer suffixes of its recorded path: `metadata`, then
/// `table/metadata`, and so on.
std::optional<Move> find_move(std::span<const fs::path> roots, const fs::path& recorded) {
  const fs::path folder = recorded.parent_path();
  for (const fs::path& root : roots) {
    for (fs::path from = folder; from.has_relative_path();) {
      from = from.parent_path();
      const fs::path candidate = root / folder.lexically_relative(from);
      if (is_same_place(candidate, folder)) {
        return std::nullopt;
      }
      if (from.has_relative_path() && is_there(candidate) && is_copy_of(candidate, recorded)) {
        return Move{.from = from, .to = root};
      }
    }
  }
  return std::nullopt;
}

/// The move of the whole project, if the moved folder has the same path within the project as it had before.
std::optional<Move> move_of_project(const Move& move, const std::string& project) {
  if (project.empty() || project == move.to || !lies_in(move.to, project)) {
    return std::nullopt;
  }
  const std::string within = move.to.substr(project.size());
  return move.from.size() > within.size() && move.from.ends_with(within)
             ? std::optional(Move{.from = move.from.substr(0, move.from.size() - within.size()), .to = project})
             : std::nullopt;
}

/// After `cp -l` the copy and the original share one database file. This gives the copy its own.
void break_hard_links(const Context& context, const std::string& path) try {
  const fs::path file = fs::canonical(path);
  if (fs::hard_link_count(file) > 1) {
    const std::string draft = fmt::format("{}.{}.part", file.native(), context.random.uuid());
    fs::copy_file(file, draft);
    FileDescriptor(draft, O_RDONLY).sync();
    fs::rename(draft, file);
  }
} catch (const fs::filesystem_error& error) {
  errno = error.code().value();
  throw file_error("replace", path);
}

class GuardedCatalog final : public WrappedCatalog {
 public:
  GuardedCatalog(const Context& context, SqliteCatalogOptions options, std::shared_ptr<Catalog> catalog)
      : WrappedCatalog(std::move(catalog)), context_(context), options_(std::move(options)) {}

  std::optional<iceberg::Table> find(const TableName& name) override {
    const Findings findings = findings_for(name);
    if (findings.moved) {
      throw Error(*findings.moved);
    }
    std::optional<iceberg::Table> table = inner->find(name);
    if (table && findings.shared) {
      table->storage = io::read_only(table->storage, *findings.shared);
    }
    return table;
  }

  iceberg::Table prepare(const TableName& name, const iceberg::TableDefinition& definition) override {
    // A namespace's location may lie in the original too.
    if (const Findings findings = findings_for(std::nullopt); findings.moved) {
      throw Error(*findings.moved);
    }
    return inner->prepare(name, definition);
  }

  std::optional<iceberg::Table> foresee(const TableName& name) override { return prepare(name, placeholder()); }

  void rename(const TableName& from, const TableName& to) override {
    require_own(from);
    inner->rename(from, to);
  }

  CommitResult commit(std::span<const TableCommit> commits) override {
    for (const TableCommit& commit : commits) {
      require_own(commit.name);
    }
    return inner->commit(commits);
  }

 private:
  struct Findings {
    std::optional<Error> moved;
    std::optional<Error> shared;
  };

  void require_own(const TableName& name) {
    if (const Findings findings = findings_for(name); findings.moved || findings.shared) {
      throw Error(findings.moved ? *findings.moved : *findings.shared);
    }
  }

  /// What is wrong with the table, or without a name with any table. The catalog is scanned once, and again on each
  /// call for a table that was found moved, since it may have been relocated meanwhile.
  Findings findings_for(const std::optional<TableName>& name) {
    const std::scoped_lock lock(mutex_);
    const auto is_meant = [&](const MovedTable& table) { return !name || table.name == *name; };
    if (!has_looked_ || std::ranges::any_of(moved_, is_meant)) {
      moved_ = find_moved_tables(context_, options_);
      find_shared();
      has_looked_ = true;
    }
    Findings findings;
    if (const auto table = std::ranges::find_if(moved_, is_meant); table != moved_.end()) {
      findings.moved =
          Error(ErrorKind::Config,
                "The warehouse was copied or moved from {} to {}, and {} still points at the old place",
                printable(table->moves.front().from, 400), printable(table->moves.front().to, 400),
                printable(table->name.to_string(), 200))
              .with_hint("Run `floeline relocate{}` to make it whole here. That changes nothing at the old place.",
                         options_.config_flag);
    }
    if (name && shared_.contains(*name)) {
      findings.shared =
          Error(ErrorKind::Config,
                "This catalog is a copy of {}, which uses the same files for {}, so it may only read them",
                printable(shared_.at(*name), 400), printable(name->to_string(), 200))
              .with_hint("Run `floeline relocate {}{}` to give the table files of its own in this warehouse.",
                         shell_word(options_.name + ":" + name->to_string()), options_.config_flag);
    }
    return findings;
  }

  /// Finds the tables whose files the original catalog still uses. A table outside the project, as on S3, is not copied
  /// with it.
  void find_shared() {
    const auto folder_of = [](const std::string& location) { return location.substr(0, location.rfind('/')); };
    shared_.clear();
    auto connection = connect(context_, options_);
    std::set<std::string> others(std::from_range, connection->earlier_paths());
    for (const MovedTable& table : moved_) {
      others.insert(path_before(table.moves, options_.path).value_or(options_.path));
    }
    SqlTables own(options_.name, std::move(connection));
    for (const std::string& other : others) {
      if (!is_there(other) || is_same_place(other, options_.path)) {
        continue;
      }
      auto original = std::make_unique<SqliteConnection>(other, options_.busy_timeout_ms, &context_.stop_requested);
      original->only_read();
      std::set<std::string> folders;
      for (const auto& [name, location] : SqlTables(options_.name, std::move(original)).metadata_locations()) {
        folders.insert(folder_of(location));
      }
      for (const auto& [name, location] : own.metadata_locations()) {
        // If the files are in this warehouse and beside this database, it is the other that borrows them.
        const auto path = path_if_local(location);
        const bool is_here = path && lies_in(*path, fs::path(options_.path).parent_path()) &&
                             !lies_in(*path, fs::path(other).parent_path());
        if (!is_here && folders.contains(folder_of(location))) {
          shared_.emplace(name, other);
        }
      }
    }
  }

  const Context& context_;
  SqliteCatalogOptions options_;
  std::mutex mutex_;
  bool has_looked_ = false;
  std::vector<MovedTable> moved_;
  /// The tables whose files are shared, each with the path of the original's database.
  std::map<TableName, std::string> shared_;
};

}  // namespace

std::optional<std::string> Move::moved_part(const std::string& path) const {
  // A copy may lie within its original, and what is in the copy is at its new place already.
  const bool is_in_copy = lies_in(path, to) && to.size() > from.size();
  return lies_in(path, from) && !is_in_copy ? std::optional(path.substr(from.size())) : std::nullopt;
}

std::vector<MovedTable> find_moved_tables(const Context& context, const SqliteCatalogOptions& options) {
  std::vector<fs::path> roots;
  for (const std::string& place : {fs::path(options.path).parent_path().string(), options.warehouse, options.project}) {
    if (const auto root = path_if_local(place); root && !std::ranges::contains(roots, *root)) {
      roots.push_back(*root);
    }
  }
  std::vector<MovedTable> tables;
  for (const auto& [name, location] : SqlTables(options.name, connect(context, options)).metadata_locations()) {
    const auto recorded = path_if_local(location);
    if (const auto move = recorded ? find_move(roots, *recorded) : std::nullopt) {
      tables.push_back({.name = name, .metadata_location = location, .moves = {*move}});
      if (const auto project = move_of_project(*move, options.project)) {
        tables.back().moves.push_back(*project);
      }
    }
  }
  return tables;
}

std::optional<std::string> path_before(std::span<const Move> moves, const std::string& path) {
  const auto move = std::ranges::find_if(moves, [&](const Move& one) { return lies_in(path, one.to); });
  return move == moves.end() ? std::nullopt : std::optional(move->from + path.substr(move->to.size()));
}

std::optional<std::string> metadata_location_of(const Context& context, const SqliteCatalogOptions& options,
                                                const TableName& name) {
  return SqlTables(options.name, connect(context, options)).metadata_location(name);
}

void settle_database(const Context& context, const SqliteCatalogOptions& options, std::span<const Move> moves) {
  break_hard_links(context, options.path);
  const auto connection = connect(context, options);
  connection->begin();
  if (const auto before = path_before(moves, options.path)) {
    connection->note_path(*before);
  }
  // `select` gives a location and then the two parts of its key, and `update` takes them in that order.
  const auto follow_moves = [&](const std::string& select, const std::string& update) {
    for (const auto& row : connection->run(select, {options.name})) {
      const std::string path = path_if_local(row[0]).value_or(fs::path());
      const auto move = std::ranges::find_if(moves, [&](const Move& one) { return one.moved_part(path).has_value(); });
      if (move != moves.end()) {
        connection->run(update, {options.name, "file://" + move->to + *move->moved_part(path), row[1], row[2]});
      }
    }
  };
  follow_moves(
      "SELECT property_value, namespace, property_key FROM iceberg_namespace_properties "
      "WHERE catalog_name = ?1 AND property_key = 'location'",
      "UPDATE iceberg_namespace_properties SET property_value = ?2 "
      "WHERE catalog_name = ?1 AND namespace = ?3 AND property_key = ?4");
  if (std::ranges::contains(connection->columns_of("iceberg_tables"), "iceberg_type")) {
    follow_moves(
        "SELECT metadata_location, table_namespace, table_name FROM iceberg_tables "
        "WHERE catalog_name = ?1 AND iceberg_type = 'VIEW'",
        "UPDATE iceberg_tables SET metadata_location = ?2 "
        "WHERE catalog_name = ?1 AND table_namespace = ?3 AND table_name = ?4");
  }
  if (const auto doubt = connection->commit()) {
    throw Error(ErrorKind::Transient, "{}", *doubt).with_hint("Run it again.");
  }
}

bool commit_relocation(const Context& context, const SqliteCatalogOptions& options, const MovedTable& table,
                       const std::string& metadata_location) {
  SqlTables tables(options.name, connect(context, options));
  SqlTables::Transaction transaction(tables);
  if (!transaction.swap(table.name, table.metadata_location, metadata_location)) {
    return false;
  }
  if (const auto doubt = transaction.commit()) {
    throw Error(ErrorKind::Transient, "{}", *doubt).with_hint("Run it again.");
  }
  return true;
}

std::shared_ptr<Catalog> guard_against_copies(const Context& context, SqliteCatalogOptions options,
                                              std::shared_ptr<Catalog> catalog) {
  return std::make_shared<GuardedCatalog>(context, std::move(options), std::move(catalog));
}

}  // namespace floeline::catalog
