#pragma once

#include "catalog/rest/rest_client.h"

namespace floeline::catalog {

/// The storage and the token that the catalog gave with a table.
struct TableAccess {
  std::shared_ptr<io::Storage> storage;
  /// For requests about this table. Empty if the catalog's own will do.
  std::string token;
};

/// Takes `config` and `storage-credentials` from the answer that loaded or created the table at `location`. The storage
/// asks the catalog for new credentials before these expire, and when they are refused.
TableAccess table_access(const Context& context, const std::shared_ptr<RestClient>& client, const TableName& name,
                         const std::string& location, iceberg::JsonObject& answer, bool is_managed);

}  // namespace floeline::catalog
