#include "sql/analysis/ties.h"

#include <algorithm>

#include "base/text.h"
#include "sql/syntax/syntax.h"

namespace floeline::sql {
namespace {

constexpr int kMaxSteps = 200'000;
/// Dropping a tie is always safe, and a function of many terms could otherwise multiply them.
constexpr std::size_t kMaxTiesPerTerm = 64;
constexpr std::int64_t kDaySeconds = 86'400;

struct IntegerType {
  std::string_view name;
  int value_bits;
  bool is_signed;
};

const IntegerType* integer_type(std::string_view name) {
  static constexpr IntegerType kTypes[] = {{"TINYINT", 7, true},     {"SMALLINT", 15, true},  {"INTEGER", 31, true},
                                           {"BIGINT", 63, true},     {"HUGEINT", 127, true},  {"UTINYINT", 8, false},
                                           {"USMALLINT", 16, false}, {"UINTEGER", 32, false}, {"UBIGINT", 64, false}};
  const auto* found = std::ranges::find(kTypes, name, &IntegerType::name);
  return found == std::end(kTypes) ? nullptr : found;
}

bool widens(std::string_view from, std::string_view to) {
  const IntegerType* narrow = integer_type(from);
  const IntegerType* wide = integer_type(to);
  return narrow != nullptr && wide != nullptr && narrow->value_bits <= wide->value_bits &&
         (wide->is_signed || !narrow->is_signed);
}

bool compare_alike(const std::string& left, const std::string& right) {
  return (!left.empty() && left == right) || (integer_type(left) != nullptr && integer_type(right) != nullptr);
}

std::int64_t unit_seconds(const Json& constant) {
  static const std::map<std::string, std::int64_t> units = {{"second", 1},
                                                            {"minute", 60},
                                                            {"hour", 3600},
                                                            {"day", kDaySeconds},
                                                            {"week", 7 * kDaySeconds},
                                                            {"month", 31 * kDaySeconds},
                                                            {"quarter", 92 * kDaySeconds},
                                                            {"year", 366 * kDaySeconds}};
  const auto found = units.find(to_lower(text_of(member(constant, "value"), "value")));
  return found == units.end() ? 0 : found->second;
}

/// If `call` only widens a source column or rounds it down, the interval that it rounds to, in seconds, or 0.
std::optional<std::int64_t> granule_after(const Json& call, const Tie& operand) {
  const std::string& type = operand.source_type;
  const std::string_view cast = text_of(member(call, "cast_type"), "id");
  if (widens(type, cast)) {
    return 0;
  }
  if (type != "TIMESTAMP" && type != "TIMESTAMPTZ" && type != "DATE") {
    return std::nullopt;
  }
  if (cast == "DATE") {
    return std::max(operand.granule_seconds, kDaySeconds);
  }
  const std::string_view function = text_of(call, "function_name");
  if ((function == "date_trunc" || function == "datetrunc") && operand.granule_seconds == 0) {
    const std::int64_t seconds = unit_seconds(call["children"][0]);
    return seconds > 0 ? std::optional(seconds) : std::nullopt;
  }
  return std::nullopt;
}

/// The tie of `call` when its operands that read columns have these ties, in order.
Tie apply(const Json& call, const std::vector<const Tie*>& operands) {
  Tie tie{.use = operands[0]->use, .expression = call};
  std::size_t next = 0;
  for_each_operand(tie.expression, [&](Json& operand) {
    if (reads_columns(operand)) {
      operand = operands[next++]->expression;
    }
  });
  const Tie& first = *operands[0];
  if (const auto granule = operands.size() == 1 && first.source_column ? granule_after(call, first) : std::nullopt) {
    tie.source_column = first.source_column;
    tie.source_type = first.source_type;
    tie.granule_seconds = *granule;
  }
  return tie;
}

/// Every way to choose a tie for each operand, all to one use.
std::vector<std::vector<const Tie*>> choices(const std::vector<Ties>& operands) {
  std::vector<std::vector<const Tie*>> chosen(operands.empty() ? 0 : 1);
  for (const Ties& ties : operands) {
    std::vector<std::vector<const Tie*>> longer;
    for (const auto& choice : chosen) {
      for (const Tie& tie : ties) {
        if ((choice.empty() || choice[0]->use == tie.use) && longer.size() < kMaxTiesPerTerm) {
          longer.emplace_back(choice).push_back(&tie);
        }
      }
    }
    chosen = std::move(longer);
  }
  return chosen;
}

void merge(Ties& into, const Ties& ties) {
  for (const Tie& tie : ties) {
    const auto is_same = [&](const Tie& other) { return other.use == tie.use && other.expression == tie.expression; };
    if (into.size() < kMaxTiesPerTerm && std::ranges::none_of(into, is_same)) {
      into.push_back(tie);
    }
  }
}

int count_nodes(const Json& tree) {
  int count = 0;
  walk(tree, [&](const Json&) { return ++count > 0; });
  return count;
}

}  // namespace

Ties convert(Ties ties, const std::string& from, const std::string& to) {
  if (!compare_alike(from, to)) {
    return {};
  }
  if (from == to) {
    return ties;
  }
  for (Tie& tie : ties) {
    const Json type = {{"id", to}, {"type_info", nullptr}};
    tie.expression = {{"class", "CAST"},
                      {"type", "OPERATOR_CAST"},
                      {"child", tie.expression},
                      {"cast_type", type},
                      {"try_cast", true}};
    if (!widens(from, to)) {
      tie.source_column.reset();
    }
  }
  return ties;
}

const std::string& ProofContext::exact_type(const Term& term) {
  const auto [entry, is_new] = types_.try_emplace(term.tree);
  if (is_new) {
    entry->second = term.exact_type ? *term.exact_type : bind_expression(session_, *term.written, *term.frame);
  }
  return entry->second;
}

void ProofContext::spend(int steps) {
  steps_ += steps;
  if (steps_ > kMaxSteps) {
    throw TooComplex();
  }
}

void Facts::add(const Term& term, const Ties& ties) {
  if (!ties.empty()) {
    merge(ties_[term.tree], ties);
  }
}

void Facts::add(const Facts& other) {
  for (const auto& [tree, ties] : other.ties_) {
    merge(ties_[tree], ties);
  }
  equalities_.append_range(other.equalities_);
}

Ties Facts::ties_of(const Term& term) const {
  std::set<Json> open;
  return ties_.empty() ? Ties() : derive(term.tree, open);
}

bool Facts::ties_use(int use) const {
  return std::ranges::any_of(ties_,
                             [&](const auto& entry) { return std::ranges::contains(entry.second, use, &Tie::use); });
}

/// `open` holds the terms whose ties are being found, since an equality such as a = f(a) leads back to them.
Ties Facts::derive(const Json& tree, std::set<Json>& open) const {
  Ties ties = own_ties(tree, open);
  const std::vector<const Term*> equals = equals_of(tree);
  for (std::size_t i = 1; i < equals.size(); ++i) {
    merge(ties,
          convert(own_ties(equals[i]->tree, open), context_->exact_type(*equals[i]), context_->exact_type(*equals[0])));
  }
  return ties;
}

Ties Facts::own_ties(const Json& tree, std::set<Json>& open) const {
  context_->spend(1);
  const auto stated = ties_.find(tree);
  Ties ties = stated == ties_.end() ? Ties() : stated->second;
  if (!open.insert(tree).second) {
    return ties;
  }
  std::vector<Ties> operands;
  Json call = tree;
  for_each_operand(call, [&](const Json& operand) {
    if (reads_columns(operand)) {
      operands.push_back(derive(operand, open));
    }
  });
  open.erase(tree);
  for (const auto& choice : choices(operands)) {
    const Tie tie = apply(tree, choice);
    context_->spend(count_nodes(tie.expression));
    merge(ties, {tie});
  }
  return ties;
}

/// The term itself, then those equal to it. Empty if it is in no equality.
std::vector<const Term*> Facts::equals_of(const Json& tree) const {
  std::vector<const Term*> equals;
  const auto follow = [&](const Json& reached, const Term& near, const Term& far) {
    if (near.tree != reached) {
      return;
    }
    if (equals.empty()) {
      equals.push_back(&near);
    }
    if (std::ranges::none_of(equals, [&](const Term* term) { return term->tree == far.tree; }) &&
        compare_alike(context_->exact_type(near), context_->exact_type(far))) {
      equals.push_back(&far);
    }
  };
  for (std::size_t i = 0; i == 0 || i < equals.size(); ++i) {
    const Json& reached = i == 0 ? tree : equals[i]->tree;
    context_->spend(static_cast<int>(equalities_.size()));
    for (const auto& [left, right] : equalities_) {
      follow(reached, left, right);
      follow(reached, right, left);
    }
  }
  return equals;
}

Facts Facts::extract(const TermFilter& wanted, const std::set<int>& uses) const {
  Facts extracted(*context_);
  const auto consider = [&](const Json& tree) {
    if (wanted(tree)) {
      const Term term{tree};
      Ties ties = ties_of(term);
      std::erase_if(ties, [&](const Tie& tie) { return !uses.contains(tie.use); });
      extracted.add(term, ties);
    }
  };
  for (const auto& entry : ties_) {
    consider(entry.first);
  }
  for (const auto& [left, right] : equalities_) {
    consider(left.tree);
    consider(right.tree);
  }
  return extracted;
}

Facts Facts::after_grouping(const std::vector<Term>& keys, Facts regardless) const {
  for (const Term& key : keys) {
    // Keys of other types bring together values that differ, such as 0.0 and -0.0.
    if (const Ties ties = ties_of(key); !ties.empty() && !context_->exact_type(key).empty()) {
      regardless.add(key, ties);
    }
  }
  regardless.equalities_ = equalities_;
  return regardless;
}

}  // namespace floeline::sql
