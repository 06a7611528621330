#pragma once

// What keeps a command under --env from changing production.

#include <memory>
#include <string>

#include "catalog/catalog.h"

namespace floeline::catalog {

/// The table property that names the environment to which a table belongs.
constexpr const char* kEnvProperty = "floeline.env";
/// An environment's table has this one too if it began with production's files, and says which.
constexpr const char* kBorrowedProperty = "floeline.env.borrowed";

/// Production's name as the environment has it.
TableName name_in_env(const std::string& env, TableName name);

bool belongs_to_env(const std::string& env, const iceberg::Table& table);

/// The error for a table that the environment may not write.
Error not_in_env(const std::string& env, const TableName& name);

/// The same catalog, in which every new table is marked as the environment's, and every table without that mark, and
/// its files, can only be read.
std::shared_ptr<Catalog> confined_to_env(std::shared_ptr<Catalog> catalog, std::string env);

}  // namespace floeline::catalog
