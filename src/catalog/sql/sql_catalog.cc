#include "catalog/sql/sql_catalog.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "catalog/common.h"
#include "catalog/metadata_file.h"
#include "catalog/sql/sql_tables.h"
#include "catalog/sql/sql_views.h"
#include "iceberg/metadata/metadata_json.h"

namespace floeline::catalog {
namespace {

// Metadata is written outside the database's lock, so that others need not wait for storage. After this many lost
// races it is written inside, where no race can be lost.
constexpr int kOptimisticAttempts = 3;

struct Version {
  std::string location;
  std::shared_ptr<const iceberg::TableMetadata> metadata;
};

// One table's part in a transaction. It has no `file` if there are only requirements.
struct Step {
  TableName name;
  Version base;
  std::unique_ptr<MetadataFile> file;
};

// Each table's place in a list of commits.
using Order = std::map<TableName, std::size_t>;

class SqlCatalog final : public Catalog {
 public:
  SqlCatalog(const Context& context, std::string name, std::string warehouse, std::unique_ptr<SqlConnection> connection,
             std::shared_ptr<io::Storage> storage)
      : context_(context),
        warehouse_(std::move(warehouse)),
        storage_(std::move(storage)),
        tables_(std::move(name), std::move(connection)) {}

  std::optional<iceberg::Table> find(const TableName& name) override {
    const auto version = newest(name);
    return version ? std::optional(table(name, version->metadata)) : std::nullopt;
  }

  std::vector<TableName> list() override { return tables_.names(); }
  ViewCatalog* views() override { return &views_; }

  iceberg::Table prepare(const TableName& name, const iceberg::TableDefinition& definition) override {
    check_new_name(name);
    if (tables_.metadata_location(name, RowType::View)) {
      throw Error(ErrorKind::Usage, "{} is a view", printable(name.to_string(), 200))
          .with_hint("Choose another name for the table, or drop the view.");
    }
    const std::string location = tables_.location_for(name, warehouse_);
    std::string uuid = context_.random.uuid();
    return table(name, std::make_shared<const iceberg::TableMetadata>(iceberg::new_table_metadata(
                           definition, std::move(uuid), location, context_.clock.now_ms())));
  }

  CommitResult create(const TableName& name, const iceberg::Table& prepared) override {
    std::vector<Step> steps;
    steps.push_back({name, {}, std::make_unique<MetadataFile>(context_, *storage_, *prepared.metadata, std::nullopt)});
    std::optional<SqlTables::Transaction> transaction(tables_);
    if (!transaction->insert(name, steps.front().file->location())) {
      return conflicted(name, "The name is taken");
    }
    return finish(transaction, steps);
  }

  void drop(const TableName& name) override {
    if (tables_.metadata_location(name)) {
      SqlTables::Transaction transaction(tables_);
      transaction.remove(name);
      transaction.commit_or_throw(action_on("drop", name));
    }
  }

  void rename(const TableName& from, const TableName& to) override {
    check_new_name(to);
    load(from);
    SqlTables::Transaction transaction(tables_);
    const std::optional<std::string> location = transaction.hold(from);
    if (!location || !transaction.insert(to, *location)) {
      throw name_taken(to);
    }
    transaction.remove(from);
    transaction.commit_or_throw(action_on("rename", from));
  }

  CommitResult commit(std::span<const TableCommit> commits) override {
    Order order;
    for (std::size_t i = 0; i < commits.size(); ++i) {
      ensure(order.emplace(commits[i].name, i).second, "a transaction names each table once");
    }
    if (commits.empty()) {
      return {};
    }
    for (int attempt = 0; attempt < kOptimisticAttempts; ++attempt) {
      if (auto result = try_commit(commits, order, false)) {
        return std::move(*result);
      }
    }
    auto result = try_commit(commits, order, true);
    ensure(result.has_value(), "no table changes under the catalog's lock");
    return std::move(*result);
  }

  [[nodiscard]] bool commits_several_tables() const override { return true; }

 private:
  [[nodiscard]] iceberg::Table table(const TableName& name,
                                     std::shared_ptr<const iceberg::TableMetadata> metadata) const {
    return {name.to_string(), std::move(metadata), storage_};
  }

