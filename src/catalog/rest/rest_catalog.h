#pragma once

#include "base/context.h"
#include "catalog/catalog.h"

namespace floeline::catalog {

struct RestCatalogOptions {
  /// For messages.
  std::string name;
  /// Named as PyIceberg names them: `uri`, `warehouse`, `credential`, `header.*`, `rest.sigv4-enabled`, `s3.*`… Also
  /// `type`, which may be `s3tables` or `glue`.
  iceberg::Properties properties;
};

/// A client of Iceberg's REST protocol, which keeps within the limits of S3 Tables and Glue when it is pointed at them.
/// It makes no request until it is used.
std::shared_ptr<Catalog> open_rest_catalog(const Context& context, RestCatalogOptions options);

}  // namespace floeline::catalog
