#include "sql/analysis/scope.h"

#include <algorithm>
#include <set>

#include <arrow/type.h>

#include "sql/sql_support.h"

namespace floeline::sql {
namespace {

using ::testing::HasSubstr;

struct Shape {
  std::string query;
  /// The scope of s: each result column, with "=column" if it comes from another column of s, "~column/seconds" for a
  /// rounding and "?" for another expression. For no scope, "!" and words from the obstacle.
  std::string scope;
};

const Shape kShapes[] = {
    // One table.
    {"SELECT k, j AS z, f, l FROM s WHERE x > 1 ORDER BY x", "k z=j"},
    {"SELECT * EXCLUDE (x, ts, f, l, r) REPLACE (k + 1 AS k) RENAME (j AS z) FROM s", "k? z=j t"},
    {"SELECT s.k + j AS a, r.m, t.upper() AS u, 1 AS one, k::BIGINT AS w FROM s", "a? m? u? w=k"},
    {"SELECT t::INT AS n FROM s WHERE t <> 'a'", "n?"},
    {"SELECT a, b FROM s q(b, a)", "a=j b=k"},
    {"SELECT k, now() IS NULL AS n FROM s", "k"},
    {"SELECT j + 1 AS a, a + 1 AS b, k AS j FROM s", "a? j=k"},
    {"SELECT k, COLUMNS('^[jx]$'), t FROM s", "k t"},
    {"SELECT k, unnest(l) AS e, unnest(r), j FROM s", "k j"},
    {"SELECT k, e FROM s, unnest(l) q(e)", "k"},
    {"SELECT f, l FROM s", "!float"},
    {"SELECT k FROM s LIMIT 3", "!LIMIT"},
    {"SELECT k FROM (FROM s OFFSET 1)", "!LIMIT"},
    {"SELECT k FROM s USING SAMPLE 3", "!sample"},
    {"SELECT k FROM s WHERE random() < 2", "!random"},
    {"SELECT k FROM s WHERE ts < now()", "k"},
    {"SELECT t COLLATE nocase AS t, count(*) FROM s GROUP BY 1", "!collation"},
    {"SELECT k FROM (SELECT k, j, x FROM s) PIVOT (sum(x) FOR j IN (1, 2))", "!PIVOT"},
    {"SELECT k FROM u", "!does not read"},
    // Grouping.
    {"SELECT k, j, sum(x) FROM s GROUP BY k, j HAVING count(*) > 1", "k j"},
    {"SELECT k AS a, max(j) AS j FROM s GROUP BY a", "a=k"},
    {"SELECT count(*), j FROM s GROUP BY 2", "j"},
    {"SELECT k, 1 + sum(x) AS n, t FROM s GROUP BY ALL", "k t"},
    {"SELECT k % 2 AS k, count(*) FROM s GROUP BY k", "k?"},
    {"SELECT k % 2 + 1 AS p, count(*) FROM s GROUP BY k % 2", "p?"},
    {"SELECT CAST(ts AS DATE) AS d, count(*) FROM s GROUP BY d", "d~ts/86400"},
    {"SELECT date_trunc('hour', ts) AS h, count(*) FROM s GROUP BY 1", "h~ts/3600"},
    {"SELECT date_trunc('month', ts)::DATE AS m, count(*) FROM s GROUP BY ALL", "m~ts/2678400"},
    {"SELECT n, count(*) FROM (SELECT k, count(*) AS n FROM s GROUP BY k) GROUP BY n", "!GROUP BY"},
    {"SELECT f::VARCHAR AS g, count(*) FROM s GROUP BY f", "!GROUP BY"},
    {"SELECT max(k) AS k FROM s", "!without GROUP BY"},
    {"SELECT geomean(k + 1)::INT AS k FROM s", "!without GROUP BY"},
    {"SELECT sum(x) FROM s GROUP BY k", "!No result column"},
    {"SELECT k, count(*) FROM s GROUP BY ROLLUP (k)", "!ROLLUP"},
    {"SELECT DISTINCT k, j FROM s", "k j"},
    {"SELECT DISTINCT ON (k) k, j FROM s ORDER BY j", "k"},
    {"SELECT DISTINCT ON (k) j AS k, k AS z FROM s ORDER BY 2", "!DISTINCT"},
    // Windows.
    {"SELECT k, j, sum(x) OVER (PARTITION BY k) FROM s", "k"},
    {"SELECT k, j, sum(x) OVER w, count(*) OVER (PARTITION BY j) FROM s WINDOW w AS (PARTITION BY k, j)", "j"},
    {"SELECT k, x FROM s QUALIFY rank() OVER (PARTITION BY k ORDER BY x) = 1", "k"},
    {"SELECT ts::DATE AS d, x FROM s QUALIFY rank() OVER (PARTITION BY d ORDER BY x) = 1", "d~ts/86400"},
    {"SELECT k, j, sum(count(*)) OVER (PARTITION BY j) FROM s GROUP BY k, j", "j"},
    {"SELECT k, sum(x) OVER () FROM s", "!windows"},
    {"SELECT k, j, sum(x) OVER (PARTITION BY k), sum(x) OVER (PARTITION BY j) FROM s", "!windows"},
    // Joins.
    {"SELECT u.k, u.y FROM u JOIN s USING (k)", "k"},
    {"SELECT k, y, x FROM s NATURAL JOIN u", "k x"},
    {"SELECT u.y, s.x FROM u, s WHERE s.j = u.y AND s.x < u.k", "y=j x"},
    {"SELECT b.y FROM u a JOIN u b ON a.k = b.y JOIN s ON s.j = a.k", "y=j"},
    {"SELECT u.big FROM u JOIN s ON big = s.k", "big=k"},
    {"SELECT u.k FROM u JOIN s ON u.k = s.k::BIGINT + 1", "k?"},
    {"SELECT day, count(*) FROM u JOIN s ON day = ts::DATE GROUP BY day", "day~ts/86400"},
    {"SELECT u.k FROM u JOIN s ON u.k IS NOT DISTINCT FROM s.j", "k=j"},
    {"SELECT day FROM u JOIN s ON day = ts", "!No result column"},
    {"SELECT u.k FROM u JOIN s ON u.k = s.t AND s.t <> 'a' WHERE false", "!No result column"},
    {"SELECT u.k FROM u JOIN s ON u.k = s.k OR u.y = s.j", "!No result column"},
    {"SELECT s.j, u.k FROM s LEFT JOIN u ON s.k = u.k", "j"},
    {"SELECT u.k, s.k AS sk, s.x FROM u LEFT JOIN s ON s.k = u.k", "k"},
    {"SELECT k, x FROM s RIGHT JOIN u USING (k)", "k"},
    {"SELECT * FROM (SELECT j, k FROM s) RIGHT JOIN (SELECT k, y FROM u) USING (k)", "k"},
    {"SELECT * REPLACE (y AS k) FROM (SELECT k, y FROM u) LEFT JOIN (SELECT k FROM s) USING (k)", "!No result column"},
    {"SELECT u.k, count(s.x) FROM u LEFT JOIN s USING (k) GROUP BY ALL", "k"},
    {"SELECT u.y FROM u LEFT JOIN s USING (k) WHERE s.k IS NULL", "!No result column"},
    {"SELECT s.k FROM u LEFT JOIN s ON s.k < u.k", "!optional side"},
    {"SELECT k, s.k AS sk, x FROM s FULL JOIN u USING (k)", "k"},
    {"SELECT s.k, u.k FROM s FULL JOIN u ON s.k = u.k", "!FULL JOIN"},
    {"SELECT k, y FROM u SEMI JOIN s USING (k)", "k"},
    {"SELECT k, y FROM u ANTI JOIN s ON s.j = u.y", "y=j"},
    {"SELECT u.k FROM u ASOF JOIN s ON u.k = s.k AND u.y >= s.j", "!ASOF"},
    {"SELECT s.k FROM s POSITIONAL JOIN u", "!POSITIONAL"},
    {"SELECT a.k, a.j, b.x FROM s a JOIN s b USING (k)", "k"},
    {"SELECT a.k FROM s a JOIN s b ON a.k = b.j", "!more than once"},
    // Subqueries.
    {"SELECT k, y FROM u WHERE EXISTS (FROM s WHERE s.j = u.k)", "k=j"},
    {"SELECT k, y FROM u WHERE NOT EXISTS (FROM s WHERE j = y AND x > 1)", "y=j"},
    {"SELECT k FROM u WHERE EXISTS (FROM s WHERE k = k)", "!subquery"},
    {"SELECT k, y FROM u WHERE y IN (SELECT j FROM s GROUP BY j HAVING count(*) > 3)", "y=j"},
    {"SELECT k FROM u WHERE k NOT IN (SELECT k FROM s)", "!NOT IN"},
    {"SELECT k, k IN (SELECT k FROM s) AS found FROM u", "!subquery"},
    {"SELECT k, j FROM s WHERE k NOT IN (SELECT y FROM u WHERE y > 1)", "k j"},
    {"SELECT k, (SELECT count(*) FROM s WHERE s.k = u.k) AS n FROM u", "k"},
    {"SELECT k, j FROM s a WHERE x = (SELECT max(x) FROM s WHERE k = a.k)", "k"},
    {"SELECT k FROM s WHERE x = (SELECT max(x) FROM s)", "!without GROUP BY"},
    {"SELECT u.k, x FROM u, LATERAL (SELECT x FROM s WHERE s.k = u.k ORDER BY x LIMIT 1)", "k"},
    {"WITH c AS (SELECT k, sum(x) AS n FROM s GROUP BY k) SELECT a.k, b.n FROM c a JOIN c b USING (k)", "k"},
    {"WITH s(a, b) AS (SELECT j, k FROM s), c AS (FROM s) SELECT a FROM c", "a=j"},
    {"WITH s AS (FROM u) SELECT k FROM s", "!does not read"},
    {"WITH RECURSIVE c AS (SELECT k FROM s UNION SELECT k + 1 FROM c WHERE k < 3) FROM c", "!recursive"},
    // Set operations.
    {"SELECT k, j FROM s UNION ALL SELECT k, x FROM s", "k"},
    {"SELECT k, t FROM s UNION ALL SELECT big, 'z' FROM u UNION ALL SELECT 1, 'y'", "k t"},
    {"SELECT k, j FROM s UNION ALL BY NAME SELECT x, k FROM s", "k"},
    {"SELECT k FROM s UNION SELECT y FROM u", "k"},
    {"SELECT k, y FROM u EXCEPT ALL SELECT j, k FROM s", "k=j y=k"},
    {"SELECT k FROM u INTERSECT SELECT j FROM s", "k=j"},
    {"SELECT k FROM s UNION ALL SELECT 'a'::VARCHAR", "!changes the type"},
    {"SELECT k FROM s UNION ALL SELECT k FROM u LIMIT 2", "!LIMIT"},
};

/// Tables s and u, with few distinct values, NULLs and duplicates.
class ScopeTest : public ::testing::Test {
 protected:
  ScopeTest() { fill(); }

