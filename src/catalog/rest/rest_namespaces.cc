#include "catalog/rest/rest_namespaces.h"

#include <algorithm>
#include <deque>

#include "base/text.h"

namespace floeline::catalog {
namespace {

using Levels = std::vector<std::string>;

std::vector<Levels> namespaces_in(RestClient& client, const Levels& parent) {
  const std::string path = parent.empty() ? "namespaces" : "namespaces?parent=" + client.encode_namespace(parent);
  std::vector<Levels> children;
  for (const Json& levels : client.list(path, "namespaces", !parent.empty())) {
    if (!levels.is_array() || !std::ranges::all_of(levels, [](const Json& level) { return level.is_string(); })) {
      throw client.misread(Error(ErrorKind::Corrupt, "A namespace must be an array of strings"), "list namespaces");
    }
    // A server without nested namespaces may ignore the parent.
    if (levels.size() > parent.size()) {
      children.push_back(levels.get<Levels>());
    }
  }
  return children;
}

}  // namespace

std::vector<TableName> list_names(RestClient& client, const std::string& name_space, std::string_view kind) {
  const std::string path = fmt::format("{}/{}", client.namespace_path({.name_space = name_space}), kind);
  std::vector<TableName> names;
  for (Json& identifier : client.list(path, "identifiers", true)) {
    try {
      names.push_back({name_space, iceberg::JsonObject(std::move(identifier), "a table's name").text("name")});
    } catch (const Error& error) {
      throw client.misread(error, fmt::format("list {}", kind));
    }
  }
  return names;
}

std::vector<TableName> list_tables(RestClient& client, const Listing& listing) {
  std::deque<Levels> pending;
  if (!listing.first_namespace.empty()) {
    pending.push_back(split(listing.first_namespace, '.'));
  }
  std::ranges::move(namespaces_in(client, {}), std::back_inserter(pending));
  std::set<Levels> seen;
  std::set<TableName> names;
  for (; !pending.empty() && seen.size() < listing.most_namespaces; pending.pop_front()) {
    if (const Levels& levels = pending.front(); seen.insert(levels).second) {
      names.insert_range(list_names(client, join(levels, "."), listing.kind));
      if (listing.is_nested) {
        std::ranges::move(namespaces_in(client, levels), std::back_inserter(pending));
      }
    }
  }
  return {names.begin(), names.end()};
}

void create_namespace(RestClient& client, const TableName& name) {
  Levels levels;
  RestReply reply;
  // Only the last answer counts: one may lack the right to create a parent that exists.
  for (std::string& level : split(name.name_space, '.')) {
    levels.push_back(std::move(level));
    Json request;
    request["namespace"] = levels;
    request["properties"] = Json::object();
    reply = client.send({.path = "namespaces", .body = dump_json(request)});
  }
  if (!reply.is_success() && reply.status != 409) {
    throw client.failure(reply, fmt::format("create the namespace {}", printable(name.name_space, 200)));
  }
}

std::optional<iceberg::Properties> namespace_properties(RestClient& client, const TableName& name) {
  const std::string action = fmt::format("load the namespace {}", printable(name.name_space, 200));
  const RestReply reply = client.send({.path = client.namespace_path(name)});
  if (reply.status == 404) {
    return std::nullopt;
  }
  if (reply.status == 403) {
    return iceberg::Properties();
  }
  if (!reply.is_success()) {
    throw client.failure(reply, action);
  }
  try {
    return reply.object("a namespace").properties("properties");
  } catch (const Error& error) {
    throw client.misread(error, action);
  }
}

}  // namespace floeline::catalog
