#pragma once

#include <string>
#include <vector>

namespace floeline::lifecycle {

/// How far a command that destroys data may go.
enum class Consent : std::uint8_t { None, DryRun, Given };

/// What `alter` or `drop` did or, unless it `is_done`, would do.
struct Report {
  std::string table;
  /// "altered" or "dropped".
  std::string verb;
  bool is_done = false;
  /// One phrase each. With none, the table was as asked already.
  std::vector<std::string> changes;
  /// Sentences on what is left for the user to do.
  std::vector<std::string> notes;
};

}  // namespace floeline::lifecycle
