#include "sql/query.h"

#include <arrow/type.h>

#include "sql/analysis/columns_read.h"
#include "sql/analysis/record_flow.h"
#include "sql/sql_support.h"

namespace floeline::sql {
namespace {

using iceberg::Expression;
using test::fails_with;

class QueryTest : public ::testing::Test {
 protected:
  test::World world;
  Session session{world.context};
};

TEST_F(QueryTest, ReadsOnlyTheColumnsThatItNamesUnlessItCouldReadAny) {
  const iceberg::Schema schema{.fields = {{.name = "a"}, {.name = "B"}, {.name = "c"}}};
  const std::pair<const char*, std::vector<int>> cases[] = {
      {"SELECT a, count(*) FROM t GROUP BY ALL", {0}},
      {"SELECT t.b.x FROM t WHERE EXISTS (SELECT 1 FROM u WHERE u.k = c)", {1, 2}},
      {"SELECT a FROM t JOIN u USING (C)", {0, 2}},
      {"SELECT a FROM (SELECT DISTINCT * FROM t)", {0, 1, 2}},
      {"SELECT a, max(COLUMNS('[bc]')) FROM t GROUP BY a", {0, 1, 2}},
      {"SELECT a, hash(x) FROM t AS x", {0, 1, 2}},
      {"SELECT a, t.hash() FROM t", {0, 1, 2}},
      {"SELECT a, #2 FROM t", {0, 1, 2}},
      {"SELECT a FROM t NATURAL JOIN u", {0, 1, 2}},
      {"SELECT a FROM t AS x(p, a)", {0, 1, 2}},
      {"SELECT a FROM t PIVOT (sum(a) FOR b IN (1))", {0, 1, 2}}};
  for (const auto& [text, columns] : cases) {
    EXPECT_EQ(columns_read(Query(session, text), schema), columns) << text;
  }
}

TEST_F(QueryTest, RefusesAllButOneSelect) {
  const std::pair<std::string, std::string> cases[] = {
      {"SELECT 1\nFROM t WHERE WHERE", "LINE 2"},
      {"", "one SELECT"},
      {"SELECT 1; SELECT 2", "one SELECT"},
      {"DROP TABLE t", "one SELECT"},
      {"PIVOT t ON a", "IN (...)"},
      {"SELECT $x", "parameters"},
      {"SELECT " + join(std::vector<std::string>(4000, "a"), "+"), "depth"},
      {"SELECT system.main.now()", "plain name"}};
  for (const auto& [text, message] : cases) {
    EXPECT_TRUE(fails_with(ErrorKind::Config, message, [&] { const Query query(session, text); })) << text;
  }
}

TEST_F(QueryTest, FindsRelationsByTheRulesOfScope) {
  const std::pair<std::string, std::string> cases[] = {
      {"FROM Videos JOIN changes.videos ON true, VIDEOS, a.b.c", "Videos, changes.videos, a.b.c"},
      {"SELECT (FROM a) FROM b WHERE x IN (FROM c) ORDER BY (FROM d) LIMIT (FROM e)", "a, b, c, d, e"},
      {"WITH t AS (FROM t) FROM T", "t"},
      {"WITH a AS (FROM b), b AS (FROM a) FROM b, raw.a", "b, raw.a"},
      {"FROM (WITH c AS (SELECT 1) FROM c), C", "C"},
      {"WITH c AS (FROM t) FROM c UNION ALL SELECT (FROM c)", "t"},
      {"WITH RECURSIVE r AS (FROM t UNION ALL FROM r) FROM r, range(3)", "t"},
      {"WITH RECURSIVE r AS (FROM r UNION ALL FROM r) FROM r", "r"},
  };
  for (const auto& [text, expected] : cases) {
    std::vector<std::string> names;
    for (const RelationName& name : Query(session, text).relations()) {
      names.push_back(name.to_string());
    }
    EXPECT_EQ(join(names), expected) << text;
  }
}

TEST_F(QueryTest, CanonicalTextIgnoresOnlyLayout) {
  const std::string text = Query(session, "SELECT a, 'x' FROM t").canonical_form();
  EXPECT_EQ(Query(session, "select a,/* b */'x'\nfrom t; -- c").canonical_form(), text);
  const std::pair<const char*, const char*> different[] = {
      {"SELECT 'x' FROM t", "SELECT 'X' FROM t"},
      {"SELECT 2.", "SELECT 2"},
      {"SELECT 1e3", "SELECT 1000.0"},
      {"FROM a CROSS JOIN b RIGHT JOIN c ON x", "FROM a, b RIGHT JOIN c ON x"}};
  for (const auto& [one, other] : different) {
    EXPECT_NE(Query(session, one).canonical_form(), Query(session, other).canonical_form()) << one;
  }
}

TEST_F(QueryTest, KeepsTheTextAsWritten) {
  const std::pair<std::string, std::string> cases[] = {
      {"select  1 ;", "select  1 "},
      {"select 1; -- done;", "select 1 -- done;\n"},
      {R"(select ';', e'\';', $a$;$a$ as "b;" /* /* ; */ ; */;;)",
       R"(select ';', e'\';', $a$;$a$ as "b;" /* /* ; */ ; */)"},
      {"select NOW( ), 2.", "select NOW( ), 2."},
  };
  for (const auto& [text, expected] : cases) {
    EXPECT_EQ(Query(session, text).text(), expected);
  }
}

TEST_F(QueryTest, FixesTheTimeAndKeepsNamesAndTypes) {
  const std::pair<std::string, std::string> cases[] = {
      {"now(), CURRENT_TIMESTAMP", "2024-02-29 12:00:00.123+00, 2024-02-29 12:00:00.123+00"},
      {"current_date, today() + 1", "2024-02-29, 2024-03-01"},
      {"localtime, localtimestamp, current_time::VARCHAR", "12:00:00.123, 2024-02-29 12:00:00.123, 12:00:00.123+00"},
      {"ago(INTERVAL 1 DAY)", "2024-02-28 12:00:00.123+00"},
      {"age(t), t.age() AS b, t.age(t) AS c FROM (SELECT TIMESTAMP '2024-02-27' AS t)", "2 days, 2 days, 00:00:00"},
      {R"("a b".* FROM (SELECT (SELECT year(now())), 1e3, 'the time') "a b")", "2024, 1000.0, the time"},
  };
  for (const auto& [items, expected] : cases) {
    const Query query(session, "SELECT " + items);
    session.set_time(1'709'208'000'123);
    EXPECT_EQ(one_row(session, query.text()), expected);
    EXPECT_EQ(session.describe(query.text())->ToString(),
              Session(world.context).describe("SELECT " + items)->ToString());
  }
}

TEST_F(QueryTest, TellsWhichColumnsOnlyHoldTheTime) {
  // For each use of the clock: its column, with "=" if it is the whole of that, or "?" if more depends on it.
  const std::pair<std::string, std::string> cases[] = {
      {"SELECT a, now() AS n FROM t ORDER BY n", "n="},
      {"SELECT a, count(*), current_date, now() FROM t GROUP BY ALL", "current_date, now()="},
      {"SELECT * REPLACE (now() AS a), year(now()) AS y FROM t", "a=, y"},
      {"SELECT *, now() AS n FROM t UNION SELECT *, now() FROM t", "n=, n="},
      {"WITH c AS (SELECT a, now() AS n FROM t) SELECT n AS m, a FROM (FROM c)", "m="},
      {"SELECT age(a, b) FROM t WHERE age(a, b) > c", ""},
      {"SELECT now() AS n, a FROM t UNION ALL SELECT a, now() FROM t", "?, ?"},
      {"FROM t WHERE a > ago(INTERVAL 1 DAY)", "?"},
      {"SELECT a.age() AS n FROM t", "?"},
      {"SELECT now() AS n FROM t WHERE a < n", "?"},
      {"SELECT now() AS n, n AS m FROM t", "?"},
      {"SELECT a < now() AS late FROM t", "?"},
      {"SELECT count(*) FILTER (a < now()) FROM t", "?"},
      {"SELECT n, a < n AS late FROM (SELECT a, now() AS n FROM t)", "?"},
      {"SELECT n, to_json(r) FROM (SELECT now() AS n FROM t) r", "?"},
      {"SELECT n, COLUMNS(*)::VARCHAR FROM (SELECT now() AS n FROM t)", "?"},
      {"SELECT n FROM t LEFT JOIN (SELECT a, now() AS n FROM t) USING (a)", "?"},
      {"FROM (SELECT *, now() AS a FROM t)", "?"},
      {"WITH c AS (SELECT a, now() AS n FROM t) FROM c WHERE a IN (SELECT a FROM c x(a, m) WHERE a < m)", "?"},
  };
  for (const auto& [text, expected] : cases) {
    Query query(session, text);
    query.note_columns(std::vector<std::string>{"a", "b", "c"});
    std::vector<std::string> uses;
    for (const ClockUse& use : query.clock_uses()) {
      uses.push_back(use.column.empty() ? "?" : use.column + (use.is_whole_column ? "=" : ""));
    }
    EXPECT_EQ(join(uses), expected) << text;
  }
}

TEST_F(QueryTest, RefusesTryWhereDuckDbGetsItWrong) {
  // When this fails, DuckDB is mended and the refusal can go.
  EXPECT_NE(one_row(session, "SELECT sum(CASE WHEN i % 3 = 1 THEN TRY(i + 100) END) FROM range(12) t(i)"), "422");
  for (const char* text : {"SELECT CASE WHEN a THEN TRY(b) END", "SELECT if(a, 1, TRY(b))", "SELECT ifnull(a, TRY(b))",
                           "FROM t WHERE a AND TRY(b)", "FROM t WHERE TRY(b) IN (1, 2)"}) {
    EXPECT_TRUE(fails_with(ErrorKind::Config, "TRY()", [&] { const Query query(session, text); })) << text;
  }
  EXPECT_NO_THROW(Query(session, "SELECT coalesce(TRY(a), 1), TRY(if(a, b, c)) FROM t WHERE TRY(a) > 1"));
}

TEST_F(QueryTest, TellsWhatIsVolatile) {
  const std::pair<std::string, bool> cases[] = {
      {"SELECT now(), error('x') FROM range(3), unnest([1])", false},
      {"SELECT uuid() FROM t", true},
      {"FROM t USING SAMPLE 5", true},
      {"FROM t TABLESAMPLE 5%", true},
      {"FROM read_csv('a.csv')", true},
  };
  for (const auto& [text, expected] : cases) {
    EXPECT_EQ(Query(session, text).volatility().has_value(), expected) << text;
  }
}

TEST_F(QueryTest, AddsTheArrivalAtTheEndOfEachSelectListOnTheWay) {
  const std::pair<std::string, std::string> cases[] = {
      {"SELECT 2., 'from' FROM u CROSS JOIN t", "SELECT 2., 'from' , @ FROM u CROSS JOIN t"},
      {"SELECT a IS DISTINCT FROM (b), -- from\nFROM t", "SELECT a IS DISTINCT FROM (b), -- from\n @ FROM t"},
      {"FROM (FROM t SELECT (SELECT a FROM u))", "FROM (FROM t SELECT (SELECT a FROM u), @ )"},
      {"WITH c AS (SELECT a FROM t) FROM c SELECT a", "WITH c AS (SELECT a , @ FROM t) FROM c SELECT a, @ "},
  };
  for (auto [text, expected] : cases) {
    while (expected.contains('@')) {
      expected.replace(expected.find('@'), 1, kArrivalColumn);
    }
    EXPECT_EQ(with_arrival(session, Query(session, text), {"", "t"}, kArrivalColumn), expected);
  }
}

TEST_F(QueryTest, KnowsEveryFunctionInDuckDbsCatalog) {
  session.bind({"", "functions"}, materialize(session, R"(
      SELECT DISTINCT function_name AS name, function_type AS type, stability, macro_definition AS body
      FROM duckdb_functions() WHERE function_type IN ('scalar', 'aggregate', 'macro'))"));
  // These are fixed within our sessions, or have an effect but no varying value.
  const std::string settled = "current_(catalog|database|schemas?)|in_search_path|error";
  const auto changing = rows_of_query(
      session,
      fmt::format("SELECT name FROM functions WHERE stability <> 'CONSISTENT' AND NOT regexp_full_match(name, '{}')",
                  settled));
  const auto reads_changing = [&](const std::string& call) {
    const Query query(session, "FROM t WHERE " + call);
    return query.volatility() || !query.clock_uses().empty();
  };
  const auto aggregates = [&](const std::string& call) {
    return Query(session, "SELECT " + call + " FROM t").aggregates({"", "t"});
  };
  ASSERT_GT(changing.size(), 10);
  for (const Row& row : changing) {
    EXPECT_TRUE(reads_changing(quote_identifier(row[0]) + "(x)")) << row[0];
  }
  for (const Row& row : rows_of_query(session, "SELECT DISTINCT name FROM functions WHERE type = 'aggregate'")) {
    EXPECT_TRUE(aggregates(quote_identifier(row[0]) + "(x)")) << row[0];
  }
  for (const Row& row : rows_of_query(session, "SELECT name, body FROM functions WHERE type = 'macro'")) {
    const Query body(session, "SELECT " + row[1] + " FROM t WHERE " + row[1]);
    const bool changes = body.volatility() || !body.clock_uses().empty();
    if (changes || body.aggregates({"", "t"})) {
      const std::string call = quote_identifier(row[0]) + "(x)";
      EXPECT_TRUE(changes ? reads_changing(call) : aggregates(call)) << row[0];
    }
  }
}

TEST_F(QueryTest, TellsWhichRelationsAreAggregated) {
  const std::pair<std::string, bool> cases[] = {
      {"FROM t ORDER BY a", false},
      {"SELECT a, (SELECT max(b) FROM u) FROM t", false},
      {"FROM t JOIN (SELECT DISTINCT a FROM u) USING (a) UNION ALL FROM t", false},
      {"WITH c AS (FROM t) SELECT count(*) FROM c", true},
      {"SELECT a FROM t GROUP BY a", true},
      {"SELECT DISTINCT a FROM t", true},
      {"FROM t QUALIFY row_number() OVER () = 1", true},
      {"FROM t LIMIT 1", true},
      {"FROM u UNION FROM t", true},
  };
  for (const auto& [text, expected] : cases) {
    EXPECT_EQ(Query(session, text).aggregates({"", "T"}), expected) << text;
  }
}

std::string print(const Expression& filter, const iceberg::Schema& schema) {
  static constexpr const char* kOps[] = {"true", "false", " & ", " | ", " null", " set",
                                         "<",    "<=",    ">",   ">=",  "=",     "<>"};
  const std::string op = kOps[static_cast<int>(filter.op)];
  if (const iceberg::Field* field = schema.find(filter.field_id)) {
    return field->name + op + (iceberg::is_null(filter.value) ? "" : iceberg::to_display(field->type, filter.value));
  }
  std::vector<std::string> parts;
  for (const Expression& child : filter.children) {
    parts.push_back(print(child, schema));
  }
  return parts.empty() ? op : "(" + join(parts, op) + ")";
}

TEST_F(QueryTest, PushesDownOnlyWhatIsSafe) {
  iceberg::Schema schema{.fields = iceberg::parse_type("struct<a: int, s: string, d: date, ts: timestamp, f: float, "
                                                       "p: decimal(5, 2), b: boolean, id: uuid, r: struct<m: long>>")
                                       .fields};
  iceberg::FieldId next_id = 1;
  for (iceberg::Field& field : schema.fields) {
    field.id = next_id++;
  }
  schema.fields.back().type.fields[0].id = next_id;
  const std::pair<std::string, std::string> cases[] = {
      {"t WHERE A = 1 AND 'x' < t.s AND f(a)", "(a=1 & s>x)"},
      {"t WHERE a IN (1, 2.0) OR s IS NULL", "(a=1 | a=2 | s null)"},
      {"t WHERE a NOT IN (1, 2) AND r.m IS NOT NULL", "(a<>1 & a<>2 & m set)"},
      {"t WHERE a = 1 OR f(a)", "true"},
      {"t WHERE NOT (a BETWEEN 1 AND 2)", "true"},
      {"t WHERE a < 1.5 AND a < 3000000000 AND s = 1 AND f = 0.1 AND p > 0.001 AND a IN (1, NULL)", "true"},
      {"t WHERE a BETWEEN 1 AND 2e0", "true"},
      {"t WHERE p BETWEEN -1.5 AND 3 AND f <= 0.5", "(p>=-1.50 & p<=3.00 & f<=0.5)"},
      {"t WHERE d >= '2024-02-29' AND d < DATE '2024-03-01'", "(d>=2024-02-29 & d<2024-03-01)"},
      {"t WHERE d < TIMESTAMP '2024-02-29 10:00:00' AND ts < '2024-01-01 00:00:00+02'", "true"},
      {"t WHERE ts > DATE '2024-02-29 10:00:00' AND ts > '2024-01-01 00:00:00.1234567'", "true"},
      {"t WHERE ts > TIMESTAMP '2024-02-29 10:00:01.123456'", "ts>2024-02-29T10:00:01.123456"},
      {"t WHERE b = true AND id = 'F0000000-0000-0000-0000-00000000000a'",
       "(b=true & id=f0000000-0000-0000-0000-00000000000a)"},
      {"t WHERE s COLLATE nocase = 'x'", "true"},
      {"t LEFT JOIN u ON t.a = 1 WHERE t.a < 5", "a<5"},
      {"u LEFT JOIN t ON t.a = 1 WHERE t.s IS NULL", "a=1"},
      {"t FULL JOIN u ON t.a = 1 WHERE t.s IS NULL", "true"},
      {"t ANTI JOIN u ON t.a = 1", "true"},
      {"u ASOF JOIN t ON u.d >= t.d WHERE t.a = 1", "true"},
      {"u JOIN t USING (s) WHERE s > '5'", "true"},
      {"t JOIN u USING (s) WHERE s > '5'", "s>5"},
      {"t x, t y WHERE x.a = 1 AND y.a = 2", "(a=1 | a=2)"},
      {"t WHERE a = 1 AND EXISTS (FROM t)", "true"},
      {"t x(s, a) WHERE a = 1", "true"},
      {"t, u r WHERE r.m = 1", "true"},
      {"(SELECT a + 1 AS a FROM t) WHERE a = 1", "true"},
      {"(FROM t LIMIT 3) t WHERE a = 1", "true"},
  };
  for (const auto& [text, expected] : cases) {
    // Whether nested ANDs and ORs are flattened is no concern here.
    const auto bare = [](std::string filter) {
      std::erase_if(filter, [](char c) { return c == '(' || c == ')'; });
      return filter;
    };
    EXPECT_EQ(bare(print(Query(session, "FROM " + text).filter_on({"", "t"}, schema), schema)), bare(expected)) << text;
  }
}

}  // namespace
}  // namespace floeline::sql
