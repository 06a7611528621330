#pragma once

#include "maintenance/relocation.h"

namespace floeline::app {

struct RelocateCommand {
  /// Tables outside the warehouse, to be copied into it.
  std::vector<std::string> tables;
};

struct RelocatedTable {
  std::string table;
  catalog::Move move;
  maintenance::RelocationResult files;
};

struct RelocateReport {
  std::vector<RelocatedTable> tables;
};

/// Makes whole the tables of every configured SQLite catalog that was copied or moved. `default_catalog` is --catalog,
/// or empty.
RelocateReport relocate(const Context& context, const RelocateCommand& command,
                        const std::optional<std::string>& config_file, const std::string& default_catalog);

}  // namespace floeline::app
