#include "deltas/costs.h"

#include <algorithm>

#include "base/text.h"
#include "deltas/tree/evaluator.h"

namespace floeline::deltas {
namespace {

/// Below this a run's time goes on other things, and files' footers make estimates meaningless.
constexpr std::int64_t kFewestBytesThatMatter = 256 << 10;
/// As percentages of a recompute. Both leave room under 150 for what estimates miss.
constexpr std::int64_t kMostInAll = 135;
constexpr std::int64_t kMostBeforeGivingUp = 40;
/// A changed row takes several times as long to process as it does in a recompute.
constexpr std::int64_t kMostChanged = 15;

HasChanged spread_upwards(const QueryTree& tree, const std::function<std::optional<bool>(const Operator&)>& known) {
  std::set<const Operator*> changed;
  for (const Operator* op : tree.operators()) {
    const auto is_changed = [&](const OperatorPtr& input) { return changed.contains(input.get()); };
    if (known(*op).value_or(std::ranges::any_of(op->inputs, is_changed))) {
      changed.insert(op);
    }
  }
  return [changed = std::move(changed)](const Operator& op) { return changed.contains(&op); };
}

void collect_scans(const Operator& op, std::set<const Operator*>& reached) {
  if (!op.is_stored && reached.insert(&op).second) {
    for (const OperatorPtr& input : op.inputs) {
      collect_scans(*input, reached);
    }
  }
}

bool is_first_scan_of_source(const QueryTree& tree, const Operator& op) {
  return op.source() != nullptr && *std::ranges::find(tree.operators(), op.source(), &Operator::source) == &op;
}

}  // namespace

std::int64_t allowance_for_changes(std::int64_t of_recompute) {
  return of_recompute < kFewestBytesThatMatter ? INT64_MAX : of_recompute / 100 * kMostBeforeGivingUp;
}

std::string why_given_up(std::int64_t of_recompute) {
  return fmt::format("the changes lie in too much of the {} that a recompute reads", format_bytes(of_recompute));
}

HasChanged reached_by(const QueryTree& tree, const std::function<bool(const sources::VersionedInput&)>& has_changes) {
  return spread_upwards(tree, [&](const Operator& op) {
    return op.source() == nullptr ? std::nullopt : std::optional(has_changes(op.source()->input));
  });
}

const Operator* find_whole_rerun(const QueryTree& tree, const HasChanged& has_changed) {
  std::set<const Operator*> reached;
  for (const Operator* op : tree.operators()) {
    for (const auto& [input, is_whole] : has_changed(*op) ? op->reads(has_changed) : std::vector<Read>()) {
      if (is_whole) {
        collect_scans(*input, reached);
      }
    }
    const auto is_read_whole = [&](const Operator* one) { return one->source() == nullptr || reached.contains(one); };
    if (!reached.empty() && std::ranges::all_of(tree.operators(), is_read_whole)) {
      return op;
    }
  }
  return nullptr;
}

std::int64_t Costs::of_recompute() const {
  return std::ranges::fold_left(tree_.operators(), std::int64_t{0},
                                [](std::int64_t sum, const Operator* op) { return sum + op->source_bytes(); });
}

std::int64_t Costs::of_rule(const Operator& op, const HasChanged& has_changed) const {
  if (!has_changed(op)) {
    return 0;
  }
  std::int64_t bytes = is_first_scan_of_source(tree_, op) ? op.source()->bytes_of_changes().second : 0;
  for (const Read& read : op.reads(has_changed)) {
    bytes += size_of(*read.input, state_).bytes;
  }
  return bytes;
}

std::optional<std::string> Costs::why_recompute() const {
  const std::int64_t whole = of_recompute();
  std::int64_t changed = 0;
  for (const Operator* op : tree_.operators()) {
    if (op->source() != nullptr && op->source()->input.has_changes()) {
      // In a recompute each scan reads the source, and here each processes its changes.
      const sources::SourceSize& size = op->source()->size();
      changed += static_cast<std::int64_t>(static_cast<double>(op->source_bytes()) *
                                           static_cast<double>(size.least_changed_rows) /
                                           static_cast<double>(std::max<std::int64_t>(size.rows, 1)));
    }
  }
  if (whole < kFewestBytesThatMatter || changed <= whole / 100 * kMostChanged) {
    return std::nullopt;
  }
  return fmt::format("the changes are {} of the {} that the query reads", format_bytes(changed), format_bytes(whole));
}

std::int64_t Costs::allowance(const Operator& next, std::int64_t spent, const HasChanged& has_delta) const {
  const HasChanged has_changed = spread_upwards(tree_, [&](const Operator& op) {
    if (op.number < next.number) {
      return std::optional(has_delta(op));
    }
    return op.source() == nullptr ? std::nullopt : std::optional(op.source()->input.has_changes());
  });
  std::int64_t most = spent;
  for (const Operator* op : tree_.operators()) {
    most += op->number >= next.number ? of_rule(*op, has_changed) : 0;
  }
  const std::int64_t whole = of_recompute();
  const std::int64_t before_giving_up = whole / 100 * kMostBeforeGivingUp;
  // Past that point, giving up is the dearer way.
  return left_after(most) >= 0 || spent > before_giving_up ? INT64_MAX : before_giving_up;
}

std::int64_t Costs::left_after(std::int64_t spent) const {
  const std::int64_t whole = of_recompute();
  return whole < kFewestBytesThatMatter ? INT64_MAX : (whole / 100 * kMostInAll) - spent;
}

}  // namespace floeline::deltas
