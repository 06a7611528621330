#include "catalog/sql/sql_views.h"

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "catalog/common.h"
#include "iceberg/metadata/metadata_json.h"
#include "iceberg/metadata/metadata_text.h"

namespace floeline::catalog {

Json SqlViews::read(const TableName& name, const std::string& location) try {
  Json metadata = parse_json(iceberg::metadata_text(storage_.read(location, iceberg::kMaxMetadataBytes)));
  std::ignore = iceberg::view_from_json(metadata);
  return metadata;
} catch (const Error& error) {
  throw error.at("View " + printable(name.to_string(), 200));
}

std::optional<iceberg::View> SqlViews::find(const TableName& name) {
  return tables_.metadata_location(name, RowType::View).transform([&](const std::string& location) {
    return iceberg::view_from_json(read(name, location));
  });
}

std::vector<TableName> SqlViews::list() { return tables_.names(RowType::View); }

std::vector<TableName> SqlViews::list_in(const std::string& name_space) {
  std::vector<TableName> names = list();
  std::erase_if(names, [&](const TableName& name) { return name.name_space != name_space; });
  return names;
}

void SqlViews::put(const TableName& name, const iceberg::View& view) {
  check_new_name(name);
  const std::optional<std::string> earlier = tables_.metadata_location(name, RowType::View);
  if (!earlier && tables_.metadata_location(name)) {
    throw name_taken(name);
  }
  // Not the folder that it had, which in a copied warehouse is the original's.
  const std::string folder = tables_.location_for(name, warehouse_);
  const Json metadata = iceberg::view_metadata_with(earlier ? read(name, *earlier) : Json(), view,
                                                    context_.random.uuid(), folder, context_.clock.now_ms());
  const std::string location =
      iceberg::join_location(folder, fmt::format("metadata/{:05}-{}.metadata.json",
                                                 metadata.at("current-version-id").get<int>(), context_.random.uuid()));
  storage_.write(location, dump_json(metadata));
  SqlTables::Transaction transaction(tables_);
  if (!(earlier ? transaction.swap(name, *earlier, location) : transaction.insert(name, location, RowType::View))) {
    throw Error(ErrorKind::Transient, "Someone else changed {} meanwhile", name.to_string()).with_hint("Run it again.");
  }
  transaction.commit_or_throw(action_on("store the view", name));
}

void SqlViews::drop(const TableName& name) {
  if (tables_.metadata_location(name, RowType::View)) {
    SqlTables::Transaction transaction(tables_);
    transaction.remove(name);
    transaction.commit_or_throw(action_on("drop", name));
  }
}

}  // namespace floeline::catalog
