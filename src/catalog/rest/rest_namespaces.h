#pragma once

#include "catalog/rest/rest_client.h"

namespace floeline::catalog {

struct Listing {
  /// "tables" or "views".
  std::string_view kind = "tables";
  /// Whether namespaces may hold others.
  bool is_nested = true;
  /// A namespace to look in before any other, or empty.
  std::string first_namespace;
  std::size_t most_namespaces = SIZE_MAX;
};

/// In order. Namespaces that may not be listed are passed over.
std::vector<TableName> list_tables(RestClient& client, const Listing& listing);

/// The "tables" or the "views" of one namespace. None if there is no such namespace.
std::vector<TableName> list_names(RestClient& client, const std::string& name_space, std::string_view kind);

/// Creates the table's namespace and those above it, unless they exist.
void create_namespace(RestClient& client, const TableName& name);

/// The properties of the table's namespace. Nothing if it does not exist, and empty if we may not read them.
std::optional<iceberg::Properties> namespace_properties(RestClient& client, const TableName& name);

}  // namespace floeline::catalog
