#pragma once

#include "sources/source.h"

namespace floeline::sources {

class TableReader;

struct TableSettings {
  config::TableRef table;
  /// `mode: full`
  bool is_read_whole = false;
  std::vector<std::string> identifier;
};

/// An Iceberg table, which a run reads at one snapshot.
class TableSource final : public Source {
 public:
  TableSource(std::string name, TableSettings settings, std::string place = "")
      : Source({.kind = "table", .unit = "commit"}, std::move(name), std::move(place)), settings(std::move(settings)) {}

  [[nodiscard]] std::string address() const override { return settings.table.to_string(); }
  [[nodiscard]] const config::TableRef* table() const override { return &settings.table; }
  [[nodiscard]] std::unique_ptr<Input> open(ReadContext& reading, TargetInfoPtr target, Use use) const override;
  [[nodiscard]] Backlog backlog(ReadContext& reading, const StoredTarget& target,
                                const commit::Offset* offset) const override;
  [[nodiscard]] std::optional<Version> version(ReadContext& reading) const override;
  [[nodiscard]] bool descends_from(ReadContext& reading, const commit::Offset& offset) const override;
  [[nodiscard]] std::expected<RestoredOffset, std::string> restore(ReadContext& reading, const StoredTarget& target,
                                                                   const commit::Offset& offset) const override;

  const TableSettings settings;

 private:
  /// The run's one reader, opened on first use.
  TableReader& reader(ReadContext& reading) const;
};

}  // namespace floeline::sources
