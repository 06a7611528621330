#pragma once

#include <nlohmann/json.hpp>

#include "iceberg/types/schema.h"
#include "sinks/opensearch/search_client.h"

namespace floeline::sinks {

struct SearchIndex {
  std::string name;
  /// Distinguishes the index from a later one of the same name.
  std::string uuid;
  /// The counter in the name of an index that a sink created. Indexes without one are never altered or deleted.
  std::optional<std::int64_t> generation;
  /// Whether the sink's `index` setting is this index's name or alias.
  bool is_exposed = false;
  bool has_own_refresh_interval = false;
  std::int64_t gc_deletes_ms = 0;
  Json properties;
};

/// The indexes behind one sink. Those that it creates are named `<index>-floeline-<generation>`, and `<index>` is an
/// alias of one of them.
class SearchIndexes {
 public:
  /// The arguments must outlive this.
  SearchIndexes(const config::OpenSearchSink& config, const SearchClient& client) : config_(config), client_(client) {}

  /// Finds an index by its name or alias. Throws Config for an alias of several indexes.
  [[nodiscard]] std::optional<SearchIndex> find(const std::string& name) const;
  [[nodiscard]] SearchIndex create(std::int64_t generation, const iceberg::Schema& schema) const;
  void add_new_columns(const SearchIndex& index, const iceberg::Schema& schema) const;
  /// Throws Config if an index that the sink did not make has the alias's name.
  void check_replaceable() const;
  /// Atomically gives the index the alias, and deletes the earlier generations.
  void expose(const SearchIndex& index) const;
  void refresh(const SearchIndex& index) const;

 private:
  [[nodiscard]] std::vector<SearchIndex> list(const std::string& path) const;
  [[nodiscard]] std::string prefix() const { return config_.index + "-floeline-"; }

  const config::OpenSearchSink& config_;
  const SearchClient& client_;
};

}  // namespace floeline::sinks
