#pragma once

#include "catalog/catalog.h"
#include "catalog/rest/rest_client.h"

namespace floeline::catalog {

/// The views of a REST catalog. The references must outlive it.
class RestViews final : public ViewCatalog {
 public:
  RestViews(const Context& context, RestClient& client) : context_(context), client_(client) {}

  /// As in Java: by the server's list of endpoints, or without one by the property `view-endpoints-supported`.
  bool are_offered();

  std::optional<iceberg::View> find(const TableName& name) override;
  std::vector<TableName> list() override;
  std::vector<TableName> list_in(const std::string& name_space) override;
  void put(const TableName& name, const iceberg::View& view) override;
  void drop(const TableName& name) override;

 private:
  std::string path_of(const TableName& name);
  std::optional<Json> metadata_of(const TableName& name);
  RestReply create(const TableName& name, const iceberg::View& view);
  RestReply replace(const TableName& name, const Json& earlier, const iceberg::View& view);

  const Context& context_;
  RestClient& client_;
};

}  // namespace floeline::catalog
