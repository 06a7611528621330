#include "simulation/memory_search.h"

#include "base/text.h"
#include "remote/url.h"

namespace floeline::simulation {
namespace {

/// The first part is empty, and the second names the index.
std::vector<std::string> parts_of_path(const remote::HttpRequest& request) {
  return split(remote::percent_decode(split(request.url, '?').front()), '/');
}

}  // namespace

sinks::SearchTransport MemorySearch::transport() {
  return [this](const remote::HttpRequest& request, std::optional<std::int64_t> limit_ms) -> remote::HttpResponse {
    const bool is_bulk = request.url.contains("/_bulk");
    const bool is_write = request.method != "GET";
    const std::int64_t deadline_ms = limit_ms ? clock_.now_ms() + *limit_ms : INT64_MAX;
    faults_.at(is_bulk ? "bulk" : is_write ? "commit to cluster" : "ask cluster");
    if (clock_.now_ms() > deadline_ms) {
      return {.failure = "broken off"};
    }
    if (is_bulk && holds_up()) {
      late_.push_back({parts_of_path(request).at(1), std::string(request.body), deadline_ms});
      return {.failure = "the connection closed before a reply"};
    }
    if (request.url.ends_with("/_mapping")) {
      before_mapping(parts_of_path(request).at(1));
    }
    const Reply reply = answer(request);
    if (is_write) {
      on_change();
      faults_.at(is_bulk ? "bulk done" : "committed to cluster");
    }
    return {.status = reply.status, .body = reply.body.dump()};
  };
}

void MemorySearch::land_late_requests() {
  for (const LateRequest& request : std::exchange(late_, {})) {
    if (clock_.now_ms() <= request.deadline_ms) {
      bulk(request.index, request.lines);
      on_change();
    }
  }
}

std::map<std::string, Json> MemorySearch::documents(const std::string& name) const {
  std::map<std::string, Json> found;
  for (const auto& [own_name, index] : indexes_) {
    for (const auto& [id, document] : index.documents) {
      if ((own_name == name || index.aliases.contains(name)) && !document.source.is_null()) {
        ensure(found.emplace(id, document.source).second, "an alias leads to one index");
      }
    }
  }
  return found;
}

MemorySearch::Reply MemorySearch::failure(int status, const char* type) {
  return {status, {{"status", status}, {"error", {{"type", type}}}}};
}

MemorySearch::Reply MemorySearch::answer(const remote::HttpRequest& request) {
  const std::vector<std::string> path = parts_of_path(request);
  const std::string& name = path.at(1);
  if (name == "_aliases") {
    return change_aliases(Json::parse(request.body).at("actions"));
  }
  if (path.size() == 2) {
    return request.method == "GET" ? describe(name) : create(name, Json::parse(request.body).at("settings"));
  }
  if (path[2] == "_bulk") {
    return bulk(name, request.body);
  }
  if (!indexes_.contains(name)) {
    return failure(404, "index_not_found_exception");
  }
  return path.size() == 4 ? position(request, path) : Reply{};
}

MemorySearch::Reply MemorySearch::describe(const std::string& pattern) const {
  const bool is_prefix = pattern.ends_with('*');
  Reply reply;
  for (const auto& [name, index] : indexes_) {
    if (is_prefix ? name.starts_with(split(pattern, '*').front())
                  : name == pattern || index.aliases.contains(pattern)) {
      Json& entry = reply.body[name] = {{"settings", index.settings}, {"mappings", Json::object()}, {"aliases", {}}};
      for (const std::string& alias : index.aliases) {
        entry["aliases"][alias] = Json::object();
      }
    }
  }
  return reply.body.empty() && !is_prefix ? failure(404, "index_not_found_exception") : reply;
}

MemorySearch::Reply MemorySearch::create(const std::string& name, Json settings) {
  settings["index.uuid"] = std::to_string(++indexes_created_);
  return indexes_.try_emplace(name, settings).second ? Reply{} : failure(400, "resource_already_exists_exception");
}

MemorySearch::Reply MemorySearch::position(const remote::HttpRequest& request, const std::vector<std::string>& path) {
  Document& document = indexes_.at(path[1]).documents[path[3]];
  if (request.method == "PUT") {
    const bool is_expected = path[2] == "_create" ? document.source.is_null()
                                                  : !request.url.contains("if_seq_no") ||
                                                        request.url.contains(fmt::format("no={}&", document.version));
    if (!is_expected) {
      return failure(409, "version_conflict_engine_exception");
    }
    document = {.version = document.version + 1, .source = Json::parse(request.body)};
  }
  if (document.source.is_null()) {
    return {404, {{"found", false}}};
  }
  return {200, {{"_seq_no", document.version}, {"_primary_term", 1}, {"_source", document.source}}};
}

MemorySearch::Reply MemorySearch::bulk(const std::string& name, std::string_view lines) {
  // As a real cluster does, it creates an index that is written to.
  create(name, Json::object());
  Index& index = indexes_.at(name);
  const std::int64_t gc_ms = parse_duration_ms(index.settings.value("index.gc_deletes", "60s")).value();
  const std::int64_t now_ms = clock_.now_ms();
  std::erase_if(index.documents, [&](const auto& entry) {
    return entry.second.source.is_null() && now_ms - entry.second.written_ms > gc_ms;
  });
  Json items = Json::array();
  const std::vector<std::string> texts = split(trim(lines), '\n');
  for (auto text = texts.begin(); text != texts.end(); ++text) {
    const Json action = Json::parse(*text);
    const Document write{.version = action.front().at("version"),
                         .source = action.contains("index") ? Json::parse(*++text) : Json(),
                         .written_ms = now_ms};
    Json outcome = {{"status", 200}};
    if (Document& stored = index.documents[action.front().at("_id")]; puts_off()) {
      outcome = failure(429, "rejected_execution_exception").body;
    } else if (write.version < stored.version) {
      outcome = failure(409, "version_conflict_engine_exception").body;
    } else {
      stored = write;
    }
    items.push_back({{action.begin().key(), outcome}});
  }
  return {200, {{"items", items}}};
}

MemorySearch::Reply MemorySearch::change_aliases(const Json& actions) {
  if (!std::ranges::all_of(actions,
                           [&](const Json& action) { return indexes_.contains(action.front().at("index")); })) {
    return failure(404, "index_not_found_exception");
  }
  for (const Json& action : actions) {
    const std::string name = action.front().at("index");
    if (action.contains("add")) {
      indexes_.at(name).aliases.insert(action.front().at("alias").get<std::string>());
    } else {
      ensure(action.contains("remove_index"), "every index here is the sink's own");
      indexes_.erase(name);
    }
  }
  return {};
}

}  // namespace floeline::simulation
