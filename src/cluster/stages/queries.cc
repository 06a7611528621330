#include "cluster/stages/queries.h"

#include <ranges>

#include <arrow/type.h>

#include "base/text.h"
#include "cluster/stages/planned_rows.h"
#include "cluster/stages/shuffle.h"
#include "cluster/tasks/task_specs.h"
#include "engine/local_engine.h"
#include "exec/batch_bytes.h"
#include "exec/reshape.h"
#include "sql/analysis/columns_read.h"
#include "sql/analysis/scope.h"

namespace floeline::cluster {
namespace {

struct Relation {
  sql::RelationName name;
  exec::RowSourcePtr rows;
};

/// The largest first.
std::vector<Relation> relations_of(const sql::Session& session, const sql::Query& query) {
  std::vector<Relation> relations;
  for (const sql::RelationName& name : query.relations()) {
    if (exec::RowSourcePtr rows = session.source(name)) {
      // Rows that are planned lazily know their number only afterwards.
      std::ignore = rows->split_count();
      relations.push_back({name, std::move(rows)});
    }
  }
  std::ranges::stable_sort(relations, std::greater(), [](const Relation& next) { return next.rows->estimated_rows(); });
  return relations;
}

/// All that a task's session needs: the relations, and the time if a query reads it.
Json relations_to_json(std::span<const Relation> relations, std::optional<std::int64_t> time_ms) {
  Json json = {{"bound", Json::array()}};
  for (const auto& [name, rows] : relations) {
    json["bound"].push_back({{"qualifier", name.qualifier}, {"name", name.name}, {"rows", rows->task_spec()}});
  }
  if (time_ms) {
    json["time-ms"] = *time_ms;
  }
  return json;
}

/// The query over one piece of its relations.
struct Piece {
  std::string select;
  std::vector<Relation> relations;
  std::optional<std::int64_t> time_ms;
};

struct Pieces {
  std::size_t count = 1;
  std::function<Piece(std::size_t)> at;
  /// A piece sees some relations with rows missing, and may fail on a row that the whole query never makes.
  bool may_fail_alone = false;
};

exec::RowSourcePtr rows_of_pieces(const Pieces& pieces, const exec::SchemaPtr& schema, std::int64_t estimated_rows,
                                  bool is_ordered) {
  return planned_rows(schema, estimated_rows, pieces.count, [=](std::size_t first, std::size_t count) -> Json {
    Json parts = Json::array();
    for (std::size_t i = first; i < first + count; ++i) {
      const Piece piece = pieces.at(i);
      parts.push_back({{"op", "query"},
                       {"select", piece.select},
                       {"schema", exec::serialize_schema(*schema)},
                       {"is-ordered", is_ordered},
                       {"relations", relations_to_json(piece.relations, piece.time_ms)}});
    }
    return {{"op", "concatenate"}, {"schema", exec::serialize_schema(*schema)}, {"parts", std::move(parts)}};
  });
}

Pieces by_splits(Cluster& cluster, const Piece& whole, std::size_t relation) {
  const exec::RowSourcePtr rows = whole.relations[relation].rows;
  const std::size_t splits = rows->split_count();
  const std::size_t count = std::max<std::size_t>(1, std::min(splits, cluster.task_count(rows->estimated_rows())));
  return {.count = count, .at = [=](std::size_t i) {
            Piece piece = whole;
            const std::size_t first = splits * i / count;
            piece.relations[relation].rows = exec::split_range(rows, first, (splits * (i + 1) / count) - first);
            return piece;
          }};
}

class QueryPlanner {
 public:
  QueryPlanner(Cluster& cluster, sql::Session& session, const std::string& select)
      : cluster_(cluster),
        session_(session),
        query_(session, select),
        whole_{select, relations_of(session, query_), session.fixed_time()} {}

  [[nodiscard]] std::int64_t input_rows() const {
    return std::ranges::fold_left(whole_.relations, std::int64_t{0},
                                  [](auto sum, const Relation& next) { return sum + next.rows->estimated_rows(); });
  }

  [[nodiscard]] Pieces as_one() const {
    return {.at = [whole = whole_](std::size_t) { return whole; }};
  }

  [[nodiscard]] Pieces by_splits_of_first() const { return by_splits(cluster_, whole_, 0); }

