#include "simulation/model.h"

#include <algorithm>

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>
#include <fmt/ranges.h>

#include "commit/state.h"
#include "data/scan/table_scan.h"
#include "deltas/storage/state_table.h"
#include "exec/batch_ops.h"
#include "sources/table/table_offset.h"

namespace floeline::simulation {
namespace {

void require(bool holds, std::string_view promise) {
  if (!holds) {
    throw Violation{std::string(promise)};
  }
}

void require_rows(const Rows& found, const Rows& expected, std::string_view promise) {
  require(found == expected,
          found == expected ? "" : fmt::format("{}\n  expected {}\n  found    {}", promise, expected, found));
}

Rows minus(const Rows& left, const Rows& right) {
  Rows rest;
  std::ranges::set_difference(left, right, std::inserter(rest, rest.end()));
  return rest;
}

/// The three groups whose rows with a follower add up to the most, each with how many values those have.
Rows leaders(const Rows& source) {
  std::map<std::int64_t, std::multiset<std::int64_t>> groups;
  for (const auto& [id, group, value] : source) {
    if (std::ranges::any_of(source, [&](const Row& other) { return other[0] == id + 1; })) {
      groups[group].insert(value);
    }
  }
  std::vector<Row> rows;
  for (const auto& [group, values] : groups) {
    rows.push_back(
        {group, std::ssize(std::set(values.begin(), values.end())), std::ranges::fold_left(values, 0, std::plus())});
  }
  std::ranges::stable_sort(rows, std::greater(), [](const Row& row) { return row[2]; });
  rows.resize(std::min<std::size_t>(rows.size(), 3));
  return {rows.begin(), rows.end()};
}

Rows query(Kind kind, const Rows& source) {
  if (kind == Kind::Leaders) {
    return leaders(source);
  }
  Rows rows;
  std::map<std::int64_t, Row> groups;
  for (const auto& [id, group, value] : source) {
    if (kind == Kind::Totals) {
      Row& total = groups.try_emplace(group, Row{group, 0, value}).first->second;
      total = {group, total[1] + 1, std::min(total[2], value)};
    } else if (kind == Kind::Bag) {
      rows.insert({group, group, value < 0 ? value : value % 2});
    } else if (kind != Kind::Filter || value % 3 != 0) {
      rows.insert({id, group, value});
    }
  }
  for (const auto& [group, total] : groups) {
    rows.insert(total);
  }
  return rows;
}

Rows after_changes(Kind kind, Rows stored, const Rows& from, const Rows& to) {
  const Rows added = minus(to, from);
  if (kind == Kind::Upsert) {
    for (const Rows& changed : {added, minus(from, to)}) {
      std::erase_if(stored, [&](const Row& row) {
        return std::ranges::any_of(changed, [&](const Row& other) { return other[0] == row[0]; });
      });
    }
  }
  stored.insert(added.begin(), added.end());
  return stored;
}

}  // namespace

config::Target target_of(Kind kind) {
  constexpr std::array kQueries = {"SELECT id, grp, v FROM s WHERE v % 3 <> 0",
                                   "SELECT s.grp AS id, count(*) AS grp, min(v) AS v FROM s GROUP BY s.grp",
                                   "SELECT grp AS id, grp, CASE WHEN v < 0 THEN v ELSE v % 2 END AS v FROM s",
                                   "SELECT s.grp AS id, count(DISTINCT s.v) AS grp, sum(s.v)::BIGINT AS v "
                                   "FROM s JOIN s AS t ON t.id = s.id + 1 GROUP BY 1 ORDER BY 3 DESC, 1 LIMIT 3",
                                   "SELECT id, grp, v, _change_type FROM changes.s",
                                   "SELECT id, grp, v FROM changes.s WHERE _change_type IN ('INSERT', 'UPDATE_AFTER')"};
  config::Target target{.sql = kQueries.at(static_cast<std::size_t>(kind)),
                        .audits = {{.name = "not_negative", .rule = config::CheckAudit{"v >= 0"}}}};
  if (kind == Kind::Append) {
    target.write = "append";
  } else if (has_identifier(kind)) {
    target.identifier = {"id"};
  }
  return target;
}

bool is_state(std::string_view table) { return table.ends_with(deltas::kStateSuffix); }

Rows read_rows(const Context& context, const iceberg::Table& table, const iceberg::Snapshot* snapshot) {
  iceberg::Schema schema = table.metadata->schema();
  if (table.metadata->format_version >= 3) {
    schema.fields.push_back(iceberg::metadata_column(iceberg::kRowIdId));
  }
  Rows rows;
  std::set<std::int64_t> row_ids;
  exec::for_each_batch(*data::scan_table(context, table, snapshot, schema), [&](const exec::Batch& batch) {
    for (std::int64_t row = 0; row < batch->num_rows(); ++row) {
      const auto at = [&](int column) { return exec::int64_values(batch->column(column))[row]; };
      rows.insert({at(0), at(1), at(2)});
      require(batch->num_columns() == 3 || (batch->column(3)->IsValid(row) && row_ids.insert(at(3)).second),
              "Each row has an id of its own");
    }
  });
  return rows;
}

const Model::Version& Model::version(Id id) const {
  static const Version empty;
  return id ? versions_.at(*id) : empty;
}

bool Model::is_ancestor(Id ancestor, Id of) const {
  while (of && of != ancestor) {
    of = version(of).parent;
  }
  return of == ancestor;
}

void Model::observe(const iceberg::TableMetadata& before, const iceberg::Table& after, Author author) {
  const Id old_id = commit::id_of(before.head());
  const iceberg::Snapshot* head = after.metadata->head();
  if (commit::id_of(head) == old_id || is_state(after.name)) {
    return;
  }
  require(head != nullptr, "Main is never removed");
  Target* target = after.name == kSource ? nullptr : &targets_.at(after.name);
  if (author == Author::Outsider && versions_.contains(head->id)) {
    (target == nullptr ? source_was_rolled_back_ : target->was_disturbed) = true;
    return;
  }
  require(head->parent_id == old_id, "Nobody's commit drops out of history");
  const Version& old = version(old_id);
  Version next{.parent = old_id, .rows = read_rows(context_, after, head), .offset = old.offset};
  const commit::TableState state = commit::read_state(*after.metadata, head);
  const commit::PipelineState* own = state.find(kPipeline);
  const auto offset = sources::TableOffset::parse(commit::find_offset(own, "s"));

  if (head->operation() == "replace") {
    require_rows(next.rows, old.rows, "Maintenance changes no row");
    require(!offset || own->is_doubtful || offset->snapshot_id == old.offset, "Maintenance moves no offset");
  } else if (author == Author::Outsider) {
    next.is_foreign = next.rows != old.rows;
    if (target != nullptr) {
      target->was_disturbed = true;
    }
  } else {
    // A rollback may return one of several targets to before its first run, or to a snapshot whose state has expired.
    const bool may_lack_offsets =
        own != nullptr && !own->rolled_back_to.empty() && (own->is_doubtful || next.rows.empty());
    require(offset || may_lack_offsets, "A run's snapshot holds its offsets");
    next.offset = offset ? offset->snapshot_id : std::nullopt;
    require(std::ranges::none_of(next.rows, [](const Row& row) { return row[2] < 0; }), "Nothing unaudited is visible");
    own->rolled_back_to.empty() ? check_run(*target, old, next, own->is_stale, author) : check_rollback(old_id, next);
  }
  versions_[head->id] = std::move(next);
}

void Model::check_run(const Target& target, const Version& before, const Version& after, bool is_stale,
                      Author author) const {
  require(source_was_rolled_back_ || is_ancestor(before.offset, after.offset), "Offsets only rise");
  require(!has_identifier(target.kind) ||
              std::ranges::adjacent_find(after.rows, {}, [](const Row& row) { return row[0]; }) == after.rows.end(),
          "An identifier has one row");
  const Rows& source = rows_at(after.offset);
  if (is_sync(target.kind)) {
    require(!is_stale || target.was_disturbed, "Only another's change makes a target stale");
    if (!is_stale) {
      require_rows(after.rows, query(target.kind, source), "A sync target equals its query");
    }
  } else if (author == Author::AdoptingRun) {
    require(minus(source, after.rows).empty(), "An adopted target gains the whole result");
  } else {
    require_rows(after.rows, after_changes(target.kind, before.rows, rows_at(before.offset), source),
                 "Each change counts exactly once");
  }
}

void Model::check_rollback(Id before, const Version& after) const {
  for (Id id = before; id; id = version(id).parent) {
    if ((!after.offset || version(id).offset == after.offset) && version(id).rows == after.rows) {
      return;
    }
    require(!version(id).is_foreign, "A rollback undoes nobody else's rows");
  }
  require(!after.offset && after.rows.empty(), "A rollback returns to rows and offsets that went together");
}

void Model::check_current(const iceberg::Table& target, const iceberg::Table& source) const {
  const Version& last = version(commit::id_of(target.metadata->head()));
  const Id source_head = commit::id_of(source.metadata->head());
  require_rows(rows_at(last.offset), rows_at(source_head), "Running again catches up");
  if (const Kind kind = targets_.at(target.name).kind; is_sync(kind)) {
    require_rows(last.rows, query(kind, rows_at(source_head)), "Running again repairs a sync target");
  }
}

}  // namespace floeline::simulation
