#pragma once

#include <map>

#include "iceberg/manifests/manifest.h"
#include "iceberg/planning/scan_plan.h"
#include "iceberg/puffin/position_set.h"
#include "lifecycle/erasure/criteria.h"
#include "sql/session.h"

namespace floeline::lifecycle {

/// Calls `visit`, on all threads, with each entry of each manifest that a snapshot has, and that manifest's path.
void for_each_entry(const Context& context, const iceberg::Table& table, std::vector<iceberg::FieldId> stats,
                    const std::function<void(const std::string& manifest, const iceberg::ManifestEntry&)>& visit);

/// Finds the rows that meet some criteria in every file of every snapshot, whether or not they are deleted there.
class RowSearch {
 public:
  /// `session` must outlive it.
  RowSearch(const Context& context, sql::Session& session, Criteria criteria);

  /// It may be called again with a later version of the table, and then reads only the files that are new.
  void search(const iceberg::Table& table);
  [[nodiscard]] const Criteria& criteria() const { return criteria_; }

  /// The paths of the files that hold what must go.
  [[nodiscard]] const std::set<std::string>& tainted() const { return tainted_; }
  /// Those of main, and the files that its tainted equality deletes apply to.
  [[nodiscard]] const std::vector<iceberg::LiveFile>& to_rewrite() const { return to_rewrite_; }
  /// The delete files that apply to no others.
  [[nodiscard]] const std::vector<iceberg::DataFile>& spent_deletes() const { return spent_deletes_; }
  /// The live rows to remove from a file. Null if there are none.
  [[nodiscard]] const iceberg::PositionSet* removed_from(std::string_view path) const;
  [[nodiscard]] std::int64_t removed_count() const;

  /// In the table's columns: all the rows that were found, and the live ones among them that stay.
  [[nodiscard]] exec::RowSourcePtr found_rows() const;
  [[nodiscard]] exec::RowSourcePtr surviving_rows() const;

  /// Whether the table has the columns of the predicate or of a match.
  [[nodiscard]] bool applies() const { return !conditions_.empty() || criteria_.mentions; }
  /// Whether a manifest's entry shows one of the values, as a bound.
  [[nodiscard]] bool shows_value(const iceberg::DataFile& file) const;
  [[nodiscard]] std::vector<iceberg::FieldId> searched_fields() const { return {std::from_range, field_ids_}; }

 private:
  struct Found {
    iceberg::DataFile file;
    iceberg::PositionSet all;
    /// Those that go even if they are live.
    iceberg::PositionSet taken;
    iceberg::PositionSet removed;
    iceberg::PositionSet surviving;
  };

  void prepare();
  void add_predicate(std::vector<iceberg::Expression>& filters);
  void add_match(const Match& match, std::vector<iceberg::Expression>& filters);
  void read_files(const std::vector<iceberg::DataFile>& files);
  void set_against_main(const std::set<std::string>& every_path);
  void choose_files(std::vector<iceberg::LiveFile> live);
  [[nodiscard]] exec::RowSourcePtr rows_at(iceberg::PositionSet Found::* positions) const;

  const Context& context_;
  sql::Session& session_;
  Criteria criteria_;
  iceberg::Table table_;
  /// The table's as it was first seen, with no value required.
  iceberg::Schema schema_;
  /// SQL, each with whether it takes live rows.
  std::vector<std::pair<std::string, bool>> conditions_;
  std::vector<std::pair<sql::RelationName, exec::RowSourcePtr>> relations_;
  iceberg::Expression filter_;
  std::set<iceberg::FieldId> field_ids_;
  /// The start of each value's bytes, as a bound would have it.
  std::set<std::pair<iceberg::FieldId, std::string>> bounds_;

  std::set<std::string> searched_;
  std::map<std::string, Found, std::less<>> found_;
  std::set<std::string> tainted_;
  std::vector<iceberg::LiveFile> to_rewrite_;
  std::vector<iceberg::DataFile> spent_deletes_;
};

/// The result, held.
exec::RowSourcePtr keep_result(const Context& context, sql::Session& session, const std::string& select);

/// Each name quoted, with commas between.
std::string column_list(std::span<const std::string> names);

}  // namespace floeline::lifecycle
