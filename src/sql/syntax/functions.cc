#include "sql/syntax/functions.h"

#include <algorithm>
#include <array>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "sql/syntax/syntax.h"

namespace floeline::sql {
namespace {

// Each list has a space on both sides of each name.
constexpr std::string_view kAggregates =
    " any_value approx_count_distinct approx_quantile approx_top_k arbitrary arg_max arg_max_null arg_max_nulls_last"
    " arg_min arg_min_null arg_min_nulls_last argmax argmin array_agg avg bit_and bit_or bit_xor bitstring_agg bool_and"
    " bool_or corr count count_if count_star countif covar_pop covar_samp cume_dist dense_rank entropy favg fill first"
    " first_value floeline_add_sums floeline_exact_squares floeline_exact_sum fsum geomean geometric_mean group_concat"
    " histogram histogram_exact json_group_array"
    " json_group_object json_group_structure kahan_sum kurtosis kurtosis_pop lag last last_value lead list listagg mad"
    " max max_by mean median min min_by mode nth_value ntile percent_rank product quantile quantile_cont quantile_disc"
    " rank rank_dense regr_avgx regr_avgy regr_count regr_intercept regr_r2 regr_slope regr_sxx regr_sxy regr_syy"
    " reservoir_quantile row_number sem skewness stddev stddev_pop stddev_samp string_agg sum sum_no_overflow sumkahan"
    " var_pop var_samp variance wavg weighted_avg ";

constexpr std::string_view kVolatile =
    " current_connection_id current_query current_query_id current_setting current_transaction_id currval format_type"
    " gen_random_uuid get_block_size nextval pg_get_constraintdef pg_get_viewdef pg_sleep random setseed sleep_ms stats"
    " txid_current uuid uuidv4 uuidv7 vector_type write_log ";

constexpr std::string_view kUnnesting = " generate_subscripts regexp_split_to_table unlist unnest ";

constexpr std::string_view kPureTableFunctions = " generate_series json_each json_tree range repeat repeat_row unnest ";

struct TimeSource {
  std::string_view type;
  std::string_view keywords;
  std::string_view functions;
};

constexpr TimeSource kTimeSources[] = {
    {"TIMESTAMPTZ", " current_timestamp ",
     " get_current_timestamp now pg_conf_load_time pg_postmaster_start_time transaction_timestamp "},
    {"TIMESTAMP", " localtimestamp ", " current_localtimestamp "},
    {"DATE", " current_date ", " current_date today "},
    {"TIMETZ", " current_time ", " get_current_time "},
    {"TIME", " localtime ", " current_localtime "},
};

bool is_listed(std::string_view list, std::string_view name) {
  return !name.empty() && !name.contains(' ') && list.contains(' ' + to_lower(name) + ' ');
}

bool calls(const Json& expression, std::string_view list) {
  return class_of(expression) == "FUNCTION" && is_listed(list, text_of(expression, "function_name"));
}

}  // namespace

std::string_view present_time_type(const Json& expression) {
  const std::vector<std::string> path = column_path(expression);
  const bool may_be_keyword = path.size() == 1 && !has(expression, "is_column");
  for (const TimeSource& source : kTimeSources) {
    if ((may_be_keyword && is_listed(source.keywords, path[0])) || calls(expression, source.functions)) {
      return source.type;
    }
  }
  return "";
}

bool reads_time(const Json& expression) {
  return !present_time_type(expression).empty() ||
         (calls(expression, " age ago ") && member(expression, "children").size() == 1);
}

std::string call_name(const Json& expression) {
  const std::vector<std::string> path = column_path(expression);
  return path.empty() ? printable(text_of(expression, "function_name")) + "()" : path[0];
}

bool is_constant(const Json& expression) {
  constexpr std::array<std::string_view, 4> kReadRows = {"STAR", "POSITIONAL_REFERENCE", "WINDOW", "SUBQUERY"};
  return !contains(expression, [&](const Json& node) {
    return (class_of(node) == "COLUMN_REF" && !reads_time(node)) || std::ranges::contains(kReadRows, class_of(node)) ||
           is_aggregate(node) || is_unnest(node) || is_volatile(node);
  });
}

bool is_volatile(const Json& expression) { return calls(expression, kVolatile); }

bool is_aggregate(const Json& expression) { return calls(expression, kAggregates); }

bool is_unnest(const Json& expression) { return calls(expression, kUnnesting); }

bool reads_outside_world(const Json& table) {
  return type_of(table) == "TABLE_FUNCTION" && !calls(member(table, "function"), kPureTableFunctions);
}

bool hides_tables(const Json& table) {
  return type_of(table) == "TABLE_FUNCTION" &&
         calls(member(table, "function"), " histogram histogram_values json_execute_serialized_sql query query_table ");
}

bool is_grouped(const Json& select) {
  bool aggregated = false;
  for (const char* clause : {"select_list", "qualify", "modifiers"}) {
    aggregated = aggregated || contains_directly(member(select, clause), is_aggregate);
  }
  return aggregated || has(select, "group_sets") || has(select, "having") ||
         text_of(select, "aggregate_handling") == "FORCE_AGGREGATES";
}

}  // namespace floeline::sql
