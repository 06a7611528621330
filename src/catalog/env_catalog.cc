#include "catalog/env_catalog.h"

#include <mutex>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "catalog/wrapped_catalog.h"
#include "io/read_only_storage.h"

namespace floeline::catalog {
namespace {

class EnvCatalog final : public WrappedCatalog {
 public:
  EnvCatalog(std::shared_ptr<Catalog> catalog, std::string env)
      : WrappedCatalog(std::move(catalog)), env_(std::move(env)) {}

  std::optional<iceberg::Table> find(const TableName& name) override {
    std::optional<iceberg::Table> table = inner->find(name);
    const bool is_own = table && belongs_to_env(env_, *table);
    if (table && !is_own) {
      table->storage = io::read_only(table->storage, not_in_env(env_, name));
    }
    const std::scoped_lock lock(mutex_);
    is_own ? void(own_.insert(name)) : void(own_.erase(name));
    return table;
  }

  iceberg::Table prepare(const TableName& name, const iceberg::TableDefinition& definition) override {
    require_own_namespace(name);
    iceberg::TableDefinition marked = definition;
    marked.properties[kEnvProperty] = env_;
    return inner->prepare(name, marked);
  }

  std::optional<iceberg::Table> foresee(const TableName& name) override {
    require_own_namespace(name);
    return inner->foresee(name);
  }

  CommitResult create(const TableName& name, const iceberg::Table& prepared) override {
    require_own_namespace(name);
    CommitResult result = inner->create(name, prepared);
    if (result.outcome == CommitResult::Outcome::Committed) {
      const std::scoped_lock lock(mutex_);
      own_.insert(name);
    }
    return result;
  }

  void drop(const TableName& name) override {
    if (find(name)) {
      require_own(name);
      inner->drop(name);
    }
  }

  void rename(const TableName& from, const TableName& to) override {
    require_own(from);
    require_own_namespace(to);
    inner->rename(from, to);
  }

  CommitResult commit(std::span<const TableCommit> commits) override {
    for (const TableCommit& commit : commits) {
      require_own(commit.name);
    }
    return inner->commit(commits);
  }

  [[nodiscard]] Abilities abilities(const TableName& name) const override {
    Abilities known = inner->abilities(name);
    known.is_read_only = !is_own(name);
    return known;
  }

 private:
  [[nodiscard]] bool is_own(const TableName& name) const {
    const std::scoped_lock lock(mutex_);
    return own_.contains(name);
  }

  void require_own(const TableName& name) const {
    if (!is_own(name)) {
      throw not_in_env(env_, name);
    }
  }

  void require_own_namespace(const TableName& name) const {
    if (!name.name_space.starts_with(env_ + "_")) {
      throw not_in_env(env_, name);
    }
  }

  std::string env_;
  mutable std::mutex mutex_;
  /// The tables that had the mark when they were last seen.
  std::set<TableName> own_;
};

}  // namespace

TableName name_in_env(const std::string& env, TableName name) {
  name.name_space = fmt::format("{}_{}", env, name.name_space);
  return name;
}

bool belongs_to_env(const std::string& env, const iceberg::Table& table) {
  return table.name.starts_with(env + "_") && table.metadata->property(kEnvProperty, "") == env;
}

Error not_in_env(const std::string& env, const TableName& name) {
  const std::string hint = name.name_space.starts_with(env + "_")
                               ? "If it only happens to have that name, give the environment another."
                               : fmt::format("Its own is {}.", printable(name_in_env(env, name).to_string(), 200));
  return Error(ErrorKind::Config, "{} is not a table of the environment {}, so nothing may be written to it",
               printable(name.to_string(), 200), env)
      .with_hint("{}", hint);
}

std::shared_ptr<Catalog> confined_to_env(std::shared_ptr<Catalog> catalog, std::string env) {
  return std::make_shared<EnvCatalog>(std::move(catalog), std::move(env));
}

}  // namespace floeline::catalog
