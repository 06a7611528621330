#pragma once

#include <span>
#include <vector>

#include "base/json/json.h"
#include "iceberg/planning/change_plan.h"

// JSON forms of the parts of a plan, for sending to a task on another machine. They are not the specification's forms:
// they can hold fields that have no id yet, and are not validated when read.

namespace floeline::iceberg {

Json untyped_json(const Value& value);
Value value_from_untyped_json(const Json& json);

void to_json(Json& json, const Field& field);
void from_json(const Json& json, Field& field);
void to_json(Json& json, const Schema& schema);
void from_json(const Json& json, Schema& schema);
void to_json(Json& json, const Expression& filter);
void from_json(const Json& json, Expression& filter);

/// A delete file that several data files share is written once, and is shared again after parsing.
Json json_of(std::span<const LiveFile> files);
std::vector<LiveFile> live_files_from_json(const Json& json);
Json json_of(std::span<const ChangedFile> files);
std::vector<ChangedFile> changed_files_from_json(const Json& json);

}  // namespace floeline::iceberg
