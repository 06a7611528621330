#pragma once

#include "catalog/sql/sqlite_catalog.h"
#include "support/world.h"

namespace floeline::test {

/// Decides what happens at each call to storage or the catalog.
struct Faults {
  /// Called before each call, and after each that changes something, with a word for it such as "commit".
  std::function<void(std::string_view moment)> at = [](std::string_view) {};
  /// Stands in for a commit, which it may make by calling its argument.
  std::function<catalog::CommitResult(std::function<catalog::CommitResult()>)> commit = [](const auto& make) {
    return make();
  };
};

class FaultyStorage final : public io::Storage {
 public:
  FaultyStorage(std::shared_ptr<io::Storage> storage, const Faults& faults)
      : storage_(std::move(storage)), faults_(faults) {}

  std::shared_ptr<io::InputFile> open(const std::string& location) override {
    faults_.at("open");
    return storage_->open(location);
  }

  std::unique_ptr<io::OutputFile> create(const std::string& location) override {
    faults_.at("create");
    return storage_->create(location);
  }

  void remove(const std::string& location) override {
    faults_.at("remove");
    storage_->remove(location);
  }

  bool write_if_absent(const std::string& location, std::string_view bytes) override {
    faults_.at("create");
    const bool is_written = storage_->write_if_absent(location, bytes);
    faults_.at("created");
    return is_written;
  }

  void list(const std::string& folder, const std::function<void(const io::ListedFile&)>& visit) override {
    faults_.at("list");
    storage_->list(folder, visit);
  }

 private:
  std::shared_ptr<io::Storage> storage_;
  const Faults& faults_;
};

class FaultyCatalog final : public catalog::Catalog {
 public:
  FaultyCatalog(std::shared_ptr<Catalog> catalog, const Faults& faults)
      : catalog_(std::move(catalog)), faults_(faults) {}

  std::optional<iceberg::Table> find(const catalog::TableName& name) override {
    faults_.at("find");
    return catalog_->find(name);
  }

  std::vector<catalog::TableName> list() override { return catalog_->list(); }

  iceberg::Table prepare(const catalog::TableName& name, const iceberg::TableDefinition& definition) override {
    return catalog_->prepare(name, definition);
  }

  catalog::CommitResult create(const catalog::TableName& name, const iceberg::Table& prepared) override {
    return change([this, name, prepared] { return catalog_->create(name, prepared); });
  }

  catalog::CommitResult commit(std::span<const catalog::TableCommit> commits) override {
    return change([this, commits = std::vector(commits.begin(), commits.end())] { return catalog_->commit(commits); });
  }

  void drop(const catalog::TableName& name) override {
    faults_.at("drop");
    catalog_->drop(name);
    faults_.at("dropped");
  }

  void rename(const catalog::TableName& from, const catalog::TableName& to) override {
    faults_.at("rename");
    catalog_->rename(from, to);
    faults_.at("renamed");
  }

  [[nodiscard]] bool commits_several_tables() const override { return is_atomic; }

  [[nodiscard]] catalog::Abilities abilities(const catalog::TableName& /*name*/) const override {
    return {.is_managed = has_service, .has_refs = !has_service};
  }

  bool is_atomic = true;
  bool has_service = false;

 private:
  catalog::CommitResult change(const std::function<catalog::CommitResult()>& make) {
    faults_.at("commit");
    catalog::CommitResult result = faults_.commit(make);
    faults_.at("committed");
    return result;
  }

  std::shared_ptr<Catalog> catalog_;
  const Faults& faults_;
};

}  // namespace floeline::test
