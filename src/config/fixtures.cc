#include "config/fixtures.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/json/json_number.h"
#include "base/json/json_string.h"
#include "base/text.h"
#include "config/values.h"

namespace floeline::config {
namespace {

/// Numbers are copied as text, so that `1.10` and a 38-digit decimal arrive as they were written.
void write_scalar(const Node& node, std::string& json) {
  const std::string text = node.kind == Node::Kind::Scalar ? value_of(node) : node.raw.empty() ? "null" : node.raw;
  if (node.is_plain && (text == "null" || text == "true" || text == "false" || is_json_number(text))) {
    json += text;
  } else {
    append_json_string(json, text);
  }
}

void write_json(const Node& node, std::string& json) {
  const bool is_map = node.kind == Node::Kind::Map;
  if (!is_map && node.kind != Node::Kind::List) {
    write_scalar(node, json);
    return;
  }
  json += is_map ? '{' : '[';
  for (const Node& item : node.items) {
    if (&item != node.items.data()) {
      json += ',';
    }
    if (is_map) {
      append_json_string(json, item.key);
      json += ':';
    }
    write_json(item, json);
  }
  json += is_map ? '}' : ']';
}

std::string json_lines_of(const Node& rows) {
  if (rows.kind != Node::Kind::List) {
    throw error_at(rows, "'{}' must be a list of rows", printable(rows.key)).with_hint("Write [] for no rows.");
  }
  std::string json;
  for (const Node& row : rows.items) {
    if (row.kind != Node::Kind::Map) {
      throw error_at(row, "A row must be a map, such as {{id: 1, name: a}}");
    }
    write_json(row, json);
    json += '\n';
  }
  return json;
}

FixtureRows read_rows(const Node& node, const Pipeline& pipeline) {
  FixtureRows rows{.place = node.place()};
  const Node* file = node.kind == Node::Kind::Scalar ? &node : nullptr;
  const Node* list = &node;
  if (node.kind == Node::Kind::Map) {
    check_keys(node, "a fixture's rows", {"rows", "file", "columns"});
    file = node.find("file");
    list = node.find("rows");
    if ((file == nullptr) == (list == nullptr)) {
      throw error_at(node, "Give either 'rows' or 'file'");
    }
    if (const Node* columns = node.find("columns")) {
      rows.columns = columns_of(*columns);
    }
  }
  if (file != nullptr) {
    rows.file = std::filesystem::path(pipeline.folder) / text_of(*file);
  } else {
    rows.json_lines = json_lines_of(*list);
  }
  return rows;
}

using NamedRows = std::vector<std::pair<std::string, FixtureRows>>;

/// `what` is "source" or "target".
NamedRows read_named_rows(const Node& node, std::string_view what, std::span<const std::string> names,
                          const Pipeline& pipeline) {
  NamedRows named;
  for (const Node& entry : entries_of(node)) {
    // A table that the query names is a source too, which is known only once that is parsed.
    if (!std::ranges::contains(names, entry.key) && !(what == "source" && entry.key.contains('.'))) {
      throw error_at(entry, "The pipeline has no {} '{}'", what, printable(entry.key))
          .with_hint("{}", suggest(entry.key, names));
    }
    named.emplace_back(entry.key, read_rows(entry, pipeline));
  }
  return named;
}

NamedRows read_expectation(const Node& node, const Pipeline& pipeline) {
  std::vector<std::string> tables;
  for (const Target& target : pipeline.targets) {
    tables.push_back(target.table.to_string());
  }
  if (node.kind == Node::Kind::Map && node.find("rows") == nullptr && node.find("file") == nullptr) {
    return read_named_rows(node, "target", tables, pipeline);
  }
  if (tables.size() != 1) {
    throw error_at(node, "With several targets, 'expect' must say which table holds the rows")
        .with_hint("Write expect: {{{}: [...]}}.", tables.front());
  }
  return {{tables.front(), read_rows(node, pipeline)}};
}

std::string audit_name_of(const Node& node, const Pipeline& pipeline) {
  std::vector<std::string> names;
  for (const Target& target : pipeline.targets) {
    for (const Audit& audit : target.audits) {
      names.push_back(audit.name);
    }
  }
  std::string name = text_of(node);
  if (!std::ranges::contains(names, name)) {
    throw error_at(node, "The pipeline has no audit '{}'", shown(node)).with_hint("{}", suggest(name, names));
  }
  return name;
}

FixtureStep read_step(const Node& node, const Pipeline& pipeline, std::span<const std::string> sources) {
  FixtureStep step;
  if (const Node* given = node.find("given")) {
    step.given = read_named_rows(*given, "source", sources, pipeline);
  }
  if (const Node* expect = node.find("expect")) {
    step.expect = read_expectation(*expect, pipeline);
  }
  if (const Node* audit = node.find("expect_audit_failure")) {
    step.failing_audit = audit_name_of(*audit, pipeline);
  }
  return step;
}

Fixture read_fixture(const Node& node, std::size_t number, const Pipeline& pipeline,
                     std::span<const std::string> sources) {
  check_keys(node, "a test", {"name", "given", "expect", "expect_audit_failure", "steps"});
  const Node* name = node.find("name");
  Fixture fixture{.name = name != nullptr ? text_of(*name) : fmt::format("test {}", number), .place = node.place()};
  if (const Node* steps = node.find("steps")) {
    check_keys(node, "a test that has steps", {"name", "steps"});
    for (const Node& step : items_of(*steps)) {
      check_keys(step, "a step", {"given", "expect", "expect_audit_failure"});
      fixture.steps.push_back(read_step(step, pipeline, sources));
    }
  } else {
    fixture.steps.push_back(read_step(node, pipeline, sources));
  }
  if (std::ranges::all_of(fixture.steps, [](const auto& step) { return step.expect.empty() && !step.failing_audit; })) {
    throw error_at(node, "This test expects nothing").with_hint("Give it 'expect' or 'expect_audit_failure'.");
  }
  return fixture;
}

}  // namespace

std::vector<Fixture> read_fixtures(const Node& node, const Pipeline& pipeline, std::span<const std::string> sources) {
  std::vector<Fixture> fixtures;
  std::set<std::string> names;
  for (const Node& item : items_of(node)) {
    fixtures.push_back(read_fixture(item, fixtures.size() + 1, pipeline, sources));
    if (!names.insert(fixtures.back().name).second) {
      throw error_at(item, "Two tests are named '{}'", printable(fixtures.back().name));
    }
  }
  return fixtures;
}

}  // namespace floeline::config
