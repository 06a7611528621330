#include "catalog/rest/rest_views.h"

#include <algorithm>
#include <array>

#include <nlohmann/json.hpp>

#include "catalog/common.h"
#include "catalog/rest/rest_namespaces.h"
#include "iceberg/metadata/schema_json.h"
#include "remote/url.h"

namespace floeline::catalog {

bool RestViews::are_offered() {
  return client_.offers("GET /v1/{prefix}/namespaces/{namespace}/views/{view}")
      .value_or(property_of(client_.properties(), "view-endpoints-supported") == "true");
}

std::string RestViews::path_of(const TableName& name) {
  return fmt::format("{}/views/{}", client_.namespace_path(name), remote::percent_encode(name.table));
}

std::optional<iceberg::View> RestViews::find(const TableName& name) {
  const std::optional<Json> metadata = metadata_of(name);
  try {
    return metadata.transform(iceberg::view_from_json);
  } catch (const Error& error) {
    throw client_.misread(error, action_on("load the view", name));
  }
}

std::optional<Json> RestViews::metadata_of(const TableName& name) {
  const RestReply reply = client_.send({.path = path_of(name)});
  // One who may read only tables is refused whether or not there is such a view.
  if (!reply.is_throttled && std::ranges::contains(std::array{403, 404}, reply.status)) {
    return std::nullopt;
  }
  if (!reply.is_success()) {
    throw client_.failure(reply, action_on("load the view", name));
  }
  try {
    return std::make_optional<Json>(reply.object("a view").take("metadata"));
  } catch (const Error& error) {
    throw client_.misread(error, action_on("load the view", name));
  }
}

std::vector<TableName> RestViews::list() { return list_tables(client_, {.kind = "views"}); }

std::vector<TableName> RestViews::list_in(const std::string& name_space) {
  return list_names(client_, name_space, "views");
}

RestReply RestViews::create(const TableName& name, const iceberg::View& view) {
  if (!namespace_properties(client_, name)) {
    create_namespace(client_, name);
  }
  const Json request = {{"name", name.table},
                        {"schema", iceberg::json_of(view.schema)},
                        {"view-version", iceberg::view_version_json(view, 1, view.schema.id, context_.clock.now_ms())},
                        {"properties", Json::object_t(view.properties.begin(), view.properties.end())}};
  return client_.send({.path = client_.namespace_path(name) + "/views", .body = dump_json(request)});
}

RestReply RestViews::replace(const TableName& name, const Json& earlier, const iceberg::View& view) {
  return client_.send(
      {.path = path_of(name),
       .body = dump_json({{"requirements", Json::array()},
                          {"updates", iceberg::view_updates(earlier, view, context_.clock.now_ms())}})});
}

void RestViews::put(const TableName& name, const iceberg::View& view) {
  check_new_name(name);
  std::optional<Json> earlier = metadata_of(name);
  RestReply reply = earlier ? replace(name, *earlier, view) : create(name, view);
  // An earlier try of the same request may have created it.
  if (!earlier && reply.status == 409) {
    if (earlier = metadata_of(name); !earlier) {
      throw name_taken(name);
    }
    reply = replace(name, *earlier, view);
  }
  if (!reply.is_success()) {
    throw client_.failure(reply, action_on("store the view", name));
  }
}

void RestViews::drop(const TableName& name) {
  const RestReply reply = client_.send({.path = path_of(name), .is_delete = true});
  if (!reply.is_success() && reply.status != 404) {
    throw client_.failure(reply, action_on("drop", name));
  }
}

}  // namespace floeline::catalog
