#include "pipeline/definition/variables.h"

#include <algorithm>
#include <regex>

#include <nlohmann/json.hpp>

#include "base/json/json.h"
#include "base/text.h"
#include "config/values.h"
#include "sql/session.h"
#include "sql/syntax/query_text.h"

namespace floeline::pipeline {
namespace {

using config::Node;
using config::Variable;

bool can_name_variable(std::string_view name) {
  return !name.empty() && std::isdigit(static_cast<unsigned char>(name[0])) == 0 &&
         std::ranges::all_of(name, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
}

/// Text without quotes is a number or a truth value if it is spelt as one. So 007 and 1e5, which may be ids, stay text.
Variable unquoted_variable(std::string text) {
  static const std::regex kNumberOrTruth(R"(-?(0|[1-9]\d{0,37})(e[+-]\d{1,3})?|true|false)"
                                         R"(|-?(0|[1-9]\d{0,37})?\.\d{1,37}(e[+-]?\d{1,3})?)");
  std::string literal = std::regex_match(text, kNumberOrTruth) ? fmt::format("({})", text) : sql::quote_literal(text);
  return {.text = std::move(text), .literal = std::move(literal)};
}

/// Of a flat JSON array, whose texts may hold commas.
std::optional<std::string> list_literal_of(const std::string& text) {
  const Json list = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!list.is_array() || std::ranges::any_of(list, &Json::is_structured)) {
    return std::nullopt;
  }
  std::vector<std::string> literals;
  for (const Json& item : list) {
    literals.push_back(item.is_string() ? sql::quote_literal(item.get<std::string>()) : item.dump());
  }
  return fmt::format("[{}]", join(literals));
}

Variable variable_of(const Node& node) {
  if (node.kind == Node::Kind::Null) {
    return {.literal = "NULL"};
  }
  if (node.kind != Node::Kind::List) {
    const std::string text = config::value_of(node);
    return node.is_plain ? unquoted_variable(text) : Variable{.text = text, .literal = sql::quote_literal(text)};
  }
  std::vector<std::string> texts;
  std::vector<std::string> literals;
  for (const Node& item : node.items) {
    Variable one = variable_of(item);
    texts.push_back(std::move(one.text));
    literals.push_back(std::move(one.literal));
  }
  return {.text = join(texts, ","), .literal = fmt::format("[{}]", join(literals))};
}

void attach_to_values(Node& node, const std::shared_ptr<const config::Variables>& variables) {
  node.variables = variables;
  for (Node& item : node.items) {
    attach_to_values(item, variables);
  }
}

void fill_in(const config::Variables& variables, const std::string& place, std::string& text) {
  if (!text.contains('$')) {
    return;
  }
  text = sql::replace_parameters(text, [&](const std::string& name, int line) {
    if (!variables.contains(name)) {
      const std::vector names(std::from_range, std::views::keys(variables));
      throw Error(ErrorKind::Config, "There is no variable ${}", printable(name))
          .with_hint("{}Give it under vars:, or with --var {}=VALUE.", names.empty() ? "" : suggest(name, names) + " ",
                     printable(name))
          .at(config::lines_below(place, line));
    }
    return variables.at(name).literal;
  });
}

}  // namespace

config::Variables parse_variables(std::span<const std::string> assignments) {
  config::Variables variables;
  for (const std::string& assignment : assignments) {
    const std::size_t equals = assignment.find('=');
    const std::string name = assignment.substr(0, equals);
    if (equals == std::string::npos || !can_name_variable(name)) {
      throw Error(ErrorKind::Usage, "--var {} is not NAME=VALUE", printable(name))
          .with_hint("A name has letters, digits and '_', as in --var min_views=10.");
    }
    Variable& variable = variables[name] = unquoted_variable(assignment.substr(equals + 1));
    variable.literal = list_literal_of(variable.text).value_or(variable.literal);
  }
  return variables;
}

void attach_variables(Node& pipeline, const config::Variables& given) {
  auto variables = std::make_shared<config::Variables>(given);
  const Node* own = pipeline.find("vars");
  for (const Node& entry : own == nullptr ? std::span<const Node>() : config::entries_of(*own)) {
    if (!can_name_variable(entry.key)) {
      throw error_at(entry, "A variable cannot be named '{}'", printable(entry.key))
          .with_hint("Use letters, digits and '_', and begin with a letter.");
    }
    if (!given.contains(entry.key)) {
      (*variables)[entry.key] = variable_of(entry);
    } else if (entry.kind == Node::Kind::Scalar && !entry.is_plain) {
      // The quotes around its default say that it is text.
      variables->at(entry.key).literal = sql::quote_literal(given.at(entry.key).text);
    } else if (entry.kind == Node::Kind::List && !list_literal_of(given.at(entry.key).text)) {
      std::vector<std::string> literals;
      for (const std::string& item : split(given.at(entry.key).text, ',')) {
        literals.push_back(unquoted_variable(std::string(trim(item))).literal);
      }
      variables->at(entry.key).literal = fmt::format("[{}]", join(literals));
    }
  }
  attach_to_values(pipeline, variables);
}

void fill_in_variables(const config::Variables& variables, config::Target& target) {
  if (target.sql) {
    fill_in(variables, target.sql_place, *target.sql);
  }
  for (config::Audit& audit : target.audits) {
    if (auto* rule = std::get_if<config::SqlAudit>(&audit.rule)) {
      fill_in(variables, audit.place, rule->sql);
    } else if (auto* check = std::get_if<config::CheckAudit>(&audit.rule)) {
      fill_in(variables, audit.place, check->expression);
    }
  }
}

}  // namespace floeline::pipeline