  [[nodiscard]] Pieces in_order_of(const sql::RelationName& name) const {
    const auto found =
        std::ranges::find_if(whole_.relations, [&](const Relation& next) { return next.name.matches(name); });
    const bool can_be_cut = found != whole_.relations.end() && cluster_.task_count(found->rows->estimated_rows()) > 1 &&
                            sql::derive_scope(session_, query_, name).row_by_row;
    return can_be_cut ? by_splits(cluster_, whole_, found - whole_.relations.begin()) : as_one();
  }

  [[nodiscard]] Pieces in_any_order() const {
    if (cluster_.task_count(input_rows()) == 1) {
      return as_one();
    }
    const sql::Scope largest = sql::derive_scope(session_, query_, whole_.relations.front().name);
    const Scopes scopes = shared_scopes(largest.columns);
    if (largest.row_by_row && scopes.size() < 2) {
      return by_splits_of_first();
    }
    return scopes.empty() ? as_one() : by_scope(scopes);
  }

  /// What `use` makes of the pieces, or of the whole if a piece alone is at fault.
  template <typename Use>
  auto with_fallback(const Pieces& pieces, const Use& use) const {
    try {
      return use(pieces);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Input || !pieces.may_fail_alone) {
        throw;
      }
      cluster_.context().events.info("The query failed on a part of its sources, so one task tries it on the whole");
      return use(as_one());
    }
  }

 private:
  /// By relation, its expressions for the same result columns.
  using Scopes = std::map<std::size_t, std::vector<sql::ScopeColumn>>;

  [[nodiscard]] Scopes shared_scopes(const std::vector<sql::ScopeColumn>& of_largest) const {
    if (of_largest.empty()) {
      return {};
    }
    const auto keep_shared = [](std::vector<sql::ScopeColumn>& columns, std::span<const sql::ScopeColumn> others) {
      std::erase_if(columns, [&](const sql::ScopeColumn& column) {
        return !std::ranges::contains(others, column.result_column, &sql::ScopeColumn::result_column);
      });
    };
    Scopes scopes = {{0, of_largest}};
    for (std::size_t i = 1; i < whole_.relations.size(); ++i) {
      if (whole_.relations[i].rows->estimated_rows() <= cluster_.settings().rows_per_task / 4) {
        break;
      }
      std::vector<sql::ScopeColumn> columns = sql::derive_scope(session_, query_, whole_.relations[i].name).columns;
      keep_shared(columns, scopes.at(0));
      if (!columns.empty()) {
        std::ranges::for_each(std::views::values(scopes), [&](auto& earlier) { keep_shared(earlier, columns); });
        scopes[i] = std::move(columns);
      }
    }
    return scopes;
  }

  /// Gives each piece's rows of the relation. Only the columns that the query reads are moved.
  [[nodiscard]] std::function<exec::RowSourcePtr(std::size_t)> cut(const Relation& relation,
                                                                   std::span<const sql::ScopeColumn> scope,
                                                                   std::size_t count) const {
    arrow::FieldVector fields = relation.rows->schema()->fields();
    iceberg::Schema names;
    for (const auto& field : fields) {
      names.fields.push_back({.name = field->name()});
    }
    const std::vector<int> read = sql::columns_read(query_, names);
    std::vector<std::string> selected;
    for (const int column : read) {
      selected.push_back(fmt::format("#{}", column + 1));
    }
    std::vector<std::string> expressions;
    std::ranges::transform(scope, std::back_inserter(expressions), &sql::ScopeColumn::expression);
    selected.push_back(fmt::format("(hash({}) % {})::BIGINT", join(expressions), count));
    const Piece numbering{fmt::format("SELECT {} FROM {}", join(selected), relation.name.to_sql()), {relation}};

    const exec::SchemaPtr numbered = session_.describe(numbering.select);
    std::vector<int> places(fields.size(), exec::kNullColumn);
    for (int place = 0; const int column : read) {
      fields[column] = fields[column]->WithType(numbered->field(place)->type());
      places[column] = place++;
    }
    Shuffled shuffled(cluster_, arrow::schema({numbered->fields().begin(), numbered->fields().end() - 1}));
    shuffle(cluster_, "Grouping rows",
            *rows_of_pieces(by_splits(cluster_, numbering, 0), numbered, relation.rows->estimated_rows(), false),
            {.shard_count = count, .is_numbered = true}, shuffled);
    return [files = std::move(shuffled.rows), schema = arrow::schema(fields), places](std::size_t piece) {
      return exec::rearrange(files.bucket(piece), schema, places);
    };
  }

