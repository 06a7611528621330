#include "sources/table/table_offset.h"

#include "sources/offset.h"

namespace floeline::sources {

std::optional<TableOffset> TableOffset::parse(const commit::Offset* offset) {
  return parse_offset(offset, kKey, [](const Json& json) {
    const Json& id = json.at("snapshot-id");
    return TableOffset{.table_uuid = json.at(kKey),
                       .snapshot_id = id.is_null() ? std::nullopt : std::optional(std::stoll(id.get<std::string>())),
                       .sequence_number = json.at("sequence-number"),
                       .schema_id = json.at("schema-id")};
  });
}

commit::Offset TableOffset::stored() const {
  // The id is a string, since many JSON readers round large numbers.
  return {dump_json({{kKey, table_uuid},
                     {"snapshot-id", snapshot_id ? Json(std::to_string(*snapshot_id)) : Json()},
                     {"sequence-number", sequence_number},
                     {"schema-id", schema_id}})};
}

}  // namespace floeline::sources
