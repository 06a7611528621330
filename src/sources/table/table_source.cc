#include "sources/table/table_source.h"

#include "commit/backlog.h"
#include "config/values.h"
#include "sources/kinds.h"
#include "sources/table/pins.h"
#include "sources/table/table_input.h"

namespace floeline::sources {
namespace {

SourcePtr read_table_source(const config::Node& node, const std::string& /*folder*/) {
  TableSettings settings{.table = config::table_of(config::required(node, "table"))};
  if (const config::Node* mode = node.find("mode")) {
    settings.is_read_whole = config::choice_of(*mode, {"net_changes", "full"}) == 1;
  }
  if (const config::Node* identifier = node.find("identifier")) {
    settings.identifier = config::names_of(*identifier);
  }
  return std::make_shared<TableSource>(node.key, std::move(settings), node.place());
}

}  // namespace

SourceKind table_kind() {
  return {"a table source", {"table", "mode", "identifier"}, {TableOffset::kKey}, read_table_source};
}

TableReader& TableSource::reader(ReadContext& reading) const {
  auto& reader = reading.state_of<std::shared_ptr<TableReader>>(name);
  if (!reader) {
    const auto as_of = reading.as_of.find(name);
    reader = std::make_shared<TableReader>(reading, *this,
                                           TableOffset::parse(as_of == reading.as_of.end() ? nullptr : &as_of->second));
    reading.versions[name] = reader->offset().stored();
  }
  return *reader;
}

std::unique_ptr<Input> TableSource::open(ReadContext& reading, TargetInfoPtr target, Use use) const {
  return open_table_input(reading, reader(reading), std::move(target), use);
}

std::optional<Version> TableSource::version(ReadContext& reading) const {
  const TableReader& opened = reader(reading);
  return Version{.table = opened.table(),
                 .snapshot = opened.snapshot(),
                 .address = address() + (opened.snapshot() == nullptr ? "" : fmt::format("@{}", opened.snapshot()->id)),
                 .identifier = opened.identifier_names(),
                 .rows = [&opened] { return opened.whole(); }};
}

bool TableSource::descends_from(ReadContext& reading, const commit::Offset& offset) const {
  const std::optional<TableOffset> earlier = TableOffset::parse(&offset);
  return earlier && reader(reading).descends_from(*earlier);
}

Backlog TableSource::backlog(ReadContext& reading, const StoredTarget& /*target*/, const commit::Offset* offset) const {
  const std::optional<TableOffset> since = TableOffset::parse(offset);
  catalog::Catalog& catalog = reading.catalogs.of(settings.table);
  const auto stored = since ? catalog.load(settings.table.name) : catalog.find(settings.table.name);
  if (!stored) {
    return {.note = "not created yet"};
  }
  const bool continues = since && since->table_uuid == stored->metadata->uuid;
  const commit::Backlog commits = commit::backlog_after(
      *stored->metadata, continues ? since->snapshot_id : std::nullopt, continues ? since->sequence_number : 0);
  return {.pending = commits.commits,
          .since_ms = commits.since_ms,
          .note = since && !continues ? "dropped and created again" : ""};
}

std::expected<RestoredOffset, std::string> TableSource::restore(ReadContext& reading, const StoredTarget& target,
                                                                const commit::Offset& offset) const {
  const std::optional<TableOffset> old = TableOffset::parse(&offset);
  if (!old) {
    return RestoredOffset{offset};
  }
  if (const auto reason = TableReader(reading, *this).why_unreadable(*old)) {
    return std::unexpected(fmt::format("it could not go on from its old offset, since {}", *reason));
  }
  try {
    const auto then = std::make_shared<TableReader>(reading, *this, old);
    return RestoredOffset{offset, [&reading, then, target] { set_pin(reading, {.table = target.table}, *then); }};
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::NotFound) {
      throw;
    }
    return std::unexpected(fmt::format("it could not go on from its old offset in {}, which has just expired", name));
  }
}

}  // namespace floeline::sources