  std::optional<Version> newest(const TableName& name) {
    auto location = tables_.metadata_location(name);
    while (location) {
      try {
        return Version{*location, metadata_at(*location)};
      } catch (const Error& error) {
        // Later commits may have removed the file since its location was read.
        auto now = tables_.metadata_location(name);
        if (error.kind() != ErrorKind::NotFound || now == location) {
          throw error.at(fmt::format("Table {}", printable(name.to_string(), 200)));
        }
        location = std::move(now);
      }
    }
    return std::nullopt;
  }

  // Metadata files never change, so one that somebody still holds is not parsed again.
  std::shared_ptr<const iceberg::TableMetadata> metadata_at(const std::string& location) {
    {
      const std::scoped_lock lock(in_use_mutex_);
      const auto found = in_use_.find(location);
      if (auto metadata = found == in_use_.end() ? nullptr : found->second.lock()) {
        return metadata;
      }
    }
    auto metadata = std::make_shared<const iceberg::TableMetadata>(iceberg::read_metadata(*storage_, location));
    remember(location, metadata);
    return metadata;
  }

  void remember(const std::string& location, const std::shared_ptr<const iceberg::TableMetadata>& metadata) {
    const std::scoped_lock lock(in_use_mutex_);
    std::erase_if(in_use_, [](const auto& entry) { return entry.second.expired(); });
    in_use_[location] = metadata;
  }

  std::expected<Step, CommitResult> plan_step(const TableCommit& commit) {
    auto base = newest(commit.name);
    if (!base) {
      return std::unexpected(conflicted(commit.name, "The table does not exist"));
    }
    auto after = iceberg::apply(*base->metadata, commit.requirements, commit.updates, context_.clock.now_ms());
    if (!after) {
      return std::unexpected(conflicted(commit.name, after.error().reason));
    }
    Step step{commit.name, *base};
    if (!commit.updates.empty()) {
      const iceberg::MetadataLogEntry previous{base->metadata->last_updated_ms, base->location};
      step.file = std::make_unique<MetadataFile>(context_, *storage_, std::move(*after), previous);
    }
    return step;
  }

  // Nothing if another commit came between reading a table and swapping it.
  std::optional<CommitResult> try_commit(std::span<const TableCommit> commits, const Order& order, bool lock_first) {
    std::vector<Step> steps;
    std::optional<SqlTables::Transaction> transaction;
    if (lock_first) {
      transaction.emplace(tables_);
      for (const auto& [name, index] : order) {
        if (!transaction->hold(name)) {
          return conflicted(name, "The table does not exist");
        }
      }
    }
    for (const TableCommit& commit : commits) {
      auto step = plan_step(commit);
      if (!step) {
        return std::move(step.error());
      }
      steps.push_back(std::move(*step));
    }
    if (!lock_first) {
      transaction.emplace(tables_);
    }
    for (const auto& [name, index] : order) {
      const Step& step = steps[index];
      if (step.file ? !transaction->swap(name, step.base.location, step.file->location())
                    : transaction->hold(name) != step.base.location) {
        return std::nullopt;
      }
    }
    return finish(transaction, steps);
  }

  CommitResult finish(std::optional<SqlTables::Transaction>& transaction, const std::vector<Step>& steps) {
    const std::optional<std::string> doubt = transaction->commit();
    for (const Step& step : steps) {
      if (step.file) {
        step.file->keep();
      }
    }
    transaction.reset();
    if (doubt) {
      return {CommitResult::Outcome::Unknown, *doubt};
    }
    CommitResult result;
    for (const auto& [name, base, file] : steps) {
      if (file) {
        file->remove_superseded();
        remember(file->location(), file->metadata());
      }
      result.tables.push_back(table(name, file ? file->metadata() : base.metadata));
    }
    return result;
  }

  const Context& context_;
  std::string warehouse_;
  std::shared_ptr<io::Storage> storage_;
  SqlTables tables_;
  SqlViews views_{context_, tables_, warehouse_, *storage_};
  std::mutex in_use_mutex_;
  std::map<std::string, std::weak_ptr<const iceberg::TableMetadata>> in_use_;
};

}  // namespace

std::shared_ptr<Catalog> open_sql_catalog(const Context& context, std::string name, std::string warehouse,
                                          std::unique_ptr<SqlConnection> connection,
                                          std::shared_ptr<io::Storage> storage) {
  return std::make_shared<SqlCatalog>(context, std::move(name), std::move(warehouse), std::move(connection),
                                      std::move(storage));
}

}  // namespace floeline::catalog
