#include "pipeline/definition/defaults.h"

#include <algorithm>

#include "config/values.h"

namespace floeline::pipeline {
namespace {

namespace fs = std::filesystem;
using config::Node;

/// Anyone could have left a file in a folder such as /tmp.
bool is_top_of_project(const fs::path& folder) {
  std::error_code ignored;
  return folder == folder.parent_path() || fs::exists(folder / "floeline.yaml", ignored) ||
         fs::exists(folder / ".git", ignored) ||
         (fs::status(folder.parent_path(), ignored).permissions() & fs::perms::sticky_bit) != fs::perms::none;
}

void add_default(Node& map, const Node& entry) {
  const auto own = std::ranges::find(map.items, entry.key, &Node::key);
  if (map.kind != Node::Kind::Map) {
    return;
  }
  if (own == map.items.end()) {
    map.items.push_back(entry);
  } else if (entry.key == "audits" || entry.key == "tags") {
    std::vector<Node> items(std::from_range, config::items_of(*own));
    items.append_range(config::items_of(entry));
    own->kind = Node::Kind::List;
    own->items = std::move(items);
  } else if (entry.key == "properties" || entry.key == "vars") {
    for (const Node& named : config::entries_of(entry)) {
      if (own->kind == Node::Kind::Map && own->find(named.key) == nullptr) {
        own->items.push_back(named);
      }
    }
  }
}

}  // namespace

Defaults Defaults::of_folder(const fs::path& folder) {
  Defaults defaults;
  std::error_code ignored;
  for (fs::path next = fs::weakly_canonical(fs::absolute(folder / "."), ignored) / "";; next = next.parent_path()) {
    next = next.has_filename() ? next : next.parent_path();
    if (fs::is_regular_file(next / kDefaultsFile, ignored)) {
      Node file = config::load_yaml(fs::proximate(next / kDefaultsFile, ignored));
      if (file.kind != Node::Kind::Null) {
        config::check_keys(
            file, "a folder's defaults",
            {"namespace", "tags", "vars", "write", "on_schema_change", "audits", "max_quarantine", "staging",
             "maintenance", "partition_by", "sort_by", "stats_columns", "properties", "format_version"});
        defaults.files_.push_back(std::move(file));
      }
    }
    if (is_top_of_project(next)) {
      return defaults;
    }
  }
}

const Node* Defaults::name_space() const {
  for (const Node& file : files_) {
    if (const Node* found = file.find("namespace")) {
      return found;
    }
  }
  return nullptr;
}

void Defaults::apply_to(Node& pipeline) const {
  for (const Node& file : files_) {
    for (const Node& entry : file.items) {
      const auto targets = std::ranges::find(pipeline.items, "targets", &Node::key);
      if (entry.key == "tags" || entry.key == "vars") {
        add_default(pipeline, entry);
      } else if (entry.key != "namespace" && targets != pipeline.items.end()) {
        for (Node& target : targets->kind == Node::Kind::List ? std::span(targets->items) : std::span(&*targets, 1)) {
          add_default(target, entry);
        }
      }
    }
  }
}

}  // namespace floeline::pipeline
