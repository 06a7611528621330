#include "sinks/opensearch/search_indexes.h"

#include "base/fenced.h"
#include "base/text.h"
#include "remote/url.h"
#include "sinks/opensearch/index_mapping.h"

namespace floeline::sinks {
namespace {

constexpr const char* kGcDeletes = "index.gc_deletes";

std::string path_of(const std::string& index) { return "/" + remote::percent_encode(index); }

/// `{a: {b: 1}}`, `{a.b: 1}` and `{index.a.b: 1}` are one setting.
void flatten_settings(const Json& settings, const std::string& prefix, Json& flat) {
  for (const auto& [key, value] : settings.items()) {
    const std::string name =
        prefix.empty() && key != "index" && !key.starts_with("index.") ? "index." + key : prefix + key;
    if (value.is_object()) {
      flatten_settings(value, name + ".", flat);
    } else {
      flat[name] = value;
    }
  }
}

}  // namespace

std::vector<SearchIndex> SearchIndexes::list(const std::string& path) const {
  const Json found =
      client_.call("look up the index", "GET", path + "?flat_settings=true", "", {"404"}).value_or(Json::object());
  std::vector<SearchIndex> indexes;
  for (const auto& [name, details] : found.items()) {
    const Json& settings = details.at("settings");
    indexes.push_back(
        {.name = name,
         .uuid = settings.at("index.uuid"),
         .generation = name.starts_with(prefix()) ? parse_integer(name.substr(prefix().size())) : std::nullopt,
         .is_exposed = name == config_.index || details.at("aliases").contains(config_.index),
         .has_own_refresh_interval = settings.contains("index.refresh_interval"),
         .gc_deletes_ms = parse_duration_ms(settings.value(kGcDeletes, "60s")).value_or(0),
         .properties = details.at("mappings").value("properties", Json::object())});
  }
  return indexes;
}

std::optional<SearchIndex> SearchIndexes::find(const std::string& name) const {
  std::vector<SearchIndex> found = list(path_of(name));
  if (found.size() > 1) {
    throw Error(ErrorKind::Config, "{} is an alias of {} indexes", name, found.size())
        .with_hint("A row must be replaced where it was written. Name one index, or one that does not exist yet.");
  }
  return found.empty() ? std::nullopt : std::optional(std::move(found.front()));
}

SearchIndex SearchIndexes::create(std::int64_t generation, const iceberg::Schema& schema) const {
  const std::string name = prefix() + std::to_string(generation);
  Json settings = {{kGcDeletes, "180s"}};
  flatten_settings(parse_json(config_.settings), "", settings);
  const Json body = {{"settings", settings},
                     {"mappings", {{"properties", properties_for(schema, parse_json(config_.mapping))}}}};
  client_.call("create the index " + name, "PUT", path_of(name), dump_json(body),
               {"resource_already_exists_exception"});
  std::optional<SearchIndex> index = find(name);
  if (!index) {
    throw Fenced("the new index was deleted");
  }
  return std::move(*index);
}

void SearchIndexes::add_new_columns(const SearchIndex& index, const iceberg::Schema& schema) const {
  const Json missing = missing_properties(properties_for(schema, parse_json(config_.mapping)), index.properties);
  // A rival that exposes a later generation deletes this one.
  if (index.generation && !missing.empty() &&
      !client_.call("map new columns", "PUT", path_of(index.name) + "/_mapping", dump_json({{"properties", missing}}),
                    {"404"})) {
    throw Fenced("the index was deleted");
  }
}

void SearchIndexes::check_replaceable() const {
  if (const std::optional<SearchIndex> index = find(config_.index); index && index->name == config_.index) {
    throw Error(ErrorKind::Config, "A resync would have to delete the index {}, which Floeline did not create",
                config_.index)
        .with_hint("Copy what you need of it to the sink's 'mapping' and 'settings', delete it, and resync again.");
  }
}

void SearchIndexes::expose(const SearchIndex& index) const {
  Json actions = {{{"add", {{"index", index.name}, {"alias", config_.index}}}}};
  for (const SearchIndex& other : list(path_of(prefix() + "*"))) {
    if (other.generation > index.generation && other.is_exposed) {
      throw Fenced("a later index has the alias");
    }
    if (other.generation && other.generation < index.generation) {
      actions.push_back({{"remove_index", {{"index", other.name}}}});
    }
  }
  if (const std::optional<SearchIndex> holder = find(config_.index); holder && !holder->generation) {
    check_replaceable();
    actions.push_back({{"remove", {{"index", holder->name}, {"alias", config_.index}}}});
  }
  // If a later generation was exposed meanwhile, that deleted this one.
  if (!client_.call("move the alias", "POST", "/_aliases", dump_json({{"actions", actions}}), {"404"})) {
    throw Fenced("an index was deleted while the alias was being moved");
  }
}

void SearchIndexes::refresh(const SearchIndex& index) const {
  // If the user may not refresh the index, the documents appear at its next periodic refresh.
  client_.call("refresh the index", "POST", path_of(index.name) + "/_refresh", "", {"403", "404"});
}

}  // namespace floeline::sinks
