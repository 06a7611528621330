#pragma once

#include <string>
#include <string_view>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/events.h"
#include "base/hash.h"
#include "iceberg/metadata/table.h"

// What passes between the driver and its tasks. It is JSON in CBOR's encoding, which holds any bytes. Whatever is
// secret stands under the key "secret".

namespace floeline::cluster {

/// Of tasks and their results. A worker refuses any other. It is part of every fingerprint, so no rerun mixes two.
constexpr int kWireVersion = 3;

std::string encode(const Json& json);
/// Throws Corrupt.
Json decode(std::string_view bytes);

/// The same for two tasks that would do the same, whatever their credentials.
Fingerprint task_fingerprint(const Json& task);

/// How a task reaches the table's storage. It is secret.
Json table_access(const iceberg::Table& table);
/// All that a task needs of a table, without what every commit changes.
Json table_to_json(const iceberg::Table& table);

Json error_to_json(const Error& error);
Error error_from_json(const Json& json);

Json traffic_to_json(const Traffic& traffic);
void add_traffic(Events& events, const Json& traffic);

}  // namespace floeline::cluster