  std::string pick(const std::vector<std::string>& choices) { return choices[world.random.below(choices.size())]; }

  void fill() {
    const auto number = [&] { return pick({"NULL", "0", "1", "2"}); };
    std::vector<std::string> s_rows;
    std::vector<std::string> u_rows;
    for (int i = 0; i < 12; ++i) {
      const std::string time = pick({"NULL", "'2024-01-31'", "'2024-01-31 23:30:00'", "'2024-02-01 01:00:00'"});
      s_rows.push_back(fmt::format(
          "({}::INT, {}::INT, {}::INT, {}::VARCHAR, {}::TIMESTAMP, {}::DOUBLE, {}::INT[], {{m: {}::INT, n: 1}})",
          number(), number(), number(), pick({"NULL", "'1'", "'01'", "'a'"}), time, pick({"'0.0'", "'-0.0'"}),
          pick({"NULL", "[]", "[1, 2]"}), number()));
      if (i % 2 == 0) {
        s_rows.push_back(s_rows[world.random.below(s_rows.size())]);
        u_rows.push_back(fmt::format("({}::INT, {}::INT, {}::BIGINT, {}::DATE)", number(),
                                     pick({"NULL", "1", "2", "3"}), pick({"NULL", "1", "5000000000"}), time));
      }
    }
    session.bind({"", "all_s"}, materialize(session, "FROM (VALUES " + join(s_rows) + ") q(k, j, x, t, ts, f, l, r)"));
    session.bind({"", "all_u"}, materialize(session, "FROM (VALUES " + join(u_rows) + ") q(k, y, big, day)"));
    session.define({"", "s"}, "FROM all_s");
    session.define({"", "u"}, "FROM all_u");
  }

