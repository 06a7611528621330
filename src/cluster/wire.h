#pragma once

#include <string>
#include <string_view>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/events.h"
#include "iceberg/metadata/table.h"

// What passes between the driver and its tasks. It is JSON in CBOR's encoding, which holds any bytes. Whatever is
// secret stands under the key "secret".

namespace floeline::cluster {

/// Of tasks, their results and their records. A worker refuses any other, and a rerun passes over it.
constexpr int kWireVersion = 1;

std::string encode(const Json& json);
/// Throws Corrupt.
Json decode(std::string_view bytes);

/// The same for two tasks that would do the same, whatever their credentials.
std::string name_of_task(const Json& task);

/// All that a task needs of a table, without what every commit changes.
Json table_to_json(const iceberg::Table& table);

Json error_to_json(const Error& error);
Error error_from_json(const Json& json);

Json traffic_to_json(const Traffic& traffic);
void add_traffic(Events& events, const Json& traffic);

}  // namespace floeline::cluster
