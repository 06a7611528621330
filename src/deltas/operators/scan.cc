#include "deltas/operators/scan.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "deltas/storage/source_reader.h"
#include "deltas/tree/evaluator.h"
#include "exec/reshape.h"
#include "sql/analysis/pushdown.h"

namespace floeline::deltas {
namespace {

class Scan final : public Operator {
 public:
  Scan(SourceReader& source, const Columns& all) : Operator({}, all), source_(source), all_(all) {}

  std::string select(const std::vector<std::string>& /*input_rows*/) const override {
    return passing(fmt::format("SELECT {} FROM {}", select_list(read_), source_.input.relation().to_sql()));
  }

  std::string rows(Evaluator& evaluator, const Keys& keys) const override {
    const std::vector<int> places = places_of(read_);
    const exec::RowSourcePtr rows =
        evaluator.is_incremental() ? source_.look_up(evaluator.engine(), places, filter_, keys, places_of(keys.columns))
                                   : exec::select_columns(source_.input.whole(filter_, std::nullopt), places);
    return passing(evaluator.select_from(rows, read_));
  }

  std::string delta(Evaluator& evaluator) const override {
    const auto version = [&](int value, const exec::RowSourcePtr& rows) {
      return rows->estimated_rows() == 0 ? "" : weighing(value, passing(evaluator.select_from(rows, read_)), columns);
    };
    const auto [removed, added] = source_.changes(evaluator.engine(), places_of(read_));
    return union_all({version(kOld, removed), version(kNew, added)}, with_weight(columns));
  }

  bool absorb(const Expression& condition) override {
    conditions_.push_back(condition);
    return true;
  }

  ColumnSet prune(const ColumnSet& wanted) override {
    keep_only(wanted);
    ColumnSet read = wanted;
    for (const Expression& condition : conditions_) {
      read.insert_range(condition.columns);
    }
    // Changes are found by comparing rows, so there must be a column to compare.
    read_ = read.empty() ? Columns{all_.front()} : Columns(read.begin(), read.end());
    if (std::ranges::contains(read_, "", &Column::type)) {
      refuse("a column of " + source_.input.name() + " has a type that cannot be passed between queries");
    }
    source_.will_read(places_of(read_));
    filter_ = scan_filter();
    return {};
  }

  bool may_lose_rows(const HasChanged& has_changed) const override {
    return has_changed(*this) && !source_.size().only_gains_rows;
  }

  Spread spread_of(const Columns& key) const override {
    const std::vector<std::string> identifier = source_.input.identifier();
    if (identifier.empty()) {
      return Spread::Unknown;
    }
    const bool leads = std::ranges::any_of(
        places_of(key), [&](int place) { return source_.input.schema().fields[place].name == identifier.front(); });
    return leads ? Spread::Close : Spread::Wide;
  }

  SourceReader* source() const override { return &source_; }
  std::int64_t source_bytes() const override { return source_.bytes_of(places_of(read_)); }
  bool has_conditions() const override { return !conditions_.empty(); }

  Description describe() const override { return {"scan", "net changes; other rows by the keys that are passed in"}; }

 private:
  [[nodiscard]] std::string passing(const std::string& rows) const {
    return fmt::format("SELECT {} FROM ({}) WHERE {}", select_list(columns), rows, all_of(conditions_));
  }

  [[nodiscard]] std::vector<int> places_of(const Columns& some) const {
    std::vector<int> places;
    for (const Column& column : some) {
      places.push_back(static_cast<int>(std::ranges::find(all_, column) - all_.begin()));
    }
    return places;
  }

  [[nodiscard]] iceberg::Expression scan_filter() const {
    iceberg::Schema schema = source_.input.schema();
    for (std::size_t i = 0; i < all_.size(); ++i) {
      schema.fields[i].name = all_[i].name();
    }
    std::vector<iceberg::Expression> terms;
    for (const Expression& condition : conditions_) {
      terms.push_back(condition.tree ? sql::filter_of(*condition.tree, schema) : iceberg::Expression{});
    }
    return iceberg::Expression::all_of(std::move(terms));
  }

  SourceReader& source_;
  Columns all_;
  /// In the source's order.
  Columns read_;
  std::vector<Expression> conditions_;
  iceberg::Expression filter_;
};

}  // namespace

OperatorPtr make_scan(SourceReader& source, const Columns& columns) { return std::make_shared<Scan>(source, columns); }

}  // namespace floeline::deltas
