#include "lifecycle/erasure/target_erasure.h"

#include <algorithm>

#include "base/text.h"
#include "deltas/storage/state_table.h"
#include "maintenance/metadata_commit.h"
#include "observability/history.h"

namespace floeline::lifecycle {

std::vector<Match> in_names_of(const Side& side, const iceberg::TableMetadata& target, std::span<const Match> matches) {
  PassedColumns passed;
  for (const iceberg::Field& field : target.schema().fields) {
    for (const std::string& name : pipeline::names_of_field(target, field)) {
      if (side.subject.table.metadata->schema().find_ignoring_case(name) != nullptr) {
        passed.names.emplace(to_lower(field.name), name);
      }
    }
  }
  return passed.carry(matches);
}

TargetErasure::TargetErasure(const pipeline::Environment& environment, sql::Session& session,
                             const maintenance::Subject& subject, Criteria criteria, EraseReport& report)
    : context_(environment.context),
      session_(session),
      report_(report),
      criteria_(criteria),
      table_(context_, session, subject, std::move(criteria), report),
      sides_(side_tables_of(*subject.catalog, subject.name)) {}

void TargetErasure::add_side(const Side& side, const Criteria& criteria) {
  side_erasures_.emplace_back(std::piecewise_construct, std::tuple(side.kind),
                              std::forward_as_tuple(context_, session_, side.subject, criteria, report_));
}

void TargetErasure::search_sides(std::span<const exec::RowSourcePtr> others) {
  const iceberg::TableMetadata& metadata = *table_.subject().table.metadata;
  const exec::RowSourcePtr surviving = table_.search().surviving_rows();
  const std::vector<std::string> key = key_of(metadata);
  std::vector found(others.begin(), others.end());
  found.push_back(table_.search().found_rows());
  std::vector<Match> matches = criteria_.matches;
  if (std::optional<Match> own = match_of(context_, session_, key, found)) {
    own->is_key = true;
    own->covers = criteria_.predicate || std::ranges::any_of(matches, &Match::covers);
    // The first table's own keys were searched for already.
    std::erase_if(matches, [](const Match& match) { return match.is_key && !match.takes_live_rows && !match.covers; });
    matches.push_back(std::move(*own));
  }
  for (const Match& match : matches) {
    matches_.append_range(split_by_survivors(context_, session_, match, surviving));
  }
  in_texts_.append_range(matches_);
  mentions_ = std::make_shared<Mentions>(in_texts_, metadata.schema());
  std::vector<Match> erased = matches_;
  std::erase_if(erased, [](const Match& match) { return !match.takes_live_rows; });
  for (const Side& side : sides_) {
    if (side.shares_columns()) {
      add_side(side, {.predicate = criteria_.predicate,
                      .matches = in_names_of(side, metadata, erased),
                      .takes_all_former_rows = criteria_.takes_all_former_rows});
    } else if (side.kind == Side::Kind::Quarantine) {
      add_side(side, {.mentions = mentions_, .text_column = "raw"});
    } else if (side.kind == Side::Kind::Waiting) {
      // A list says how many lines it has.
      add_side(side, {.mentions = mentions_, .text_column = "text"});
      side_erasures_.back().second.blank("text");
    }
  }
}

void TargetErasure::search_kept_rows(const Side& side, std::vector<Match> matches) {
  add_side(side, {.matches = std::move(matches)});
}

/// Layers that main's state does not name are of earlier runs.
void TargetErasure::clear_state(const Side& side, bool empties) {
  const iceberg::TableMetadata& target = *table_.subject().table.metadata;
  std::set<std::int64_t> named;
  for (const auto& [name, state] : commit::read_state(target, target.head()).pipelines) {
    named.merge(empties ? std::set<std::int64_t>{} : deltas::layers_named_by(state.delta_state));
  }
  add_side(side, {.takes_all_former_rows = true});
  side_erasures_.back().second.drop_files(
      [named](const iceberg::DataFile& file) { return !named.contains(deltas::layer_of(file)); });
}

void TargetErasure::clear_main(bool empties_state) {
  table_.pin();
  for (const Side& side : sides_) {
    if (side.kind == Side::Kind::State && (empties_state || !criteria_.predicate)) {
      clear_state(side, empties_state);
    }
  }
  // The target first, since that is what stops the runs that are under way.
  table_.clear_main();
  for (auto& [kind, side] : side_erasures_) {
    side.clear_main();
  }
}

bool TargetErasure::has_found_any() const {
  return !table_.search().tainted().empty() || std::ranges::any_of(side_erasures_, [](const auto& side) {
    return side.first != Side::Kind::State && !side.second.search().tainted().empty();
  });
}

void TargetErasure::clear_history() {
  maintenance::Subject& subject = table_.subject();
  // A sample need not have the columns by which its row could be told.
  const auto holds_values = [&](std::string_view text) {
    return criteria_.takes_all_former_rows || has_found_any() || mentions_->are_in(" " + std::string(text));
  };
  siblings_.push_back(subject.table);
  for (const iceberg::Table& table : subject.abilities().is_managed ? std::vector<iceberg::Table>{} : siblings_) {
    table_.counts().run_records +=
        observability::erase_from_history(table, writers_of(*subject.table.metadata), holds_values, !report_.is_done);
  }
  // Those that keys are found in go last, since a later try must find the same.
  std::vector<TableErasure*> order;
  for (auto& [kind, side] : side_erasures_) {
    order.insert(kind >= Side::Kind::Sequences ? order.end() : order.begin(), &side);
  }
  order.push_back(&table_);
  std::ranges::for_each(order, &TableErasure::clear_history);
}

}  // namespace floeline::lifecycle