  Scope scope_of(const std::string& text, const std::string& source = "s") {
    return derive_scope(session, Query(session, text), {"", source});
  }

  /// Checks the definition of a scope for each column that is proved, and gives their number.
  std::size_t check_definition(const std::string& text, const std::string& source) {
    const Scope scope = scope_of(text, source);
    const std::vector<Row> whole = scope.columns.empty() ? std::vector<Row>() : rows_of_query(session, text);
    for (const ScopeColumn& column : scope.columns) {
      std::set<std::string> values = {"NULL"};
      for (const Row& row : rows_of_query(session, fmt::format("SELECT {} FROM all_{}", column.expression, source))) {
        values.insert(row[0]);
      }
      for (const Row& row : whole) {
        values.insert(row[column.result_column]);
      }
      for (const std::string& value : values) {
        const auto with_value = [&](std::vector<Row> rows) {
          std::erase_if(rows, [&](const Row& row) { return row[column.result_column] != value; });
          std::ranges::sort(rows);
          return rows;
        };
        session.define({"", source}, fmt::format("FROM all_{} WHERE coalesce(CAST({} AS VARCHAR), 'NULL') = {}", source,
                                                 column.expression, quote_literal(value)));
        EXPECT_EQ(with_value(rows_of_query(session, text)), with_value(whole))
            << text << "\n"
            << source << ": " << column.expression << " = " << value;
      }
    }
    session.define({"", source}, "FROM all_" + source);
    return scope.columns.size();
  }