  [[nodiscard]] Pieces by_scope(const Scopes& scopes) const {
    const std::size_t count = cluster_.task_count(input_rows());
    std::map<std::size_t, std::function<exec::RowSourcePtr(std::size_t)>> cuts;
    for (const auto& [relation, scope] : scopes) {
      cuts[relation] = cut(whole_.relations[relation], scope, count);
    }
    std::vector<std::string> columns;
    for (const sql::ScopeColumn& column : scopes.at(0)) {
      columns.push_back(fmt::format("#{}", column.result_column + 1));
    }
    const auto at = [whole = whole_, cuts = std::move(cuts), columns = join(columns), count](std::size_t i) {
      Piece piece = whole;
      piece.select =
          fmt::format("SELECT * FROM ({}\n) AS piece WHERE hash({}) % {} = {}", whole.select, columns, count, i);
      for (const auto& [relation, rows_in] : cuts) {
        piece.relations[relation].rows = rows_in(i);
      }
      return piece;
    };
    return {.count = count, .at = at, .may_fail_alone = true};
  }

  Cluster& cluster_;
  sql::Session& session_;
  sql::Query query_;
  Piece whole_;
};

}  // namespace

exec::RowSourcePtr query(Cluster& cluster, sql::Session& session, const std::string& select,
                         const std::optional<sql::RelationName>& ordered_by) {
  const exec::SchemaPtr schema = session.describe(select);
  const QueryPlanner planner(cluster, session, select);
  const auto rows_of = [&](const Pieces& pieces) {
    const exec::RowSourcePtr rows = rows_of_pieces(pieces, schema, planner.input_rows(), ordered_by.has_value());
    // Otherwise the pieces run within the tasks that read them.
    return pieces.may_fail_alone ? keep(cluster, "Querying", *rows) : rows;
  };
  return planner.with_fallback(ordered_by ? planner.in_order_of(*ordered_by) : planner.in_any_order(), rows_of);
}

exec::RowSourcePtr query_parts(Cluster& cluster, sql::Session& session, const std::string& select) {
  const QueryPlanner planner(cluster, session, select);
  return keep(cluster, "Querying",
              *rows_of_pieces(planner.by_splits_of_first(), session.describe(select), planner.input_rows(), false));
}

engine::Tally tally(Cluster& cluster, sql::Session& session, const std::string& select) {
  const QueryPlanner planner(cluster, session, select);
  return planner.with_fallback(planner.in_any_order(), [&](const Pieces& pieces) {
    const auto describe = [&](std::size_t i) -> Json {
      const Piece piece = pieces.at(i);
      return {{"select", piece.select}, {"relations", relations_to_json(piece.relations, piece.time_ms)}};
    };
    engine::Tally sum;
    for (const Json& result :
         cluster.run({.name = "Counting", .kind = "tally", .task_count = pieces.count, .describe = describe})) {
      sum += tally_from_json(result);
    }
    return sum;
  });
}

Json tally_task(TaskContext& task_context, const Json& task) {
  bind_relations(task_context, task.at("relations"));
  return tally_to_json(engine::LocalEngine(task_context.context()).tally(task_context.session(), task.at("select")));
}

Json relations_read(sql::Session& session, std::span<const std::string> selects, const sql::RelationName& except) {
  std::vector<Relation> relations;
  for (const std::string& select : selects) {
    relations.append_range(relations_of(session, sql::Query(session, select)));
  }
  std::erase_if(relations, [&](const Relation& relation) { return relation.name.matches(except); });
  return relations_to_json(relations, session.fixed_time());
}

Json tally_to_json(const engine::Tally& tally) {
  return {{"rows", tally.rows}, {"sample", exec::batch_to_json(tally.sample)}};
}

engine::Tally tally_from_json(const Json& json) {
  return {.rows = json.at("rows"), .sample = exec::batch_from_json(json.at("sample"))};
}

}  // namespace floeline::cluster
