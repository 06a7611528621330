#pragma once

#include "catalog/catalog.h"

namespace floeline::catalog {

/// Passes every call on to another catalog, for a subclass to change some.
class WrappedCatalog : public Catalog {
 public:
  explicit WrappedCatalog(std::shared_ptr<Catalog> inner) : inner(std::move(inner)) {}

  std::optional<iceberg::Table> find(const TableName& name) override { return inner->find(name); }
  std::vector<TableName> list() override { return inner->list(); }
  std::vector<TableName> list_in(const std::string& name_space) override { return inner->list_in(name_space); }
  std::vector<TableName> list_near(const TableName& name) override { return inner->list_near(name); }
  ViewCatalog* views() override { return inner->views(); }

  iceberg::Table prepare(const TableName& name, const iceberg::TableDefinition& definition) override {
    return inner->prepare(name, definition);
  }
  std::optional<iceberg::Table> foresee(const TableName& name) override { return inner->foresee(name); }
  CommitResult create(const TableName& name, const iceberg::Table& prepared) override {
    return inner->create(name, prepared);
  }
  void drop(const TableName& name) override { inner->drop(name); }
  void rename(const TableName& from, const TableName& to) override { inner->rename(from, to); }

  CommitResult commit(std::span<const TableCommit> commits) override { return inner->commit(commits); }
  [[nodiscard]] bool commits_several_tables() const override { return inner->commits_several_tables(); }
  [[nodiscard]] Abilities abilities(const TableName& name) const override { return inner->abilities(name); }

  const std::shared_ptr<Catalog> inner;
};

}  // namespace floeline::catalog
