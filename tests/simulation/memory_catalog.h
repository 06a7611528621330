#pragma once

#include <algorithm>

#include "base/context.h"
#include "catalog/catalog.h"

namespace floeline::simulation {

/// A catalog that is a map, for one thread at a time. It tells a listener of each table that a commit changes.
class MemoryCatalog final : public catalog::Catalog {
 public:
  using Listener = std::function<void(const iceberg::Table& before, const iceberg::Table& after)>;

  MemoryCatalog(const Context& context, std::shared_ptr<io::Storage> storage, Listener listener)
      : context_(context), storage_(std::move(storage)), listener_(std::move(listener)) {}

  std::optional<iceberg::Table> find(const catalog::TableName& name) override {
    return tables_.contains(name) ? std::optional(tables_.at(name)) : std::nullopt;
  }

  std::vector<catalog::TableName> list() override {
    std::vector<catalog::TableName> names;
    std::ranges::transform(tables_, std::back_inserter(names), [](const auto& entry) { return entry.first; });
    return names;
  }

  iceberg::Table prepare(const catalog::TableName& name, const iceberg::TableDefinition& definition) override {
    return {.name = name.to_string(),
            .metadata = std::make_shared<iceberg::TableMetadata>(iceberg::new_table_metadata(
                definition, context_.random.uuid(), "memory://lake/" + name.to_string(), context_.clock.now_ms())),
            .storage = storage_};
  }

  catalog::CommitResult create(const catalog::TableName& name, const iceberg::Table& prepared) override {
    return tables_.emplace(name, prepared).second ? catalog::CommitResult{.tables = {prepared}}
                                                  : conflict("the table exists");
  }

  void drop(const catalog::TableName& name) override { tables_.erase(name); }

  void rename(const catalog::TableName& from, const catalog::TableName& to) override {
    tables_.emplace(to, load(from)).first->second.name = to.to_string();
    tables_.erase(from);
  }

  catalog::CommitResult commit(std::span<const catalog::TableCommit> commits) override {
    std::ranges::for_each(commits, before_commit);
    catalog::CommitResult result;
    for (const catalog::TableCommit& commit : commits) {
      iceberg::Table table = load(commit.name);
      auto metadata = iceberg::apply(*table.metadata, commit.requirements, commit.updates, context_.clock.now_ms());
      if (!metadata) {
        return conflict(metadata.error().reason);
      }
      table.metadata = std::make_shared<iceberg::TableMetadata>(std::move(*metadata));
      result.tables.push_back(std::move(table));
    }
    for (std::size_t i = 0; i < commits.size(); ++i) {
      listener_(std::exchange(tables_.at(commits[i].name), result.tables[i]), result.tables[i]);
    }
    return result;
  }

  [[nodiscard]] bool commits_several_tables() const override { return true; }

  /// Called before the commit's requirements are checked. It may make commits of its own.
  std::function<void(const catalog::TableCommit&)> before_commit = [](const catalog::TableCommit&) {};

 private:
  static catalog::CommitResult conflict(std::string reason) {
    return {.outcome = catalog::CommitResult::Outcome::Conflicted, .reason = std::move(reason)};
  }

  const Context& context_;
  std::shared_ptr<io::Storage> storage_;
  Listener listener_;
  std::map<catalog::TableName, iceberg::Table> tables_;
};

}  // namespace floeline::simulation