  /// A query with the integer columns a and b.
  std::string random_query(int depth) {
    if (depth == 0) {
      return pick(
          {"SELECT k a, j b FROM s", "SELECT k a, x b FROM s", "SELECT k a, y b FROM u", "SELECT y a, big b FROM u"});
    }
    const std::string shape = pick({
        "SELECT {p} a, {q} b FROM ({0}) p {join} JOIN ({1}) q ON {test}",
        "SELECT {p} a, {q} b FROM ({0}) p {join} JOIN ({1}) q ON {test} WHERE {test2}",
        "SELECT a, {q} b FROM ({0}) p {join} JOIN ({1}) q USING (a)",
        "SELECT p.* FROM ({0}) p {filter} JOIN ({1}) q ON {test}",
        "FROM ({0}) p WHERE {negate} EXISTS (FROM ({1}) q WHERE {test})",
        "FROM ({0}) p WHERE {p} {negate} IN (SELECT {q} FROM ({1}) q)",
        "SELECT {p} a, (SELECT count(*) FROM ({1}) q WHERE {test}) b FROM ({0}) p",
        "SELECT {p} a, count(*) b FROM ({0}) p GROUP BY 1",
        "SELECT a, count(*) OVER (PARTITION BY {p}) b FROM ({0}) p",
        "SELECT DISTINCT {p} a, b FROM ({0}) p",
        "({0}) {set} ({1})",
    });
    const auto term = [&](const std::string& side) { return side + pick({".a", ".a", ".a", ".b", ".a % 2"}); };
    const auto test = [&] { return term("p") + pick({" = ", " = ", " IS NOT DISTINCT FROM ", " < "}) + term("q"); };
    const std::vector<std::string> parts = {random_query(depth - 1),
                                            random_query(static_cast<int>(world.random.below(depth))),
                                            pick({term("p"), "coalesce(p.a, 1)", "p.a"}),
                                            term("q"),
                                            test(),
                                            test(),
                                            pick({"INNER", "LEFT", "RIGHT", "FULL"}),
                                            pick({"SEMI", "ANTI"}),
                                            pick({"", "NOT"}),
                                            pick({"UNION ALL", "UNION", "EXCEPT", "INTERSECT ALL"})};
    return fmt::format(fmt::runtime(shape), parts[0], parts[1], fmt::arg("p", parts[2]), fmt::arg("q", parts[3]),
                       fmt::arg("test", parts[4]), fmt::arg("test2", parts[5]), fmt::arg("join", parts[6]),
                       fmt::arg("filter", parts[7]), fmt::arg("negate", parts[8]), fmt::arg("set", parts[9]));
  }

