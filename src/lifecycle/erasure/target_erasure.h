#pragma once

#include <deque>

#include "lifecycle/erasure/table_erasure.h"
#include "lifecycle/erasure/tracing.h"
#include "lifecycle/side_tables.h"

namespace floeline::lifecycle {

/// The erasure from one target and the tables beside it.
class TargetErasure {
 public:
  /// It searches the target. Everything must outlive it.
  TargetErasure(const pipeline::Environment& environment, sql::Session& session, const maintenance::Subject& subject,
                Criteria criteria, EraseReport& report);

  [[nodiscard]] TableErasure& table() { return table_; }
  [[nodiscard]] const std::vector<Side>& sides() const { return sides_; }
  /// How the tables that read it know what was erased from it.
  [[nodiscard]] const std::vector<Match>& matches() const { return matches_; }

  /// Before search_sides(): values in columns that only its source has, which a quarantined record may hold.
  void look_in_texts_for(std::vector<Match> matches) { in_texts_ = std::move(matches); }
  /// Works that out from the rows that were found, and searches the side tables. `others` are further rows, of side
  /// tables, that give keys.
  void search_sides(std::span<const exec::RowSourcePtr> others = {});
  /// For a table of kept rows, which has its source's columns.
  void search_kept_rows(const Side& side, std::vector<Match> matches);
  /// Each side table that was searched, with its kind.
  [[nodiscard]] const std::deque<std::pair<Side::Kind, TableErasure>>& searched_sides() const { return side_erasures_; }

  /// As in TableErasure. If `empties_state`, the next run builds that anew.
  void clear_main(bool empties_state = false);
  void clear_history();
  /// Another target of one of its pipelines, in whose folder the runs may be recorded.
  void add_sibling(iceberg::Table table) { siblings_.push_back(std::move(table)); }

 private:
  void add_side(const Side& side, const Criteria& criteria);
  void clear_state(const Side& side, bool empties);
  [[nodiscard]] bool has_found_any() const;

  const Context& context_;
  sql::Session& session_;
  EraseReport& report_;
  Criteria criteria_;
  TableErasure table_;
  std::vector<Side> sides_;
  std::deque<std::pair<Side::Kind, TableErasure>> side_erasures_;
  std::vector<Match> matches_;
  std::vector<Match> in_texts_;
  std::shared_ptr<const Mentions> mentions_;
  std::vector<iceberg::Table> siblings_;
};

/// The matches under the names that a side table has for the target's columns.
std::vector<Match> in_names_of(const Side& side, const iceberg::TableMetadata& target, std::span<const Match> matches);

}  // namespace floeline::lifecycle
