#pragma once

// The values of options as people write them, for the command line and the APIs alike. Each throws Usage.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace floeline::app {

/// `expected` ends the sentence "Give …".
std::int64_t within(std::optional<std::int64_t> value, std::int64_t least, std::int64_t most, std::string_view flag,
                    const std::string& text, std::string_view expected);

int threads_of(const std::string& text);
/// The place of `text` among `words`.
std::size_t choice_of(std::string_view flag, const std::string& text, const std::vector<std::string>& words);
/// --expire-older-than
std::int64_t age_ms_of(const std::string& text);
std::int64_t memory_limit_bytes_of(const std::string& text);
std::int64_t time_ms_of(std::string_view flag, const std::string& text);
/// Days since the epoch.
std::int64_t day_of(std::string_view flag, const std::string& text);

}  // namespace floeline::app
