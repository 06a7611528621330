#pragma once

// SQL over weighted rows. In a delta, a row that was added weighs 1 and one that was removed weighs -1. Where rows of
// both versions travel together, the new version's weigh 1 and the old one's -1. An empty text stands for no rows.

#include "deltas/tree/expression.h"

namespace floeline::deltas {

constexpr int kOld = -1;
constexpr int kNew = 1;

const Column& weight();
Columns with_weight(Columns columns);

/// Plain rows, each given this weight.
std::string weighing(int value, const std::string& rows, const Columns& columns);
/// Plain rows, once with each weight.
std::string in_both_versions(const std::string& rows);
/// The rows of this weight, without it.
std::string version_of(int value, const std::string& weighted, const Columns& columns);
/// Each must have these columns, among others.
std::string union_all(const std::vector<std::string>& parts, const Columns& columns);

/// Cancels identical rows of opposite weights, one for one.
std::string net(const std::string& weighted, const Columns& columns);
/// The rows of weight 1 that are then left, without it.
std::string net_rows(const std::string& weighted, const Columns& columns);

/// The rows that have, or with `ANTI` lack, a match among `others`. A match's left column is theirs.
std::string matching(const std::string& rows, const std::string& others, const std::vector<Match>& matches,
                     std::string_view kind = "SEMI");
/// Each column with itself, as when grouping.
std::vector<Match> same_values(const Columns& columns);

}  // namespace floeline::deltas
