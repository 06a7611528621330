#pragma once

#include <optional>

#include <nlohmann/json.hpp>

#include "base/json/json.h"

namespace floeline {

template <typename T>
Json json_or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

template <typename T>
std::optional<T> optional_from(const Json& json) {
  return json.is_null() ? std::nullopt : std::optional(json.get<T>());
}

}  // namespace floeline
