#pragma once

#include <set>

#include <nlohmann/json.hpp>

#include "sinks/opensearch/search_client.h"
#include "support/faulty_world.h"

namespace floeline::simulation {

/// The part of OpenSearch that the sink uses: versions, deletes that are forgotten, compare-and-set and aliases.
class MemorySearch {
 public:
  MemorySearch(Clock& clock, const test::Faults& faults) : clock_(clock), faults_(faults) {}

  sinks::SearchTransport transport();

  /// By id, through an alias or an index's own name.
  [[nodiscard]] std::map<std::string, Json> documents(const std::string& name) const;
  [[nodiscard]] bool has_index(const std::string& name) const { return indexes_.contains(name); }
  /// Applies the bulk requests that were held up, apart from those whose senders have broken them off.
  void land_late_requests();

  /// Whether a bulk request is held up, and its sender told nothing.
  std::function<bool()> holds_up = [] { return false; };
  /// Whether an item is answered with 429.
  std::function<bool()> puts_off = [] { return false; };
  /// Before a request that adds columns to an index's mapping.
  std::function<void(const std::string& index)> before_mapping = [](const std::string&) {};
  /// After each request that changes something.
  std::function<void()> on_change = [] {};

 private:
  struct Document {
    std::int64_t version = 0;
    /// Null once deleted.
    Json source;
    std::int64_t written_ms = 0;
  };

  struct Index {
    Json settings;
    std::set<std::string> aliases;
    std::map<std::string, Document> documents;
  };

  struct Reply {
    int status = 200;
    Json body = Json::object();
  };

  struct LateRequest {
    std::string index;
    std::string lines;
    std::int64_t deadline_ms = 0;
  };

  static Reply failure(int status, const char* type);
  Reply answer(const remote::HttpRequest& request);
  [[nodiscard]] Reply describe(const std::string& pattern) const;
  Reply create(const std::string& name, Json settings);
  Reply position(const remote::HttpRequest& request, const std::vector<std::string>& path);
  Reply bulk(const std::string& name, std::string_view lines);
  Reply change_aliases(const Json& actions);

  Clock& clock_;
  const test::Faults& faults_;
  std::map<std::string, Index> indexes_;
  std::vector<LateRequest> late_;
  int indexes_created_ = 0;
};

}  // namespace floeline::simulation