  test::World world{1 + static_cast<std::uint64_t>(GTEST_FLAG_GET(random_seed)), 1};
  Session session{world.context};
};

std::string print(const ScopeColumn& column, const std::string& name) {
  if (!column.source_column) {
    return name + "?";
  }
  if (column.granule_seconds > 0) {
    return fmt::format("{}~{}/{}", name, *column.source_column, column.granule_seconds);
  }
  return name == *column.source_column ? name : name + "=" + *column.source_column;
}

TEST_F(ScopeTest, ProvesEachShape) {
  for (const auto& [query, expected] : kShapes) {
    SCOPED_TRACE(query);
    const Scope scope = scope_of(query);
    const exec::SchemaPtr schema = session.describe(query);
    std::vector<std::string> columns;
    for (const ScopeColumn& column : scope.columns) {
      columns.push_back(print(column, schema->field(column.result_column)->name()));
    }
    EXPECT_EQ(join(columns, " "), expected[0] == '!' ? "" : expected) << scope.obstacle;
    if (expected[0] == '!') {
      EXPECT_THAT(scope.obstacle + scope.remedy, HasSubstr(expected.substr(1)));
    }
  }
}

TEST_F(ScopeTest, TellsWhenRowsStandAlone) {
  const std::pair<std::string, bool> cases[] = {
      {"SELECT k, unnest(l) FROM s WHERE k IN (SELECT max(k) FROM u)", true},
      {"SELECT s.k FROM s LEFT JOIN (SELECT DISTINCT k FROM u) USING (k)", true},
      {"WITH c AS (FROM s) SELECT k FROM u JOIN c USING (k)", true},
      {"SELECT k FROM u LEFT JOIN s USING (k)", false},
      {"SELECT k FROM u SEMI JOIN s USING (k)", false},
      {"SELECT k FROM s JOIN s b USING (k)", false},
      {"SELECT DISTINCT k FROM s", false},
      {"SELECT k, count(*) OVER (PARTITION BY k) FROM s", false},
  };
  for (const auto& [query, expected] : cases) {
    EXPECT_EQ(scope_of(query).row_by_row, expected) << query;
  }
}

TEST_F(ScopeTest, GivesUpOnCtesThatDoubleAtEachLevel) {
  std::string ctes = "WITH c0 AS (SELECT k FROM s)";
  for (int i = 1; i <= 9; ++i) {
    ctes += fmt::format(", c{0} AS (FROM c{1} UNION ALL FROM c{1})", i, i - 1);
  }
  EXPECT_THAT(scope_of(ctes + " FROM c9").obstacle, HasSubstr("intricate"));
}

TEST_F(ScopeTest, EachShapeMeetsTheDefinition) {
  for (const Shape& shape : kShapes) {
    fill();
    EXPECT_EQ(check_definition(shape.query, "s") > 0, shape.scope[0] != '!') << shape.query;
    check_definition(shape.query, "u");
  }
}

TEST_F(ScopeTest, RandomQueriesMeetTheDefinition) {
  std::size_t proved = 0;
  for (int i = 0; i < 60; ++i) {
    fill();
    const std::string query = random_query(1 + i % 2);
    proved += check_definition(query, "s") + check_definition(query, "u");
  }
  EXPECT_GT(proved, 25);
}

}  // namespace
}  // namespace floeline::sql
