#include "config/pipeline.h"

#include <algorithm>

#include "base/text.h"

namespace floeline::config {

TableRef TableRef::parse(std::string_view text) {
  if (const std::size_t scheme_end = text.find("://"); scheme_end != std::string_view::npos) {
    throw Error(ErrorKind::Usage, "'{}://…' is a location, not a table's name", printable(text.substr(0, scheme_end)))
        .with_hint("Write namespace.table or catalog:namespace.table.");
  }
  const std::size_t colon = text.find(':');
  if (colon == std::string_view::npos) {
    return {.name = catalog::TableName::parse(text)};
  }
  if (colon == 0 || text.rfind(':') != colon) {
    throw Error(ErrorKind::Usage, "'{}' is not a table's name", printable(text))
        .with_hint("Write namespace.table or catalog:namespace.table.");
  }
  return {.catalog = std::string(text.substr(0, colon)), .name = catalog::TableName::parse(text.substr(colon + 1))};
}

bool Target::quarantines() const { return std::ranges::contains(audits, OnFail::Quarantine, &Audit::on_fail); }

}  // namespace floeline::config
