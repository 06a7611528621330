#include "catalog/catalog.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace floeline::catalog {
namespace {

// The limit both of a folder's name and of the SQL catalogs' columns.
constexpr std::size_t kMaxNameBytes = 255;

bool is_unsafe(char c) { return c == '/' || c == '\\' || c == '\x7F' || static_cast<unsigned char>(c) < ' '; }

}  // namespace

TableName TableName::parse(std::string_view text) {
  const auto bad = [&](std::string_view why) {
    return Error(ErrorKind::Usage, "'{}' is not a table's name: {}", printable(text), why)
        .with_hint("Write namespace.table, such as raw.videos.");
  };
  const std::size_t dot = text.rfind('.');
  if (dot == std::string_view::npos) {
    throw bad("it has no namespace");
  }
  if (std::ranges::any_of(text, is_unsafe) || printable(text, text.size()) != text) {
    throw bad("it holds a slash, a control character or invalid UTF-8");
  }
  if (text.starts_with('.') || text.ends_with('.') || text.contains("..")) {
    throw bad("a part of it is empty");
  }
  if (std::max(dot, text.size() - dot - 1) > kMaxNameBytes) {
    throw bad(fmt::format("a part of it is longer than {} bytes", kMaxNameBytes));
  }
  return {std::string(text.substr(0, dot)), std::string(text.substr(dot + 1))};
}

std::vector<TableName> Catalog::list_in(const std::string& name_space) {
  std::vector<TableName> names = list();
  std::erase_if(names, [&](const TableName& name) { return name.name_space != name_space; });
  return names;
}

iceberg::Table Catalog::load(const TableName& name) {
  if (auto table = find(name)) {
    return std::move(*table);
  }
  std::vector<std::string> known;
  for (const TableName& other : list_near(name)) {
    known.push_back(other.to_string());
  }
  throw Error(ErrorKind::NotFound, "Table {} does not exist", printable(name.to_string(), 200))
      .with_hint("{}", known.empty() ? "The catalog has no tables yet. Make one with `floeline load`."
                                     : suggest(name.to_string(), known));
}

iceberg::TableDefinition Catalog::placeholder() {
  return {.schema = {.fields = {{.id = 1, .name = "placeholder", .type = {.id = iceberg::TypeId::Long}}}}};
}

}  // namespace floeline::catalog
