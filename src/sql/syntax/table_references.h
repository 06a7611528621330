#pragma once

#include <functional>
#include <optional>
#include <string>

#include "sql/session.h"

namespace floeline::sql {

/// What is to stand where a query names a table: another name, a call, or a SELECT in brackets. Nothing leaves it as it
/// is. `line` counts from 0.
using TableReplacer = std::function<std::optional<std::string>(const RelationName& name, int line)>;

/// The query with its tables replaced, under the aliases that they had. CTEs are not tables. All else stays as it was
/// written, and on its line. Throws Config, with the cause QueryDoesNotParse, unless the text is one SELECT.
std::string replace_tables(Session& session, std::string text, const TableReplacer& replacer);

}  // namespace floeline::sql
