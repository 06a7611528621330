#pragma once

// Changes to a query's text that leave the rest of it as it was written.

#include <functional>
#include <set>
#include <string>

#include "sql/session.h"

namespace floeline::sql {

/// The text of one statement without its semicolons, and safe to follow with more SQL.
std::string as_subquery(std::string_view text);

/// The same without its comments, and on one line, so that it can go into a query whose lines are to keep their
/// numbers.
std::string on_one_line(std::string_view text);

/// The text with each `$name` replaced by what `value_of` gives. That is told the line too, counting from 0.
std::string replace_parameters(std::string_view text,
                               const std::function<std::string(const std::string& name, int line)>& value_of);

/// The text with `column` at the end of some select lists, numbered in the order in which walk() meets them. Throws
/// Config if it cannot be done.
std::string append_to_select_lists(Session& session, std::string text, const std::set<std::size_t>& selects,
                                   std::string_view column);

}  // namespace floeline::sql
