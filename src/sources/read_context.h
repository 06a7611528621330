#pragma once

#include <any>

#include "commit/state.h"
#include "config/catalogs/catalogs.h"
#include "engine/engine.h"
#include "formats/files.h"
#include "sources/streams.h"

namespace floeline::sources {

/// What the sources of one run share.
struct ReadContext {
  const Context& context;
  config::Catalogs& catalogs;
  engine::Engine& engine;
  Streams& streams;
  std::string pipeline;
  /// Empty in a preview.
  std::string run_id;
  std::int64_t time_ms = 0;
  /// --full
  bool is_full = false;
  /// For `plan`, `verify` and `status`, which must leave no mark on a source.
  bool is_preview = false;
  /// With --stage, which publishes no offset.
  bool is_staging = false;
  /// For `floeline erase`, after which no state may hold a row that has left the sources.
  bool is_erasure = false;
  /// If set, sources of batches give nothing new, but read again those of these records that are theirs.
  const std::vector<formats::BadRow>* replayed = nullptr;
  /// Loads a source's table as the run is to see it.
  std::function<iceberg::Table(const config::TableRef&)> load_table;

  /// A source that has versions or kept rows, and an offset here, is read as it was then.
  commit::Offsets as_of;
  /// The version of each such source that has been opened.
  commit::Offsets versions;

  /// What one source keeps for all the targets of the run. It starts empty.
  template <typename State>
  State& state_of(const std::string& source) {
    std::any& state = states[source];
    return state.has_value() ? std::any_cast<State&>(state) : state.emplace<State>();
  }
  std::map<std::string, std::any> states;
};

}  // namespace floeline::sources
